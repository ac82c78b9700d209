package invariant

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/wire"
)

const maxExchanges = 16384

// web is the part of a session that only HTTP has.
type web struct {
	exchanges bounded[string, *exchange]
	host      string // tells servers apart
	id        string // the Mcp-Session-Id
	sse       bool   // the transport is HTTP+SSE
	perPost   bool   // it has requests whose ids belong to one POST
}

// exchange is one HTTP request and its response.
type exchange struct {
	name, method string
	seq          int64
	at           time.Duration
	sent, got    *head // the request as the client sent it and as the server got it
	resumes      string
	asked, given []*request // in the client's view and the server's
	scope        string
	scoped       bool // scope is decided
	modern       bool
	posted       bool // its body has been seen
	notifies     bool // and is a valid notification

	status      int // as the server sent it
	contentType string
	hasBody     bool
	resumable   bool
	judged      bool // a finding already covers the response
}

// head is what the checks need of a request's headers.
type head struct {
	version wire.Revision
	id      string
}

var noHead head

func readHead(h http.Header) *head {
	return &head{version: revisionOf(header(h, "Mcp-Protocol-Version")), id: sessionKey(header(h, "Mcp-Session-Id"))}
}

// header returns a header's first value, however a recording spells its name.
func header(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	for key, values := range h {
		if len(values) > 0 && strings.EqualFold(key, name) {
			return values[0]
		}
	}
	return ""
}

func sessionKey(id string) string {
	if len(id) > maxName {
		return string(keyOf(wire.ID("'" + id)))
	}
	return strings.Clone(id)
}

func mediaType(value string) string {
	media, _, _ := strings.Cut(value, ";")
	return short(strings.ToLower(strings.TrimSpace(media)))
}

// headOf returns the request's head in a peer's view.
func (x *exchange) headOf(p *peer) *head {
	if p.side == wire.Client {
		return cmp.Or(x.sent, &noHead)
	}
	return cmp.Or(x.got, &noHead)
}

func (x *exchange) refused() bool { return x.status >= 300 }

// carriesMessages reports whether the response's body is supposed to be JSON-RPC.
func (x *exchange) carriesMessages() bool {
	return x.status == 0 || x.status < 300 && x.status != http.StatusAccepted && (len(x.given) > 0 || !x.posted) &&
		(x.contentType == "application/json" || x.contentType == "text/event-stream")
}

func (s *session) exchange(stream string) *exchange {
	if stream == "" {
		return nil
	}
	x := s.exchanges.get(stream)
	if x == nil {
		x = &exchange{name: strings.Clone(stream), seq: s.seq, at: s.now}
		s.exchanges.put(x.name, x, maxExchanges)
	}
	return x
}

// scopeOf notes what a message shows about its exchange, and returns the POST to which its ids belong, if they do.
func (s *session) scopeOf(m *message) string {
	x := m.x
	if x == nil {
		return ""
	}
	if e := m.event; e.From == wire.Client || e.To == wire.Server {
		x.posted, x.modern = true, x.modern || m.own == wire.Modern
		x.notifies = m.Kind == wire.Notification && m.flaw == nil
	}
	if !x.scoped {
		x.scoped = true
		handshake := s.client.Offered != "" || m.Method == "initialize"
		if s.client.transport == wire.HTTP && !s.sse && x.headOf(&s.client).id == "" && (x.modern || !handshake && s.id == "") {
			x.scope, s.perPost = x.name, s.perPost || !handshake
		}
	}
	if m.Method == "initialize" {
		s.perPost = false
	}
	return x.scope
}

func (s *session) onHTTPRequest(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil {
		return
	}
	x.got = readHead(e.Header)
	if x.sent == nil {
		x.sent, x.method = x.got, short(e.Method)
	}
	x.resumes = sessionKey(header(e.Header, "Last-Event-Id"))
	if s.id == "" {
		s.id = x.sent.id
	}
	if s.host == "" {
		s.host = short(header(e.Header, "Host"))
		if u, err := url.Parse(e.URL); err == nil && u.Host != "" {
			s.host = short(u.Host)
		}
	}
}

func (s *session) onHTTPResponse(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil {
		return
	}
	if e.Status >= 300 {
		s.client.refuse(x.asked)
	}
	if id := header(e.Header, "Mcp-Session-Id"); id != "" && s.id == "" && !s.perPost {
		s.id = sessionKey(id)
	}
	if e.From == wire.Proxy {
		if e.Status >= 300 && x.status == 0 {
			s.server.refuse(x.given)
		}
		return
	}
	length := header(e.Header, "Content-Length")
	x.status, x.contentType, x.hasBody = e.Status, mediaType(header(e.Header, "Content-Type")), length != "" && length != "0"
	if x.refused() {
		s.server.refuse(x.given)
	}
}

// refuse closes the requests of an exchange that failed. They may be sent again.
func (p *peer) refuse(requests []*request) {
	ledger := &p.Asked
	if p.side == wire.Server {
		ledger = &p.Given
	}
	for _, r := range requests {
		if r.Answered == 0 {
			r.Note.doubtful, r.Note.ended = true, p.session.now
			ledger.Close(r)
		}
	}
}

func (s *session) onExchangeEnd(e *wire.Event) {
	x := s.exchanges.get(e.Stream)
	if x == nil {
		return
	}
	s.exchanges.remove(e.Stream)
	if s.sse {
		return // its POSTs end before their answers come
	}
	byServer := e.From == wire.Server && s.server.transport == wire.HTTP && len(e.Faults) == 0 && e.Reason != wire.ReasonShutdown
	for _, r := range x.given {
		switch {
		case !r.IsOpen():
		case byServer && !x.resumable && x.status != 0 && x.status != http.StatusAccepted && s.server.owes(r):
			s.server.blameUnanswered(r, "when the server ended its POST")
		case x.modern || x.scope != "":
			s.server.cancel(&s.server.Given, r)
		case e.From != wire.Server || s.server.transport == wire.HTTP:
			r.Note.stranded = true
		}
	}
	if x.status == 0 || !x.resumable {
		s.client.refuse(x.asked)
	}
}

func (s *session) onSSE(e *wire.Event) {
	if x := s.exchange(e.Stream); x != nil {
		x.resumable = x.resumable || e.EventID != ""
	}
	if e.Name == "endpoint" {
		s.sse, s.started, s.perPost = true, true, false
	}
}

func (s *session) isNewMessage(e *wire.Event, x *exchange) bool {
	x.hasBody, x.resumable = true, x.resumable || e.EventID != ""
	return true
}

func (p *peer) judgeRefusal(m *message) {}
