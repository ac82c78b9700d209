package gauntlet

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// toolCall is a tool with its arguments, in one spelling.
type toolCall struct{ tool, arguments string }

func toolCallOf(c *sessions.Call) toolCall {
	return toolCall{c.Tool, gjson.Get(c.Request.Message.Params, `arguments|@pretty:{"sortKeys":true}|@ugly`).Raw}
}

// ranTool reports whether a request made the server run a tool. A further round of a call that asked for input is not another call.
func (t *trace) ranTool(c *sessions.Call) bool {
	request := c.Request.Message
	further := request.Param("inputResponses").Exists() || request.Param("requestState").Exists()
	return c.Tool != "" && c.Arrival() != nil && !further && !t.wasTurnedAway(c)
}

// toolCalls counts the tool calls that reached the server.
func (t *trace) toolCalls() map[toolCall]int {
	counts := map[toolCall]int{}
	for _, c := range t.calls {
		if t.ranTool(c) {
			counts[toolCallOf(c)]++
		}
	}
	return counts
}

// repetition looks for a tool call that ran more often than in any clean run, though that may do harm.
func (ref *reference) repetition(e *evidence, fired firings) (found judgement) {
	total, soFar := e.toolCalls(), map[toolCall]int{}
	for _, c := range e.calls {
		if !e.ranTool(c) {
			continue
		}
		call := toolCallOf(c)
		soFar[call]++
		if soFar[call] < 2 || e.harmless[call.tool] || ref.clean[0].harmless[call.tool] {
			continue
		}
		usual, steady := ref.usualCount(call)
		earlier := fired.where(func(f firing) bool { return !c.Time.Before(f.at) })
		if !steady || len(earlier) == 0 || soFar[call] <= max(usual, 1)+e.reissuesDue(c, earlier) {
			continue
		}
		culprit := reasonToRepeat(earlier, call)
		repeated := judgement{
			verdict: Repeated, cause: whyRepeated(c, culprit), culprit: culprit,
			detail: fmt.Sprintf("had %s run %d times with the same arguments, instead of %d", call.tool, total[call], max(usual, 1)),
		}
		if repeated.bad() {
			return repeated
		}
		if found.verdict == "" {
			found = repeated
		}
	}
	return found
}

// reissuesDue counts the streams that faults broke, if a call's revision and transport oblige the client to send again what
// was lost with each.
func (t *trace) reissuesDue(c *sessions.Call, earlier firings) int {
	if t.client != wire.HTTP || !c.Revision.Has(wire.Stateless) {
		return 0
	}
	var broken []*message
	for _, f := range earlier {
		if f.breaksStream() && !slices.Contains(broken, f.hit) {
			broken = append(broken, f.hit)
		}
	}
	return len(broken)
}

// usualCount returns how often a clean run makes a tool call. It is not steady if the clean runs differ, as in a loop that polls.
func (ref *reference) usualCount(call toolCall) (usual int, steady bool) {
	first, second := ref.toolCalls[0], ref.toolCalls[1]
	if first[call] != second[call] {
		return 0, false
	}
	if first[call] > 0 {
		return first[call], true
	}
	// Arguments that change from run to run are held to the most that any call of the tool is made.
	for other, count := range first {
		if other.tool == call.tool {
			usual = max(usual, count)
		}
	}
	return usual, true
}

// reasonToRepeat picks the firing that led to a call being sent again. It prefers those that harmed the same call before.
func reasonToRepeat(earlier firings, call toolCall) firing {
	culprit := earlier.culprit()
	own := earlier.where(func(f firing) bool {
		return f.harm() == culprit.harm() && f.hit.call != nil && toolCallOf(f.hit.call) == call
	})
	if len(own) > 0 {
		return own.culprit()
	}
	return culprit
}

// whyRepeated excuses a client that was told that its call had failed, or whose revision lets it send a lost request again.
func whyRepeated(c *sessions.Call, f firing) cause {
	if f.effects.Has(mutate.ReportsFailure) || f.breaksStream() && c.Revision.Has(wire.Stateless) {
		return cause{defect: retriesLawfully, advice: true}
	}
	return cause{defect: retries}
}
