package invariant

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxExchanges = 16384

// web is the part of a session that only HTTP has.
type web struct {
	exchanges   bounded[string, *exchange]
	events      bounded[uint64, sentEvent]
	open, posts int    // open exchanges, and the POSTs among them
	host        string // tells servers apart
	caller      string
	remotes     [2]string // the connections of its first POST and its latest
	fresh       int       // how many POSTs have each had a new connection, or -1 once one has not
	id          string    // the Mcp-Session-Id
	holdsID     bool      // the client was seen to get it
	ended       bool      // by a DELETE or a 404
	hungUp      bool      // the client closed its own GET stream, and has made no request since
	sse         bool      // the transport is HTTP+SSE
	perPost     bool      // ids belong to one POST, as several clients may share the session
}

// exchange is one HTTP request and its response.
type exchange struct {
	name, method string
	seq          int64
	at           time.Duration
	remote       string
	client       uint64 // a clientKey, if it has no session id
	local        bool   // the server is on a loopback address
	sent, got    *head  // the request as the client sent it and as the server got it
	headJudged   bool
	resumes      string // its Last-Event-ID
	resumed      bool   // which is known

	asked, given  []*request // in the client's view and the server's
	mirrors       []member   // the headers that the body which the server got calls for
	scope         string
	scoped        bool          // scope is decided
	modern        wire.Revision // the modern revision that its request names, if it does
	posted        bool          // its body has been seen
	needsNoAnswer bool          // and as the server got it, is valid and holds no request
	notifies      bool          // but a notification

	status       int // as the server sent it
	answeredAt   int64
	contentType  string
	issued       string // a session id
	handed       bool   // the client got one
	hasBody      bool
	resumable    bool
	judged       bool // a finding already covers the response
	feed         *feed
	firstMessage place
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
		(x.contentType == typeJSON || x.contentType == typeSSE)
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
	if !m.fromServer() {
		x.posted = true
		if isModern(m.own) {
			x.modern = m.own
		}
	}
	if m.event.Delivered() == wire.Server {
		x.needsNoAnswer = m.flaw == nil && (m.Kind == wire.Notification || m.Kind == wire.Response)
		x.notifies = x.needsNoAnswer && m.Kind == wire.Notification
	}
	if !x.scoped {
		x.scoped = true
		// A handshake proves one client only if it gave an id, which a recording without heads does not tell.
		alone := m.Method == "initialize" || s.client.Offered != "" && (s.id != "" || x.sent == nil)
		if s.client.transport == wire.HTTP && !s.sse && x.headOf(&s.client).id == "" && (x.modern != "" || !alone && s.id == "") {
			x.scope, s.perPost = x.name, s.perPost || !alone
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
	if x.sent != nil {
		return
	}
	x.sent, x.method, x.remote = x.got, short(e.Method), short(e.Remote)
	if s.host == "" {
		s.host = cmp.Or(s.target, hostOf(e.URL), short(header(e.Header, "Host")))
	}
	x.local = isLoopback(s.host)
	s.open, s.hungUp = s.open+1, false
	s.identify(e.Caller)
	s.ended = s.ended || x.method == http.MethodDelete
	if x.sent.id == "" {
		x.client = s.clientKey(e)
	} else if s.id == "" {
		s.id = x.sent.id
	}
	if x.method == http.MethodPost {
		s.noteConnection(x.remote)
		s.posts++
		if s.posts > 1 && x.sent.id != "" {
			s.idFacts(x.sent.id).parallel = true
		}
	} else if last := header(e.Header, "Last-Event-Id"); last != "" {
		s.resume(x, last)
	}
	s.client.judgeBodiless(x)
}

func (s *session) onHTTPResponse(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil || e.Status < 200 {
		return
	}
	id := header(e.Header, "Mcp-Session-Id")
	x.handed = id != ""
	if x.handed && s.id == "" && !s.perPost {
		s.id = sessionKey(id)
	}
	s.noteStatus(x, e.Status)
	if e.Status >= 300 {
		s.client.refuse(x.asked)
		if e.From != wire.Proxy || x.status == 0 {
			s.server.refuse(x.given)
		}
	}
	if e.From == wire.Proxy {
		return
	}
	media, _, _ := strings.Cut(header(e.Header, "Content-Type"), ";")
	length := header(e.Header, "Content-Length")
	x.status, x.answeredAt, x.issued = e.Status, s.seq, human.Clip(id, 8<<10)
	x.contentType, x.hasBody = short(strings.ToLower(strings.TrimSpace(media))), length != "" && length != "0"
	if !x.refused() && s.server.transport == wire.HTTP {
		s.server.judgeAcceptance(x)
		s.server.judgeDeleted(x)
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

// noteBridgeError excuses a server that is still there from a request which a bridge has answered with an error of its own. The
// bridge's HTTP with the server is not recorded, so the request may have been refused, or may never have arrived.
func (s *session) noteBridgeError(m *message) {
	madeByFault := len(m.event.Faults) > len(m.event.Sequels)
	if m.Error == "" || madeByFault || s.server.transport != wire.Custom || s.server.left != 0 {
		return
	}
	if r := s.server.Given.Find(m.id, m.scope, m.stream()); r != nil {
		s.server.refuse([]*request{r})
	}
}

func (s *session) onExchangeEnd(e *wire.Event) {
	x := s.exchanges.get(e.Stream)
	if x == nil {
		return
	}
	s.exchanges.remove(e.Stream)
	if x.sent != nil {
		s.open--
	}
	if x.method == http.MethodPost {
		s.posts--
	}
	if s.sse {
		if x.method != http.MethodPost && (len(e.Faults) > 0 || e.From == wire.Proxy) {
			s.client.hindered, s.server.hindered = always, always
		}
		return // its POSTs end before their answers come
	}
	// A resumed stream is closed once it has brought its response.
	listened := x.method == http.MethodGet && x.status == http.StatusOK && x.resumes == ""
	s.hungUp = (s.hungUp || listened && e.From == wire.Client) && e.Reason != wire.ReasonShutdown
	s.server.judgeNotificationStatus(x)
	byServer := e.From == wire.Server && s.server.transport == wire.HTTP && len(e.Faults) == 0 && e.Reason != wire.ReasonShutdown
	if x.feed != nil && byServer && e.Reason == wire.ReasonEnd {
		x.feed.closed = s.now
	}
	for _, r := range x.given {
		switch {
		case !r.IsOpen():
		case byServer && !x.resumable && x.status != 0 && !s.ended && s.server.owes(r):
			s.server.blameUnanswered(r, "when the server ended its POST")
		case s.server.left != 0 && !s.ended: // a bridged server went away first, which the end of the session judges
		case x.modern.KnownToHave(wire.CancelByClosing) || x.scope != "":
			s.server.cancel(&s.server.Given, r)
		case e.From != wire.Server || s.server.transport == wire.HTTP:
			r.Note.stranded = true
		}
	}
	if x.status == 0 || !x.resumable {
		for _, r := range x.asked {
			r.Note.doubtful = r.Note.doubtful || r.Answered == 0 // it may be sent again
			if x.modern.KnownToHave(wire.CancelByClosing) || x.scope != "" {
				s.client.Asked.Close(r)
			}
		}
	}
}
