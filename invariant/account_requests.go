package invariant

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file follows each of the client's requests to its end, and counts it in the session's story.

// requestCounts says how requests ended. Those that it does not explain have had no answer.
type requestCounts struct{ asked, succeeded, failed, cancelled int }

func (n requestCounts) unanswered() int { return n.asked - n.succeeded - n.failed - n.cancelled }

// setback is a request that did not succeed. The zero value is none.
type setback struct {
	request string // its name for a person
	what    string // such as "ended in an error"
	said    string
	hint    string
	seq     int64
	blocked bool   // HTTP kept it from the server's own code
	fault   string // the fault that may be why
	byProxy bool   // a bridge made the answer up, for want of the server's
	isProbe bool   // a legacy server refused server/discover

	wantsSignIn bool // a handshake got 401
}

// repeatable is a request that counts as failed unless the client makes it again: HTTP refused it, or it needs input.
type repeatable struct {
	setback
	key    uint64 // as from repeatKey
	isCall bool
}

// isCall tells the requests that a user is waiting for from those with which a client finds its way.
func isCall(r *request) bool {
	return r.Note.method == "tools/call" || r.Note.method == "resources/read" || r.Note.method == "prompts/get"
}

func repeatKey(r *request) uint64 { return digest(r.Note.method, r.Note.name) }

// countsOf returns the counts that a request belongs in, or nil for a handshake and for a listen, which has no answer.
func (st *story) countsOf(r *request) *requestCounts {
	switch {
	case isCall(r):
		return &st.calls
	case wire.IsHandshake(r.Note.method), isListen(r):
		return nil
	}
	return &st.others
}

// plainName names a request for somebody who does not know the protocol.
func plainName(r *request) string {
	switch method := r.Note.method; {
	case wire.IsHandshake(method):
		return "the handshake (" + method + ")"
	case method == "tools/call":
		return "the call of the tool " + r.Note.name
	case method == "tools/list":
		return "the request for the list of tools"
	}
	return strings.TrimSpace("the request " + r.Note.method + " " + r.Note.name)
}

// setbackOf describes what the current event did to a request. A fault gets the blame if it may be the cause.
func (s *session) setbackOf(r *request, e *wire.Event, what, said string) setback {
	b := setback{request: plainName(r), what: what, said: human.Clip(said, maxExcerpt), seq: s.seq}
	lasting := s.server.excusedUntil == forever
	switch {
	case !allLegal(e.Faults):
		b.fault = short(e.Faults[0])
	case s.story.tampering.name != "" && (s.lastFault >= r.Note.seq || lasting):
		b.fault = s.story.tampering.name
	}
	return b
}

// noteAsked counts a request that the client sent.
func (s *session) noteAsked(r *request) {
	st := s.story
	counts := st.countsOf(r)
	if wire.IsHandshake(r.Note.method) {
		st.opening = setback{request: plainName(r), seq: s.seq}
	}
	if counts != nil && !st.takeRepeatable(r) {
		counts.asked++
	}
}

// takeRepeatable reports whether an earlier attempt at a request was waiting to be repeated, and forgets that attempt.
func (st *story) takeRepeatable(r *request) bool {
	i := st.findRepeatable(r)
	if i >= 0 {
		st.toRepeat = slices.Delete(st.toRepeat, i, i+1)
	}
	return i >= 0
}

func (st *story) findRepeatable(r *request) int {
	return slices.IndexFunc(st.toRepeat, func(earlier repeatable) bool { return earlier.key == repeatKey(r) })
}

// awaitRepeat notes an attempt that did not succeed, but that the client may make again.
func (st *story) awaitRepeat(r *request, b setback) {
	if len(st.toRepeat) == maxUndecided {
		st.fail(st.toRepeat[0].isCall, st.toRepeat[0].setback)
		st.toRepeat = st.toRepeat[1:]
	}
	r.Note.fate = fateRepeatable
	st.toRepeat = append(st.toRepeat, repeatable{b, repeatKey(r), isCall(r)})
}

func (st *story) fail(isCall bool, b setback) {
	if isCall {
		st.calls.failed++
		st.firstCallError = earlier(st.firstCallError, b)
	} else {
		st.others.failed++
	}
	st.firstError = earlier(st.firstError, b)
	if b.blocked {
		st.firstBlocked = earlier(st.firstBlocked, b)
	}
}

func earlier(a, b setback) setback {
	if a.request == "" || b.request != "" && b.seq < a.seq {
		return b
	}
	return a
}

// fate says how a request stands in its session's story.
type fate uint8

const (
	fateWaiting fate = iota
	fateRepeatable
	fateCounted
)

func (s *session) noteRefusedRequests(x *exchange, e *wire.Event) {
	what := strings.TrimSpace(fmt.Sprintf("was turned away with HTTP status %d %s", e.Status, http.StatusText(e.Status)))
	for _, r := range x.asked {
		switch {
		case r.Note.fate != fateWaiting:
		case wire.IsHandshake(r.Note.method):
			s.story.opening = s.setbackOf(r, e, what, "")
			s.story.opening.wantsSignIn = e.Status == http.StatusUnauthorized
		case !isListen(r):
			b := s.setbackOf(r, e, what, "")
			b.blocked = e.Status != http.StatusBadRequest // which may carry an ordinary error
			s.story.awaitRepeat(r, b)
			if e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden {
				s.noteDenied(r)
			}
		}
	}
}

// noteCancelled counts a request that the client no longer wants.
func (s *session) noteCancelled(r *request) {
	st := s.story
	counts := st.countsOf(r)
	if counts == nil || r.Note.fate != fateWaiting {
		return
	}
	r.Note.fate = fateCounted
	counts.cancelled++
	if s.lastFault >= r.Note.seq || st.fault.name != "" && s.server.excusedUntil == forever {
		st.gaveUp = earlier(st.gaveUp, setback{request: plainName(r), what: "was given up", seq: s.seq, fault: st.fault.name})
	}
}

// noteAnswered counts the first answer that the client got to a request.
func (s *session) noteAnswered(m *message, r *request) {
	st := s.story
	counts := st.countsOf(r)
	said, failed := failureIn(m, r)
	if !failed {
		st.connected = true
	}
	switch {
	case wire.IsHandshake(r.Note.method) && failed:
		st.opening = s.setbackOf(r, m.event, "was refused", said)
		st.opening.byProxy = m.event.From == wire.Proxy
		st.opening.isProbe = r.Note.method == "server/discover" && !s.server.Modern
	case wire.IsHandshake(r.Note.method):
		s.checker.accounts.lastHandshake = wire.Place{Session: s.name, Seq: s.seq}
	case counts == nil, r.Note.fate == fateCounted:
	case r.Note.fate == fateRepeatable && failed && !isOptional(m, r): // this is the body of the refusal
		if i := st.findRepeatable(r); i >= 0 {
			st.toRepeat[i].said = human.Clip(said, maxExcerpt)
		}
		return
	case r.Note.fate == fateRepeatable && !st.takeRepeatable(r): // a later attempt has taken its place
	case isOptional(m, r):
		counts.asked--
	case failed:
		st.fail(isCall(r), s.errorSetback(m, r, said))
	case m.result.text("resultType") == "input_required":
		st.awaitRepeat(r, s.setbackOf(r, m.event, "needed input that the client never gave", ""))
		return
	default:
		counts.succeeded++
		s.noteRepeatedElsewhere(r)
	}
	r.Note.fate = fateCounted
}

// errorSetback describes an error that answers a request, with its cause if that is a usual one.
func (s *session) errorSetback(m *message, r *request, said string) setback {
	b := s.setbackOf(r, m.event, "ended in an error", said)
	isFirst := s.story.firstError.request == "" || isCall(r) && s.story.firstCallError.request == ""
	if !isFirst {
		return b // no account tells of it, and the table is slow to search
	}
	told := diagnose(fromCall, b.said)
	if r.Note.method == "tools/list" && m.code() == wire.CodeMethodNotFound && s.client.handshake.server.lacks("tools") {
		told.means, told.try = "the server offers no tools", noTools.forUser
	}
	if told.means != "" {
		b.what, b.hint = b.what+": "+told.means, told.try
	}
	return b
}

// isOptional reports whether an error only tells the client that the server lacks a feature which it can do without.
func isOptional(m *message, r *request) bool {
	return m.code() == wire.CodeMethodNotFound && !isCall(r) && r.Note.method != "tools/list"
}

// failureIn reports whether an answer says that its request failed, and returns the words in which it does.
func failureIn(m *message, r *request) (said string, failed bool) {
	switch {
	case m.Result == "" || isSet(m.Error):
		return cmp.Or(text(dig(m.Error, "message")), m.Error), true
	case m.result.get("isError") == "true":
		for _, block := range members(nil).read(m.result.get("content")) {
			said = cmp.Or(said, text(dig(block.value, "text")))
		}
		return said, true
	case r.Note.method == "tasks/get" && m.result.text("status") == "failed":
		return cmp.Or(m.result.text("statusMessage"), text(dig(m.result.get("error"), "message"))), true
	}
	return "", false
}
