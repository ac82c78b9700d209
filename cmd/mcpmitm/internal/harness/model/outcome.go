package model

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Outcome is how far the agent went with the model, over all its conversations.
type Outcome struct {
	Requests int      // for an answer, with tools or without
	Asked    int      // calls
	AnySent  bool     // the agent called one of the tools that were asked for
	Uncalled []string // the script's tools that were not on offer when their turn came, and that no conversation called

	noScript    bool
	serverTools []string
}

// Outcome returns how far the agent has gone.
func (m *Model) Outcome() Outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.outcome
	o.Uncalled = slices.Clone(o.Uncalled)
	for _, call := range m.asked {
		o.Uncalled = slices.DeleteFunc(o.Uncalled, func(tool string) bool { return tool == call.Tool })
		o.AnySent = o.AnySent || m.traffic.callCount(call.Tool) > 0
	}
	o.serverTools = m.traffic.toolNames()
	return o
}

// Problem says why the script, or a part of it, was not played. It is "" if every call was asked for, or if the agent stopped
// on its own account.
func (o Outcome) Problem() string {
	switch {
	case o.Requests == 0:
		return "the client never asked the scripted model for an answer; give it the model's address, as {model} or OPENAI_BASE_URL does"
	case len(o.serverTools) == 0 && o.Asked == 0:
		return "the scripted model could ask for no call, because the server listed no tools to the client"
	case o.Misfit() != "":
		return o.Misfit()
	case len(o.Uncalled) == 0:
		return ""
	}
	names := human.Printable(human.Clip(strings.Join(o.Uncalled, ", "), 300))
	return "the client did not offer these tools of the script to the model: " + names
}

// Misfit says how the script does not fit the tools that the server has listed, or is "".
func (o Outcome) Misfit() string {
	switch {
	case len(o.serverTools) == 0:
		return ""
	case o.noScript && o.Asked == 0:
		return "the scripted model has no script for this server; give one with --call 'TOOL JSON'"
	}
	for _, tool := range o.Uncalled {
		if !slices.Contains(o.serverTools, tool) {
			return fmt.Sprintf("the script calls %q, which the server did not list%s", human.Clip(tool, 100), human.DidYouMean(tool, o.serverTools))
		}
	}
	return ""
}
