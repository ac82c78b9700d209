package invariant

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	badToolResults = &Check{
		ID: "sampling.tool-results", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Nov25: "client/sampling#message-content-constraints"}, needs: wire.ElicitationModes,
		Rule:   "In a sampling request, each `tool_use` has its `tool_result` in the next message, which holds nothing but results.",
		Except: "Results in another order; text beside a `tool_use`.",
		Hint:   "follow each assistant message that uses tools with one user message that holds a result for every use",
	}
	toolChoiceIgnored = &Check{
		ID: "sampling.tool-choice", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: headings{wire.Nov25: "client/sampling#tool-choice-modes"}, needs: wire.ElicitationModes,
		Rule:   "A sampled message uses no tool if `toolChoice` is `none`, and at least one if it is `required`.",
		Except: "An error; a `stopReason` other than `endTurn`; a client that did not declare `sampling.tools`.",
		Hint:   "pass toolChoice on to the model, or refuse the request",
	}
)

// toolChoice is what a sampling request demands of the model.
type toolChoice uint8

const (
	toolsOptional toolChoice = iota
	toolsForbidden
	toolsRequired
)

func toolChoiceOf(params string) toolChoice {
	switch mode, tools := text(dig(params, "toolChoice", "mode")), dig(params, "tools"); {
	case mode == "none":
		return toolsForbidden
	case mode == "required" && isArray(tools) && !isEmpty(tools):
		return toolsRequired
	}
	return toolsOptional
}

// sampledMessage is what the content of one message holds.
type sampledMessage struct {
	uses, results []string // their ids, sorted
	hasOther      bool
}

func readSampled(raw string) (read sampledMessage) {
	content := dig(raw, "content")
	blocks := members{{value: content}}
	if isArray(content) {
		blocks = members(nil).read(content)
	}
	for _, block := range blocks {
		switch fields := members(nil).read(block.value); fields.text("type") {
		case "tool_result":
			read.results = append(read.results, fields.text("toolUseId"))
		case "tool_use":
			read.uses = append(read.uses, fields.text("id"))
			read.hasOther = true
		default:
			read.hasOther = true
		}
	}
	slices.Sort(read.uses)
	slices.Sort(read.results)
	return read
}

// judgeSampling judges the params of a server's sampling request, or of one of the inputs that it requires.
func (m *message) judgeSampling(params string) {
	if m.reported || strings.Contains(params, redacted) {
		return
	}
	var waiting []string
	for _, element := range append(members(nil).read(dig(params, "messages")), member{}) { // nothing answers the last one
		current := readSampled(element.value)
		if len(current.results) > 0 && current.hasOther {
			m.reportCause(badToolResults, "mixed", "a message for sampling mixes tool results with other content")
			return
		}
		for _, id := range waiting {
			if _, answered := slices.BinarySearch(current.results, id); !answered {
				m.report(badToolResults, "in the messages for sampling, the tool_use %q is not followed by its tool_result", short(id))
				return
			}
		}
		waiting = current.uses
	}
}

// judgeToolChoice judges the raw result with which a client answered a sampling request.
func (m *message) judgeToolChoice(choice toolChoice, result string) {
	if choice == toolsOptional || m.reported || !isSet(dig(result, "content")) || strings.Contains(result, redacted) {
		return
	}
	usesTool, stopReason := len(readSampled(result).uses) > 0, text(dig(result, "stopReason"))
	switch {
	case choice == toolsForbidden && usesTool:
		m.reportCause(toolChoiceIgnored, "none", "the sampled message uses a tool, though toolChoice was none")
	case choice == toolsRequired && !usesTool && (stopReason == "" || stopReason == "endTurn"):
		m.report(toolChoiceIgnored, "the sampled message uses no tool, though toolChoice was required")
	}
}
