package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// evidence is all that is known about one finished run.
type evidence struct {
	*trace
	started, ended time.Time
	exit           wire.Exit
	overdue        bool // the client was stopped at the deadline
	stdout, stderr string
	followUp       followUp // when the server is judged
}

// output returns the lines that the client wrote itself, on each of its two streams.
func (e *evidence) output() [2][]string {
	own := slices.DeleteFunc(textLines(e.stderr), func(line string) bool { return e.serverLog[strings.TrimSpace(line)] })
	return [2][]string{textLines(e.stdout), own}
}

func (e *evidence) ending() string {
	if e.exit.Signal != "" {
		return "died by " + e.exit.Signal
	}
	return fmt.Sprintf("exited with status %d", e.exit.Code)
}

// lastWords is the line of its output that best says how the client ended, or "".
func (e *evidence) lastWords() string {
	output := e.output()
	lines := append(output[0], output[1]...)
	for _, line := range slices.Backward(lines) {
		if lower := strings.ToLower(line); strings.Contains(lower, "error") || strings.Contains(lower, "fail") {
			return excerpt(line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return excerpt(lines[len(lines)-1])
}

func excerpt(line string) string { return human.Clip(strings.Trim(line, " \t|"), 160) }

// norm is what the clean runs have in common.
type norm struct {
	clean   []*evidence
	streams [2]*pattern // stdout and stderr
	places  []place
	usual   time.Duration
}

func learn(clean []*evidence, judged wire.Side) *norm {
	n := &norm{clean: clean, places: placesOf(clean, judged)}
	var outputs [2][][]string
	for _, e := range clean {
		for i, lines := range e.output() {
			outputs[i] = append(outputs[i], lines)
		}
		n.usual = max(n.usual, e.ended.Sub(e.started))
	}
	n.streams = [2]*pattern{learnPattern(outputs[0]), learnPattern(outputs[1])}
	return n
}

// at returns what the clean runs know about the place of a message. Elsewhere, a whole run may still be to come.
func (n *norm) at(m *sent) place {
	if i := slices.IndexFunc(n.places, placeOf(m).same); i >= 0 {
		return n.places[i]
	}
	return place{rest: n.usual}
}

// difference says how a run did not end as the clean ones did, or is empty. A client may log more than usual on stderr,
// and may print what a fault added to a result, without that being a difference.
func (n *norm) difference(e *evidence, exitOnly bool) string {
	if e.exit != n.clean[0].exit {
		return strings.TrimSuffix(e.ending()+": "+e.lastWords(), ": ")
	}
	if exitOnly {
		return ""
	}
	output := e.output()
	if line := n.streams[0].novel(output[0], e.traffic); line != "" {
		return fmt.Sprintf("printed %q", excerpt(line))
	}
	for i, p := range n.streams {
		// A log of the raw traffic differs whenever the traffic does.
		if shape := p.missing(output[i]); shape != "" && (i == 0 || !strings.Contains(shape, "jsonrpc")) {
			return fmt.Sprintf("did not print %q", excerpt(cmp.Or(n.lineOf(i, shape), shape)))
		}
	}
	return ""
}

func (n *norm) lineOf(stream int, shape string) string {
	for _, line := range n.clean[0].output()[stream] {
		if n.streams[stream].shape(line) == shape {
			return line
		}
	}
	return ""
}

// broken returns the findings against a side that no clean run had.
func (n *norm) broken(e *evidence, side wire.Side) []wire.Finding {
	return slices.DeleteFunc(slices.Clone(e.findings), func(f wire.Finding) bool {
		return f.Side != side || f.Severity != wire.Error || slices.ContainsFunc(n.clean, func(clean *evidence) bool {
			return slices.ContainsFunc(clean.findings, func(old wire.Finding) bool { return old.ID == f.ID && old.Side == side })
		})
	})
}
