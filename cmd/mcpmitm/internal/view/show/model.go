package show

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// modelTitle is the Title of an event of the scripted model.
func (e Entry) modelTitle() string {
	tool := human.Clip(e.Model.Tool, 80)
	switch {
	case e.Type == wire.EventModelOffer:
		return "model is offered " + human.Count(len(e.Model.Tools), "tool")
	case e.Type == wire.EventModelCall:
		return words("model asks for", tool)
	case e.Type == wire.EventModelResult && e.Model.Failed:
		return words("model is told that", tool, "failed")
	case e.Type == wire.EventModelResult:
		return words("model is told of", tool)
	}
	return "model ends the conversation"
}

// modelDetail names an offer's tools with the server's first, since an agent may have dozens of its own.
func (e Entry) modelDetail() string {
	switch e.Type {
	case wire.EventModelOffer:
		var servers, own []string
		for _, tool := range e.Model.Tools {
			if tool.Tool == "" {
				own = append(own, tool.Name)
			} else {
				servers = append(servers, tool.Name)
			}
		}
		return cmp.Or(strings.Join(servers, ", "), "none of the server's") + labelled("; its own: ", strings.Join(own, ", "))
	case wire.EventModelCall:
		return e.Model.Arguments
	case wire.EventModelResult:
		media := strings.Join(e.Model.Media, ", ")
		if media != "" {
			media = "(" + media + ")"
		}
		return cmp.Or(words(media, e.Model.Told), "(an empty result)")
	}
	return labelled("not on offer: ", strings.Join(e.Model.Uncalled, ", "))
}

// modelNote gives the agent's name for a call, and the request that a result is about.
func (e Entry) modelNote() string {
	switch {
	case e.Type == wire.EventModelCall && e.Model.As != e.Model.Tool:
		return labelled("as ", human.Clip(e.Model.As, 80))
	case e.Type != wire.EventModelResult || e.use == nil:
		return ""
	case e.use.Last() == nil:
		return "no request was sent"
	}
	last := e.use.Last()
	note := fmt.Sprintf("#%s %s", human.Clip(string(last.ID), 40), last.Outcome)
	if len(e.use.Calls) > 1 {
		note += fmt.Sprintf(", the last of %d requests", len(e.use.Calls))
	}
	return note
}

func modelDirection(e Entry) string {
	if e.Type == wire.EventModelOffer || e.Type == wire.EventModelResult {
		return "client → model"
	}
	return "client ← model"
}

// modelText is all that an event of the model holds.
func (e Entry) modelText() string {
	switch e.Type {
	case wire.EventModelCall:
		return indented(e.Model.Arguments)
	case wire.EventModelOffer:
		var tools []string
		for _, tool := range e.Model.Tools {
			whose := cmp.Or(labelled("the server's ", tool.Tool), "the agent's own")
			lines := []string{fmt.Sprintf("%s (%s)", tool.Name, whose), tool.Description, wire.OneLine(tool.Schema)}
			lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" })
			tools = append(tools, strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  "))
		}
		return strings.Join(tools, "\n\n")
	}
	return e.modelDetail()
}
