package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file says which checks see which messages. For what a peer sends, the more specific checks come first: the
// later ones hold back once the message has been blamed.

// asks judges a request that the peer sent. It is not yet in the peer's ledger.
func (p *peer) asks(m *message) {
	p.judgeEnvelope(m)
	p.judgeRetry(m)
	p.judgeID(m)
	p.judgeToken(m)
	if p.side == wire.Client {
		p.judgeMeta(m)
	} else if !m.blamed {
		m.blame(serverRequest, "the server sent %s as a request", m.Method)
	}
	p.judgeMethod(m)
	p.judgeOrder(m)
	p.judgeOffer(m)
	p.judgeHead(m)
	p.judgeParams(m)
	if p.side == wire.Client && m.Method == "tools/call" {
		p.judgeCall(m)
	}
	if r := p.enter(&p.Asked, m); p.settleCancellations(m.id) {
		p.cancel(&p.Asked, r)
	}
	p.noteGreeting(m)
}

// isAsked notes a request that the peer was delivered.
func (p *peer) isAsked(m *message) {
	before := p.Given.FindToken(m.token, m.scope)
	r := p.enter(&p.Given, m)
	r.Note.sharedToken = before != nil && (before.Answered == 0 || before.Note.task != 0 || before.Note.sharedToken)
	r.Note.wantsTask = !m.revision.KnownToHave(wire.TaskExtension) && m.params.get("task") != ""
	p.noteGreeting(m)
	p.noteOvertaken(m, r)
	if p.side == wire.Client {
		return
	}
	switch {
	case m.Method == "subscriptions/listen":
		r.Note.changes = changesOf(m.params.get("notifications"))
	case isList(m.Method):
		r.Note.page = p.session.pageOf(m)
	}
	if isModern(m.own) {
		r.Note.offers = p.session.modernOffers(m.meta.get(metaPrefix + "clientCapabilities"))
		r.Note.logs = m.meta.get(metaPrefix+"logLevel") != ""
		if m.x != nil && p.transport == wire.HTTP {
			m.x.mirrors = dueHeaders(m, p.tool(m.name))
		}
	} else if isModern(m.revision) {
		r.Note.revision = "" // the server cannot know which rules the client meant
	}
}

// answers judges the first response that the peer sent to a request.
func (p *peer) answers(m *message, r *request) {
	p.learn(m, r)
	p.answeredAt = p.session.seq
	r.Note.answerLane, p.lastAnswered = digest(m.lane()), max(p.lastAnswered, r.Note.seq)
	p.judgeHead(m)
	if r.Note.ambiguous && (r.Note.method != "initialize" || !strings.Contains(m.Result, `"protocolVersion"`)) {
		p.confused = p.session.seq
		return
	}
	p.judgeLateness(m, r)
	if m.Result == "" {
		p.judgeError(m, r)
		return
	}
	p.noteHandshake(m, r)
	if !isObject(m.Result) {
		p.judgeResult(m, r)
		return
	}
	if !p.judgeResultType(m, r) || p.judgeTasks(m, r) {
		return
	}
	if p.side == wire.Server {
		p.judgeIssuedID(m, r)
		p.judgeMirrorsAccepted(m, r)
		p.judgeServing(m, r)
		p.judgeCaching(m, r)
		p.judgePage(m, r)
	}
	switch r.Note.method {
	case "tools/list":
		p.judgeTools(m, p.listTools(m, r))
		p.judgeResult(m, r)
	case "tools/call":
		p.judgeResult(m, r)
		p.judgeOutput(m, r)
	default:
		p.judgeResult(m, r)
	}
}

func (p *peer) judgeError(m *message, r *request) {
	if p.side == wire.Server && isModern(m.revision) {
		code := m.code()
		p.judgeCode(m, code)
		if code == -32601 && r.Note.method == "server/discover" {
			m.blame(noDiscover, "a server that follows %s does not know server/discover", m.revision)
		}
		p.judgeErrorStatus(m, r, code)
	}
}

// isAnswered notes the first response that the peer was delivered for a request.
func (p *peer) isAnswered(m *message, r *request) {
	p.learn(m, r)
	if p.side == wire.Server || !isObject(m.Result) {
		return
	}
	p.noteHandshake(m, r)
	p.noteHeldID(m, r)
	if m.result.text("resultType") == "input_required" {
		p.noteRound(m, r)
	} else if r.Note.method == "tools/list" {
		p.listTools(m, r)
	}
}

// notifies judges a notification that the peer sent.
func (p *peer) notifies(m *message) {
	p.judgeEnvelope(m)
	p.judgeMethod(m)
	if p.side == wire.Server {
		p.judgeSubscription(m)
	}
	switch {
	case m.Method == "notifications/cancelled":
		p.cancels(m)
	case m.Method == "notifications/progress":
		p.judgeProgress(m)
	case m.Method == "notifications/message":
		p.judgeLog(m)
	case m.Method == "notifications/tasks/status":
		p.judgeTaskStatus(m, m.params, nil)
	case strings.HasSuffix(m.Method, "/list_changed"):
		p.judgeListChanged(m)
	}
	p.judgeHead(m)
	p.judgeParams(m)
	p.noteNotification(m)
}

// isNotified notes a notification that the peer was delivered.
func (p *peer) isNotified(m *message) {
	p.notified = true
	if m.Method == "notifications/cancelled" {
		p.isCancelled(m)
	}
	p.noteNotification(m)
}

// noteNotification notes what a notification means to both its sender and its receiver.
func (p *peer) noteNotification(m *message) {
	switch m.Method {
	case "notifications/initialized":
		p.initialized = true
	case "notifications/tools/list_changed":
		p.toolsChanged = p.session.seq
		if p.side == wire.Server {
			p.session.anyToolsChanged = p.session.seq
		}
	}
}
