package invariant

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// redirected is the cause of a failure that is a redirect.
	redirected = "redirect"

	useOldSSE     = `set the client's transport to "sse", or give it the server's Streamable HTTP endpoint, usually /mcp`
	useStreamable = `set the client's transport to "http" (Streamable HTTP), or give it the server's HTTP+SSE endpoint, usually /sse`
)

// judgeBodyType leaves a web page that answers a client's opening to connect.wrong-url, since no MCP server sent it.
func (s *session) judgeBodyType(x *exchange) {
	opens := x.attempt.opensStream || len(x.given) > 0 && wire.IsHandshake(x.given[0].Note.method)
	if !opens || x.contentType != typeHTML || x.status != http.StatusOK {
		s.server.judgeContentType(x)
		return
	}
	for _, r := range x.given {
		r.Note.doubtful = true
	}
}

// judgeExchange judges an exchange that the server refused or cut, or that did not reach it.
func (s *session) judgeExchange(x *exchange) {
	a := &x.attempt
	if s.server.transport != wire.HTTP || a.byProxy || !a.failed() && !a.cut && !a.unreachable {
		return
	}
	a.origin = x.headersOf(&s.server).foreignOrigin
	a.hasBadAccept = x.hasBadAccept
	if requests := slices.Concat(x.given, x.asked); len(requests) > 0 {
		a.request, a.revision = requests[0], requests[0].Note.revision
	}
	if !a.cut || a.opensStream && !s.http.oldSSE {
		s.judgeAttempt(a, false)
		return
	}
	open := x.given
	if s.http.oldSSE && x.method == http.MethodGet {
		open = slices.Collect(s.server.Given.Open())
	}
	for _, r := range open {
		if !r.IsOpen() || s.http.ended || r.Note.method != "server/discover" && !s.server.owesAnswer(r) {
			continue
		}
		a.request, a.method = r, r.Note.method
		s.judgeAttempt(a, x.resumable)
		if !x.resumable {
			s.server.Given.Close(r)
		}
	}
}

// judgeAttempt judges a request that failed. MayResume says that its answer could still come on another connection.
func (s *session) judgeAttempt(a *attempt, mayResume bool) {
	if s.judgeLost(a) {
		return
	}
	f := s.newFailure(connectRefused, wire.Server, place{seq: a.seq})
	f.rank, f.said = s.rankOf(a), a.said
	switch {
	case f.rank == 0:
	case a.unreachable:
		s.judgeUnreachable(f, a)
	case a.cut:
		s.judgeCut(f, a, mayResume)
	case f.rank == rankCall:
		s.judgeRefusedCall(f, a)
	default:
		s.judgeRefusedOpening(f, a)
	}
}

// rankOf returns zero for a request whose failure keeps no MCP client from its work, such as a health check or a DELETE.
func (s *session) rankOf(a *attempt) rank {
	method, isCore := wire.LookupMethod(a.method)
	inSession := a.sessionID+a.endpointKey != "" || s.http.oldSSE || s.connected()
	switch {
	case a.method == "initialize":
		return rankHandshake
	case a.opensStream && a.request == nil && !s.http.oldSSE:
		return rankStream
	case a.method == "", strings.HasPrefix(a.method, "notifications/") && a.method != "notifications/initialized":
		return 0
	case a.method == "server/discover", isModern(a.revision) && !inSession:
		return rankProbe
	case a.method == "ping" && a.sessionID == "" && !s.http.oldSSE && s.server.Agreed == "":
		return 0
	case inSession, isCore && method.From != wire.Server:
		return rankCall
	}
	return 0
}

// subject names what the request was.
func (a *attempt) subject() string {
	switch {
	case a.method == "initialize":
		return "the handshake"
	case a.request != nil:
		return describe(a.request)
	}
	return cmp.Or(a.method, strings.TrimSpace(a.verb+" "+a.path))
}

func (a *attempt) statusText() string {
	return strings.TrimSpace(fmt.Sprint(a.status, " ", http.StatusText(a.status)))
}

// judgeUnreachable reports at once, since no fall-back leads to another address. But mcpmitm's own client keeps trying while a
// server starts, and the tools that test a server report its end themselves.
func (s *session) judgeUnreachable(f *failure, a *attempt) {
	f.check, f.said = unreachable, a.cutWith
	f.text = "the server could not be reached"
	f.explain(fromNetwork)
	if s.client.ours {
		f.due = forever
		s.checker.await(f)
		return
	}
	s.checker.reportFailure(f)
}

func (s *session) judgeCut(f *failure, a *attempt, mayResume bool) {
	f.check, f.cause = connectionBroken, "cut"
	f.text = "the server cut the connection during " + a.subject()
	if a.status == 0 && !s.connected() {
		f.hint = "check whether the server wants https, and look in its log"
	}
	if mayResume && a.status != 0 {
		f.text += ", and the stream was not resumed"
		f.due = forever
		s.checker.await(f)
		return
	}
	s.checker.reportOrAwait(f)
}

// reportOrAwait reports a call's failure at once, since no retry undoes it. A failure to connect waits for a fall-back.
func (c *Checker) reportOrAwait(f *failure) {
	if f.rank != rankCall {
		c.await(f)
	} else if !c.mayBeProvoked(f) {
		c.reportFailure(f)
	}
}

// judgeRefusedCall judges the refusal of a request from a client that has connected.
func (s *session) judgeRefusedCall(f *failure, a *attempt) {
	c := s.checker
	f.text = fmt.Sprintf("the server answered %s to %s", a.statusText(), a.subject())
	f.cause = a.statusText()
	comeBack := a.status == http.StatusTooManyRequests || a.retryAfter != ""
	switch {
	case a.isPage: // http.bad-content-type
	case a.answered && isModern(a.revision) && !a.wantsCredentials(): // there an error comes with a status
	case a.status >= http.StatusInternalServerError && !comeBack:
		f.check = connectionBroken
		c.reportOrAwait(f)
	case a.status < http.StatusBadRequest:
		s.judgeRedirect(f, a)
	default:
		known := f.explain(fromRefusal)
		if !known && a.mayBeOverOrigin() {
			f.text += ", which had Origin: " + a.origin
		} else if !known && a.wantsCredentials() {
			f.askedForCredentials(a)
		}
		f.due = forever // the client may wait for a person, or for its turn
		c.await(f)
	}
}

// judgeRefusedOpening judges the refusal of a request with which a client connects.
func (s *session) judgeRefusedOpening(f *failure, a *attempt) {
	at := strings.TrimSpace(a.verb + " " + a.path)
	f.text = fmt.Sprintf("the server answered %s to %s", a.statusText(), a.subject())
	code := int(gjson.Get(a.rpcError, "code").Int())
	gateway := []int{http.StatusProxyAuthRequired, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	mayBeOtherKind := a.status == http.StatusBadRequest || a.status == http.StatusMethodNotAllowed
	switch {
	case a.isPage:
		f.blame(wrongURL, "", "%s was answered with a web page, not by an MCP server", at)
	case a.status < http.StatusBadRequest:
		s.judgeRedirect(f, a)
		return
	case a.status == http.StatusProxyAuthRequired:
		f.check, f.hint = gatewayFailed, "put the proxy's user and password in HTTP_PROXY, or name the server in NO_PROXY"
		f.text = "a proxy in between wants credentials (407)"
	case slices.Contains(gateway, a.status):
		f.check = gatewayFailed
		f.text = fmt.Sprintf("the server, or a gateway before it, answered %s to %s", a.statusText(), a.subject())
	case a.status == http.StatusNotAcceptable && a.hasBadAccept:
		f.blame(badAccept, "update the client, or set this header in its entry: Accept: "+typeJSON+", "+typeSSE,
			"the server refused %s, because the client's Accept header does not name both JSON and event streams", a.subject())
		f.fatal, f.foundAlready = true, true
	case f.explain(fromRefusal):
	case a.mayBeOverOrigin():
		f.text += ", which had Origin: " + a.origin
	case a.wantsCredentials():
		f.askedForCredentials(a)
	case code == wire.CodeUnsupportedVersion || diagnose(fromOtherRevision, a.said).means != "" && f.rank != rankStream:
		f.overRevision(a.revision, a.rpcError)
		s.markProbe(f, a.method, supportedIn(a.rpcError))
	case f.rank == rankProbe && a.answered && a.method != "server/discover", f.rank == rankProbe && isModernCode(code):
		s.checker.triesAgain(s.http.host, true) // a server of that revision has answered
		return
	case f.rank == rankStream && (mayBeOtherKind || a.status == http.StatusNotAcceptable):
		f.blame(wrongTransport, useStreamable, "the client began as on HTTP+SSE, with %s, and got %s", at, a.statusText())
	case f.rank != rankStream && !s.http.oldSSE && diagnose(fromOldSSE, a.said).means != "":
		f.blame(wrongTransport, useOldSSE, "the client speaks Streamable HTTP, but %s reached a server of HTTP+SSE", at)
	case f.rank != rankStream && a.endsIn("/sse") && (mayBeOtherKind || a.status == http.StatusNotFound):
		f.blame(wrongTransport, useOldSSE, "the client speaks Streamable HTTP, and got %s at %s, the usual path of HTTP+SSE",
			a.statusText(), a.path)
		f.rank = rankGuess
	case a.status == http.StatusNotFound && code != wire.CodeMethodNotFound, a.status == http.StatusMethodNotAllowed:
		f.blame(wrongURL, "", "%s got %s, so no MCP server is at that path", at, a.statusText())
	case f.rank == rankProbe && a.status < http.StatusTooManyRequests:
		f.overRevision(a.revision, a.rpcError)
		s.markProbe(f, a.method, nil)
	}
	if a.status == http.StatusTooManyRequests || a.retryAfter != "" {
		f.due = forever
	}
	s.checker.await(f)
}

// blame words a failure that comes of how the client was set up.
func (f *failure) blame(check *Check, hint, format string, args ...any) {
	f.check, f.side = check, wire.Client
	f.hint, f.text = hint, fmt.Sprintf(format, args...)
}

func (a *attempt) endsIn(suffix string) bool { return strings.HasSuffix(a.path, suffix) }

// mayBeOverOrigin reports whether a request with a foreign Origin was refused, and nothing points to another reason.
func (a *attempt) mayBeOverOrigin() bool {
	return a.origin != "" && a.challenge == "" && (a.status == http.StatusForbidden || a.status == http.StatusBadRequest && a.said == "")
}

func (a *attempt) wantsCredentials() bool {
	return a.status == http.StatusUnauthorized || a.status == http.StatusForbidden
}

// askedForCredentials waits to the end for a client on HTTP, whose user may be signing in. A bridge has tried by then.
func (f *failure) askedForCredentials(a *attempt) {
	switch {
	case a.credentialed:
		f.blame(credentialsWanted, "sign in again, or check that the token is current and has the right scopes",
			"the server refused the client's credentials with %s, and no later request succeeded", a.statusText())
	case a.status == http.StatusUnauthorized:
		f.blame(credentialsWanted, "", "the server wants credentials (%s), and no later request succeeded", a.statusText())
	default:
		f.blame(credentialsWanted, "", "the server answered %s to a client without credentials, and no later request succeeded",
			a.statusText())
	}
	f.said, f.cause = cmp.Or(a.said, a.challenge), f.text
	if f.session.client.transport == wire.HTTP {
		f.due = forever
	}
}

// judgeRedirect says nothing of a client that may have followed a redirect to where the proxy cannot see it.
func (s *session) judgeRedirect(f *failure, a *attempt) {
	keepsMethod := a.status == http.StatusTemporaryRedirect || a.status == http.StatusPermanentRedirect || a.verb == http.MethodGet
	elsewhere := hostOf(a.location) != "" && (hostOf(a.location) != s.http.host || strings.HasPrefix(a.location, "https:"))
	if keepsMethod && elsewhere && s.client.transport == wire.HTTP && s.server.transport == wire.HTTP {
		return
	}
	f.blame(wrongURL, "give the client the URL that the redirect names, unless that is a sign-in page",
		"the server redirects %s to %s (%d), and no request that followed succeeded", a.path, cmp.Or(a.location, "nowhere"), a.status)
	f.said, f.cause = "", redirected
	s.checker.await(f)
}

// awaitEndpoint runs when the server has accepted a GET with which a client of HTTP+SSE would begin.
func (s *session) awaitEndpoint(a *attempt) {
	if s.server.Agreed != "" || !a.endsIn("/mcp") && !a.endsIn("/sse") && a.path != s.checker.targetPath {
		return // the stream may be another API's
	}
	f := s.newFailure(wrongTransport, wire.Client, s.here())
	f.blame(wrongTransport, useStreamable, "the client began as on HTTP+SSE, but the stream of GET %s named no endpoint", a.path)
	f.rank, f.unless = rankStream, endpointNamed
	f.needsEnding = true
	s.checker.await(f)
}

// judgeEndpoint runs at the event with which a server of HTTP+SSE begins.
func (s *session) judgeEndpoint(a *attempt) {
	if a.verb != http.MethodPost {
		s.checker.forget(func(f *failure) bool { return f.session == s && f.unless == endpointNamed })
		s.checker.triesAgain(s.http.host, true)
		return
	}
	f := s.newFailure(wrongTransport, wire.Client, s.here())
	f.blame(wrongTransport, useOldSSE, "the client speaks Streamable HTTP, but POST %s reached a server of HTTP+SSE", a.path)
	s.checker.await(f)
}

// judgeTurnedAway judges a request that mcpmitm itself refused, and that belongs to no session.
func (c *Checker) judgeTurnedAway(a *attempt) {
	isMCP := a.opensStream || a.verb == http.MethodPost && a.method != "ping" && (a.method != "" || a.namesStream)
	if !a.byProxy || !a.failed() || !isMCP || strings.HasSuffix(a.said, "shutting down") {
		return
	}
	f := c.newFailure(connectRefused, wire.Client, place{seq: a.seq})
	f.text = fmt.Sprintf("mcpmitm answered %s to %s %s", a.statusText(), a.verb, a.path)
	f.said, f.hint = strings.TrimPrefix(a.said, "mcpmitm: "), "go by what mcpmitm said"
	f.client, f.cause = a.client, f.said
	switch {
	case a.status == http.StatusMethodNotAllowed:
		f.check, f.hint = wrongTransport, ""
	case a.status == http.StatusNotFound && int(gjson.Get(a.rpcError, "code").Int()) == wire.CodeSessionNotFound:
		f.check, f.hint = sessionLost, ""
		f.rank, f.due = rankCall, forever
	case a.status == http.StatusNotFound:
		f.check, f.hint = wrongURL, ""
	}
	if a.opensStream {
		f.rank = rankStream
	}
	c.await(f)
}

// judgeClientTLS judges a client that broke off TLS with the forward proxy, or began it with a plain port. Once one has
// connected, another that does so is taken for a different program.
func (c *Checker) judgeClientTLS(e *wire.Event) {
	if e.From != wire.Client || c.waiting.lastSuccess.len() > 0 {
		return
	}
	f := c.newFailure(unreachable, wire.Client, place{seq: c.seq})
	if e.Method == http.MethodConnect {
		f.text = "a client broke off TLS with mcpmitm for " + hostOf(e.URL)
		f.said = oneLine(e.Text)
		f.hint = "have it trust mcpmitm's certificate authority, with the variables that the proxy prints at its start"
	} else {
		f.text = "a client spoke TLS to mcpmitm, which listens for plain HTTP"
		f.hint = "write http:// in the URL that the client has for mcpmitm, even if the server's own has https://"
	}
	c.await(f)
}
