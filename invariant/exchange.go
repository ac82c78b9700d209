package invariant

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxExchanges = 16384

// httpState is the part of a session that only HTTP has.
type httpState struct {
	exchanges   bounded[string, *exchange]
	events      bounded[uint64, sentEvent] // by event id
	streams     streamsState
	open, posts int    // open exchanges, and the POSTs among them
	host        string // tells servers apart
	endpoint    string // the path to which the client last posted a message
	caller      string
	token       *token // the latest that the server accepted in this session
	client      uint64 // a digest of the host and the User-Agent, by which a client is known again in another session
	connections connectionUse
	gets        getStreams
	sessionID   string
	clientHasID bool // the client was seen to get it
	ended       bool // by a DELETE or a 404
	deleting    bool // the client has sent a DELETE
	hungUp      bool // the client closed its own GET stream, and has made no request since
	oldSSE      bool // the transport is HTTP+SSE
	idsPerPost  bool // ids belong to one POST, as several clients may share the session

	renewedSeq int64 // at which a bridge went on in a new session of the server's

	// The client's latest message, where a bridge does not record its own POSTs.
	latestMethod   string
	latestRevision wire.Revision
}

// exchange is one HTTP request and its response.
type exchange struct {
	name, method    string
	seq             int64
	at              time.Duration
	remote, path    string
	clientKey       uint64          // set if it has no session id
	onLoopback      bool            // the server is on a loopback address
	sent, delivered *requestHeaders // as the client sent them, and as the server got them
	headersJudged   bool
	lastEventID     string
	resumesKnown    bool // lastEventID names an event that was seen

	// What the request's body shows.
	asked, given    []*request    // in the client's view and the server's
	dueHeaders      []member      // those that the body, as the server got it, calls for
	scope           string        // as in sessions.Entry
	hasScope        bool          // scope is decided
	modern          wire.Revision // the modern revision that it names, if it does
	posted          bool          // the body has been seen
	needsNoAnswer   bool          // as the server got it, it is a valid notification or response
	hasNotification bool          // and of those two, a notification

	// The response.
	status           int // as the server sent it
	responseSeq      int64
	contentType      string
	hasBadAccept     bool
	issuedID         string // the session id that the server sent
	clientGotID      bool
	hasBody          bool
	reason           refusalReason
	resumable        bool
	responseReported bool
	eventStream      *eventStream
	firstMessage     place

	attempt attempt
}

// headersOf returns the request's headers in a peer's view.
func (x *exchange) headersOf(p *peer) *requestHeaders {
	if p.side == wire.Client {
		return cmp.Or(x.sent, &noHeaders)
	}
	return cmp.Or(x.delivered, &noHeaders)
}

// requestPlace is the place of the request's head.
func (x *exchange) requestPlace() place { return place{seq: x.seq} }

func (x *exchange) refused() bool { return x.status >= 300 }

// carriesMessages reports whether the response's body is supposed to be JSON-RPC.
func (x *exchange) carriesMessages() bool {
	if x.status == 0 {
		return true
	}
	bodyIsDue := !x.refused() && x.status != http.StatusAccepted && (len(x.given) > 0 || !x.posted)
	return bodyIsDue && (x.contentType == typeJSON || x.contentType == typeSSE)
}

// exchange returns the exchange with a name, making it if need be. It is nil for the empty name.
func (s *session) exchange(stream string) *exchange {
	if stream == "" {
		return nil
	}
	x := s.http.exchanges.get(stream)
	if x == nil {
		x = &exchange{name: strings.Clone(stream), seq: s.seq, at: s.now}
		s.http.exchanges.put(x.name, x, maxExchanges)
	}
	return x
}

// noteOnExchange notes what a message shows about its exchange. It returns the POST to which the message's ids belong, or
// "" if they belong to the session.
func (s *session) noteOnExchange(m *message) (scope string) {
	x := m.exchange
	if x == nil {
		return ""
	}
	if !m.fromServer() {
		x.posted = true
		if m.flaw == nil && m.Method != "" && x.path != "" {
			s.http.endpoint = x.path
		}
		if isModern(m.named) {
			x.modern = m.named
		}
	}
	if m.event.Delivered() == wire.Server {
		x.needsNoAnswer = m.flaw == nil && (m.Kind == wire.Notification || m.Kind == wire.Response)
		x.hasNotification = x.needsNoAnswer && m.Kind == wire.Notification
	}
	if !x.hasScope {
		s.decideScope(m, x)
	}
	if m.Method == "initialize" {
		s.http.idsPerPost = false
	}
	return x.scope
}

func (s *session) decideScope(m *message, x *exchange) {
	x.hasScope = true
	if s.client.transport != wire.HTTP || s.http.oldSSE || x.headersOf(&s.client).sessionID != "" {
		return
	}
	// After a handshake there is one client only if the server issued an id. A recording without headers is taken to have one.
	oneClient := m.Method == "initialize" || s.client.Offered != "" && (s.http.sessionID != "" || x.sent == nil)
	if x.modern != "" || !oneClient && s.http.sessionID == "" {
		x.scope = x.name
		s.http.idsPerPost = s.http.idsPerPost || !oneClient
	}
}

func (s *session) onHTTPRequest(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil {
		return
	}
	x.delivered = readHeaders(e.Header)
	if x.sent != nil {
		s.noteEditedVersion(x) // this second event is what a fault made of the first
		return
	}
	x.sent = x.delivered
	x.method, x.remote = short(e.Method), short(e.Remote)
	x.path = s.checker.lastURL.read(e.URL).path
	if s.http.host == "" {
		s.http.host = s.checker.hostIn(e)
	}
	x.onLoopback = isLoopback(s.http.host)
	s.http.open++
	s.http.hungUp = false
	s.http.ended = s.http.ended || x.method == http.MethodDelete && !s.mayBeOtherPath(x)
	s.noteCaller(e.Caller)
	if x.sent.sessionID == "" {
		x.clientKey = s.clientKey(e)
	} else if s.http.sessionID == "" {
		s.http.sessionID = x.sent.sessionID
	} else if x.sent.sessionID != s.http.sessionID && s.client.transport != wire.HTTP {
		s.noteRenewal(x.sent.sessionID)
	}
	if x.method == http.MethodPost {
		s.http.connections.note(x.remote)
		s.http.posts++
		if s.http.posts > 1 && x.sent.sessionID != "" {
			s.factsOf(x.sent.sessionID).parallel = true
		}
	} else if last := header(e.Header, "Last-Event-Id"); last != "" {
		s.resume(x, last)
	}
	s.client.judgeGetOrDelete(x)
}

// noteRenewal notes that a bridge has opened a new session, in which the server may use its ids again.
func (s *session) noteRenewal(sessionID string) {
	s.http.sessionID, s.http.renewedSeq = sessionID, s.seq
	s.http.events = bounded[uint64, sentEvent]{}
	s.server.tasks.byID = bounded[uint64, *task]{}
}

func (s *session) onHTTPResponse(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil || e.Status < 200 {
		return
	}
	id := header(e.Header, wire.SessionHeader)
	hadID := x.clientGotID
	x.clientGotID = id != ""
	if x.clientGotID && s.http.sessionID == "" && !s.http.idsPerPost {
		s.http.sessionID = sessionKey(id)
	}
	if x.clientGotID != hadID && len(e.Faults) > 0 {
		s.noteEditedID(x)
	}
	s.noteStatus(x, e.Status)
	if e.Status >= 300 {
		s.closeRefused(&s.client.Asked, x.asked)
		if e.From != wire.Proxy || x.status == 0 {
			s.closeRefused(&s.server.Given, x.given)
		}
	}
	if e.From == wire.Proxy {
		return
	}
	media, _, _ := strings.Cut(header(e.Header, "Content-Type"), ";")
	length := header(e.Header, "Content-Length")
	x.status, x.responseSeq = e.Status, s.seq
	x.issuedID = human.Clip(id, 8<<10)
	x.contentType = short(strings.ToLower(strings.TrimSpace(media)))
	x.hasBody = length != "" && length != "0"
	if !x.refused() && s.server.transport == wire.HTTP {
		s.server.judgeOrigin(x)
		s.judgeBodyType(x)
		s.server.judgeDeleted(x)
		s.noteDeletion(x)
		s.server.judgeVersionHeaderAccepted(x)
	}
	if s.server.transport == wire.HTTP {
		s.server.judgeGetStatus(x)
	}
}

// closeRefused closes the requests of an exchange that failed. They may be sent again.
func (s *session) closeRefused(ledger *sessions.Ledger[note], requests []*request) {
	for _, r := range requests {
		if r.Answered == 0 {
			r.Note.doubtful, r.Note.endedAt = true, s.now
			ledger.Close(r)
		}
	}
}

// noteBridgeError excuses a server that is still there from a request which a bridge has answered with an error of its own. The
// bridge's HTTP with the server is not recorded, so the request may have been refused, or may never have arrived.
func (s *session) noteBridgeError(m *message) {
	madeByFault := len(m.event.Faults) > len(m.event.Sequels)
	if m.Error == "" || madeByFault || s.server.transport != wire.Custom || s.server.leftSeq != 0 {
		return
	}
	if r := s.server.Given.Find(m.id, m.scope, m.stream()); r != nil {
		s.closeRefused(&s.server.Given, []*request{r})
	}
}

func (s *session) onExchangeEnd(e *wire.Event) {
	x := s.http.exchanges.get(e.Stream)
	if x == nil {
		return
	}
	s.http.exchanges.remove(e.Stream)
	if x.sent != nil {
		s.http.open--
	}
	if x.method == http.MethodPost {
		s.http.posts--
	}
	if s.http.oldSSE {
		if x.method != http.MethodPost && (len(e.Faults) > 0 || e.From == wire.Proxy) {
			s.excuseBoth(forever)
		}
		return // its POSTs end before their answers come
	}
	// Closing a resumed stream is no sign of leaving: a client does that once the stream has brought its response.
	listened := x.method == http.MethodGet && x.status == http.StatusOK && x.lastEventID == ""
	s.http.hungUp = (s.http.hungUp || listened && e.From == wire.Client) && e.Reason != wire.ReasonShutdown
	s.server.judgeNotificationStatus(x)
	s.judgeLeftOpen(e, x)
	s.server.judgeOriginStatus(x)
	byServer := e.From == wire.Server && s.server.transport == wire.HTTP && len(e.Faults) == 0 && e.Reason != wire.ReasonShutdown
	if x.eventStream != nil && byServer && e.Reason == wire.ReasonEnd {
		x.eventStream.closedAt = s.wallClock()
	}
	closingCancels := x.scope != "" || x.modern.KnownToHave(wire.CancelByClosing)
	answerWasDue := byServer && !x.resumable && x.status != 0 && !s.http.ended && !s.mayBeOldSSE(x)
	for _, r := range x.given {
		if r.IsOpen() && e.From == wire.Client && len(e.Faults) == 0 {
			s.onPostClosed(r, x.modern.KnownToHave(wire.CancelByClosing))
		}
		switch {
		case !r.IsOpen():
		case answerWasDue && s.server.owesAnswer(r):
			s.server.reportUnanswered(r, "when the server ended its POST")
		case s.server.leftSeq != 0 && !s.http.ended: // a bridged server went away first, which the end of the session judges
		case closingCancels:
			s.server.cancel(&s.server.Given, r)
		case e.From != wire.Server || s.server.transport == wire.HTTP:
			r.Note.streamLost = true
		}
	}
	if x.status == 0 || !x.resumable {
		for _, r := range x.asked {
			r.Note.doubtful = r.Note.doubtful || r.Answered == 0 // it may be sent again
			if closingCancels {
				s.client.Asked.Close(r)
			}
		}
	}
}
