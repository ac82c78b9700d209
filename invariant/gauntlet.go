package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// These are the gauntlet's bad verdicts. They need a peer's output and its ending as well as the traffic.
var (
	gauntletDeceived = &Check{
		ID: "gauntlet.deceived", Severity: wire.Error, Side: wire.Client, page: pageBase, Command: "gauntlet",
		Rule:   "A client uses a response only as the answer to the open request with its id.",
		Except: "Taking `\"7\"` for `7`; a late answer to a call still open; logging a stray; swapped ids. A forged response is a warning.",
		Hint:   "match responses by id, forget a request once it is answered or given up, and discard all others",
	}
	gauntletRepeated = &Check{
		ID: "gauntlet.repeated", Severity: wire.Error, Side: wire.Client, page: pageTools, Command: "gauntlet",
		Rule:   "A client does not send again a tool call that may have run, unless the tool is read-only or idempotent.",
		Except: "A call that never reached the server. After an error, or a broken stream in 2026-07-28, it is a warning.",
		Hint:   "retry only tools that are marked as safe to repeat",
	}
	gauntletHung = &Check{
		ID: "gauntlet.hung", Severity: wire.Error, page: pageCancel, Command: "gauntlet",
		Rule:   "A client gives up on an answer that does not come, and a server goes on answering after any one message.",
		Except: "A wait that ends before `--deadline`.",
		Hint:   "give every request a timeout; in a server, release what a cancelled request holds",
	}
	gauntletStalled = &Check{
		ID: "gauntlet.stalled", Severity: wire.Error, Side: wire.Client, page: pageTransports, Command: "gauntlet",
		Rule:   "When a connection visibly ends, a client reconnects or fails the calls that depended on it.",
		Except: "A stream that has an event id to resume from; a reaction within `--grace`.",
		Hint:   "fail the open calls when their stream ends, instead of waiting for their timeouts",
	}
	gauntletCrashed = &Check{
		ID: "gauntlet.crashed", Severity: wire.Error, page: pageBase, Command: "gauntlet",
		Rule:   "No message makes a client die by a signal or a panic, or makes a server exit.",
		Except: "A client that ends with an error or an uncaught exception; a server whose input was closed.",
		Hint:   "check a message's shape before using it, and keep a failure within its request",
	}
	gauntletFailed = &Check{
		ID: "gauntlet.failed", Severity: wire.Error, page: pageTransports, Command: "gauntlet",
		Rule:   "A peer works the same with every legal spelling, framing and order of a message.",
		Except: "Giving up in time on traffic that is not legal.",
		Hint:   "use a real parser for JSON and for event streams, and buffer input until a message is whole",
	}
)
