package diagram

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxCells = 150

// Cell is an equal share of a view's rows, in the overview of them all.
type Cell struct {
	Seq   int64  `json:"seq"`   // of the row to go to: the first with the worst trouble, or else that of the longest wait
	Class string `json:"class"` // the worst trouble
	Share int    `json:"share"` // the longest wait, as in Took
	Title string `json:"title"`
}

// trouble is what makes a row stand out, the least first.
type trouble uint8

const (
	untroubled trouble = iota
	faultFired
	callFailed
	warningFound
	errorFound
)

var troubles = [...]struct{ class, words string }{
	untroubled:   {"plain", ""},
	faultFired:   {"fault", " · a fault"},
	callFailed:   {"failed", " · a call that failed"},
	warningFound: {"warning", " · a warning"},
	errorFound:   {"error", " · an error"},
}

// glimpse is what the overview knows of a row.
type glimpse struct {
	at      *entry
	trouble trouble
	waited  time.Duration
}

// RowsOverview sums up all the rows of the sequence diagram that pass a filter.
func (d *Diagram) RowsOverview(f Filter) []Cell {
	return overview(d.choose(f), func(e *entry) glimpse {
		g := glimpse{at: e, trouble: d.troubleAt(e)}
		for _, t := range d.answeredBy(e) {
			g.addCall(t)
		}
		if t := e.thread; t != nil && t.answer() == nil && t.request() == e {
			g.addCall(t) // a call without an answer shows at its request
		}
		return g
	})
}

// CallsOverview is RowsOverview for the waterfall, in the order that a window asks for.
func (d *Diagram) CallsOverview(f Filter, w Window) []Cell {
	chosen := d.chooseCalls(f)
	if w.Slowest {
		chosen = d.slowestFirst(chosen)
	}
	return overview(chosen, func(t *thread) glimpse {
		g := glimpse{at: t.request()}
		for _, m := range d.messages(t) {
			g.trouble = max(g.trouble, d.troubleAt(m))
		}
		g.addCall(t)
		return g
	})
}

func (g *glimpse) addCall(t *thread) {
	if t.subscription { // it is meant to last, and to end without an answer
		return
	}
	g.waited = max(g.waited, t.waited())
	if t.outcome != sessions.Succeeded && t.outcome != sessions.Waiting {
		g.trouble = max(g.trouble, callFailed)
	}
}

func (d *Diagram) troubleAt(e *entry) trouble {
	switch findings := d.marks[e.seq]; {
	case slices.ContainsFunc(findings, func(f wire.Finding) bool { return f.Severity == wire.Error }):
		return errorFound
	case len(findings) > 0:
		return warningFound
	case e.faultNames != "":
		return faultFired
	}
	return untroubled
}

func overview[T any](rows []T, look func(T) glimpse) []Cell {
	cells := make([]Cell, min(len(rows), maxCells))
	for i := range cells {
		var worst, slowest glimpse
		for _, row := range rows[i*len(rows)/len(cells) : (i+1)*len(rows)/len(cells)] {
			g := look(row)
			if worst.at == nil || g.trouble > worst.trouble {
				worst = g
			}
			if slowest.at == nil || g.waited > slowest.waited {
				slowest = g
			}
		}
		if worst.trouble == untroubled {
			worst = slowest
		}
		cells[i] = Cell{Seq: worst.at.seq, Class: troubles[worst.trouble].class, Title: worst.at.clock() + troubles[worst.trouble].words}
		if slowest.waited > 0 {
			cells[i].Share = share(slowest.waited)
			cells[i].Title += " · longest wait " + duration(slowest.waited)
		}
	}
	return cells
}
