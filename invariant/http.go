package invariant

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	originAccepted = &Check{
		ID: "http.origin-accepted", Severity: wire.Warning, Basis: wire.Must, Side: wire.Server,
		spec: headings{
			wire.Nov24: "basic/transports#security-warning",
			wire.Jul26: "basic/transports/streamable-http#security-%26-endpoint",
		},
		Rule: "A server on a loopback address refuses a foreign `Origin`. Otherwise any web page can use the server. Accepting an " +
			"origin that mcpmitm invented is an error, since no allow-list can have it.",
		Except: "No `Origin`; the server's own or a loopback one; OPTIONS; other paths; public servers, whose policy is unknown.",
		Hint:   "answer 403 unless Origin is absent or on an allow-list",
	}
	badAccept = &Check{
		ID: "http.bad-accept", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specPosting, needs: wire.StreamableHTTP,
		Rule:   "A POST's `Accept` lists both JSON and event streams. A GET's lists event streams.",
		Except: "Any order; parameters; wildcards; DELETE; HTTP+SSE; other paths.",
		Hint:   "send Accept: application/json, text/event-stream",
	}
	badContentType = &Check{
		ID: "http.bad-content-type", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specPosting, needs: wire.StreamableHTTP,
		Rule:   "A POSTed request is answered as `application/json` or `text/event-stream`, and a GET as `text/event-stream`.",
		Except: "`charset`; error statuses; a cancelled request; 204 for a stream with nothing left to resume; other paths.",
		Hint:   "set Content-Type, and answer a GET with 405 if there is no stream to offer",
	}
	notificationStatus = &Check{
		ID: "http.notification-status", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specPosting, needs: wire.StreamableHTTP,
		Rule:   "A POST with only notifications or responses is accepted with 202 and no body.",
		Except: "Error statuses; HTTP+SSE.",
		Hint:   "answer 202 Accepted with an empty body",
	}
	clientResponse = &Check{
		ID: "http.client-response", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specPosting, needs: wire.RoundTrips,
		Rule:   "A client posts requests and notifications, and never a response.",
		Except: "A legacy session; a client that was sent a request.",
		Hint:   "put the answers to inputRequests into the inputResponses of a retry",
	}
	errorStatus = &Check{
		ID: "http.error-status", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs:  wire.Stateless | wire.StreamableHTTP,
		spec:   headings{wire.Jul26: "basic/transports/streamable-http#protocol-version-header"},
		Rule:   "The errors -32020 to -32022 come with status 400, and -32601 with 404.",
		Except: "An event stream already begun; -32601 for an unknown tool, or the like.",
		Hint:   "set the HTTP status from the error code: clients use it to recognise legacy servers",
	}
)

const (
	typeJSON = "application/json"
	typeSSE  = "text/event-stream"
)

// judgeHeaders judges the headers of the POST in which a client sent a message.
func (p *peer) judgeHeaders(m *message) {
	x := m.exchange
	if p.side != wire.Client || p.transport != wire.HTTP || x == nil || x.sent == nil || x.headersJudged {
		return
	}
	if p.session.mayBeOldSSE(x) {
		return
	}
	x.headersJudged = true
	if !x.sent.acceptsJSON || !x.sent.acceptsSSE {
		reported := p.reportAt(badAccept, m.revision, x.requestPlace(), "a POST does not accept both %s and %s", typeJSON, typeSSE)
		x.hasBadAccept = reported && !p.ours
	}
	switch {
	case m.Method == "initialize":
	case isModern(m.named):
		p.judgeMirrors(m)
	case m.Method == "ping" && x.sent.sessionID == "" && x.sent.version == "": // another client may ping before its handshake
	case m.named == "" && !isModern(m.revision) && !m.reported:
		p.judgeSessionUse(m)
		if p.Agreed != "" {
			p.judgeVersionHeader(x)
		}
	}
}

func (p *peer) judgeGetOrDelete(x *exchange) {
	if p.transport != wire.HTTP || p.session.http.oldSSE || x.method != http.MethodGet && x.method != http.MethodDelete {
		return
	}
	// The rules are those of the MCP endpoint, in the revisions in which it takes these methods.
	if p.session.mayBeOtherPath(x) || isModern(p.revisionOf(x)) {
		return
	}
	if x.method == http.MethodGet && !x.sent.acceptsSSE {
		v := violation{check: badAccept, revision: p.revisionOf(x), place: x.requestPlace(), spec: specGetStream}
		p.reportViolation(v, "a GET does not accept %s", typeSSE)
	}
	p.judgeGetWithoutID(x)
	// Until it sends notifications/initialized, a client may not have read which revision was agreed.
	if p.handshake.initialized {
		p.judgeVersionHeader(x)
	}
}

// mayBeOtherPath reports whether an exchange is with something other than the MCP endpoint, such as a health check, or a gap
// hides which path is the endpoint.
func (s *session) mayBeOtherPath(x *exchange) bool {
	if s.http.endpoint == "" {
		return !s.seenSince(s.firstSeq)
	}
	return x.path != "" && x.path != s.http.endpoint
}

// pathOf returns the path of a request's URL. A slash at its end is dropped, since servers redirect from one form to the other.
func pathOf(address string) string {
	u, err := url.Parse(address)
	if address == "" || err != nil {
		return ""
	}
	return short(path.Clean("/" + u.Path))
}

// urlCache reads the URL of each request, which is nearly always that of the one before.
type urlCache struct {
	text, path string
	address    address
}

func (c *urlCache) read(text string) *urlCache {
	if text != c.text {
		*c = urlCache{strings.Clone(text), pathOf(text), parseAddress(text)}
	}
	return c
}

// judgeClientResponse judges a response by the revision that its POST names.
func (p *peer) judgeClientResponse(m *message) {
	s, x := p.session, m.exchange
	if p.side != wire.Client || m.scope == "" || p.Offered != "" || !s.seenSince(s.firstSeq) {
		return
	}
	if provoked := p.pairing.lastGiven != 0 || p.pairing.gotMalformed; !provoked {
		m.reportIn(clientResponse, x.headersOf(p).version, "the client posted a response")
	}
}

func (p *peer) judgeVersionHeader(x *exchange) {
	if x.sent.version == "" {
		v := violation{check: missingHeader, revision: p.Agreed, place: x.requestPlace(), cause: wire.VersionHeader}
		p.reportViolation(v, "a %s has no %s header", x.method, wire.VersionHeader)
	}
}

// revisionOf returns the revision of an exchange in the peer's view.
func (p *peer) revisionOf(x *exchange) wire.Revision {
	revision := cmp.Or(p.Agreed, x.headersOf(p).version)
	if len(x.given) > 0 {
		revision = x.given[0].Note.revision
	}
	if p.side == wire.Server {
		return p.ServerRevision(revision)
	}
	return revision
}

// noteEditedVersion runs when a fault has changed a request's headers, which is recorded after the message that they came with.
// A server that had only the header to go by follows the revision that it was delivered.
func (s *session) noteEditedVersion(x *exchange) {
	if x.delivered.version == x.sent.version || x.modern != "" || s.server.Offered != "" {
		return
	}
	for _, r := range x.given {
		r.Note.revision = x.delivered.version
		if isModern(r.Note.revision) {
			r.Note.revision = "" // the body names none, so the server cannot know which rules the client meant
		}
	}
}

// mayBeOldSSE reports whether an exchange is on HTTP+SSE, or a gap may hide the endpoint event that would show it.
func (s *session) mayBeOldSSE(x *exchange) bool {
	return s.http.oldSSE || s.http.sessionID == "" && x.modern == "" && !s.seenSince(s.firstSeq)
}

// judgeOrigin judges a request that the server accepted.
func (p *peer) judgeOrigin(x *exchange) {
	origin := x.headersOf(p).foreignOrigin
	if origin == "" || x.method == http.MethodOptions || !x.onLoopback || p.session.mayBeOtherPath(x) {
		return
	}
	v := violation{check: originAccepted, revision: p.revisionOf(x), place: p.session.here()}
	if madeUp := p.session.client.ours || origin != x.sent.foreignOrigin; madeUp {
		v.severity = wire.Error
	}
	p.reportViolation(v, "the server answered %d to a request with Origin: %s", x.status, origin)
}

// judgeContentType judges the response to a request that the server accepted.
func (p *peer) judgeContentType(x *exchange) {
	s := p.session
	fits := x.contentType == typeSSE || x.contentType == typeJSON && x.method != http.MethodGet
	if fits || s.mayBeOldSSE(x) || s.mayBeOtherPath(x) {
		return
	}
	stopsResuming := x.lastEventID != "" && x.status == http.StatusNoContent // as the SSE standard has it
	wantsStream := x.method == http.MethodGet && x.headersOf(p).acceptsSSE && !stopsResuming
	wantsAnswer := slices.ContainsFunc(x.given, func(r *request) bool { return r.IsOpen() && !r.Note.doubtful })
	if !wantsStream && !wantsAnswer {
		return
	}
	revision := p.revisionOf(x)
	if x.modern != "" && len(x.given) > 0 && x.given[0].Note.method != "server/discover" {
		revision = x.modern // whatever the server's era, it took a request on Streamable HTTP
	}
	v := violation{check: badContentType, revision: revision, place: s.here()}
	if wantsStream {
		v.spec = specGetStream
	}
	x.responseReported = p.reportViolation(v, "a %s was answered %d with Content-Type %q", x.method, x.status, x.contentType)
	if x.responseReported {
		for _, r := range x.given {
			r.Note.doubtful = true
		}
	}
}

// judgeNotificationStatus waits for the end of the exchange, since a response in its body is the more telling finding.
func (p *peer) judgeNotificationStatus(x *exchange) {
	accepted := x.needsNoAnswer && len(x.given) == 0 && x.status/100 == 2
	if p.transport != wire.HTTP || p.session.mayBeOldSSE(x) || !accepted || x.responseReported {
		return
	}
	at := place{seq: x.responseSeq}
	if x.status != http.StatusAccepted {
		p.reportAt(notificationStatus, p.revisionOf(x), at, "a POST without a request was answered %d, not 202", x.status)
	} else if x.hasBody {
		p.reportAt(notificationStatus, p.revisionOf(x), at, "a POST without a request was answered 202 with a body")
	}
}

// judgeRefusal judges the body of an HTTP error. Only its code counts, since it need not be a proper response.
func (p *peer) judgeRefusal(m *message) {
	if given := m.exchange.given; len(given) > 0 && m.Result == "" {
		p.learnRevision(m, given[0])
		p.judgeError(m, given[0])
	}
}

func (p *peer) judgeErrorStatus(m *message, r *request, code int) {
	x := m.exchange
	if m.reported || m.ownStream() == "" || x.status == 0 || x.contentType == typeSSE {
		return
	}
	want := x.status
	switch {
	case isModernCode(code):
		want = http.StatusBadRequest
	case code == wire.CodeMethodNotFound && r.Note.name == "" && r.Note.method != "completion/complete":
		want = http.StatusNotFound
	}
	if x.status == want {
		return
	}
	spec := map[int]headings{wire.CodeHeaderMismatch: specValidation, wire.CodeMissingCapability: specMeta}
	v := violation{check: errorStatus, cause: http.StatusText(want), spec: spec[code]}
	m.reportViolation(v, "error %d came with status %d, not %d", code, x.status, want)
}
