package model

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	lastAnswer      = "The script has ended."
	auxiliaryAnswer = "A scripted conversation"
)

// callID finds the model's id for a call, also where an agent has added to it.
var callID = lazy.Regexp(`call_mcpmitm_\d+`)

// turn is one answer of the model. A conversation is a chain of turns, and a request finds its place in it by the latest result
// that it holds. So a request that comes twice gets the same answer, and adds no event.
type turn struct {
	calls []*askedCall // none in the last turn
	after progress
	next  *turn
	// toldWithoutTools is set if its results came in a request without tools. That is either an auxiliary one, such as for a
	// summary, or the agent has lost its tools. Only a later request can tell which.
	toldWithoutTools bool

	// These place a request of an agent that does not give the calls' ids back.
	api        string
	results    int // how many the next request will hold
	withoutIDs bool
}

// progress is what is left of the script in one conversation.
type progress struct {
	calls    []Call
	uncalled []string
}

type askedCall struct {
	Call
	id   string
	as   offeredTool
	turn *turn
	told bool
}

// answer moves a conversation on.
func (m *Model) answer(ctx context.Context, r *request) reply {
	m.recorder.Sync() // the agent has seen the server's tools, so the model must have too
	m.mu.Lock()
	defer m.mu.Unlock()
	m.outcome.Requests++
	m.lastAPI = r.api
	answer := reply{id: fmt.Sprintf("mcpmitm_%d", m.outcome.Requests)}
	if r.follows != "" {
		r.tools = m.threadTools[r.follows]
	}
	if r.inThread {
		m.threadTools[answer.id] = r.tools
	}
	previous := m.takeResults(r)
	switch {
	case len(r.tools) == 0:
		if previous != nil {
			previous.toldWithoutTools = true
		}
		answer.text = fitting(r.schema, auxiliaryAnswer)
		return answer
	case previous == nil:
		answer.calls = m.open(ctx, r).calls
	default:
		if previous.next == nil {
			previous.next = m.nextTurn(r, m.matchOffer(r), previous.after)
		}
		answer.calls = previous.next.calls
	}
	if len(answer.calls) == 0 {
		answer.text = fitting(r.schema, lastAnswer)
	}
	return answer
}

// takeResults records those that are new, and returns the turn that the request follows, or nil if it is a first one.
func (m *Model) takeResults(r *request) *turn {
	var latest *turn
	lastAt := map[string]int{} // an id occurs twice if the history is from an earlier run, and then the later one is meant
	for i, result := range r.results {
		lastAt[callID().FindString(result.id)] = i
	}
	for i, result := range r.results {
		call := m.asked[callID().FindString(result.id)]
		if call == nil || lastAt[call.id] != i {
			continue
		}
		latest = call.turn
		if !call.told {
			m.noteResult(r, call, result)
		}
	}
	if latest == nil {
		return m.takeResultsWithoutIDs(r)
	}
	return latest
}

// takeResultsWithoutIDs goes by the number of results, and by their names if they have any.
func (m *Model) takeResultsWithoutIDs(r *request) *turn {
	var repeated *turn
	for _, t := range m.turns {
		if t.api != r.api || t.results != len(r.results) {
			continue
		}
		results := inOrderOf(t.calls, r.results[len(r.results)-len(t.calls):])
		switch {
		case results == nil:
		case t.next == nil:
			t.withoutIDs = true
			for i, call := range t.calls {
				m.noteResult(r, call, results[i])
			}
			return t
		case t.withoutIDs:
			repeated = t
		}
	}
	return repeated
}

// inOrderOf returns a result for each call, or nil if one has none.
func inOrderOf(calls []*askedCall, results []result) []result {
	left := slices.Clone(results)
	var ordered []result
	for _, call := range calls {
		i := slices.IndexFunc(left, func(r result) bool { return r.name == "" || r.name == call.as.name })
		if i < 0 {
			return nil
		}
		ordered = append(ordered, left[i])
		left = slices.Delete(left, i, i+1)
	}
	return ordered
}

func (m *Model) noteResult(r *request, call *askedCall, result result) {
	call.told = true
	m.note(wire.EventModelResult, wire.Model{
		API: r.api, Call: call.id, Tool: call.Tool, Told: strings.Join(result.texts, "\n"), Media: result.media, Failed: result.failed,
	})
}

func (m *Model) begin() progress {
	switch {
	case len(m.script.Calls) > 0 || m.script.NoDefault:
		return progress{calls: m.script.Calls}
	case m.traffic.isPractice():
		return progress{calls: practiceScript(m.traffic.toolNames())}
	}
	m.outcome.noScript = true
	return progress{}
}

// matchOffer records the request's tools if they have changed, and returns the server's among them by the server's names.
func (m *Model) matchOffer(r *request) map[string]offeredTool {
	serverNames, unclear := match(r.tools, m.traffic.definitions())
	for _, name := range unclear {
		m.notice("the scripted model cannot tell which of the server's tools the client offers as %.200q, and will not call it", name)
	}
	offer := wire.Model{API: r.api}
	onOffer := map[string]offeredTool{}
	for i, tool := range r.tools {
		offer.Tools = append(offer.Tools, wire.OfferedTool{
			Name: tool.fullName(), Tool: serverNames[i], Description: tool.description, Schema: tool.schema.Raw,
		})
		if serverNames[i] != "" {
			onOffer[serverNames[i]] = tool
		}
	}
	if m.offer == nil || m.offer.API != offer.API || !slices.Equal(m.offer.Tools, offer.Tools) {
		m.offer = &offer
		m.note(wire.EventModelOffer, offer)
	}
	return onOffer
}

// nextTurn asks for the next call that is on offer, or for all of them, or ends the conversation.
func (m *Model) nextTurn(r *request, onOffer map[string]offeredTool, left progress) *turn {
	t := &turn{after: progress{calls: left.calls, uncalled: slices.Clone(left.uncalled)}}
	for len(t.after.calls) > 0 && (len(t.calls) == 0 || m.script.AtOnce) {
		call := t.after.calls[0]
		t.after.calls = t.after.calls[1:]
		if tool, offered := onOffer[call.Tool]; offered {
			t.calls = append(t.calls, m.ask(call, tool, t))
		} else {
			m.explainLookalike(r, call.Tool, onOffer)
			t.after.uncalled = addOnce(t.after.uncalled, call.Tool)
			m.outcome.Uncalled = addOnce(m.outcome.Uncalled, call.Tool)
		}
	}
	if len(t.calls) == 0 {
		m.note(wire.EventModelEnd, wire.Model{Uncalled: t.after.uncalled})
		return t
	}
	t.api, t.results = r.api, len(r.results)+len(t.calls)
	m.turns = append(m.turns, t)
	return t
}

// explainLookalike says why a tool is not called, if the offer has one whose name would suggest otherwise.
func (m *Model) explainLookalike(r *request, tool string, onOffer map[string]offeredTool) {
	if len(onOffer) > 0 || !slices.Contains(m.traffic.toolNames(), tool) {
		return
	}
	for _, offered := range r.tools {
		if strings.HasSuffix("_"+clean(offered.name), "_"+clean(tool)) {
			m.notice("the scripted model takes %.200q for the client's own tool, since it is not described as the server describes %.200q",
				offered.fullName(), tool)
		}
	}
}

func (m *Model) ask(call Call, tool offeredTool, t *turn) *askedCall {
	m.outcome.Asked++
	// The copies let go of the request's body.
	as := offeredTool{namespace: strings.Clone(tool.namespace), name: strings.Clone(tool.name)}
	asked := &askedCall{Call: call, id: fmt.Sprintf("call_mcpmitm_%d", m.outcome.Asked), as: as, turn: t}
	m.asked[asked.id] = asked
	if secret.IsMasked(call.Arguments) {
		m.notice("the script's call of %.200q has REDACTED in place of a secret; give it with --call instead", call.Tool)
	}
	m.note(wire.EventModelCall, wire.Model{Call: asked.id, Tool: call.Tool, As: as.fullName(), Arguments: call.Arguments})
	return asked
}

func addOnce(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
