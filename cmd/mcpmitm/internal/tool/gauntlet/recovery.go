package gauntlet

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var failureWords = lazy.Regexp(`(?i)error|fail|exception|closed|ended|not connected|broken pipe|timed? ?out|deadline|\bEOF\b`)

// recovery says what a client that ended by itself did after the worst of some firings, or is "" if the run cannot tell.
func (ref *reference) recovery(e *evidence, fired firings, grace time.Duration) string {
	if ref.agent {
		return ref.agentRecovery(e)
	}
	f := fired.culprit()
	tried := ref.laterCalls(e.trace, f.at)
	worked := func(c *sessions.Call) bool {
		return c.Outcome == sessions.Succeeded && (c.Response == nil || !ref.overlooked(e, e.bySeq[c.Response.Seq], grace))
	}
	left := ref.callsLeft(fired.where(func(other firing) bool { return !other.at.After(f.at) }))
	isNoRetry := func(c *sessions.Call) bool {
		alike := func(other *sessions.Call) bool { return other != nil && identity(other) == identity(c) }
		return !alike(f.hit.call) || slices.ContainsFunc(left, alike)
	}
	switch {
	case slices.ContainsFunc(tried, worked):
		return report.WentOn
	case slices.ContainsFunc(tried, isNoRetry):
		return report.NeverRecovered
	case len(left) == 0 && e.exit == ref.clean[0].exit:
		return report.WentOn
	case len(left) == 0: // a failing status may be how it reports the failure
		return ""
	case ref.reachedItsEnd(e, len(left)):
		return report.NeverRecovered
	}
	return report.Aborted
}

// callsLeft returns what a client usually asks after the furthest place that some firings hit. That need not be the latest: a fault
// at a second handshake does not put the client back at its start.
func (ref *reference) callsLeft(fired firings) []*sessions.Call {
	left := ref.laterCalls(ref.clean[0].trace, time.Time{})
	for _, f := range fired {
		usual := ref.metAt(f.hit)
		if usual.first == nil {
			continue
		}
		if later := ref.laterCalls(usual.run.trace, usual.first.Time); len(later) <= len(left) {
			left = later
		}
	}
	return left
}

// metAt returns the place at which a client meets a fault on a message. For its own request, that is the response.
func (ref *reference) metAt(hit *message) place {
	p := placeOf(hit)
	if hit.From == wire.Client {
		p.on = wire.Response
	}
	if i := slices.IndexFunc(ref.places, p.same); i >= 0 {
		return ref.places[i]
	}
	return place{}
}

// laterCalls returns the client's work after some time: its requests, less those that open a connection or fail with no fault.
func (ref *reference) laterCalls(t *trace, after time.Time) []*sessions.Call {
	return slices.DeleteFunc(slices.Clone(t.calls), func(c *sessions.Call) bool {
		usuallyWorks := slices.ContainsFunc(ref.clean[0].calls, func(usual *sessions.Call) bool {
			return usual.Method == c.Method && usual.Tool == c.Tool && usual.Outcome == sessions.Succeeded
		})
		return c.From != wire.Client || !c.Time.After(after) || wire.IsHandshake(c.Method) || c.Method == "ping" || !usuallyWorks
	})
}

// reachedItsEnd reports whether a client went through its remaining calls although none of them was sent, as on a closed pipe.
// Only its output can show that: by its usual last line, or by a complaint for the call that was hit and for each later one.
func (ref *reference) reachedItsEnd(e *evidence, left int) bool {
	stdout, output := ref.streams[stdoutStream], e.output()
	if len(stdout.lines) == 0 && e.exit == ref.clean[0].exit {
		return true
	}
	if len(stdout.lines) > 0 {
		last := stdout.lines[len(stdout.lines)-1]
		results := slices.DeleteFunc(slices.Clone(output[stdoutStream]), failureWords().MatchString)
		if tally(stdout.shapes(results))[last] >= tally(stdout.lines)[last] {
			return true
		}
	}
	complaints := 0
	for stream, lines := range output {
		usual := ref.clean[0].output()[stream]
		for _, line := range lines {
			switch {
			case slices.Contains(usual, line):
			case strings.IndexAny(line, " \t") == 0 && e.exit != ref.clean[0].exit: // a stack trace speaks of one error many times
				return false
			case failureWords().MatchString(line):
				complaints++
			}
		}
	}
	return complaints > left
}
