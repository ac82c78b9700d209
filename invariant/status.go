package invariant

import (
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has the refusals for which the specification prescribes the HTTP status.

var (
	originStatus = &Check{
		ID: "http.origin-status", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.OriginStatus,
		spec: headings{
			wire.Nov25: "basic/transports#security-warning",
			wire.Jul26: "basic/transports/streamable-http#security-%26-endpoint",
		},
		Rule: "A server that refuses an `Origin` uses status 403. The check looks at refusals whose body mentions the origin, and " +
			"at empty refusals of a `.invalid` origin. The finding is only a warning until the server's revision is known.",
		Except: "401, 404, 405, 429 and 503; an answer that gives another reason.",
		Hint:   "answer 403: to a client, 400 means a bad message or a legacy server",
	}
	getRefused = &Check{
		ID: "http.get-refused", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specGetStream, needs: wire.Sessions,
		Rule: "A GET in a live session gets an event stream, or 405. The session counts as live if a later POST is accepted.",
		Except: "Statuses other than 400, 404, 406 and 501; a GET that lacks a header or resumes a stream; a server that serves " +
			"another GET.",
		Hint: "answer 405 to a GET if there is no stream to offer: 404 tells a client that its session has ended",
	}
)

// refusalReason is what the body of an HTTP error speaks of.
type refusalReason uint8

const (
	noReason refusalReason = iota
	reasonOrigin
	otherReason
)

// noteRefusalBody notes the body of a response, if that is a refusal.
func (x *exchange) noteRefusalBody(body string) {
	if !x.refused() || strings.TrimSpace(body) == "" {
		return
	}
	x.reason = otherReason
	words := strings.FieldsFuncSeq(strings.ToLower(body[:min(len(body), 1024)]), func(r rune) bool { return r < 'a' || r > 'z' })
	for word := range words {
		if word == "origin" {
			x.reason = reasonOrigin
		}
	}
}

// judgeOriginStatus waits for the end of the exchange, by which the body has told the reason.
func (p *peer) judgeOriginStatus(x *exchange) {
	s, origin := p.session, x.headersOf(p).foreignOrigin
	switch x.status {
	case http.StatusBadRequest, http.StatusNotAcceptable, http.StatusMisdirectedRequest, http.StatusInternalServerError:
	default:
		return
	}
	if origin == "" || p.transport != wire.HTTP || x.method == http.MethodOptions || s.mayBeOtherPath(x) || !s.seenSince(x.seq) {
		return
	}
	cannotExist := strings.HasSuffix(hostOf(origin), ".invalid")
	if x.reason != reasonOrigin && (x.reason != noReason || !cannotExist) {
		return
	}
	v := violation{check: originStatus, revision: p.Agreed, place: place{seq: x.responseSeq}}
	switch {
	case p.Modern:
		v.revision = p.ModernRevision
	case p.Agreed == "" && len(x.given) > 0 && s.seenSince(s.firstSeq):
		v.revision = x.given[0].Note.revision
		v.severity, v.basis = wire.Warning, wire.Practice
	}
	p.reportViolation(v, "the server refused Origin: %s with %d, not 403", origin, x.status)
}

// getStreams is how a server has answered the GETs of a session.
type getStreams struct {
	served     bool
	refusedSeq int64 // of a refusal that only the end of the session would excuse
	status     int
}

// judgeGetStatus is given each response of the server.
func (p *peer) judgeGetStatus(x *exchange) {
	s, gets, headers := p.session, &p.session.http.gets, x.headersOf(p)
	if x.method != http.MethodGet && gets.refusedSeq == 0 {
		return
	}
	if p.Agreed == "" || headers.sessionID != s.http.sessionID || s.mayBeOldSSE(x) || s.mayBeOtherPath(x) {
		return
	}
	switch {
	case x.method == http.MethodGet && !x.refused():
		*gets = getStreams{served: true}
	case x.method == http.MethodGet && !gets.served:
		hasVersion := headers.version == p.Agreed || headers.version == "" && !p.Agreed.Has(wire.VersionHeaders)
		isProper := hasVersion && headers.acceptsSSE && x.lastEventID == "" && headers.foreignOrigin == "" && p.handshake.initialized
		isUnexplained := x.status == http.StatusBadRequest || x.status == http.StatusNotFound ||
			x.status == http.StatusNotAcceptable || x.status == http.StatusNotImplemented
		if isProper && isUnexplained {
			gets.refusedSeq, gets.status = s.seq, x.status
		}
	case x.method == http.MethodPost && !x.refused() && x.seq > gets.refusedSeq:
		if s.seenSince(s.firstSeq) {
			p.reportAt(getRefused, p.Agreed, place{seq: gets.refusedSeq},
				"a GET in a live session was answered %d, not 405", gets.status)
		}
		gets.refusedSeq = 0
	}
}
