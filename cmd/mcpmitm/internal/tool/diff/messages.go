package diff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (g *gateway) compareRequests(x *exchange) []change.Change {
	sent, arrived := x.Request.Message, x.partner.Request.Message
	changes := g.compareParts(requestOf(x), x, "params", sent.Params, arrived.Params)
	if transcript.Token(sent) != "" && transcript.Token(arrived) == "" && !isOptional(x.Method) {
		d := jsondiff.Difference{Path: "params._meta.progressToken", Old: string(transcript.Token(sent))}
		changes = append(changes, change.Change{Difference: d, Kind: lost, Message: requestOf(x) + " no longer asks for progress"})
	}
	if transcript.GaveUp(x.Call) && x.Cancellation.Message != nil && x.partner.Cancellation == nil && !g.hasGap {
		inTime := x.partner.Response == nil || x.partner.waited() > x.Cancellation.Time.Sub(x.Time)+passingTime
		if inTime {
			d := jsondiff.Difference{Path: "params", Old: x.Cancellation.Message.Params}
			changes = append(changes, wrong(lost, d, "the cancellation of "+change.Subject(sent)+" never reached the "+string(x.From.Other())))
		}
	}
	return changes
}

func (g *gateway) compareAnswers(x *exchange) []change.Change {
	source, caller := x.partner, string(x.From)
	_, isList := change.ListOf(x.Method)
	switch {
	case x.Response == nil && source.Response == nil, g.hasGap && (x.Response == nil || source.Response == nil):
		return nil
	case x.Response == nil:
		if x.hadLeft() {
			return nil
		}
		d := jsondiff.Difference{Path: "response", Old: change.Outcome(source.Response.Message)}
		return []change.Change{wrong(lost, d, answerTo(x)+" never reached the "+caller)}
	case isList && x.succeeded() && source.succeeded():
		return nil // compareLists goes by the entries, whatever their pages
	}
	got := x.Response.Message
	d := jsondiff.Difference{Path: "response", New: change.Outcome(got)}
	if source.Response != nil {
		d.Old = change.Outcome(source.Response.Message)
	}
	other := g.answered[x.From][x.answer]
	switch {
	case other != nil && other.asks != source.asks && x.answer != source.answer && rounded(x.answer) != rounded(source.answer):
		message := requestOf(x) + " got the answer to another request, for " + change.Subject(other.Request.Message)
		return []change.Change{wrong(crossed, d, message)}
	case source.Response == nil && x.Response.Failed:
		message := requestOf(x) + " had no answer, and the gateway sent an error: " + human.Clip(errorMessage(got), 200)
		return []change.Change{{Difference: d, Kind: invented, Message: message}}
	case source.Response == nil:
		return []change.Change{wrong(invented, d, answerTo(x)+" did not come from the "+string(x.From.Other()))}
	case x.Response.Failed && !source.Response.Failed:
		return []change.Change{wrong(changed, d, answerTo(x)+" became an error: "+human.Clip(errorMessage(got), 200))}
	}
	changes := slices.Concat(
		g.compareParts(answerTo(x), x, "result", source.Response.Message.Result, got.Result),
		g.compareParts(answerTo(x), x, "error", source.Response.Message.Error, got.Error),
	)
	if got.ID.Key() != x.ID.Key() {
		d = jsondiff.Difference{Path: "id", Old: string(x.ID), New: string(got.ID)}
		changes = append(changes, wrong(changed, d, answerTo(x)+" has another id"))
	}
	return changes
}

// hadLeft reports whether the caller stopped waiting before the gateway could pass the answer on.
func (x *exchange) hadLeft() bool {
	if x.End == nil || x.End.From != x.From {
		return false
	}
	return x.End.Time.Sub(x.Time) < x.partner.waited()+passingTime
}

// compareParts compares the params, result or error of a message that reached the gateway with that of the one that left it.
// The exchange, which may be nil, is the one that they belong to.
func (g *gateway) compareParts(what string, x *exchange, part, sent, arrived string) []change.Change {
	if sent == arrived {
		return nil
	}
	ignore := g.ignore.Of("")
	if x != nil {
		ignore = slices.Concat(g.ignore.Of(x.Tool), g.ignore.Of(x.name))
	}
	ignore, ignored := slices.Concat(ignore, ownResult).Under(part)
	if ignored {
		return nil
	}
	if part == "params" {
		ignore = slices.Concat(ignore, ownParams)
	}
	for _, key := range ownMeta {
		ignore = append(ignore, []string{"_meta", string(key)})
	}
	sent, arrived = jsondiff.Canonical(sent, ignore), jsondiff.Canonical(arrived, ignore)
	var changes []change.Change
	for _, d := range jsondiff.Diff(sent, arrived, jsondiff.Options{}) {
		if g.isAllowed(d) {
			continue
		}
		field := cmp.Or(d.Path, "its "+part)
		d.Path = strings.TrimSuffix(part+"."+d.Path, ".")
		how := "has another value in " + field
		switch {
		case d.New == "":
			how = "lacks " + field
		case d.Old == "":
			how = "has gained " + field
		case rounded(d.Old) == rounded(d.New):
			how = "has a rounded number in " + field
		}
		changes = append(changes, wrong(changed, d, what+" "+how))
	}
	return changes
}

// isAllowed reports whether a difference leaves a message's meaning as it was.
func (g *gateway) isAllowed(d jsondiff.Difference) bool {
	only := d.Old + d.New // if one side has nothing
	isName := d.Path == "name" || d.Path == "uri" || d.Path == "uriTemplate" || d.Path == "ref.name" || strings.HasSuffix(d.Path, ".uri")
	switch {
	case d.Old == "" && (d.Path == "_meta" || strings.HasPrefix(d.Path, "_meta.")), d.Path == "isError" && only == "false":
		return true
	case d.Old == "" || d.New == "":
		isEmpty := jsondiff.Canonical(only, jsondiff.Paths{{"_meta"}}) == "{}"
		return isEmpty && slices.Contains([]string{"", "_meta", "arguments"}, d.Path)
	case isName && d.Old[0] == '"' && d.New[0] == '"':
		return g.far.unprefixed(wire.Unquote(d.Old)) == g.far.unprefixed(wire.Unquote(d.New))
	}
	return false
}
