package gauntlet

import (
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Some faults hold a message until a second one comes. A client that waits for one answer before its next request gives them
// that only by giving up on the first. The held answer is then a stray, and failing on that call is no defect.

const (
	// A message that is held this much longer than its second usually takes may have been given up, which excuses a failure.
	mayBeLate = 200 * time.Millisecond
	// One that is held this much longer is marked as a stray.
	isLate = 500 * time.Millisecond
)

var timeoutWords = lazy.Regexp(`(?i)timed? ?out|deadline`)

// secondTo returns the next message that can make a pair with one, or nil.
func (t *trace) secondTo(first *message, second mutate.Second) *message {
	for _, m := range t.messages {
		fits := second == mutate.SameKind && m.Message.Kind == first.Message.Kind || second == mutate.SameStream && m.Stream == first.Stream
		if fits && m.Seq > first.Seq && m.From == first.From && m.Session == first.Session {
			return m
		}
	}
	return nil
}

// pair is how a place's second message came in a clean run.
type pair struct {
	exists   bool
	gap      time.Duration
	prompted bool // the receiver spoke in between, so the second may depend on its getting the first
}

func (p place) pair(second mutate.Second) pair {
	if p.first == nil {
		return pair{}
	}
	next := p.run.secondTo(p.first, second)
	if next == nil {
		return pair{}
	}
	prompted := slices.ContainsFunc(p.run.messages, func(m *message) bool {
		return m.From != next.From && m.Session == next.Session && p.first.Seq < m.Seq && m.Seq < next.Seq
	})
	return pair{exists: true, gap: next.Time.Sub(p.first.Time), prompted: prompted}
}

// waitFor returns the options with which a fault gets the second message of a place, or false if the protocol rules one out.
func (p place) waitFor(spec mutate.Spec) (options string, possible bool) {
	usual := p.pair(spec.Second())
	endsStream := p.on == wire.Response && p.first.From == wire.Server && p.run.client == wire.HTTP && p.run.sessionStream == ""
	switch {
	case spec.Second() == mutate.NoSecond:
		return "", true
	case usual.exists && !usual.prompted:
		return spec.Patient(0), true
	case spec.Second() == mutate.SameStream && endsStream:
		return "", false
	case wire.IsHandshake(p.method) && p.on != wire.Notification: // nothing more is asked until that is answered
		return "", false
	case !usual.exists, p.first.From == wire.Client: // a server owes nothing for a request that its client gave up
		return "", true
	}
	return spec.Patient(isLate + usual.gap.Round(100*time.Millisecond)), true
}

// unpaired reports whether a fault that needs two messages got only one, which it then merely delayed.
func (t *trace) unpaired(f firing) bool {
	switch {
	case f.second == mutate.NoSecond:
		return false
	case f.effects.Has(mutate.Undetectable):
		changed := func(delivery *sessions.Step) bool { return delivery.Message.Raw != f.hit.step.Message.Raw }
		return !slices.ContainsFunc(f.hit.step.Deliveries, changed)
	}
	next := t.secondTo(f.hit, f.second)
	return next == nil || next.Seq > f.hit.deliveredAt()
}

// whyUnpaired says why a fault got no second message.
func (ref *reference) whyUnpaired(e *evidence, f firing) string {
	const needs = "it needs two messages, and "
	usual := ref.at(f.hit).pair(f.second)
	switch {
	case !usual.exists:
		return needs + "the conversation has no second one"
	case !usual.prompted:
		return needs + "no second one came"
	case e.secondTo(f.hit, f.second) != nil && f.hit.deliveredAt() == 0:
		return needs + "the client had stopped listening for the first when the second came"
	}
	return needs + "the client asks nothing more until it has its answer"
}

// gaveUp reports whether a client may have stopped waiting because a firing held a message for its second.
func (ref *reference) gaveUp(e *evidence, f firing) bool {
	delivery := f.hit.delivery()
	if delivery == nil {
		return true
	}
	cancelled := slices.ContainsFunc(e.calls, func(c *sessions.Call) bool {
		return c.Cancellation != nil && f.hit.Seq < c.Cancellation.Seq && c.Cancellation.Seq < delivery.Seq
	})
	held, usual := delivery.Time.Sub(f.at), ref.at(f.hit).pair(f.second)
	askedLate := (usual.prompted || !usual.exists) && held > usual.gap+mayBeLate
	saysSo := held > mayBeLate && timeoutWords().MatchString(e.stdout+e.stderr) && !timeoutWords().MatchString(ref.clean[0].stdout)
	return cancelled || askedLate || saysSo
}

// missedSecond returns the call whose answer the client overlooked behind another message in the same write, or nil.
func (ref *reference) missedSecond(e *evidence, f firing, grace time.Duration) *sessions.Call {
	if f.second != mutate.SameStream || e.unpaired(f) {
		return nil
	}
	second := e.secondTo(f.hit, f.second)
	if second.Message.Kind != wire.Response || second.call == nil || second.call.Outcome != sessions.Succeeded {
		return nil
	}
	// A client that is slow to read waits far less than it did for the answer that it gave up.
	waitedAsLong := e.silenceAfter(second.Time)-ref.at(second).pause > second.Time.Sub(f.at)/2
	if waitedAsLong && ref.overlooked(e, second, grace) {
		return second.call
	}
	return nil
}

// overlooked reports whether the client went on waiting for an answer that it had been given.
func (ref *reference) overlooked(e *evidence, answer *message, grace time.Duration) bool {
	if answer == nil || answer.call == nil {
		return false
	}
	usual := ref.at(answer)
	longer := e.silenceAfter(answer.Time) - usual.pause
	cancelsAnyway := usual.first != nil && usual.run.cancelled(usual.first.call)
	return longer > grace || longer > isLate && e.cancelled(answer.call) && !cancelsAnyway
}
