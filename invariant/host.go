package invariant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The host checks compare what an agent was delivered with what it told its model. This file follows the agent's run.

// What is remembered of an agent's run. A call that falls outside it is not judged.
const (
	maxWaitingCalls = 256
	maxAnswers      = 256
)

// AgentRun says how an agent dealt with the calls of the scripted model.
type AgentRun struct {
	// NeverRecovered says that a call got no answer, or an error from a fault, that the model then asked for more calls, and
	// that none of them worked.
	NeverRecovered bool
}

// AgentRunOf judges a run that is over.
func AgentRunOf(h wire.Header, events []*wire.Event) AgentRun {
	c := New(h)
	for _, e := range events {
		c.Observe(e)
	}
	return c.agent.run
}

// agent is what is known of the agent whose model the events show. It spans sessions, as the model's events have none.
type agent struct {
	checker *Checker
	run     AgentRun
	history *sessions.History // nil until the model's first event, so that other traffic does not pay for it

	waiting []*modelCall // those whose outcome the model has not been told, oldest first
	answers []*answer    // the latest that the agent was delivered, oldest first
	givenUp []givenUpCall
	tools   agentTools

	story      *story // of the latest session in which the agent got an answer
	troubleSeq int64  // at which the model was told of a call that did not work, unless a later one has worked
	unseenSeq  int64  // of the latest event that shows that something was missed
	garbledSeq int64  // of the latest text that it was delivered and that is not JSON
	faulted    bool   // a fault has fired that is not legal
	disrupted  bool   // one has fired that may leave a sound agent unable to use its connection
	exited     bool   // the client has ended by itself
	stopped    bool   // it has been killed, or stopped by mcpmitm
}

// modelCall is a call that the model has asked for.
type modelCall struct {
	*sessions.ToolUse
	key     uint64   // the same for equal calls
	names   []string // of its tool, if they have several words, as list_errors does; an agent may repeat them
	cues    cueSet   // in its arguments and in a name of one word, which an agent may repeat too
	invalid bool     // its arguments break the tool's schema
}

// follow is given every event, after the checks of its session.
func (a *agent) follow(e *wire.Event) {
	if len(e.Faults) > 0 {
		a.noteFaults(e.Faults)
	}
	if e.Type == wire.EventClientExit {
		a.onClientExit(e)
	}
	if a.history == nil && e.Model == nil {
		return
	}
	if a.history == nil {
		a.start()
	}
	if e.Type == wire.EventGap || e.Size > 0 && e.Type != wire.EventHTTPBody || e.Message.Kind == wire.Unread {
		a.unseenSeq = a.checker.seq
	}
	numbered := *e
	numbered.Seq = a.checker.seq
	steps := a.history.Add(&numbered)
	switch {
	case e.Type == wire.EventMessage || e.Type == wire.EventDelivery:
		a.onMessages(e, steps)
	case e.Model == nil:
	case e.Type == wire.EventModelOffer:
		a.onOffer(e.Model)
	case e.Type == wire.EventModelCall:
		a.onModelCall(e.Model, a.history.ToolUse(e))
	case e.Type == wire.EventModelResult:
		a.onModelResult(e.Model, a.history.ToolUse(e))
	case e.Type == wire.EventModelEnd:
		a.tools.noteUncalled(e.Model.Uncalled)
	}
	if e.Model != nil {
		a.tools.afterResult = e.Type == wire.EventModelResult
	}
}

// start begins the history, with what it needs to know of the sessions that are already open.
func (a *agent) start() {
	a.history = &sessions.History{}
	for s := range a.checker.sessions.values() {
		a.history.Add(&wire.Event{Type: wire.EventSessionOpen, Session: s.name, Client: s.client.transport})
		if s.http.oldSSE {
			a.history.Add(&wire.Event{Type: wire.EventSSE, Session: s.name, Name: "endpoint"})
		}
	}
}

func (a *agent) noteFaults(names []string) {
	for _, name := range names {
		effects := mutate.EffectsOf(name)
		if effects.Has(mutate.Legal) {
			continue
		}
		wellFormed := effects.HasAny(mutate.ReportsFailure|mutate.Undetectable) && !effects.HasAny(mutate.EndsConnection)
		a.faulted = true
		a.disrupted = a.disrupted || !wellFormed && !effects.OnlyLateOrLost()
	}
}

func (a *agent) onMessages(e *wire.Event, steps []*sessions.Step) {
	if e.Message.Kind == wire.Invalid && e.Delivered() == wire.Client {
		a.garbledSeq = a.checker.seq
	}
	parts := e.Message.Parts()
	for i, step := range steps {
		switch {
		case i >= len(parts):
		case step.Role == sessions.RoleResponse && step.Delivered && e.Delivered() == wire.Client:
			a.noteDelivered(step, &parts[i])
		case step.Role == sessions.RoleCancellation && e.Type == wire.EventMessage && e.From == wire.Client:
			a.noteCancellation(step.Call, place{step.Seq, parts[i].Raw})
		}
	}
}

func (a *agent) onModelCall(asked *wire.Model, use *sessions.ToolUse) {
	a.tools.noteCalled(asked.Tool)
	call := &modelCall{ToolUse: use, key: digest(asked.Tool, asked.Arguments)}
	call.cues = cuesIn(plain(decoded(asked.Arguments)))
	for _, name := range []string{asked.As, asked.Tool} {
		if strings.TrimFunc(name, isInWord) == "" {
			call.cues.add(plain(name))
		} else {
			call.names = append(call.names, strings.Clone(name))
		}
	}
	if t := a.tools.definition(asked.Tool); t != nil && t.input.raw != "" {
		call.invalid = t.input.refuses(cmp.Or(asked.Arguments, "{}"), "") != nil
	}
	a.waiting = appendBounded(a.waiting, call, maxWaitingCalls)
}

func (a *agent) onModelResult(result *wire.Model, use *sessions.ToolUse) {
	i := slices.IndexFunc(a.waiting, func(call *modelCall) bool { return call.ToolUse == use })
	if i < 0 {
		a.noteUnjudged(result.Tool, "the model's call is not in the recording, or too many others were waiting")
		return
	}
	call := a.waiting[i]
	a.waiting = slices.Delete(a.waiting, i, i+1)
	switch {
	case call.Tool == "":
	case a.checker.lastGap > 0:
		a.noteUnjudged(call.Tool, whyGap)
	case call.AskedSeq <= a.unseenSeq:
		a.noteUnjudged(call.Tool, "a message was too large to record")
	default:
		a.judgeTold(call, readTold(result, call))
	}
}

const whyGap = "the recording has a gap"

func (a *agent) noteUnjudged(tool, why string) {
	a.checker.noteNotTested(wire.NotTested{What: "what the model was told of " + cmp.Or(short(tool), "a call"), Why: why})
}

// appendBounded drops the oldest element of a list that is full.
func appendBounded[T any](list []T, element T, limit int) []T {
	if len(list) >= limit {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, element)
}

// storyOf returns the story of the session in which a call was made, or failing that of the agent's latest.
func (a *agent) storyOf(call *sessions.Call) *story {
	if call == nil {
		return cmp.Or(a.story, &a.checker.accounts.outside)
	}
	if s := a.checker.sessions.get(call.Session); s != nil {
		return s.story
	}
	for _, st := range slices.Backward(a.checker.accounts.unsettled) {
		if st.session == call.Session {
			return st
		}
	}
	return a.storyOf(nil)
}

// revisionOf asks the call's session if need be, since the history may have begun after its handshake.
func (a *agent) revisionOf(call *sessions.Call) wire.Revision {
	if call == nil {
		return ""
	}
	if s := a.checker.sessions.get(call.Session); s != nil && call.Revision == "" {
		return s.client.Revision()
	}
	return call.Revision
}

// report reports the agent at the current event, unless the violation has a place. The session may have closed.
func (a *agent) report(st *story, v violation, format string, args ...any) {
	v.seq = cmp.Or(v.seq, a.checker.seq)
	findings := &a.checker.findings
	findings.count(v, wire.Client, st.session, format, args...)
	st.noteViolation(v, wire.Client, findings.allow, format, args...)
}

// finish judges what only the end of the agent or of the events decides.
func (a *agent) finish() {
	a.judgeGivenUp()
	a.judgeOffers()
	a.tools.firstOffer = 0 // so that nothing is reported twice
}
