package invariant

import (
	"cmp"
	"html"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const typeHTML = "text/html"

// attempt is what tells how an HTTP request fared. connect_http.go judges it.
type attempt struct {
	firstSeq     int64
	verb, path   string
	sessionID    string
	endpointKey  string // the query, if it names a session as the endpoints of HTTP+SSE do
	client       uint64 // see httpState.client
	opensStream  bool   // it is a GET as a client of HTTP+SSE begins with
	namesStream  bool   // its Accept names event streams, as no browser's or health check's does
	credentialed bool
	hasBadAccept bool          // and the client has been reported for that
	origin       string        // unless it is a loopback one
	method       string        // of its message
	revision     wire.Revision // that the message asks for
	request      *request      // in the server's view, if it is known

	seq                             int64 // of the response, or else of the end
	status                          int
	isPage                          bool
	byProxy                         bool // mcpmitm answered it
	location, challenge, retryAfter string
	said, rpcError                  string
	answered                        bool // the refusal's body is a response with the request's id
	cut, unreachable                bool
	cutWith                         string // the connection's error
}

// note takes from an event of the exchange what the attempt needs.
func (a *attempt) note(e *wire.Event, c *Checker) {
	switch e.Type {
	case wire.EventHTTPRequest:
		if a.verb == "" {
			a.noteRequest(e, c)
		}
	case wire.EventHTTPResponse:
		a.noteResponse(e, c.seq)
	case wire.EventMessage:
		if e.From == wire.Client {
			a.noteMessage(&e.Message)
		} else if e.From == wire.Server && a.failed() {
			a.noteBody(e.Message.Raw)
		}
	case wire.EventHTTPBody:
		if e.From == wire.Client {
			a.noteMessage(new(wire.Parse(e.Text)))
		} else if a.failed() {
			a.noteBody(e.Text)
		}
	case wire.EventStreamClose:
		a.noteEnd(e, c.seq)
	}
}

func (a *attempt) noteRequest(e *wire.Event, c *Checker) {
	a.firstSeq = c.seq
	a.verb, a.path = short(e.Method), c.lastURL.read(e.URL).path
	a.sessionID = sessionKey(header(e.Header, wire.SessionHeader))
	if _, query, _ := strings.Cut(e.URL, "?"); a.sessionID == "" && strings.Contains(strings.ToLower(query), "session") {
		a.endpointKey = sessionKey(query)
	}
	a.client = digest(c.hostIn(e), header(e.Header, "User-Agent"))
	a.credentialed = e.Caller != "" || header(e.Header, "Authorization") != ""
	a.namesStream = strings.Contains(header(e.Header, "Accept"), typeSSE)
	if a.verb == http.MethodGet && a.namesStream && a.sessionID == "" {
		goesOn := header(e.Header, wire.VersionHeader) != "" || header(e.Header, "Last-Event-Id") != ""
		a.opensStream = !goesOn && !strings.HasPrefix(a.path, "/.well-known/") && !c.waiting.served.get(a.client)
	}
}

func (a *attempt) noteMessage(m *wire.Message) {
	if m.Kind == wire.Batch && len(m.Items) > 0 {
		m = &m.Items[0]
	}
	if known, ok := wire.LookupMethod(m.Method); ok {
		a.method = known.Name
	} else {
		a.method = short(m.Method)
	}
}

func (a *attempt) noteResponse(e *wire.Event, seq int64) {
	if e.Status < http.StatusOK {
		return
	}
	a.seq, a.status = seq, e.Status
	a.byProxy = e.From == wire.Proxy
	a.isPage = e.Status == http.StatusOK && strings.HasPrefix(strings.ToLower(header(e.Header, "Content-Type")), typeHTML)
	if !a.failed() {
		return
	}
	a.location = short(header(e.Header, "Location"))
	a.challenge = oneLine(header(e.Header, "Www-Authenticate"))
	a.retryAfter = short(header(e.Header, "Retry-After"))
	a.noteBody(e.Text)
}

// noteEnd notes a connection that broke. Only a proxy that could not reach the server cuts an exchange without a fault.
func (a *attempt) noteEnd(e *wire.Event, seq int64) {
	if e.Reason != wire.ReasonCut || len(e.Faults) > 0 || a.failed() || a.byProxy {
		return
	}
	a.unreachable = e.From == wire.Proxy && a.status == 0
	a.cut = e.From == wire.Server
	a.seq, a.cutWith = seq, oneLine(e.Text)
}

func (a *attempt) failed() bool { return a.status >= http.StatusMultipleChoices || a.isPage }

// noteBody finds the words in an error's body, which may be JSON of any API, a web page or plain text.
func (a *attempt) noteBody(body string) {
	body = strings.TrimSpace(body)
	switch {
	case body == "":
	case strings.HasPrefix(body, "<"):
		a.said = oneLine(html.UnescapeString(markup().ReplaceAllString(body, " ")))
	case gjson.Valid(body):
		if own := gjson.Get(body, "error"); own.Get("code").Type == gjson.Number {
			a.rpcError = human.Clip(own.Raw, 2000)
			a.answered = isSet(gjson.Get(body, "id").Raw)
		}
		for _, words := range gjson.GetMany(body, "error.message", "error_description", "message", "detail", "error") {
			a.said = cmp.Or(a.said, oneLine(words.Str))
		}
		a.said = cmp.Or(a.said, oneLine(body))
	default:
		a.said = oneLine(body)
	}
}

var markup = lazy.Regexp(`(?is)<script.*?(</script>|$)|<style.*?(</style>|$)|<[^>]*>?`)

// oneLine returns the start of a peer's text, fit to be quoted.
func oneLine(text string) string {
	return human.Clip(strings.Join(strings.Fields(text), " "), maxExcerpt)
}

// hostIn returns the server that a request is for.
func (c *Checker) hostIn(e *wire.Event) string {
	if c.target != "" {
		return c.target
	}
	return cmp.Or(hostOf(e.URL), short(header(e.Header, "Host")))
}

// followAttempt is given each event of an exchange, after the other checks, except that it gets the end before them.
func (s *session) followAttempt(e *wire.Event) {
	x := s.http.exchanges.get(e.Stream)
	if x == nil {
		return
	}
	a := &x.attempt
	a.note(e, s.checker)
	switch {
	case e.Type == wire.EventHTTPRequest:
		s.http.client = a.client
		s.http.deleting = s.http.deleting || a.verb == http.MethodDelete && !s.mayBeOtherPath(x)
	case e.Type == wire.EventHTTPResponse && a.opensStream && x.status == http.StatusOK && x.contentType == typeSSE:
		s.awaitEndpoint(a)
	case e.Type == wire.EventSSE && e.Name == "endpoint":
		s.judgeEndpoint(a)
	case e.Type == wire.EventStreamClose:
		s.judgeExchange(x)
	}
}

// judgeOpenAttempts judges the refusals whose exchanges have no end in the recording.
func (s *session) judgeOpenAttempts() {
	oldestFirst := func(a, b *exchange) int { return cmp.Compare(a.seq, b.seq) }
	for _, x := range slices.SortedFunc(s.http.exchanges.values(), oldestFirst) {
		s.judgeExchange(x)
	}
}

// onHTTPFailure judges a POST of a bridge that has no exchange in the recording. It is taken to have carried the client's
// latest message.
func (s *session) onHTTPFailure(e *wire.Event) {
	a := &attempt{verb: short(e.Method), path: cmp.Or(pathOf(e.URL), s.checker.targetPath), client: s.http.client}
	if e.Reason == wire.ReasonCut {
		a.status = e.Status
		a.noteEnd(e, s.seq)
	} else {
		a.noteResponse(e, s.seq)
	}
	if s.server.Agreed != "" {
		a.sessionID = cmp.Or(s.http.sessionID, s.name)
	}
	a.method, a.revision = s.http.latestMethod, s.http.latestRevision
	if s.server.transport == wire.HTTP {
		s.judgeRenewal(a)
	} else if a.method != "" {
		s.judgeAttempt(a, true)
	}
}

// followOutside is given the HTTP events that belong to no session, and judges what mcpmitm refused of an MCP client.
func (c *Checker) followOutside(e *wire.Event) {
	outside := &c.waiting.outside
	switch a := outside.get(e.Stream); {
	case e.Type == wire.EventHTTPFailure:
		c.judgeClientTLS(e)
	case e.Type == wire.EventHTTPRequest:
		a = &attempt{}
		a.note(e, c)
		outside.put(strings.Clone(e.Stream), a, maxUndecided)
	case a == nil:
	case e.Type == wire.EventStreamClose:
		outside.remove(e.Stream)
		c.judgeTurnedAway(a)
	case e.From != wire.Server:
		a.note(e, c)
	}
}
