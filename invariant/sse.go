package invariant

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	noEndpoint = &Check{
		ID: "sse.no-endpoint", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Nov24: "/specification/2024-11-05/basic/transports#http-with-sse"}, needs: wire.Handshake,
		Rule:   "On HTTP+SSE, the `endpoint` event comes before any message.",
		Except: "Comments; the GET stream of Streamable HTTP.",
		Hint:   "write the endpoint event before connecting the stream to the server",
	}
	eventIDReused = &Check{
		ID: "sse.event-id-reused", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specResuming, needs: wire.Resumption,
		Rule:   "An event id is unique across all the streams of a session.",
		Except: "A replay; an inherited or empty id; other sessions.",
		Hint:   "build event ids from the stream's name and a counter",
	}
	wrongStream = &Check{
		ID: "sse.wrong-stream", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specResuming, needs: wire.Resumption,
		Rule:   "A response goes on its request's stream, and a resumed stream replays only its own events.",
		Except: "A response on a GET with `Last-Event-ID`; HTTP+SSE.",
		Hint:   "keep each request's stream with the request, and store events by stream",
	}
	retryIgnored = &Check{
		ID: "sse.retry-ignored", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specPosting, needs: wire.RetryField,
		Rule:   "A client waits for the stream's `retry` time before resuming a stream that the server closed.",
		Except: "Timer jitter; new requests and streams.",
		Hint:   "use the last retry field as the delay before reconnecting",
	}
)

const (
	maxEvents = 2048
	jitter    = 100 * time.Millisecond
)

// eventStream is a stream of events, which may go on in later exchanges.
type eventStream struct {
	retry    time.Duration
	closedAt time.Duration // by the server; zero while it is open or if the client left
}

// sentEvent is an event that had an id.
type sentEvent struct {
	stream            *eventStream
	seq               int64  // at which it was first sent
	exchangeSeq       int64  // of the exchange that carried it
	envelope, content uint64 // digests of its message's id and method, and of its start; zero if it held no message
	delivered         bool
}

func (x *exchange) noteEvent(e *wire.Event) {
	x.hasBody = true
	if e.EventID == "" && e.Retry == "" {
		return
	}
	x.resumable = x.resumable || e.EventID != ""
	if x.eventStream == nil {
		x.eventStream = &eventStream{}
	}
	if ms, err := strconv.ParseUint(e.Retry, 10, 32); err == nil && len(e.Faults) == 0 {
		x.eventStream.retry = time.Duration(ms) * time.Millisecond
	}
}

func (s *session) onSSE(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil || e.From == wire.Proxy && len(e.Faults) > 0 {
		return
	}
	x.noteEvent(e)
	if e.EventID != "" {
		s.judgePrimingID(e.EventID, x)
	}
	if e.Name != "endpoint" || x.method == http.MethodPost || s.http.sessionID != "" {
		return
	}
	if x.firstMessage.seq != 0 && !s.http.oldSSE && s.server.transport == wire.HTTP {
		// Whichever revision the peers agree on, only the oldest describes this transport.
		s.server.reportAt(noEndpoint, knownRevisions[0], x.firstMessage, "a message came before the endpoint event")
	}
	s.sawStart = true
	s.http.oldSSE = true
	s.http.idsPerPost = false
	x.scope = ""
}

// judgePrimingID judges the id of an event without a message. A GET may rightly begin where an earlier one did.
func (s *session) judgePrimingID(id string, x *exchange) {
	before, known := s.http.events.lookup(digest(id))
	if !known {
		s.http.events.put(digest(id), sentEvent{stream: x.eventStream, seq: s.seq}, maxEvents)
		return
	}
	if x.method == http.MethodPost && before.stream != x.eventStream && s.serverChoosesStreams() && s.seenSince(s.firstSeq) {
		s.server.reportAt(eventIDReused, s.server.Agreed, s.here(), "two streams have the event id %q", short(id))
	}
}

// onStreamedMessage judges the stream and the event id of a server's message on HTTP. It reports whether the message is a
// replay, and if so whether the client got it the first time.
func (s *session) onStreamedMessage(e *wire.Event, x *exchange) (sentBefore, deliveredBefore bool) {
	x.noteEvent(e)
	if x.method == http.MethodGet && x.lastEventID == "" && !s.http.oldSSE {
		s.judgeGetStream(&e.Message, x)
	}
	if x.lastEventID == "" {
		s.judgeCopy(&e.Message, x)
	}
	if e.EventID == "" {
		return false, false
	}
	m, p := &e.Message, &s.server
	key, at := digest(e.EventID), place{s.seq, m.Raw}
	before := s.http.events.get(key)
	event := sentEvent{
		stream:      x.eventStream,
		seq:         s.seq,
		exchangeSeq: x.seq,
		envelope:    digest(string(m.ID.Key()), m.Method),
		content:     digest(m.Raw[:min(len(m.Raw), 1024)]),
		delivered:   e.Delivered() != "",
	}
	// A replay may be encoded afresh, so on a resumed stream the id and the method are enough.
	same := before.content == event.content && !s.http.idsPerPost || x.lastEventID != "" && before.envelope == event.envelope
	isReplay := same && before.exchangeSeq != x.seq
	judged := s.serverChoosesStreams() && s.seenSince(s.firstSeq) // a gap may hide which stream resumes which
	switch {
	case isReplay:
		if judged && x.resumesKnown && before.stream != x.eventStream {
			p.reportAt(wrongStream, p.Agreed, at, "a resumed stream replayed the event %q of another stream", short(e.EventID))
		} else if judged && x.resumesKnown {
			s.judgeRepeat(e, x, before, event)
		}
		event.stream, event.seq = before.stream, before.seq
		event.delivered = event.delivered || before.delivered
	case judged && before.content != 0 && before.content != event.content:
		p.reportAt(eventIDReused, p.Agreed, at, "two different messages have the event id %q", short(e.EventID))
	}
	s.http.events.put(key, event, maxEvents)
	mayBeForgotten := x.lastEventID != "" && !x.resumesKnown && s.http.events.forgot
	return isReplay || mayBeForgotten, isReplay && before.delivered
}

// serverChoosesStreams reports whether the streams are those of one client, and the server's own work and not a bridge's.
func (s *session) serverChoosesStreams() bool {
	return s.server.transport == wire.HTTP && !s.http.oldSSE && !s.http.idsPerPost
}

// judgeGetStream judges a message on a GET stream that resumes no other.
func (s *session) judgeGetStream(m *wire.Message, x *exchange) {
	p, at := &s.server, place{s.seq, m.Raw}
	if x.firstMessage.seq == 0 && s.http.sessionID == "" {
		x.firstMessage = at.kept()
	}
	if m.Kind != wire.Response || !s.serverChoosesStreams() || x.refused() {
		return
	}
	if r := p.Given.Find(keyOf(m.ID), "", ""); r != nil && r.Answered == 0 {
		v := violation{check: wrongStream, revision: p.Agreed, place: at, spec: specGetStream}
		p.reportViolation(v, "the response to %s came on a GET stream", describe(r))
	}
}

// resume joins a GET with Last-Event-ID to the stream that it continues.
func (s *session) resume(x *exchange, lastEventID string) {
	x.lastEventID = short(lastEventID)
	stream := s.http.events.get(digest(lastEventID)).stream
	if stream == nil {
		return
	}
	x.eventStream, x.resumesKnown = stream, true
	waited := s.wallClock() - stream.closedAt
	tooSoon := stream.closedAt != 0 && waited < stream.retry*3/4 && waited < stream.retry-jitter
	if tooSoon && s.client.transport == wire.HTTP {
		s.client.reportAt(retryIgnored, cmp.Or(s.client.Agreed, x.sent.version), s.here(),
			"a stream was resumed after %s, though its retry was %s", waited.Round(time.Millisecond), stream.retry)
	}
	stream.closedAt = 0
}
