// Package change says how a server's new answer differs from a recorded one, and whether that breaks a client of the old
// server. It is the one classifier of verify and diff. Its rule: what cannot be shown to be harmless is breaking.
package change

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Change is a difference with its meaning. Its path is a place in the old answer.
type Change struct {
	jsondiff.Difference
	Kind     Kind
	Breaking bool
	Name     string   // of the tool, prompt or resource, if the answer is a list of them
	Message  string   // in words, with its subject
	Ignore   []string // the values of --ignore that accept it, if it looks like something that varies from run to run
}

// Kind sorts changes.
type Kind string

// The kinds of change between two versions of a server.
const (
	Removed     Kind = "removed"
	Renamed     Kind = "renamed"
	Required    Kind = "required"
	Narrowed    Kind = "narrowed"
	Retyped     Kind = "retyped"
	Undecided   Kind = "undecided"
	Failed      Kind = "failed"
	Added       Kind = "added"
	Widened     Kind = "widened"
	Reordered   Kind = "reordered"
	Description Kind = "description"
	Hint        Kind = "hint"
	Version     Kind = "version"
	Value       Kind = "value"
)

// Options says what counts as a change.
type Options struct {
	Ignore Ignore
	Shape  bool // values that keep their type do not count, unless the change is breaking
	Exact  bool // list each place at which the JSON differs, and not each change of meaning
}

// Comparer compares the answers to one client's calls, in their order. It learns from them which values the server generated.
type Comparer struct {
	options   Options
	issued    issued
	generated generated
}

// New returns a Comparer for the recorded calls of a client.
func New(calls []*sessions.Call, o Options) *Comparer {
	return &Comparer{options: o, issued: issued{}, generated: newGenerated(calls)}
}

// Carry returns a recorded request with the values that the new server handed out, in place of those of the old one.
func (c *Comparer) Carry(request string) string { return c.generated.carry(c.issued.carry(request)) }

// Answers compares a call's recorded response with a new one.
func (c *Comparer) Answers(call *sessions.Call, now *wire.Message) []Change {
	old := *call.Response.Message
	if id, ok := newTaskID(old.Result, now.Result); ok {
		c.generated.add(id)
	}
	old.Result = c.issued.learn(old.Result, now.Result)
	list, isList := ListOf(call.Method)
	if !isList && !wire.IsHandshake(call.Method) {
		c.generated.learn(call, old.Result, now.Result)
	}
	if c.options.Ignore.Covers(call.Tool) {
		return nil
	}
	p := c.newPass(call.Request.Message, c.options.Ignore.Of(call.Tool))
	if describesTask(call) {
		p.ignore = slices.Concat(p.ignore, taskTimes)
	}
	switch {
	case hasFailed(&old) != hasFailed(now):
		p.compareOutcomes(&old, now)
	case isList && list.isIn(old.Result) && list.isIn(now.Result):
		return p.compareLists(list, old.Result, now.Result)
	case wire.IsHandshake(call.Method) && !hasFailed(now):
		p.compareHandshakes(old.Result, now.Result)
	default:
		p.lenient = hasFailed(now)
		p.compareValues(Outcome(&old), Outcome(now))
	}
	return p.finish(p.leaves("", Outcome(&old), Outcome(now), p.ignore))
}

// Requests compares two requests that the servers made of their client.
func (c *Comparer) Requests(old, now *wire.Message) []Change {
	p := c.newPass(old, slices.Concat(c.options.Ignore.paths, jsondiff.Paths{{"params", "_meta"}, {"params", "elicitationId"}}))
	p.subject, p.lenient = "the server's "+old.Method, true
	a, b := `{"params":`+cmp.Or(old.Params, "{}")+`}`, `{"params":`+cmp.Or(now.Params, "{}")+`}`
	p.compareValues(a, b)
	return p.finish(p.leaves("", a, b, p.ignore))
}

// Unanswered returns the change that a call with a recorded response now has none.
func Unanswered(call *sessions.Call, why string) Change {
	d := jsondiff.Difference{Path: "result", Old: call.Response.Message.Result}
	if d.Old == "" {
		d = jsondiff.Difference{Path: "error", Old: call.Response.Message.Error}
	}
	return Change{Difference: d, Kind: Failed, Breaking: true, Message: Subject(call.Request.Message) + " is no longer answered: " + why}
}

// Unmatched returns the change that only the old server made a request, or only the new one. The other is nil.
func (c *Comparer) Unmatched(old, now *wire.Message) []Change {
	if _, ignored := c.options.Ignore.paths.Under("params"); ignored {
		return nil
	}
	if now == nil {
		d := jsondiff.Difference{Path: "params", Old: cmp.Or(old.Params, "{}")}
		return []Change{{Difference: d, Kind: Removed, Message: "the server no longer asks its client for " + old.Method}}
	}
	d := jsondiff.Difference{Path: "params", New: cmp.Or(now.Params, "{}")}
	return []Change{{Difference: d, Kind: Required, Breaking: true, Message: "the server now asks its client for " + now.Method}}
}

// pass is the comparison of one pair of messages.
type pass struct {
	*Comparer
	subject string
	tool    string
	ignore  jsondiff.Paths
	lenient bool // no field of these messages is a promise, as in two errors
	found   []Change
}

func (c *Comparer) newPass(request *wire.Message, ignore jsondiff.Paths) *pass {
	return &pass{Comparer: c, subject: Subject(request), tool: request.Tool(), ignore: ignore}
}

func (p *pass) harmless(kind Kind, d jsondiff.Difference, message string) {
	p.found = append(p.found, Change{Difference: d, Kind: kind, Message: message})
}

func (p *pass) breaking(kind Kind, d jsondiff.Difference, message string) {
	p.found = append(p.found, Change{Difference: d, Kind: kind, Breaking: true, Message: message})
}

// compareOutcomes is for two responses of which one failed.
func (p *pass) compareOutcomes(old, now *wire.Message) {
	d := jsondiff.Difference{Path: "result", Old: old.Result, New: now.Result}
	if old.Result != "" && now.Result != "" {
		was, is := gjson.Get(old.Result, "isError"), gjson.Get(now.Result, "isError")
		d = jsondiff.Difference{Path: "result.isError", Old: was.Raw, New: is.Raw}
	}
	if _, ignored := p.ignore.At(d.Path); ignored {
		return
	}
	if hasFailed(old) {
		p.harmless(Widened, d, p.subject+" failed, and now succeeds")
		return
	}
	said := cmp.Or(gjson.Get(now.Error, "message").Str, gjson.Get(now.Result, "content.0.text").Str)
	// The cut falls between words, since a secret that is cut short could no longer be masked.
	if len(said) > 200 {
		said = said[:max(strings.LastIndexByte(said[:200], ' '), 0)] + "…"
	}
	p.breaking(Failed, d, strings.TrimSuffix(p.subject+" succeeded, and now fails: "+said, ": "))
}

func (p *pass) compareHandshakes(old, now string) {
	for _, d := range jsondiff.Diff(`{"result":`+old+`}`, `{"result":`+now+`}`, jsondiff.Options{Ignore: p.ignore}) {
		field := strings.TrimPrefix(d.Path, "result.")
		capability, isCapability := strings.CutPrefix(field, "capabilities.")
		isOff := func(raw string) bool { return raw == "" || raw == "false" || raw == "null" }
		switch {
		case p.isExcused(d, p.ignore):
		case field == "capabilities" && isOff(d.New) && len(jsondiff.Members(d.Old)) > 0:
			p.breaking(Removed, d, "the server no longer declares any capability")
		case isCapability && isOff(d.New) && !isOff(d.Old):
			p.breaking(Removed, d, "the server no longer has the capability "+capability)
		case isCapability && isOff(d.Old) && !isOff(d.New):
			p.harmless(Added, d, "the server has the new capability "+capability)
		case field == "instructions":
			p.harmless(Description, d, "the server's instructions changed")
		case strings.Contains(strings.ToLower(field), "version"):
			p.harmless(Version, d, "the server's "+field+" changed")
			if strings.HasSuffix(field, "serverInfo.version") {
				p.found[len(p.found)-1].Ignore = []string{d.Path}
			}
		default:
			p.harmless(Value, d, "the server's "+field+" changed")
		}
	}
}

func hasFailed(response *wire.Message) bool {
	return response.Error != "" || gjson.Get(response.Result, "isError").Type == gjson.True
}

// Outcome returns a response without its envelope.
func Outcome(response *wire.Message) string {
	switch result, failure := response.Result, response.Error; {
	case result != "" && failure != "":
		return `{"result":` + result + `,"error":` + failure + `}`
	case failure != "":
		return `{"error":` + failure + `}`
	case result != "":
		return `{"result":` + result + `}`
	}
	return "{}"
}

// Name returns the tool, prompt or resource that a request is about, or "".
func Name(request *wire.Message) string {
	return cmp.Or(request.Param("name").Str, request.Param("uri").Str)
}

// Subject names a request in a sentence: "tool search", or "tools/list".
func Subject(request *wire.Message) string {
	nouns := map[string]string{"tools/call": "tool", "prompts/get": "prompt", "resources/read": "resource"}
	name := Name(request)
	if name == "" {
		return request.Method
	}
	return cmp.Or(nouns[request.Method], request.Method) + " " + human.Printable(name)
}

// Calls returns the requests that one side made in a conversation, in their order.
func Calls(c *transcript.Conversation, from wire.Side) []*sessions.Call {
	var calls []*sessions.Call
	for _, s := range c.Steps {
		if s.From == from && s.Call != nil && s.Call.Request == s {
			calls = append(calls, s.Call)
		}
	}
	return calls
}

// HasFirmAnswer reports whether a request has an answer that does not depend on when the client gave up.
func HasFirmAnswer(call *sessions.Call) bool {
	return call.Response != nil && !call.IsSubscription() && !transcript.GaveUp(call)
}

// IsRoutine reports whether a server may make a request any number of times, or never, and still be the same server.
func IsRoutine(method string) bool {
	return slices.Contains([]string{"ping", "roots/list", "tasks/get"}, method)
}
