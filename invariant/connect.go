package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The checks of this family say why a client could not connect, or lost its connection. This file has those that any transport
// shows. connect_http.go reads HTTP's failures, and connect_waiting.go holds a failure back while it could still be made good.

var (
	unreachable = &Check{
		ID: "connect.unreachable", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "A connection to the server can be made: its name resolves, its port is open, and TLS succeeds.",
		Except: "A health check; a DELETE; a GET stream that is opened again; a client that later trusts the forward proxy.",
		Hint:   "check the URL's scheme, host and port, and that the server is running",
	}
	gatewayFailed = &Check{
		ID: "connect.gateway", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule:   "A proxy or gateway in between lets the handshake through, and does not answer 407, 502, 503 or 504.",
		Except: "A retry that works within 10 s.",
		Hint:   "check that the server behind the gateway is running, and whether HTTP_PROXY or HTTPS_PROXY should apply to it",
	}
	wrongURL = &Check{
		ID: "connect.wrong-url", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "The client's URL is the server's MCP endpoint, not a missing path, a web page or an unfollowed redirect.",
		Except: "A fall-back that works; well-known paths; a browser; a 307 or 308 to another origin, where the proxy cannot follow.",
		Hint:   "look up the server's endpoint: it is usually /mcp, or /sse for HTTP+SSE",
	}
	wrongTransport = &Check{
		ID: "connect.wrong-transport", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "Client and server speak the same kind of HTTP: Streamable HTTP, or the older HTTP+SSE.",
		Except: "A fall-back that works; 405 for the GET of a client that has connected.",
		Hint:   `set the client's transport to "http" for a server at /mcp, and to "sse" for one at /sse`,
	}
	noCommonRevision = &Check{
		ID: "connect.revision", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule: "Client and server have a revision in common. They have none if the server refuses the client's, or the client stops " +
			"when offered another.",
		Except: "A fall-back that works, even in another session; a stdio client's refused probe, since it may fall back in another process.",
		Hint:   "update the MCP SDK of whichever side is older",
	}
	credentialsWanted = &Check{
		ID: "connect.credentials", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "A client that gets 401 or 403 comes back with credentials that the server accepts.",
		Except: "Any later success, however long the sign-in takes.",
		Hint:   "sign in, or give the client a valid token; if mcpmitm is the HTTP client, as in a bridge, run mcpmitm login URL or use --bearer",
	}
	connectRefused = &Check{
		ID: "connect.refused", Severity: wire.Error, Basis: wire.Practice, Fatal: true,
		Rule:   "The server accepts the handshake and the HTTP requests after it.",
		Except: "A retry or fall-back that works; a call that is answered with an error; a health check; a GET or DELETE in a session.",
		Hint:   "go by what the server said, and look in its log",
	}
	connectionBroken = &Check{
		ID: "connect.broken", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule:   "An HTTP server neither cuts the connection nor answers 5xx while a request is open.",
		Except: "A stream that is resumed; a retry after `Retry-After`; a cancelled request or a listen; a deleted session.",
		Hint:   "look in the server's log for a crash or a restart, and check the timeouts of any gateway in between",
	}
)

// judgeConnecting follows the requests with which a client connects. Any other result shows that it has.
func (p *peer) judgeConnecting(m *message, r *request) {
	s := p.session
	if p.side != wire.Server {
		return
	}
	switch {
	case m.Result != "" && r.Note.method == "ping" && p.Agreed == "": // a health check
	case m.Result != "":
		s.checker.succeeded(s, r)
		s.judgeRevisionGiven(m, r)
	case s.judgeLostInAnswer(m, r):
	default:
		s.judgeOpeningError(m, r)
	}
}

// noteConnecting notes what a client's message says about its earlier failures.
func (s *session) noteConnecting(m *message) {
	if s.server.transport == wire.Custom && m.Method != "" {
		s.http.latestMethod, s.http.latestRevision = cmp.Or(m.coreMethod.Name, short(m.Method)), m.revision
	}
	switch c := s.checker; {
	case len(c.waiting.failures) == 0, m.Method == "ping":
	case m.Method == "initialize", m.Method == "server/discover":
		c.triesAgain(s.http.host, m.Method == "initialize")
	default:
		c.forget(func(f *failure) bool { return f.unless == clientGoesOn && f.host == s.http.host })
	}
}

// judgeRevisionGiven waits for the client's next message if a result does not give it the revision that it asked for.
func (s *session) judgeRevisionGiven(m *message, r *request) {
	switch asked := r.Note.revision; r.Note.method {
	case "initialize":
		given := wire.Revision(m.result.text("protocolVersion"))
		if given == asked || given == "" || asked == "" || s.client.ours {
			return
		}
		f := s.newFailure(noCommonRevision, wire.Client, m.place())
		f.text = fmt.Sprintf("the client asked for revision %s, was given %s, and did not go on", asked, short(string(given)))
		f.unless, f.needsEnding = clientGoesOn, true
		s.checker.await(f)
	case "server/discover":
		supported := revisionsIn(m.result.get("supportedVersions"))
		if len(supported) > 0 && asked != "" && !slices.Contains(supported, string(asked)) {
			f := s.newFailure(noCommonRevision, wire.Client, m.place())
			f.text = fmt.Sprintf("the client asked for revision %s, was offered %s, and did not go on", asked, joined(supported))
			f.unless, f.needsEnding = clientGoesOn, true
			s.markProbe(f, r.Note.method, supported)
			s.checker.await(f)
		}
	}
}

// judgeOpeningError judges an error that answers the handshake, or a 2026-07-28 request in its place.
func (s *session) judgeOpeningError(m *message, r *request) {
	method, said := r.Note.method, errorWords(m.Error)
	initializes := method == "initialize" && s.server.Agreed == ""
	if !initializes && !isModern(r.Note.revision) {
		return
	}
	overRevision := m.code() == wire.CodeUnsupportedVersion || diagnose(fromOtherRevision, said).means != ""
	failsProbe := method == "server/discover" && !s.server.Modern
	f := s.newFailure(connectRefused, wire.Server, m.place())
	f.said = said
	switch {
	case initializes && !overRevision:
		f.text = "the server refused the handshake"
	case !initializes && s.connected():
		return
	case overRevision || failsProbe:
		f.overRevision(r.Note.revision, m.Error)
	default:
		s.checker.triesAgain(s.http.host, true) // the server has taken a request in that revision
		return
	}
	s.markProbe(f, method, supportedIn(m.Error))
	s.checker.await(f)
}

// overRevision words a failure as the server's refusal of a revision. The JSON-RPC error may be empty.
func (f *failure) overRevision(asked wire.Revision, rpcError string) {
	f.check = noCommonRevision
	f.text = "the server refused the client's revision"
	if asked != "" {
		f.text += ", " + string(asked)
	}
	if supported := supportedIn(rpcError); len(supported) > 0 {
		f.text += "; it has " + joined(supported)
	} else if isModern(asked) {
		f.text += ", and the client did not fall back to an older one"
	}
}

// markProbe marks the failure of a request that a client may only have made to tell the server's era. A stdio client may then
// start a new server, and so a new proxy, unless the server is known to have no revision with a handshake.
func (s *session) markProbe(f *failure, method string, supported []string) {
	if method == "initialize" {
		return
	}
	f.rank = rankProbe
	hasHandshake := func(r string) bool { return wire.Revision(r).KnownToHave(wire.Handshake) }
	mayFallBack := len(supported) == 0 || slices.ContainsFunc(supported, hasHandshake)
	f.undecidable = method == "server/discover" && s.client.transport != wire.HTTP && mayFallBack
}

func supportedIn(rpcError string) []string {
	return revisionsIn(gjson.Get(rpcError, "data.supported").Raw)
}

func revisionsIn(array string) (names []string) {
	for _, name := range gjson.Parse(array).Array() {
		if name.Type == gjson.String && len(names) < 10 {
			names = append(names, short(name.Str))
		}
	}
	return names
}

func joined(names []string) string { return strings.Join(names, ", ") }

// errorWords returns the message of a JSON-RPC error, or else all of it.
func errorWords(rpcError string) string {
	return oneLine(cmp.Or(gjson.Get(rpcError, "message").Str, rpcError))
}
