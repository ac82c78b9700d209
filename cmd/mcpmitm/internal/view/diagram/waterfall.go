package diagram

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// CallRow is one row of the waterfall. Times are in milliseconds since the recording's first event, or under Window.Slowest
// since the request.
type CallRow struct {
	Line
	Label Span    `json:"label"`
	Start float64 `json:"start"`
	Bars  []Bar   `json:"bars"`
}

// Bar is one stage of a call, from the end of the one before.
type Bar struct {
	Class string   `json:"class"`         // served, failed, held or waiting
	End   *float64 `json:"end,omitempty"` // absent if the stage has not ended
}

// Calls returns a part of the waterfall.
func (d *Diagram) Calls(f Filter, w Window) Page[CallRow] {
	chosen := d.chooseCalls(f)
	if !w.Slowest {
		index, _ := slices.BinarySearchFunc(chosen, w.Around, func(t *thread, seq int64) int { return cmp.Compare(t.request().seq, seq) })
		return page(chosen, w, index, func(t *thread) CallRow { return d.callRow(t, d.entries[0]) })
	}
	chosen = d.slowestFirst(chosen)
	index := max(0, slices.IndexFunc(chosen, func(t *thread) bool { return t.request().seq == w.Around }))
	return page(chosen, w, index, func(t *thread) CallRow { return d.callRow(t, t.request()) })
}

// slowestFirst counts a call that still waits as waiting until the last event. A subscription is not slow, however long it lives.
func (d *Diagram) slowestFirst(calls []*thread) []*thread {
	wait := func(t *thread) int64 {
		if t.subscription {
			return -1
		}
		return cmp.Or(t.end, d.entries[len(d.entries)-1]).micros - t.request().micros
	}
	sorted := slices.Clone(calls)
	slices.SortFunc(sorted, func(a, b *thread) int {
		return cmp.Or(cmp.Compare(wait(b), wait(a)), cmp.Compare(a.request().seq, b.request().seq), cmp.Compare(a.part, b.part))
	})
	return sorted
}

// callRow counts time from the event origin.
func (d *Diagram) callRow(t *thread, origin *entry) CallRow {
	request := t.request()
	row := CallRow{Line: d.line(request), Start: offset(origin, request), Bars: t.bars(origin)}
	row.Label = Span{Title: subjectLabel(t.method, t.tool), ID: d.callID(t), Tags: d.callTags(t)}
	row.Call, row.Took = request.seq, took(t)
	return row
}

func (d *Diagram) callID(t *thread) string {
	if t.request().Kind != wire.Batch {
		return d.brief(t.request()).id
	}
	if items := d.read(t.request()).Message.Items; int(t.part) < len(items) {
		return idLabel(items[t.part].ID)
	}
	return ""
}

func (d *Diagram) callTags(t *thread) []Tag {
	var tags []Tag
	if from := t.request().From; from != wire.Client {
		tags = []Tag{{"good", "from the " + string(from)}}
	}
	tags = append(tags, faultTags(d.faultsOf(t))...)
	if t.outcome == sessions.Refused {
		tags = append(tags, Tag{"failed", fmt.Sprint("HTTP ", t.status)})
	}
	for _, m := range d.messages(t) {
		tags = append(tags, findingTags(d.marks[m.seq])...)
	}
	return tags
}

func offset(origin, e *entry) float64 { return float64(e.micros-origin.micros) / 1000 }

// bars divides the time that a caller waited. What happened after it stopped waiting has no bar.
func (t *thread) bars(origin *entry) []Bar {
	bars := []Bar{}
	add := func(class string, until *entry) {
		bar := Bar{Class: class}
		if until != nil {
			bar.End = new(offset(origin, until))
		}
		bars = append(bars, bar)
	}
	inTime := func(e *entry) bool { return e != nil && (t.end == nil || e.seq <= t.end.seq) }

	if arrival := t.arrival(); inTime(arrival) && arrival.since(t.request()) >= noticeable {
		add("held", arrival)
	}
	answer, responded := t.answer(), t.responded && inTime(t.response)
	class := "served"
	if answer != nil && t.outcome != sessions.Succeeded || answer == nil && t.responseFailed {
		class = "failed"
	}
	if responded {
		add(class, t.response)
	} else if answer != nil {
		add(class, answer)
	}
	if answer == nil {
		add("waiting", t.end)
	} else if responded && answer.since(t.response) >= noticeable {
		add("held", answer)
	}
	return bars
}

// took says how long a caller waited, and how that ended if it was without an answer.
func took(t *thread) Took {
	wait := t.waited()
	switch {
	case t.outcome == sessions.Waiting, t.outcome == sessions.Lost && t.subscription:
		return Took{Text: "no answer"}
	case t.answer() == nil:
		return Took{Text: duration(wait) + ", " + t.outcome.String()}
	}
	var held time.Duration
	if arrival := t.arrival(); arrival != nil {
		held += arrival.since(t.request())
	}
	if t.responded {
		held += t.end.since(t.response)
	}
	return Took{duration(wait), share(wait), held >= noticeable}
}

// tookAll is took for calls that got their answers together. If their waits differ, it gives the shortest and the longest.
func tookAll(calls []*thread) Took {
	byWait := func(a, b *thread) int { return cmp.Compare(a.waited(), b.waited()) }
	all := took(slices.MaxFunc(calls, byWait))
	if shortest := took(slices.MinFunc(calls, byWait)); shortest.Text != all.Text {
		all.Text = shortest.Text + " – " + all.Text
	}
	all.Slowed = slices.ContainsFunc(calls, func(t *thread) bool { return took(t).Slowed })
	return all
}

// share places a wait on the scale of Took.Share.
func share(wait time.Duration) int {
	percent := 20 * math.Log10(max(1, float64(wait)/float64(100*time.Microsecond)))
	return max(4, min(100, int(percent)))
}
