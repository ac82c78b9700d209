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
		ID: "sse.no-endpoint", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Handshake,
		Rule:   "On HTTP+SSE, the `endpoint` event comes before any message.",
		Except: "Comments; the GET stream of Streamable HTTP.",
		Hint:   "write the endpoint event before connecting the stream to the server",
	}
	eventIDReused = &Check{
		ID: "sse.event-id-reused", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Resumption,
		Rule:   "An event id is unique across all the streams of a session.",
		Except: "A replay; an inherited or empty id; other sessions.",
		Hint:   "build event ids from the stream's name and a counter",
	}
	wrongStream = &Check{
		ID: "sse.wrong-stream", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.Resumption,
		Rule:   "A response goes on its request's stream, and a resumed stream replays only its own events.",
		Except: "A response on a GET with `Last-Event-ID`; HTTP+SSE.",
		Hint:   "keep each request's stream with the request, and store events by stream",
	}
	retryIgnored = &Check{
		ID: "sse.retry-ignored", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.RetryField,
		Rule:   "A client waits for the stream's `retry` time before resuming a stream that the server closed.",
		Except: "Timer jitter; new requests and streams.",
		Hint:   "use the last retry field as the delay before reconnecting",
	}
)

const (
	maxEvents = 2048
	jitter    = 100 * time.Millisecond
)

// feed is an event stream, which may go on in later exchanges.
type feed struct {
	retry  time.Duration
	closed time.Duration // by the server; zero while it is open or if the client left
}

// sentEvent is an event that had an id.
type sentEvent struct {
	feed              *feed
	exchange          int64  // the seq at which the one that carried it began
	identity, content uint64 // zero if it held no message
	delivered         bool
}

func (x *exchange) noteEvent(e *wire.Event) {
	x.hasBody = true
	if e.EventID == "" && e.Retry == "" {
		return
	}
	x.resumable = x.resumable || e.EventID != ""
	if x.feed == nil {
		x.feed = &feed{}
	}
	if ms, err := strconv.ParseUint(e.Retry, 10, 32); err == nil && len(e.Faults) == 0 {
		x.feed.retry = time.Duration(ms) * time.Millisecond
	}
}

func (s *session) onSSE(e *wire.Event) {
	x := s.exchange(e.Stream)
	if x == nil || e.From == wire.Proxy && len(e.Faults) > 0 {
		return
	}
	x.noteEvent(e)
	if _, known := s.events.lookup(digest(e.EventID)); e.EventID != "" && !known {
		s.events.put(digest(e.EventID), sentEvent{feed: x.feed}, maxEvents)
	}
	if e.Name == "endpoint" && x.method != http.MethodPost && s.id == "" {
		if x.firstMessage.seq != 0 && !s.sse && s.server.transport == wire.HTTP {
			s.server.blameAt(noEndpoint, knownRevisions[0], x.firstMessage, "a message came before the endpoint event")
		}
		s.sse, s.started, s.perPost, x.scope = true, true, false, ""
	}
}

// replayed notes a message of the server on an HTTP stream. It reports whether the message was sent before, and if so
// whether it was delivered then.
func (s *session) replayed(e *wire.Event, x *exchange) (sent, delivered bool) {
	m, p, at := &e.Message, &s.server, place{s.seq, e.Message.Raw}
	x.noteEvent(e)
	judged := p.transport == wire.HTTP && !s.sse && !s.perPost
	if x.method == http.MethodGet && x.resumes == "" && !s.sse {
		if x.firstMessage.seq == 0 && s.id == "" {
			x.firstMessage = at.kept()
		}
		if r := p.Given.Find(keyOf(m.ID), "", ""); judged && m.Kind == wire.Response && r != nil && r.Answered == 0 && !x.refused() {
			p.blameAt(wrongStream, p.Agreed, at, "the response to %s came on a GET stream", describe(r))
		}
	}
	if e.EventID == "" {
		return false, false
	}
	key := digest(e.EventID)
	this := sentEvent{x.feed, x.seq, digest(string(m.ID.Key()), m.Method), digest(m.Raw[:min(len(m.Raw), 1024)]), e.Delivered() != ""}
	before := s.events.get(key)
	// A replay may be encoded afresh, so on a resumed stream the id and the method are enough.
	same := before.exchange != x.seq && (before.content == this.content && !s.perPost || x.resumes != "" && before.identity == this.identity)
	switch {
	case same:
		if judged && x.resumed && before.feed != x.feed {
			p.blameAt(wrongStream, p.Agreed, at, "a resumed stream replayed the event %q of another stream", short(e.EventID))
		}
		this.feed, this.delivered = before.feed, this.delivered || before.delivered
	case judged && before.content != 0 && before.content != this.content:
		p.blameAt(eventIDReused, p.Agreed, at, "two different messages have the event id %q", short(e.EventID))
	}
	s.events.put(key, this, maxEvents)
	unsure := x.resumes != "" && !x.resumed && s.events.forgot
	return same || unsure, same && before.delivered
}

// resume joins a GET with Last-Event-ID to the stream that it continues.
func (s *session) resume(x *exchange, lastEventID string) {
	x.resumes = short(lastEventID)
	f := s.events.get(digest(lastEventID)).feed
	if f == nil {
		return
	}
	x.feed, x.resumed = f, true
	if waited := s.now - f.closed; f.closed != 0 && waited < f.retry*3/4 && waited < f.retry-jitter && s.client.transport == wire.HTTP {
		s.client.blameAt(retryIgnored, cmp.Or(s.client.Agreed, x.sent.version), place{seq: s.seq},
			"a stream was resumed after %s, though its retry was %s", waited.Round(time.Millisecond), f.retry)
	}
	f.closed = 0
}
