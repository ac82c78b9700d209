package diagram

import (
	"cmp"
	"iter"
	"slices"
	"time"
	"weak"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// thread is the rows that are shown together: those of a call's messages, or any other message by itself. For a call it has a copy
// of what its sessions.Call says, which is many times larger. There may be one for each entry, so a thread takes 32 bytes.
type thread struct {
	*state
	first    *entry // of Diagram.messages; the request, if there is one
	response *entry // the receiver's, or else one that the proxy made
	end      *entry // where its caller stopped waiting
}

// state is what many threads have alike. Change it only with Diagram.restate.
type state struct {
	*subject
	part           uint16 // the request's place in its batch
	status         uint16 // of its HTTP exchange
	wholeDelivery  uint16 // which delivery of the request first reached its receiver whole, counted from 1; or 0
	outcome        sessions.Outcome
	responded      bool // the response is the receiver's
	responseFailed bool
	faulted        bool
}

// subject is the words of a state.
type subject struct {
	method, tool string
	caller       wire.Side // empty unless there is a request
	subscription bool
	callFaults   nameList
}

// Call is a request and what became of it, as sessions.Call tells it.
type Call struct {
	Session           string
	From              wire.Side
	Method, Tool      string
	Request, Response int64 // the seqs of its messages; Response is 0 if there is none
	Outcome           sessions.Outcome
	Waited            time.Duration
}

// AllCalls yields the calls in the order of their requests.
func (d *Diagram) AllCalls() iter.Seq[Call] {
	return func(yield func(Call) bool) {
		for _, t := range d.calls {
			c := Call{
				Session: t.request().session.name, From: t.caller, Method: t.method, Tool: t.tool, Request: t.request().seq,
				Outcome: t.outcome, Waited: t.waited(),
			}
			if t.response != nil {
				c.Response = t.response.seq
			}
			if !yield(c) {
				return
			}
		}
	}
}

// request returns nil for a thread that is no call.
func (t *thread) request() *entry {
	if t.caller == "" {
		return nil
	}
	return t.first
}

// arrival returns the delivery at which a request that faults touched reached its receiver, or nil.
func (t *thread) arrival() *entry {
	if t.wholeDelivery == 0 {
		return nil
	}
	return t.first.deliveries()[t.wholeDelivery-1]
}

// answer returns the response or the HTTP refusal that the caller got while it was waiting, or nil.
func (t *thread) answer() *entry {
	if t.outcome == sessions.Succeeded || t.outcome == sessions.Failed || t.outcome == sessions.Refused {
		return t.end
	}
	return nil
}

func (t *thread) waited() time.Duration {
	if t.end == nil {
		return 0
	}
	return max(t.end.since(t.request()), 0)
}

// messages returns those of a thread, in their order.
func (d *Diagram) messages(t *thread) []*entry {
	all := append([]*entry{t.first}, d.others[t]...)
	if t.response != nil {
		i, _ := position(all, t.response.seq)
		all = slices.Insert(all, i, t.response)
	}
	return slices.Compact(all) // a batch may play several parts in one call
}

// faultsOf names those that touched a call or any of its messages.
func (d *Diagram) faultsOf(t *thread) []string {
	names := t.callFaults.names()
	for _, m := range d.messages(t) {
		for _, name := range m.faults() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (d *Diagram) newThread(first *entry, s subject) *thread {
	return &thread{state: shared(&d.states, state{subject: shared(&d.subjects, s)}), first: first}
}

// restate changes the state of one thread, and not of those that shared it.
func (d *Diagram) restate(t *thread, change func(*state)) {
	changed := *t.state
	change(&changed)
	t.state = shared(&d.states, changed)
}

func (d *Diagram) markFaulted(t *thread) { d.restate(t, func(s *state) { s.faulted = true }) }

// joinCall makes a message, or the given part of a batch, one of its call's.
func (d *Diagram) joinCall(e *entry, step *sessions.Step, part int) {
	call := step.Call
	if step == call.Request {
		t := d.newThread(e, subjectOf(call))
		d.restate(t, func(s *state) { s.part = uint16(part) })
		d.calls = append(d.calls, t)
		d.joinToolUse(t, call.Use)
		if e.thread == nil {
			e.thread = t
		} else {
			put(&d.batched, weak.Make(call), t)
		}
	}
	t := d.threadOf(call)
	switch {
	case step.Role == sessions.RoleResponse && t.response == nil:
		t.response = e
	case step == call.Response: // it takes the place of one that the proxy made
		put(&d.others, t, d.messages(t)[1:])
		t.response = e
	case e != t.first:
		put(&d.others, t, append(d.others[t], e))
	}
	if e.faultNames != "" {
		d.markFaulted(t)
	}
	e.thread = cmp.Or(e.thread, t)
}

func subjectOf(call *sessions.Call) subject {
	return subject{call.Method, call.Tool, call.From, call.IsSubscription(), listOf(call.Faults)}
}

func (d *Diagram) threadOf(call *sessions.Call) *thread {
	request := d.find(call.Seq)
	if request.Kind == wire.Batch {
		return cmp.Or(d.batched[weak.Make(call)], request.thread)
	}
	return request.thread
}

// updateCall copies what is now known of a call to its thread's state.
func (d *Diagram) updateCall(call *sessions.Call) {
	t := d.threadOf(call)
	if t == nil { // the history may give up on a call before its request has been added
		return
	}
	d.restate(t, func(s *state) {
		s.subject, s.outcome, s.status = shared(&d.subjects, subjectOf(call)), call.Outcome, uint16(call.Status)
		s.wholeDelivery = uint16(slices.Index(t.first.deliveries(), d.entryOf(call.Arrival())) + 1)
		s.responded = call.Response != nil
		s.responseFailed = s.responded && call.Response.Failed
	})
}

// followCall is updateCall for a step of the latest event. It also notes where the call ended, which must wait until that
// event has joined its thread.
func (d *Diagram) followCall(call *sessions.Call) {
	if call == nil {
		return
	}
	d.updateCall(call)
	t, end := d.threadOf(call), d.entryOf(call.End)
	if end == t.end {
		return
	}
	t.end = end
	if t.answer() != nil && end.thread != t {
		put(&d.answered, end, append(d.answered[end], t))
	}
}

func (d *Diagram) entryOf(step *sessions.Step) *entry {
	if step == nil {
		return nil
	}
	return d.find(step.Seq)
}

// answeredBy returns the calls whose callers took an event for their answer. A batch may have several.
func (d *Diagram) answeredBy(e *entry) []*thread {
	calls := append([]*thread{e.thread}, d.answered[e]...)
	calls = slices.DeleteFunc(calls, func(t *thread) bool { return t == nil || t.answer() != e })
	if len(calls) > 1 && e.Type == wire.EventMessage && e.Kind != wire.Batch {
		return calls[1:] // it was meant for a request of the proxy's, but went on to a caller who had used the same id
	}
	return calls
}
