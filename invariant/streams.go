package invariant

import (
	"net/http"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file judges how a server keeps the streams of one session: what it copies between them, and when it ends them.

var (
	sessionLeftOpen = &Check{
		ID: "session.left-open", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server,
		needs: wire.Sessions,
		Rule:  "Deleting a session ends its open streams and pending calls.",
		Except: "A DELETE that is refused with 405; " +
			"a stream that the server ends late, or that the client closes within the grace period.",
		Hint: "close a session's responses and cancel its calls when it ends",
	}
	eventRepeated = &Check{
		ID: "sse.event-repeated", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server,
		needs:  wire.Resumption,
		Rule:   "A resumed stream repeats no event up to and including `Last-Event-ID`.",
		Except: "An equal message under a new event id.",
		Hint:   "replay only the events after the one that Last-Event-ID names",
	}
	eventBroadcast = &Check{
		ID: "sse.broadcast", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Mar25: "basic/transports#multiple-connections"}, needs: wire.Sessions,
		Rule:   "Each message is sent on only one of a session's streams.",
		Except: "Identical notifications other than progress, which may be separate events; a replay.",
		Hint:   "send a call's progress on that call's stream, and anything else on one GET stream",
	}
)

// streamsState is what a session's streams are judged by.
type streamsState struct {
	progress   bounded[uint64, int64] // by request and content, the seq of the exchange that carried it
	deletedSeq int64                  // at which the server accepted a DELETE
	deletedAt  time.Duration
}

// judgeRepeat judges an event that a resumed stream replays.
func (s *session) judgeRepeat(e *wire.Event, x *exchange, before, replayed sentEvent) {
	cursor := s.http.events.get(digest(x.lastEventID))
	if before.content == replayed.content && before.seq <= cursor.seq && x.delivered == x.sent {
		s.server.reportAt(eventRepeated, s.server.Agreed, place{s.seq, e.Message.Raw},
			"a resumed stream replayed the event %q, which was not after Last-Event-ID", short(e.EventID))
	}
}

// judgeCopy judges a message on a stream that resumes no other. Two equal notifications look alike, but progress never repeats
// a value, so a second sighting is a copy.
func (s *session) judgeCopy(m *wire.Message, x *exchange) {
	listening := s.http.open > s.http.posts
	if m.Method != "notifications/progress" || !listening || !s.serverChoosesStreams() {
		return
	}
	r := s.server.Given.FindToken(keyOf(wire.ID(dig(m.Params, "progressToken"))), "")
	if r == nil || r.Note.sharedToken || r.Note.faulted || !s.seenWhole() {
		return
	}
	key := digest(m.Params) + uint64(r.Note.seq)
	if first := s.http.streams.progress.get(key); first == 0 {
		s.http.streams.progress.put(key, x.seq, maxEvents)
	} else if first != x.seq {
		s.server.reportAt(eventBroadcast, s.server.Agreed, place{s.seq, m.Raw},
			"progress %s of %s came on two streams", short(dig(m.Params, "progress")), describe(r))
	}
}

// noteDeletion is given each exchange that the server accepted.
func (s *session) noteDeletion(x *exchange) {
	if x.method == http.MethodDelete && x.headersOf(&s.server).sessionID != "" && s.http.streams.deletedSeq == 0 {
		s.http.streams.deletedSeq, s.http.streams.deletedAt = s.seq, s.now
	}
}

// judgeLeftOpen judges an exchange at its end, if it began before its session was deleted.
func (s *session) judgeLeftOpen(e *wire.Event, x *exchange) {
	deleted := &s.http.streams
	if x.seq > deleted.deletedSeq || e.From == wire.Server || x.refused() || s.lastFault != 0 || !s.seenWhole() {
		return
	}
	what := "a GET stream"
	if x.method != http.MethodGet {
		what = "a pending call"
	}
	waited := s.now - deleted.deletedAt
	findings := &s.checker.findings
	ignoresDelete := findings.tallies[tallyKey{check: aliveAfterDelete, side: wire.Server}] != nil // which is the same mistake
	if waited >= s.grace && !ignoresDelete && !findings.hasInSession(sessionLeftOpen, s.name) {
		s.server.reportAt(sessionLeftOpen, s.server.Agreed, x.requestPlace(),
			"%s was still open %s after its session was deleted", what, waited.Round(100*time.Millisecond))
	}
}
