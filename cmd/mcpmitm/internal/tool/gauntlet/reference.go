package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/stage"
	"github.com/mcpmitm/mcpmitm/internal/crash"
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
	console        *evidence // with what an agent wrote itself, where stdout is what it told its model
	followUp       followUp  // when the server is judged
	signsIn        bool      // the practice authorization server stood in front
	leak           string    // the request with which the client sent its token elsewhere
	untested       stage.Untested
	whyNoServer    string // empty if the server could be started
	hint           string // for a client that failed, or ""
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
	own := slices.DeleteFunc(stage.Lines(e.stderr), func(line string) bool { return e.serverLog[strings.TrimSpace(line)] })
	return [2][]string{stage.Lines(e.stdout), own}
}

// allOutput returns the lines of the client's console.
func (e *evidence) allOutput() []string {
	output := cmp.Or(e.console, e).output()
	return slices.Concat(output[:]...)
}

// silenceAfter returns for how long the client showed no sign of life after some time.
func (e *evidence) silenceAfter(t time.Time) time.Duration {
	next := e.ended
	for _, active := range e.clientActivity {
		if active.After(t) && active.Before(next) {
			next = active
		}
	}
	return next.Sub(t)
}

func (e *evidence) ending() string {
	if e.exit.Signal != "" {
		return "died by " + e.exit.Signal
	}
	return fmt.Sprintf("exited with status %d", e.exit.Code)
}

// tellingLine is the line of its output that best says how the client ended, or "".
func (e *evidence) tellingLine() string { return crash.TellingLine(e.allOutput()) }

func excerpt(line string) string { return human.Clip(strings.Trim(line, " \t|"), 160) }

// reference is what the clean runs have in common.
type reference struct {
	clean     []*evidence
	streams   [2]*pattern        // stdout and stderr
	toolCalls []map[toolCall]int // of each clean run
	places    []place
	usual     time.Duration
	agent     bool // the scripted model drives the client
}

func learn(clean []*evidence, judged wire.Side) *reference {
	ref := &reference{places: placesOf(clean, judged), agent: len(clean[0].model.uses) > 0}
	var outputs [2][][]string
	for _, e := range clean {
		if ref.agent {
			e = e.asTold()
		}
		ref.clean = append(ref.clean, e)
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
	printed, didNotPrint := "printed", "did not print"
	if ref.agent {
		printed, didNotPrint = "told the model", "did not tell the model"
	}
	output := e.output()
	if line := ref.streams[stdoutStream].novel(output[stdoutStream], e.traffic); line != "" {
		return fmt.Sprintf("%s %q", printed, excerpt(line))
	}
	for i, p := range ref.streams {
		// A log of the raw traffic differs whenever the traffic does.
		if shape := p.missing(output[i]); shape != "" && (i == stdoutStream || !strings.Contains(shape, "jsonrpc")) {
			return fmt.Sprintf("%s %q", didNotPrint, excerpt(cmp.Or(ref.lineOf(i, shape), shape)))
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

// unusual returns the findings against a side that no clean run had.
func (ref *reference) unusual(t *trace, side wire.Side) []wire.Finding {
	return slices.DeleteFunc(slices.Concat(t.findings, t.hostAdvice), func(f wire.Finding) bool {
		same := func(old wire.Finding) bool {
			return old.ID == f.ID && old.Side == side && (old.Severity == wire.Advice) == (f.Severity == wire.Advice)
		}
		usual := slices.ContainsFunc(ref.clean, func(clean *evidence) bool {
			return slices.ContainsFunc(clean.findings, same) || slices.ContainsFunc(clean.hostAdvice, same)
		})
		return f.Side != side || usual
	})
}

// broken returns the errors among the unusual findings.
func (ref *reference) broken(t *trace, side wire.Side) []wire.Finding {
	return slices.DeleteFunc(ref.unusual(t, side), func(f wire.Finding) bool { return f.Severity != wire.Error })
}
