package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file says which checks see which messages. For what a peer sends, the more specific checks come first: the
// later ones hold back once the message has been reported.

// sends judges what the peer sent, and enters it in the peer's view.
func (p *peer) sends(m *message) {
	var answered *request
	if p.side == wire.Client {
		p.session.noteConnecting(m)
	}
	switch {
	case m.Kind == wire.Blank:
	case !m.isMessage():
		p.sendsGarbage(m)
	case m.Kind == wire.Request:
		p.sendsRequest(m)
	case m.Kind == wire.Response:
		if p.other().isFuzzer() {
			p.session.noteResponseToFuzz(m)
		}
		p.judgeClientResponse(m)
		answered = p.pairSent(m)
		if answered != nil {
			p.sendsAnswer(m, answered)
		}
	default:
		p.sendsNotification(m)
	}
	if p.isFuzzer() {
		p.noteFuzzed(m)
	}
	if p.side == wire.Server && p.session.checker.tracer.active {
		p.session.judgeValues(m, answered)
	}
}

// gets enters in the peer's view what it was delivered.
func (p *peer) gets(m *message) {
	if p.side == wire.Server && p.session.checker.tracer.active {
		p.session.noteValues(m)
	}
	if m.flaw != nil || m.Kind == wire.Blank {
		p.pairing.unreadable++
		p.pairing.gotMalformed = true
	} else if len(m.Raw) > refusableSize {
		p.pairing.unreadable++
	}
	switch {
	case m.Kind == wire.Blank:
	case !m.isMessage():
		p.getsGarbage(m)
	case m.Kind == wire.Request:
		p.getsRequest(m)
	case m.Kind == wire.Response:
		answered := p.pairDelivered(m)
		if answered != nil {
			p.getsAnswer(m, answered)
		}
	default:
		p.getsNotification(m)
	}
}

// sendsRequest judges a request before it enters the peer's ledger.
func (p *peer) sendsRequest(m *message) {
	p.judgeEnvelope(m)
	p.judgeRetry(m)
	p.judgeID(m)
	p.judgeToken(m)
	if p.side == wire.Client {
		p.judgeMeta(m)
	} else if !m.reported {
		m.report(serverRequest, "the server sent %s as a request", m.Method)
	}
	p.judgeMethod(m)
	p.judgeOrder(m)
	p.judgeCapability(m)
	p.judgeHeaders(m)
	p.judgeParams(m)
	if p.side == wire.Client && m.Method == "tools/call" {
		p.judgeCall(m)
	}
	switch {
	case m.Method == "sampling/createMessage" && p.side == wire.Server:
		m.judgeSampling(m.Params)
	case m.Method == "elicitation/create" && p.side == wire.Server:
		p.noteElicitation(m.Params)
	case isList(m.Method):
		p.judgeCursor(m)
	}
	r := p.enter(&p.Asked, m)
	p.session.offer.askedMore = p.session.offer.askedMore || p.side == wire.Client && !isHousekeeping(m.Method)
	if p.side == wire.Client {
		p.session.noteAsked(r)
		p.session.checker.agent.noteAsked(r)
	}
	p.applyEarlyCancellations(r)
	p.noteClientRequest(m)
}

func (p *peer) getsRequest(m *message) {
	sharedToken := p.tokenMayBeInUse(m)
	r := p.enter(&p.Given, m)
	r.Note.sharedToken = sharedToken
	r.Note.wantsTask = m.params.get("task") != "" && !m.revision.KnownToHave(wire.TaskExtension)
	p.noteClientRequest(m)
	p.noteOvertaken(r)
	p.noteTaskRequest(m, r)
	if p.side == wire.Client {
		p.noteInputRequest(m, r)
		return
	}
	r.Note.lacksMeta = p.lacksMeta(m)
	switch {
	case m.Method == "subscriptions/listen":
		r.Note.changes = changesOf(m.params.get("notifications"))
	case isList(m.Method):
		r.Note.page = p.session.pageOf(m)
	}
	if isModern(m.named) {
		r.Note.capabilities = p.session.checker.lastCapabilities.read(m.metaValue(wire.MetaClientCapabilities))
		r.Note.setsLogLevel = m.metaValue(wire.MetaLogLevel) != ""
		if m.exchange != nil && p.transport == wire.HTTP {
			m.exchange.dueHeaders = dueHeaders(m, p.tool(m.name))
		}
	} else if isModern(m.revision) {
		r.Note.revision = "" // the server cannot know which rules the client meant
	}
}

// sendsAnswer judges the first response that the peer sent to a request.
func (p *peer) sendsAnswer(m *message, r *request) {
	p.learnRevision(m, r)
	p.pairing.lastAnswerSeq = p.session.seq
	p.noteWorking(r)
	p.pairing.newestAnswered = max(p.pairing.newestAnswered, r.Note.seq)
	p.noteRecovery(r)
	p.judgeConnecting(m, r)
	p.pairing.answeredBatch = p.pairing.answeredBatch || r.Note.inBatch
	r.Note.answerStream = digest(m.ownStream())
	p.judgeHeaders(m)
	if r.Note.sharesID && (r.Note.method != "initialize" || !strings.Contains(m.Result, `"protocolVersion"`)) {
		p.pairing.lastUnclear = p.session.seq
		return
	}
	p.judgeAfterCancellation(m, r)
	if p.side == wire.Server {
		p.session.noteOffer(m, r)
	} else {
		p.judgeInputAnswer(m, r)
	}
	if m.Result == "" {
		p.judgeReplayed(m, r)
		p.judgeError(m, r)
		return
	}
	p.noteServerResult(m, r)
	if !isObject(m.Result) {
		p.judgeResult(m, r)
		return
	}
	if p.side == wire.Server {
		p.judgeVersion(m, r)
		p.judgeMetaAccepted(m, r)
	}
	p.judgePong(m, r)
	complete := p.judgeResultType(m, r)
	if !complete {
		return
	}
	notOwn := p.judgeTasks(m, r)
	if notOwn {
		return
	}
	if p.side == wire.Server {
		p.judgeIssuedID(m, r)
		p.judgeMirrorsAccepted(m, r)
		p.judgeServing(m, r)
		p.judgeCaching(m, r)
		p.judgePage(m, r)
		p.adviseOnResult(m, r)
	}
	if r.Note.method == "tools/list" {
		listed := p.noteTools(m, r)
		p.judgeTools(m, listed)
		p.adviseOnTools(m, r, listed)
	}
	p.judgeResult(m, r)
	if r.Note.method == "tools/call" {
		p.judgeOutput(m, r)
	}
}

func (p *peer) judgeError(m *message, r *request) {
	code := m.code()
	if code == wire.CodeUnsupportedVersion && r.Note.namesRevision && isUnknown(r.Note.revision) {
		m.revision = wire.LatestWith(wire.Stateless) // the server follows one that has this error, and not the one named
	}
	p.judgePong(m, r)
	if p.side == wire.Server {
		p.noteRequiredElicitations(m)
		p.judgeMetaAccepted(m, r)
	}
	if p.side == wire.Server && isModern(m.revision) {
		p.judgeCode(m, code)
		p.judgeMirrorsRefused(m, r, code)
		if code == wire.CodeMethodNotFound && !m.reported {
			p.judgeUnknownMethod(m, r)
		}
		p.judgeErrorStatus(m, r, code)
	}
	p.judgeTaskError(m, r, code)
	if p.side == wire.Server {
		p.judgeErrorData(m, code)
	}
}

// getsAnswer notes the first response that the peer was delivered for a request.
func (p *peer) getsAnswer(m *message, r *request) {
	p.learnRevision(m, r)
	if p.side == wire.Client {
		p.session.noteAnswered(m, r)
		p.session.checker.agent.noteAnswered(p.session, m, r)
	}
	if isList(r.Note.method) {
		p.noteCursor(m)
	}
	if p.side == wire.Server || !isObject(m.Result) {
		return
	}
	if m.result.text("resultType") == "task" {
		r.Note.task = digest(short(m.result.text("taskId")))
	}
	p.noteServerResult(m, r)
	p.noteHeldID(m.exchange, r)
	if m.result.text("resultType") == "input_required" {
		p.noteRound(m, r)
	} else if r.Note.method == "tools/list" {
		p.session.checker.agent.noteListed(p.noteTools(m, r), !r.Note.hasCursor)
	}
}

func (p *peer) sendsNotification(m *message) {
	p.judgeEnvelope(m)
	p.judgeMethod(m)
	if p.side == wire.Server {
		p.judgeSubscription(m)
	}
	switch {
	case m.Method == "notifications/cancelled":
		p.sendsCancellation(m)
	case m.Method == "notifications/progress":
		p.judgeProgress(m)
	case m.Method == "notifications/message":
		p.judgeLog(m)
	case m.Method == "notifications/tasks/status":
		p.judgeTaskStatus(m, m.params, nil)
	case m.Method == "notifications/elicitation/complete":
		p.judgeElicitationComplete(m)
	case strings.HasSuffix(m.Method, "/list_changed"):
		p.judgeListChanged(m)
	}
	p.judgeHeaders(m)
	p.judgeParams(m)
	p.noteNotification(m)
}

func (p *peer) getsNotification(m *message) {
	p.pairing.gotNotification = true
	if m.Method == "notifications/cancelled" {
		p.getsCancellation(m)
	}
	p.noteNotification(m)
}

// noteNotification notes what a notification means to both its sender and its receiver.
func (p *peer) noteNotification(m *message) {
	switch m.Method {
	case "notifications/initialized":
		p.handshake.initialized = true
	case "notifications/tools/list_changed":
		p.tools.changedSeq = p.session.seq
		if p.side == wire.Server {
			p.session.checker.tools.changedSeq = p.session.seq
		}
	}
}
