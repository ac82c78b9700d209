package invariant

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/loopback"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	originAccepted = &Check{
		ID: "http.origin-accepted", Severity: wire.Warning, Side: wire.Server,
		page: pageTransports,
		Rule: "A server on a loopback address refuses requests with a foreign `Origin`, or any web page can use it. This is an " +
			"error if mcpmitm made the origin up, since then no allow-list can have it.",
		Except: "No `Origin`; its own or a loopback one; OPTIONS; public servers, whose policy is unknown.",
		Hint:   "answer 403 unless Origin is absent or on an allow-list",
	}
	badAccept = &Check{
		ID: "http.bad-accept", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.StreamableHTTP,
		Rule:   "A POST accepts both JSON and an event stream, and a GET an event stream.",
		Except: "Any order; parameters; wildcards; DELETE; HTTP+SSE.",
		Hint:   "send Accept: application/json, text/event-stream",
	}
	badContentType = &Check{
		ID: "http.bad-content-type", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.StreamableHTTP,
		Rule:   "A request is answered as `application/json` or `text/event-stream`, and a GET as the latter.",
		Except: "`charset`; error statuses; a cancelled request; 204 for a stream with nothing left to resume; other paths.",
		Hint:   "set Content-Type, and answer a GET with 405 if there is no stream to offer",
	}
	notificationStatus = &Check{
		ID: "http.notification-status", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.StreamableHTTP,
		Rule:   "A POST with only notifications or responses is accepted with 202 and no body.",
		Except: "Error statuses; HTTP+SSE.",
		Hint:   "answer 202 Accepted with an empty body",
	}
	errorStatus = &Check{
		ID: "http.error-status", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Stateless | wire.StreamableHTTP,
		Rule:   "The errors -32020 to -32022 come with status 400, and -32601 with 404.",
		Except: "An event stream already begun; -32601 from a method that the server does serve, as for an unknown tool.",
		Hint:   "set the HTTP status from the error code: clients tell the server's era by it",
	}
)

const (
	typeJSON = "application/json"
	typeSSE  = "text/event-stream"
)

// judgeHead judges the headers of the POST in which a client sent a message.
func (p *peer) judgeHead(m *message) {
	x := m.x
	if p.side != wire.Client || p.transport != wire.HTTP || x == nil || x.sent == nil || x.headJudged || p.session.mayBeOldSSE() {
		return
	}
	x.headJudged = true
	if !x.sent.acceptsJSON || !x.sent.acceptsSSE {
		p.blameAt(badAccept, m.revision, place{seq: x.seq}, "a POST does not accept both %s and %s", typeJSON, typeSSE)
	}
	switch {
	case m.Method == "initialize":
	case isModern(m.own):
		p.judgeMirrors(m)
	case m.own == "" && !isModern(m.revision) && !m.blamed:
		p.judgeSessionUse(m)
		if p.Agreed != "" {
			p.judgeVersionHeader(x)
		}
	}
}

// judgeBodiless judges the headers of a GET or DELETE. Until a client has gone on, it may not have read the handshake's result.
func (p *peer) judgeBodiless(x *exchange) {
	if p.transport != wire.HTTP || p.session.sse || x.method != http.MethodGet && x.method != http.MethodDelete {
		return
	}
	if x.method == http.MethodGet && !x.sent.acceptsSSE {
		p.blameAt(badAccept, p.revisionOf(x), place{seq: x.seq}, "a GET does not accept %s", typeSSE)
	}
	if p.initialized {
		p.judgeVersionHeader(x)
	}
}

func (p *peer) judgeVersionHeader(x *exchange) {
	if x.sent.version == "" {
		p.session.report(charge{check: missingHeader, against: p, revision: p.Agreed, place: place{seq: x.seq}, cause: wire.VersionHeader},
			"a %s has no %s header", x.method, wire.VersionHeader)
	}
}

// revisionOf returns the revision of an exchange in the peer's view.
func (p *peer) revisionOf(x *exchange) wire.Revision {
	revision := cmp.Or(p.Agreed, x.headOf(p).version)
	if len(x.given) > 0 {
		revision = x.given[0].Note.revision
	}
	if p.side == wire.Server {
		return p.ServerRevision(revision)
	}
	return revision
}

func accepts(accept, media string) bool {
	for offer := range strings.SplitSeq(accept, ",") {
		offer, _, _ = strings.Cut(offer, ";")
		offer = strings.TrimSpace(offer)
		if kind, wild := strings.CutSuffix(offer, "*"); offer == "*/*" || strings.EqualFold(offer, media) || wild && strings.HasPrefix(media, kind) {
			return true
		}
	}
	return false
}

// mayBeOldSSE reports whether the session is on HTTP+SSE, or a gap may hide the endpoint event that would show it.
func (s *session) mayBeOldSSE() bool {
	return s.sse || s.id == "" && !s.perPost && !s.seenSince(s.first)
}

// judgeAcceptance judges the head of a response with which the server took a request.
func (p *peer) judgeAcceptance(x *exchange) {
	s, at := p.session, place{seq: p.session.seq}
	if h := x.headOf(p); h.foreign != "" && x.method != http.MethodOptions && x.local {
		ch := charge{check: originAccepted, against: p, revision: p.revisionOf(x), place: at}
		if s.client.own || h.foreign != x.sent.foreign {
			ch.severity = wire.Error
		}
		s.report(ch, "the server answered %d to a request with Origin: %s", x.status, h.foreign)
	}
	// 204 is how the SSE standard tells a client to stop resuming.
	wanted := x.method == http.MethodGet && x.headOf(p).acceptsSSE && (x.resumes == "" || x.status != http.StatusNoContent)
	for _, r := range x.given {
		wanted = wanted || r.IsOpen() && !r.Note.doubtful
	}
	if wanted && !s.mayBeOldSSE() && x.contentType != typeSSE && (x.contentType != typeJSON || x.method == http.MethodGet) {
		revision := p.revisionOf(x)
		if x.modern != "" && len(x.given) > 0 && x.given[0].Note.method != "server/discover" {
			revision = x.modern // whatever the server's era, it took a request on Streamable HTTP
		}
		x.judged = p.blameAt(badContentType, revision, at, "a %s was answered %d with Content-Type %q", x.method, x.status, x.contentType)
		if x.judged {
			for _, r := range x.given {
				r.Note.doubtful = true
			}
		}
	}
}

// judgeNotificationStatus waits for the end of the exchange, since a response in its body is the more telling finding.
func (p *peer) judgeNotificationStatus(x *exchange) {
	if p.transport != wire.HTTP || p.session.sse || !x.needsNoAnswer || len(x.given) > 0 || x.judged || x.status/100 != 2 {
		return
	}
	if at := (place{seq: x.answeredAt}); x.status != http.StatusAccepted {
		p.blameAt(notificationStatus, p.revisionOf(x), at, "a POST without a request was answered %d, not 202", x.status)
	} else if x.hasBody {
		p.blameAt(notificationStatus, p.revisionOf(x), at, "a POST without a request was answered 202 with a body")
	}
}

// judgeRefusal takes from the body of an HTTP error only its code.
func (p *peer) judgeRefusal(m *message) {
	if len(m.x.given) > 0 && m.Result == "" {
		p.learn(m, m.x.given[0])
		p.judgeError(m, m.x.given[0])
	}
}

func (p *peer) judgeErrorStatus(m *message, r *request, code int) {
	if m.blamed || m.lane() == "" || m.x.status == 0 || m.x.contentType == typeSSE {
		return
	}
	want := m.x.status
	switch {
	case -32022 <= code && code <= -32020:
		want = http.StatusBadRequest
	case code == -32601 && r.Note.name == "" && r.Note.method != "completion/complete":
		want = http.StatusNotFound
	}
	if m.x.status != want {
		m.blameFor(errorStatus, http.StatusText(want), "error %d came with status %d, not %d", code, m.x.status, want)
	}
}

func isLoopback(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	return loopback.IsHost(host) || strings.HasSuffix(host, ".localhost")
}

// foreignOrigin returns a request's Origin unless that is the server's own or a loopback one.
func foreignOrigin(h http.Header) string {
	origin := header(h, "Origin")
	if origin == "" || isLoopback(hostOf(origin)) {
		return ""
	}
	return short(origin)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil {
		return short(u.Host)
	}
	return ""
}
