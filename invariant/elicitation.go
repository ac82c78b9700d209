package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	unknownElicitation = &Check{
		ID: "elicitation.unknown-id", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs:  wire.ElicitationModes | wire.Handshake,
		spec:   headings{wire.Nov25: "client/elicitation#completion-notifications-for-url-mode-elicitation"},
		Rule:   "`notifications/elicitation/complete` names an elicitation that this client was sent.",
		Except: "An elicitation in a -32042 error; a second notification; a recording that starts mid-session.",
		Hint:   "keep each elicitationId with its session, and notify only that session",
	}
	modeAccepted = &Check{
		ID: "elicitation.mode-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: headings{wire.Nov25: "client/elicitation#error-handling"}, needs: wire.ElicitationModes | wire.Handshake,
		Rule:   "A client refuses an elicitation in a mode that it did not declare, with error -32602.",
		Except: "Form mode under `\"elicitation\":{}`; a client that declared no elicitation at all.",
		Hint:   "compare mode with the declared capability before showing anything, or declare the mode",
	}
)

const maxElicitations = 1024

// noteElicitation notes the params of an elicitation that the server sent.
func (p *peer) noteElicitation(params string) {
	if id := dig(params, "elicitationId"); id != "" {
		p.session.elicitations.put(digest(text(id)), true, maxElicitations)
	}
}

// noteRequiredElicitations notes those in an error that the server sent.
func (p *peer) noteRequiredElicitations(m *message) {
	if !strings.Contains(m.Error, "elicitationId") {
		return
	}
	for _, element := range members(nil).read(dig(m.Error, "data", "elicitations")) {
		p.noteElicitation(element.value)
	}
}

func (p *peer) judgeElicitationComplete(m *message) {
	s, id := p.session, m.params.text("elicitationId")
	sawAll := s.seenWhole() && !s.http.idsPerPost && !s.elicitations.forgot && !strings.Contains(id, redacted)
	if id != "" && !m.reported && sawAll && p.side == wire.Server && !s.elicitations.get(digest(id)) {
		m.report(unknownElicitation, "the server completed the elicitation %q, which it never sent", short(id))
	}
}

// noteInputRequest notes what a server's request demands of the client that was given it.
func (p *peer) noteInputRequest(m *message, r *request) {
	declared := p.handshake.client
	if !declared.known || m.revision != p.Agreed || !p.session.seenSince(p.session.firstSeq) || !isIntact(r) {
		return
	}
	switch m.Method {
	case "elicitation/create":
		need := modeCapability(m.Method, m.Params)
		r.Note.undeclaredMode = need != "" && declared.has("elicitation") && !declared.has(need)
	case "sampling/createMessage":
		if declared.has("sampling.tools") {
			r.Note.toolChoice = toolChoiceOf(m.Params)
		}
	}
}

// judgeInputAnswer judges how a client answered a server's request.
func (p *peer) judgeInputAnswer(m *message, r *request) {
	if m.reported || !p.session.seenSince(r.Note.seq) {
		return
	}
	m.judgeToolChoice(r.Note.toolChoice, m.Result)
	switch code := m.code(); {
	case !r.Note.undeclaredMode || code == wire.CodeInvalidParams:
	case m.Result != "":
		m.report(modeAccepted, "%s got a result, though the client did not declare its mode", describe(r))
	default:
		m.report(modeAccepted, "%s, whose mode the client did not declare, got error %d, not -32602", describe(r), code)
	}
}
