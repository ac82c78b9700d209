package invariant

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Only a client that knows what it did can decide these, so the probes of torture do.
var (
	endedNot404 = &Check{
		ID: "session.ended-not-404", Severity: wire.Error, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "A request in a session that has ended gets 404, which is what tells a client to initialize again.",
		Except: "401, 403, 429 and 503; a request that is served, which is `session.alive-after-delete`.",
		Hint:   "answer 404 to a session id that is not known, and 400 only where there is none",
	}
	unknownSession = &Check{
		ID: "session.unknown-id", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "A request with a session id that the server never issued, or has forgotten, gets 404.",
		Except: "401, 403, 429 and 503; the same status as a deleted session got.",
		Hint:   "look every session id up and answer 404 if it is not there, or issue none",
	}
	sessionLeftOpen = &Check{
		ID: "session.left-open", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "Deleting a session ends its open streams and pending calls.",
		Except: "A DELETE that is refused with 405.",
		Hint:   "close a session's responses and cancel its calls when it ends",
	}
	sessionHijacked = &Check{
		ID: "session.hijacked", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageSecurity, Command: "torture",
		Rule:   "A session is bound to the user who opened it.",
		Except: "A run without `--other-header`.",
		Hint:   "file each session under its id and its user, and check both on every request",
	}
	sessionNotExpired = &Check{
		ID: "session.not-expired", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageSecurity, Command: "torture",
		Rule:   "A session that is idle for longer than the server's limit ends.",
		Except: "A run without `--ttl`; an expiry that is late by half of it, or by the grace period.",
		Hint:   "note each session's last request, and end those that are idle",
	}
	badRefusal = &Check{
		ID: "session.bad-refusal", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "A server with no room for another session refuses it cleanly, and does not fail.",
		Except: "429, 503, any other 4xx, or a JSON-RPC error.",
		Hint:   "limit the number of sessions, answer 503 with Retry-After beyond it, and expire idle ones",
	}
	eventLost = &Check{
		ID: "sse.event-lost", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "A stream that the server agrees to resume carries all that came after `Last-Event-ID`, up to the response.",
		Except: "Events without ids; a refusal to resume; progress that differs from call to call.",
		Hint:   "keep events by stream, replay all after the cursor, and send later ones on the new connection",
	}
	eventRepeated = &Check{
		ID: "sse.event-repeated", Severity: wire.Warning, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "A resumed stream repeats nothing from before or at `Last-Event-ID`.",
		Except: "An equal message under a new event id.",
		Hint:   "replay only the events after the one that Last-Event-ID names",
	}
	eventBroadcast = &Check{
		ID: "sse.broadcast", Severity: wire.Error, Side: wire.Server, in: sessionful, page: pageTransports, Command: "torture",
		Rule:   "Each message is sent on only one of a session's streams.",
		Except: "Equal notifications other than progress, which may be two; a replay.",
		Hint:   "send a call's progress on that call's stream, and anything else on one GET stream",
	}
)

// adopt counts a finding that a driver made. Its message tells its cause.
func (f *findings) adopt(made *wire.Finding) {
	if made == nil {
		return
	}
	i := slices.IndexFunc(table, func(c *Check) bool { return c.ID == made.ID })
	if i < 0 {
		return
	}
	ch := charge{
		check: table[i], against: &peer{side: wire.Server, session: &session{name: made.Session}}, revision: table[i].in.until,
		place: place{made.Seq, made.Excerpt}, cause: made.Message, origin: made.Origin,
	}
	if made.Severity == wire.Error {
		ch.severity = wire.Error
	}
	f.report(ch, "%s", made.Message)
}
