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
// of what its sessions.Call says, which is many times larger.
type thread struct {
	*subject
	messages []*entry // the request first
	response *entry   // the receiver's, or else one that the proxy made
	arrival  *entry   // where the request reached its receiver
	end      *entry   // where its caller stopped waiting

	part           uint16 // the request's place in its batch
	status         uint16 // of its HTTP exchange
	outcome        sessions.Outcome
	responded      bool // the response is the receiver's
	responseFailed bool
	faulted        bool
}

// subject is what many threads have alike.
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
	return t.messages[0]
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

// faults names those that touched the call or any of its messages.
func (t *thread) faults() []string {
	names := t.callFaults.names()
	for _, m := range t.messages {
		for _, name := range m.faults() {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// alone returns the thread of a message that is part of no call.
func (d *Diagram) alone(e *entry, method string) *thread {
	return &thread{subject: shared(&d.subjects, subject{method: method}), messages: []*entry{e}, faulted: e.faultNames != ""}
}

// joinCall makes a message, or the given part of a batch, one of its call's.
func (d *Diagram) joinCall(e *entry, step *sessions.Step, part int) {
	call := step.Call
	if step == call.Request {
		t := &thread{subject: d.subjectOf(call), part: uint16(part)}
		d.calls = append(d.calls, t)
		d.joinToolUse(t, call.Use)
		if e.thread == nil {
			e.thread = t
		} else {
			put(&d.batched, weak.Make(call), t)
		}
	}
	t := d.threadOf(call)
	if step == call.Response || step.Role == sessions.RoleResponse && t.response == nil {
		t.response = e
	}
	if len(t.messages) == 0 || t.messages[len(t.messages)-1] != e {
		t.messages = append(t.messages, e)
	}
	t.faulted = t.faulted || e.faultNames != ""
	e.thread = cmp.Or(e.thread, t)
}

func (d *Diagram) subjectOf(call *sessions.Call) *subject {
	return shared(&d.subjects, subject{call.Method, call.Tool, call.From, call.IsSubscription(), listOf(call.Faults)})
}

func (d *Diagram) threadOf(call *sessions.Call) *thread {
	request := d.find(call.Seq)
	if request.Kind == wire.Batch {
		return cmp.Or(d.batched[weak.Make(call)], request.thread)
	}
	return request.thread
}

// updateCall copies what is now known of a call to its thread.
func (d *Diagram) updateCall(call *sessions.Call) {
	if call == nil {
		return
	}
	t := d.threadOf(call)
	if t == nil { // the history may give up on a call before its request has been added
		return
	}
	entryOf := func(step *sessions.Step) *entry {
		if step == nil {
			return nil
		}
		return d.find(step.Seq)
	}
	t.subject, t.outcome, t.status = d.subjectOf(call), call.Outcome, uint16(call.Status)
	t.arrival, t.end = entryOf(call.Arrival()), entryOf(call.End)
	t.responded = call.Response != nil
	t.responseFailed = t.responded && call.Response.Failed
	if answer := t.answer(); answer != nil && answer.thread != t && d.answered[answer] == nil {
		put(&d.answered, answer, t)
	}
}

// answeredBy returns the call whose caller took an event for its answer, or nil.
func (d *Diagram) answeredBy(e *entry) *thread {
	for _, t := range [...]*thread{e.thread, d.answered[e]} {
		if t != nil && t.answer() == e {
			return t
		}
	}
	return nil
}
