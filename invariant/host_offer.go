package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges which of the server's tools an agent offered its model.

var (
	toolMissing = &Check{
		ID: "host.tool-missing", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule: "An agent offers its model each tool that the server lists. Omitting a tool that the script calls is an error.",
		Except: "A tool listed after the model's first request; one that is hidden from models, needs a task, or has a bad " +
			"`x-mcp-header`; an agent whose model can search for tools; a list that a fault delayed or damaged.",
		Hint: "look in the agent's log and settings for why it left the tool out; mcpmitm tools shows what hosts refuse",
	}
	toolsLost = &Check{
		ID: "host.tools-lost", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Client,
		Rule:   "An agent keeps a server's tools when an unrelated request fails, or one tool is unusable.",
		Except: "A failed handshake or `tools/list`; a server that has gone, or whose connection a fault has damaged.",
		Hint:   "list tools, prompts and resources separately, so that one failure does not lose the rest",

		forUser: "look in the agent's log for why it dropped the server",
	}
)

const maxAgentTools = 2048

// agentTools is the server's tools as the agent was delivered them, in any session, and what it made of them.
type agentTools struct {
	byName map[string]*agentTool
	all    []*agentTool // in the order in which they were first listed
	size   int

	declared    bool    // the server has the capability
	awaitsList  bool    // the latest request for the list has not been answered well and in time
	listed      bool    // the agent has got a list, even an empty one
	serverGone  bool    // a server has ended before its client was done with it
	firstError  setback // of a request that is neither a handshake nor for the list
	firstOffer  int64   // its seq
	bestOffer   int64   // the seq of the first that has the most of the server's tools, since a side request may have none
	mostOffered int
	afterResult bool  // the model's latest event is a result, so an offer that follows is in the same conversation
	droppedSeq  int64 // of such an offer without the server's tools, which followed a failure and was not made good
	indirect    bool  // the model reaches tools in some way that offers do not show
}

type agentTool struct {
	*tool
	listedSeq int64
	changed   bool // it has had another definition, so an offer may be of either
	withdrawn bool // the latest list lacks it
	offered   bool
	wanted    bool // the model's script was to call it, and could not
}

func (at *agentTools) definition(name string) *tool {
	if t := at.byName[name]; t != nil {
		return t.tool
	}
	return nil
}

// isSafeToRepeat is also true of a tool whose definition was not seen.
func (at *agentTools) isSafeToRepeat(name string) bool {
	t := at.definition(name)
	return t == nil || dig(t.raw, "annotations", "readOnlyHint") == "true" || dig(t.raw, "annotations", "idempotentHint") == "true"
}

func (at *agentTools) noteCalled(name string) {
	if t := at.byName[name]; t != nil && !t.offered {
		at.indirect = true
	}
}

func (at *agentTools) noteUncalled(names []string) {
	for _, name := range names {
		if t := at.byName[name]; t != nil {
			t.wanted = true
		}
	}
}

// noteAsked is given each of a client's requests.
func (a *agent) noteAsked(r *request) {
	if r.Note.method == "tools/list" {
		a.tools.awaitsList = true
	}
}

// noteAnswered is given the first answer that a client gets to each request. The model may not have been reached yet.
func (a *agent) noteAnswered(s *session, m *message, r *request) {
	at := &a.tools
	a.story = s.story
	switch {
	case wire.IsHandshake(r.Note.method):
		at.declared = at.declared || isSet(dig(m.result.get("capabilities"), "tools"))
	case r.Note.method == "tools/list":
		at.awaitsList = !isArray(m.result.get("tools")) || s.heldUp(r) || r.Note.cancelledSeq != 0
	case at.firstError.request == "":
		if said, failed := failureIn(m, r); failed {
			at.firstError = setback{request: plainName(r), what: "failed with " + quote(said)}
		}
	}
}

// noteCancelled notes that a client has given up on a request.
func (a *agent) noteCancelled(r *request) {
	if at := &a.tools; at.firstError.request == "" && !wire.IsHandshake(r.Note.method) && !isListen(r) {
		at.firstError = setback{request: plainName(r), what: "was given up"}
	}
}

// noteListed is given each page of tools that a client gets.
func (a *agent) noteListed(page []definition, isFirst bool) {
	at := &a.tools
	if at.byName == nil {
		at.byName = map[string]*agentTool{}
	}
	at.listed = true
	if isFirst {
		for _, t := range at.all {
			t.withdrawn = true
		}
	}
	for _, listed := range page {
		if listed.tool == nil {
			continue
		}
		t := at.byName[listed.name]
		if t == nil && len(at.all) < maxAgentTools && at.size < maxToolText {
			t = &agentTool{tool: listed.tool, listedSeq: a.checker.seq}
			at.byName[t.name] = t
			at.all = append(at.all, t)
			at.size += len(t.raw)
		}
		if t != nil {
			t.withdrawn = false
			t.changed = t.changed || t.raw != listed.tool.raw
		}
	}
}

func (a *agent) onOffer(offer *wire.Model) {
	at := &a.tools
	if at.firstOffer == 0 {
		at.firstOffer = a.checker.seq
	}
	count := 0
	for _, offered := range offer.Tools {
		t := at.byName[offered.Tool]
		if offered.Tool == "" {
			at.indirect = at.indirect || strings.Contains(strings.ReplaceAll(strings.ToLower(offered.Name), "_", ""), "toolsearch")
			t = at.describedAs(offered.Description)
		}
		if t == nil {
			continue
		}
		count++
		if !t.offered && !t.changed && offered.Tool != "" {
			a.judgeDefinition(t.tool, offered)
		}
		t.offered = true
	}
	if count > at.mostOffered || at.bestOffer == 0 {
		at.bestOffer, at.mostOffered = a.checker.seq, count
	}
	switch {
	case count > 0:
		at.droppedSeq = 0
	case at.afterResult && at.firstError.request != "":
		at.droppedSeq = a.checker.seq
	}
}

// describedAs finds a tool whose name the agent has changed beyond recognition.
func (at *agentTools) describedAs(description string) *agentTool {
	for _, t := range at.all {
		if description != "" && text(dig(t.raw, "description")) == description {
			return t
		}
	}
	return nil
}

// isForModels reports whether an agent has no ground in the protocol to leave a tool out.
func (t *agentTool) isForModels() bool {
	visibility := dig(t.raw, "_meta", "ui", "visibility")
	hidden := isArray(visibility) && !strings.Contains(visibility, `"model"`)
	return !hidden && !t.withdrawn && t.headerProblem == "" && t.taskSupport != "required"
}

// judgeOffers runs at the end, since a tool that one request lacks may be in the next.
func (a *agent) judgeOffers() {
	at := &a.tools
	if at.firstOffer == 0 || a.disrupted || at.awaitsList {
		return
	}
	const what = "whether the model is offered every tool"
	if a.checker.lastGap > 0 {
		a.checker.noteNotTested(wire.NotTested{What: what, Why: whyGap})
		return
	}
	var due []*agentTool
	for _, t := range at.all {
		if t.isForModels() && (t.listedSeq < at.firstOffer || t.wanted) {
			due = append(due, t)
		}
	}
	if !at.indirect && a.judgeNoTools(due) {
		return
	}
	for _, t := range due {
		if t.offered {
			continue
		}
		if at.indirect {
			a.checker.noteNotTested(wire.NotTested{What: what, Why: "the agent lets it reach tools through a search or through code"})
			return
		}
		v := violation{check: toolMissing, place: place{seq: at.bestOffer}, cause: t.name}
		if t.wanted {
			v.severity, v.fatal = wire.Error, true
		}
		a.report(a.storyOf(nil), v, "the server lists the tool %s, but the agent never offered it to the model", short(t.name))
	}
}

// judgeNoTools judges an agent that offered none of the server's tools, or ceased to. It reports whether that settles it.
func (a *agent) judgeNoTools(due []*agentTool) bool {
	at, st := &a.tools, a.storyOf(nil)
	v := violation{check: toolsLost, place: place{seq: cmp.Or(at.droppedSeq, at.bestOffer)}}
	neverListed := at.declared && !at.listed
	switch {
	case at.mostOffered > 0 && at.droppedSeq == 0:
		return false
	case at.serverGone:
	case at.firstError.request != "" && (len(due) > 0 || neverListed):
		a.report(st, v, "the agent offered its model none of the server's tools after %s %s", at.firstError.request, at.firstError.what)
	case len(due) > 1:
		a.report(st, v, "the server lists %s, such as %s, but the agent offered its model none of them",
			human.Count(len(due), "tool"), short(due[0].name))
	default:
		return false
	}
	return true
}
