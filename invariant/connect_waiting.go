package invariant

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// fallBackWait is how long a client has to fall back or try again, before its failure is reported.
const fallBackWait = 10 * time.Second

// rank says how much a failure tells. A client that cannot connect may try several ways, and the highest explains them all.
type rank int

const (
	rankGuess     rank = iota + 1 // a POST to a path that is only named like an endpoint of HTTP+SSE
	rankStream                    // the GET that opens HTTP+SSE
	rankProbe                     // a 2026-07-28 request
	rankHandshake                 // initialize
	rankCall                      // a request of a client that has connected; it explains no other
)

// excuse is what makes a failure good.
type excuse int

const (
	anySuccess    excuse = iota // a later result from the same server
	clientGoesOn                // that, or the client's next message
	endpointNamed               // that, or the endpoint event of HTTP+SSE
	newHandshake                // a new session
	renewal                     // that, or a result in a session that a bridge or a client of HTTP+SSE has opened again
)

// failure is a violation that waits to be reported.
type failure struct {
	violation
	text    string
	side    wire.Side
	session *session // nil if the request was refused outside one
	host    string
	client  uint64 // see httpState.client
	rank    rank
	unless  excuse
	due     time.Duration // forever if only the end of the events decides it

	held         bool // the client is trying again
	needsEnding  bool // a recording that just stops does not show it
	foundAlready bool // another check has reported its cause, so it is only for the session's account
	undecidable  bool // the fall-back, if there was one, is in another recording
}

// waiting has the failures that a later success could excuse, and what is known of successes.
type waiting struct {
	failures    []*failure
	lastSuccess bounded[string, int64] // by host
	served      bounded[uint64, bool]  // by httpState.client
	lastExcuse  int64                  // the seq of the latest gap, or fault that may have provoked a failure
	outside     bounded[string, *attempt]
}

func (c *Checker) newFailure(check *Check, side wire.Side, at place) *failure {
	return &failure{violation: violation{check: check, place: at.kept()}, side: side, rank: rankHandshake, due: c.now + fallBackWait}
}

func (s *session) newFailure(check *Check, side wire.Side, at place) *failure {
	f := s.checker.newFailure(check, side, at)
	f.session, f.host = s, s.http.host
	f.client = s.http.client
	return f
}

// explain adds a known cause to the failure's words, and reports whether there is one.
func (f *failure) explain(from textKind) bool {
	d := diagnose(from, f.said)
	if d.means == "" {
		return false
	}
	f.text += ": " + d.means
	f.hint = d.try
	return true
}

// connected reports whether the session's client has had a result from its server, in this session or another.
func (s *session) connected() bool { return s.checker.waiting.served.get(s.http.client) }

// mayBeProvoked reports whether a failure could be the work of a fault, of what a gap hides, or of a tool that tests the server
// with requests that it should refuse.
func (c *Checker) mayBeProvoked(f *failure) bool {
	w, s := &c.waiting, f.session
	lastSuccess := w.lastSuccess.get(f.host)
	switch {
	case c.skipUnanswered && lastSuccess != 0, f.check == credentialsWanted && c.signIns.stepFaulted:
		return true
	case s == nil:
		return w.lastExcuse != 0
	case s.lastFault != 0 || !s.seenSince(s.firstSeq):
		return true
	}
	return f.rank != rankCall && w.lastExcuse > lastSuccess
}

// await holds a failure until it is due, or excused.
func (c *Checker) await(f *failure) {
	w := &c.waiting
	if c.mayBeProvoked(f) || f.unless == anySuccess && w.lastSuccess.get(f.host) > f.seq {
		return
	}
	for _, earlier := range w.failures {
		earlier.held = earlier.held && earlier.host != f.host
	}
	if len(w.failures) == maxUndecided {
		w.failures = slices.Delete(w.failures, 1, 2) // the first tells when it began, and the latest how it stands
	}
	w.failures = append(w.failures, f)
}

func (c *Checker) forget(excused func(*failure) bool) {
	c.waiting.failures = slices.DeleteFunc(c.waiting.failures, excused)
}

// followWaiting is given every event first. A gap may hide a success, and a fault may prevent one, so either excuses all.
func (c *Checker) followWaiting(e *wire.Event) {
	w := &c.waiting
	if e.Type == wire.EventGap {
		w.failures, w.lastExcuse = nil, c.seq
	}
	if len(w.failures) > 0 {
		c.reportWaiting(c.now)
	}
	if len(e.Faults) > 0 && !allLegal(e.Faults) {
		w.failures, w.lastExcuse = nil, c.seq
	}
}

// triesAgain lets a server's failures wait for the outcome of a new attempt. A probe needs none once the client has fallen back.
func (c *Checker) triesAgain(host string, fellBack bool) {
	c.forget(func(f *failure) bool {
		return fellBack && f.host == host && f.rank == rankProbe && f.check != credentialsWanted
	})
	for _, f := range c.waiting.failures {
		f.held = f.held || f.host == host
	}
}

// succeeded notes a server's result for a request.
func (c *Checker) succeeded(s *session, r *request) {
	w := &c.waiting
	w.lastSuccess.put(s.http.host, c.seq, maxHosts)
	c.signInSucceeded(s, r)
	if !s.connected() {
		w.served.put(s.http.client, true, maxIDs)
	}
	c.forget(func(f *failure) bool {
		switch {
		case f.session != nil && f.host != s.http.host:
			return false
		case f.unless == newHandshake || f.unless == renewal:
			return c.judgeRecovery(f, s, r)
		}
		return true
	})
}

// explainer returns the failure that says best why a client failed as it did in f, which may be f itself.
func (w *waiting) explainer(f *failure) *failure {
	if f.rank == rankCall {
		return f
	}
	best := f
	for _, other := range w.failures {
		// A client that was asked to sign in, or sent elsewhere, and then failed in another way had got past that.
		gotPast := other.rank == best.rank && other.seq > best.seq && other.check != best.check && best.isDetour()
		if other.client == f.client && other.rank != rankCall && (other.rank > best.rank || gotPast) {
			best = other
		}
	}
	return best
}

func (f *failure) isDetour() bool { return f.check == credentialsWanted || f.cause == redirected }

// dueAt returns when a failure is reported.
func (w *waiting) dueAt(f *failure) time.Duration {
	if f.held {
		return forever
	}
	return w.explainer(f).due
}

// Due returns the time at which an event of any type would settle a failure that waits for a fall-back, or the zero time.
func (c *Checker) Due() time.Time {
	due := time.Duration(forever)
	for _, f := range c.waiting.failures {
		due = min(due, c.waiting.dueAt(f))
	}
	if due == forever {
		return time.Time{}
	}
	return time.UnixMicro((due + c.suspended).Microseconds())
}

// reportWaiting reports the failures that are due by a time, each in the words that explain it best. Those words come first, so
// that the finding points at the event which they are about.
func (c *Checker) reportWaiting(by time.Duration) {
	w := &c.waiting
	var due, explained []*failure
	for _, f := range w.failures {
		if w.dueAt(f) > by {
			continue
		}
		due = append(due, f)
		switch best := w.explainer(f); {
		case best.session != f.session:
			like := *c.explainedBySignIn(best)
			like.session, like.place = f.session, f.place
			explained = append(explained, &like)
		case best != f:
		case by != forever || !f.needsEnding || f.session.closed || f.session.client.leftSeq != 0:
			c.reportFailure(f)
		}
	}
	for _, f := range explained {
		c.reportFailure(f)
	}
	c.forget(func(f *failure) bool { return slices.Contains(due, f) })
}

func (c *Checker) reportFailure(f *failure) {
	f = c.explainedBySignIn(f)
	s, v := f.session, f.violation
	v.cause = cmp.Or(v.cause, f.hint, f.text)
	switch {
	case f.undecidable:
		c.noteNotTested(wire.NotTested{
			What: "the connection", Why: "the server refused the client's probe, and any fall-back was in another process",
			Enable: "check the recording of the client's next start",
		})
	case s == nil:
		c.accounts.outside.noteViolation(v, f.side, c.findings.allow, "%s", f.text)
		c.findings.count(v, f.side, "", "%s", f.text)
	case f.foundAlready:
		s.story.noteViolation(v, f.side, c.findings.allow, "%s", f.text)
	case f.side == wire.Proxy:
		s.story.noteViolation(v, f.side, c.findings.allow, "%s", f.text)
		c.findings.count(v, f.side, s.name, "%s", f.text)
	case f.unless == clientGoesOn && s.process.unasked: // the server died first
	case f.side == wire.Client && !s.client.ours:
		s.client.reportViolation(v, "%s", f.text)
	default:
		s.server.reportViolation(v, "%s", f.text)
	}
}
