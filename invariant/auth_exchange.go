package invariant

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxSignInFacts = 1024 // of each kind
	maxAlternates  = 16   // paths, metadata URLs or issuers of one host
)

// signIns is what the checker knows of OAuth. A gap empties it.
type signIns struct {
	exchanges     bounded[uint64, *authExchange] // by session and stream
	servers       bounded[string, *protected]    // by host
	documents     bounded[string, *protected]    // whose metadata an address should have
	fetched       bounded[string, int]           // the status of each request for metadata; zero while it is open
	endpoints     bounded[string, *issuer]
	clientIDs     bounded[string, string] // the issuer that registered each
	tokens        bounded[string, *token]
	refreshTokens bounded[string, *refreshToken]
	lastFault     int64 // the seq of the latest fault on an HTTP exchange, as opposed to a message
	stepFaulted   bool  // a fault has acted on a step, and may have cost the client its grant
}

// address is a URL as far as it tells servers apart. Its scheme is empty if the recording does not have it.
type address struct{ scheme, host, path string }

func parseAddress(text string) address {
	u, err := url.Parse(text)
	if err != nil {
		return address{}
	}
	return address{short(u.Scheme), plainHost(u.Host), strings.TrimSuffix(pathOf(text), "/")}
}

func plainHost(host string) string {
	return short(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":443"), ":80"))
}

func (a address) key() string { return a.host + a.path }

func (a address) isWeb() bool { return a.host != "" && (a.scheme == "http" || a.scheme == "https") }

func (a address) at(path string) address { return address{a.scheme, a.host, path} }

func (a address) atEach(paths []string) (places []address) {
	for _, path := range paths {
		places = append(places, a.at(path))
	}
	return places
}

func (a address) String() string {
	if a.scheme == "" {
		return a.key()
	}
	return a.scheme + "://" + a.key()
}

// covers reports whether a resource is the server, or a part of its site that includes it.
func (a address) covers(server address) bool {
	sameScheme := server.scheme == "" || a.scheme == server.scheme
	return sameScheme && a.host == server.host && strings.HasPrefix(server.path+"/", a.path+"/")
}

// authExchange is an HTTP exchange, as far as a sign-in is concerned.
type authExchange struct {
	checker *Checker
	session *session // nil outside one
	server  *protected
	step    oauth.Step
	seq     int64 // of the request
	method  string
	to      address
	via     string // the host by which the client knows the server, if that is the reverse proxy's
	agent   uint64 // a digest of the User-Agent
	ours    bool   // mcpmitm made the request

	token         *token
	authenticated bool // it has an Authorization or DPoP header
	grant         grant

	status      int
	responseSeq int64 // of the body if there is one, and else of the head
	location    string
}

// followSignIn is given the events of every exchange, before its session is.
func (c *Checker) followSignIn(e *wire.Event, s *session) {
	if e.Type == wire.EventMessage || e.Type == wire.EventDelivery || e.Type == wire.EventSSE || e.Stream == "" {
		return
	}
	all, key := &c.signIns, digest(e.Session, e.Stream)
	x := all.exchanges.get(key)
	switch {
	case len(e.Faults) > 0:
		all.lastFault = c.seq
		if e.Session == "" && !allLegal(e.Faults) {
			all.stepFaulted = true
			c.accounts.stepFault = short(e.Faults[0])
		}
		all.exchanges.remove(key)
	case e.Type == wire.EventHTTPRequest && (s != nil || e.Session == ""):
		all.exchanges.put(key, c.newAuthExchange(e, s), maxSignInFacts)
	case x == nil:
	case e.Type == wire.EventHTTPResponse && e.From == wire.Proxy:
		x.abandon()
		all.exchanges.remove(key)
	case e.Type == wire.EventHTTPResponse && e.Status >= http.StatusOK:
		x.onResponse(e)
		if x.step == "" {
			all.exchanges.remove(key)
		}
	case e.Type == wire.EventHTTPBody && e.From != wire.Server:
		if x.step == "" && x.status == 0 && !e.Unterminated {
			x.beginStep(oauth.StepOf(x.method, "", e.Text), e.Text)
		}
	case e.Type == wire.EventHTTPBody && x.status != 0, e.Type == wire.EventStreamClose:
		all.exchanges.remove(key)
		x.endStep(e)
	}
}

func (c *Checker) newAuthExchange(e *wire.Event, s *session) *authExchange {
	x := &authExchange{
		checker: c, session: s, seq: c.seq, method: short(e.Method), to: c.lastURL.read(e.URL).address,
		agent:         digest(header(e.Header, "User-Agent")),
		ours:          e.From == wire.Proxy || s != nil && s.client.ours,
		authenticated: header(e.Header, "Authorization") != "" || header(e.Header, "Dpop") != "",
	}
	if x.to.host == "" {
		named := plainHost(header(e.Header, "Host"))
		x.to.scheme, x.to.host = c.targetAddress.scheme, cmp.Or(c.targetAddress.host, named)
		if !x.ours && named != x.to.host {
			x.via = named
		}
	}
	x.token = c.tokenOf(e.Token)
	step := oauth.StepOf(x.method, e.URL, "")
	if step == "" && x.method == http.MethodGet && c.signIns.documents.get(x.to.key()) != nil {
		step = oauth.ResourceMetadata // a challenge may name any URL
	}
	_, query, _ := strings.Cut(e.URL, "?")
	x.beginStep(step, query)
	x.judgeTokenSent(query)
	return x
}

// beginStep judges a request once its step is known. Its fields are in a query, a form or JSON.
func (x *authExchange) beginStep(step oauth.Step, fields string) {
	x.step = step
	switch step {
	case "":
	case oauth.ResourceMetadata, oauth.ServerMetadata:
		x.beginDiscovery()
	default:
		x.beginGrant(fields)
	}
}

func (x *authExchange) onResponse(e *wire.Event) {
	x.status, x.responseSeq = e.Status, x.checker.seq
	if x.step != "" {
		x.location = strings.Clone(header(e.Header, "Location"))
		return
	}
	// mcpmitm's own sign-in records the refusals that it acts on outside their session.
	ownRefusal := x.ours && x.to.key() == x.checker.targetAddress.key() && e.Status >= http.StatusBadRequest
	if x.session != nil || ownRefusal {
		x.judgeServerResponse(e)
	}
}

// endStep judges the reply to a step, at its body or else at the end of its exchange. The client may act on a body at once.
func (x *authExchange) endStep(e *wire.Event) {
	reply := attempt{}
	if e.Type == wire.EventHTTPBody {
		reply.noteBody(e.Text)
		x.responseSeq = x.checker.seq
	}
	isCut := e.Reason == wire.ReasonCut && e.From != wire.Client
	switch {
	case x.server == nil:
	case isCut && x.status < http.StatusMultipleChoices:
		x.abandon()
		x.suspect(x.finding(stepFailed, wire.Server, "no whole answer came from %s", x.to).quoting(oneLine(e.Text)))
	case x.status == 0, x.status < http.StatusMultipleChoices && (e.Unterminated || e.Type != wire.EventHTTPBody):
		x.abandon()
	case x.step == oauth.ResourceMetadata, x.step == oauth.ServerMetadata:
		x.endDiscovery(e.Text, reply.said)
	default:
		x.endGrant(e, reply.said)
	}
}

func (x *authExchange) statusText() string { return (&attempt{status: x.status}).statusText() }

// serverAt returns what is known of the MCP server on a host, and begins that if need be.
func (c *Checker) serverAt(at address) *protected {
	p := c.signIns.servers.get(at.host)
	if p == nil {
		p = &protected{origin: at.at("")}
	}
	c.signIns.servers.put(at.host, p, maxSignInFacts)
	return p
}

// stringsIn returns the first few strings of a JSON array.
func stringsIn(array gjson.Result) (texts []string) {
	for _, item := range array.Array() {
		if item.Str != "" && len(texts) < maxAlternates {
			texts = append(texts, short(item.Str))
		}
	}
	return texts
}
