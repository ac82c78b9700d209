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
	faults         []*fault
	unfired        []*fault // those that the proxy says never fired, which events cannot show if another has their name
	started, ended time.Time
	exit           wire.Exit
	overdue        bool // the client was stopped at the deadline
	stdout, stderr string
	followUp       followUp // when the server is judged
	signsIn        bool     // the practice authorization server stood in front
	leak           string   // the request with which the client sent its token elsewhere
}

// The client's two streams of output.
const (
	stdoutStream = iota
	stderrStream
)

func (e *evidence) firings() firings {
	return e.firingsOf(e.faults).where(func(f firing) bool { return !slices.Contains(e.unfired, f.fault) })
}

// output returns the lines that the client wrote itself, on each of its two streams.
func (e *evidence) output() [2][]string {
	own := slices.DeleteFunc(textLines(e.stderr), func(line string) bool { return e.serverLog[strings.TrimSpace(line)] })
	return [2][]string{textLines(e.stdout), own}
}

func (e *evidence) allOutput() []string {
	output := e.output()
	return slices.Concat(output[:]...)
}

func (e *evidence) ending() string {
	if e.exit.Signal != "" {
		return "died by " + e.exit.Signal
	}
	return fmt.Sprintf("exited with status %d", e.exit.Code)
}

// tellingLine is the line of its output that best says how the client ended, or "".
func (e *evidence) tellingLine() string {
	lines := e.allOutput()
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

// reference is what the clean runs have in common.
type reference struct {
	clean     []*evidence
	streams   [2]*pattern        // stdout and stderr
	toolCalls []map[toolCall]int // of each clean run
	places    []place
	usual     time.Duration
}

func learn(clean []*evidence, judged wire.Side) *reference {
	ref := &reference{clean: clean, places: placesOf(clean, judged)}
	var outputs [2][][]string
	for _, e := range clean {
		for i, lines := range e.output() {
			outputs[i] = append(outputs[i], lines)
		}
		ref.toolCalls = append(ref.toolCalls, e.toolCalls())
		ref.usual = max(ref.usual, e.ended.Sub(e.started))
	}
	ref.streams = [2]*pattern{learnPattern(outputs[0]), learnPattern(outputs[1])}
	return ref
}

// at returns what the clean runs know about the place of a message. If they had no such message, a whole run may be left.
func (ref *reference) at(m *message) place {
	if i := slices.IndexFunc(ref.places, placeOf(m).same); i >= 0 {
		return ref.places[i]
	}
	return place{rest: ref.usual}
}

// difference says how a run did not end as the clean ones did, or is empty. A client may log more than usual on stderr,
// and may print what a fault added to a result, without that being a difference.
func (ref *reference) difference(e *evidence, exitOnly bool) string {
	if e.exit != ref.clean[0].exit {
		return strings.TrimSuffix(e.ending()+": "+e.tellingLine(), ": ")
	}
	if exitOnly {
		return ""
	}
	output := e.output()
	if line := ref.streams[stdoutStream].novel(output[stdoutStream], e.traffic); line != "" {
		return fmt.Sprintf("printed %q", excerpt(line))
	}
	for i, p := range ref.streams {
		// A log of the raw traffic differs whenever the traffic does.
		if shape := p.missing(output[i]); shape != "" && (i == stdoutStream || !strings.Contains(shape, "jsonrpc")) {
			return fmt.Sprintf("did not print %q", excerpt(cmp.Or(ref.lineOf(i, shape), shape)))
		}
	}
	return ""
}

func (ref *reference) lineOf(stream int, shape string) string {
	for _, line := range ref.clean[0].output()[stream] {
		if ref.streams[stream].shape(line) == shape {
			return line
		}
	}
	return ""
}

// broken returns the findings against a side that no clean run had.
func (ref *reference) broken(t *trace, side wire.Side) []wire.Finding {
	var fresh []wire.Finding
	for _, f := range t.findings {
		same := func(old wire.Finding) bool { return old.ID == f.ID && old.Side == side }
		usual := slices.ContainsFunc(ref.clean, func(clean *evidence) bool { return slices.ContainsFunc(clean.findings, same) })
		if f.Side == side && f.Severity == wire.Error && !usual {
			fresh = append(fresh, f)
		}
	}
	return fresh
}
