package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// Traffic alone cannot decide the checks in this file. Each is decided by the command that it names, which makes the
// finding with Check.Finding.

// These are found by the probes of torture.
var (
	leakedResources = &Check{
		ID: "leak.resources", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule:   "A server's memory, descriptors and child processes level off as sessions come and go.",
		Except: "Growth that stops, as when a cache fills; a clean refusal at capacity.",
		Hint:   "free a session's state when it ends, and expire sessions that are abandoned",
	}
	tortureHang = &Check{
		ID: "torture.hang", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule:   "A server answers every call while others run beside it or are cancelled.",
		Except: "A call that is refused with an error.",
		Hint:   "look for a lock held across a call, or one that a cancelled call never releases",
	}
	tortureCrash = &Check{
		ID: "torture.crash", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule:   "A server survives concurrent, cancelled and abandoned calls.",
		Except: "An exit after its input was closed.",
		Hint:   "read the server's standard error in the recording; guard the state that handlers share",
	}
	tortureException = &Check{
		ID: "torture.exception", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule: "A tool does not panic or raise an uncaught exception, even if its framework turns that into an error response. The " +
			"finding is an error if the same call succeeds alone.",
		Except: "An exception that the tool raises on purpose; an error that says what was wrong with the input.",
		Hint:   "read the trace in the server's log; check the input before using it, and guard the state that handlers share",
	}
	tortureWrongAnswer = &Check{
		ID: "torture.wrong-answer", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule:   "Each of several concurrent calls gets its own answer.",
		Except: "Answers that arrive in another order.",
		Hint:   "keep a call's id, arguments and result in the call, never in a variable that calls share",
	}
	tortureLostUpdate = &Check{
		ID: "torture.lost-update", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		Rule:   "Every concurrent update that is reported as done takes effect.",
		Except: "Updates that are refused with an error.",
		Hint:   "make the read and the write one step, with a lock or a transaction",
	}
	unknownSession = &Check{
		ID: "session.unknown-id", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		needs:  wire.Sessions,
		Rule:   "A request with a session id that the server never issued, or has forgotten, gets 404.",
		Except: "401, 403, 429 and 503; the same status as a deleted session got.",
		Hint:   "look every session id up and answer 404 if it is not there, or issue none",
	}
	sessionHijacked = &Check{
		ID: "session.hijacked", Severity: wire.Warning, Basis: wire.Should, Side: wire.Server, Command: "torture",
		spec: specHijacking, needs: wire.Sessions,
		Rule:   "A session is bound to the user who opened it.",
		Except: "A run without `--other-header`.",
		Hint:   "store each session with its user, and check both on every request",
	}
	sessionNotExpired = &Check{
		ID: "session.not-expired", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		needs:  wire.Sessions,
		Rule:   "A session ends once it has been idle beyond the server's limit.",
		Except: "A run without `--ttl`; an expiry that is late by half the limit, or by the grace period.",
		Hint:   "note each session's last request, and end those that are idle",
	}
	badRefusal = &Check{
		ID: "session.bad-refusal", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		needs:  wire.Sessions,
		Rule:   "A server with no room for another session refuses it cleanly.",
		Except: "429, 503, any other 4xx, or a JSON-RPC error.",
		Hint:   "limit the number of sessions, answer 503 with Retry-After beyond it, and expire idle ones",
	}
	eventLost = &Check{
		ID: "sse.event-lost", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "torture",
		needs:  wire.Resumption,
		Rule:   "A resumed stream carries every event after `Last-Event-ID`, up to the response.",
		Except: "Events without ids; a refusal to resume; progress that differs from call to call.",
		Hint:   "keep events by stream, replay all after the cursor, and send later ones on the new connection",
	}
)

// sdkQuirk is given by torture and fuzz alike.
var sdkQuirk = &Check{
	ID: "server.sdk-quirk", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Server, Command: "torture or fuzz",
	Rule:   "A server correctly handles even messages that real clients never send. This check lists mistakes that common SDKs make.",
	Except: "A crash, a hang, or ignoring a real client's batch: other checks report those.",
	Hint:   "this usually comes from the SDK, and matters only if your clients send such messages",
}

// These are found by fuzz.
var (
	fuzzCrash = &Check{
		ID: "fuzz.crash", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "fuzz",
		Rule:   "No input ends the server.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`. Only advice: cleanly ending the session after a broken envelope.",
		Hint:   "validate the input, and turn a handler's failure into an error response",
	}
	fuzzHang = &Check{
		ID: "fuzz.hang", Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Command: "fuzz",
		Rule:   "No input leaves a call unanswered or stops the server answering others.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`.",
		Hint:   "bound the size of input and the time spent on it, and answer on every path",
	}
	fuzzCommandRan = &Check{
		ID: "fuzz.command-ran", Severity: wire.Error, Basis: wire.Must, Side: wire.Server, Command: "fuzz",
		spec:   specToolSecurity,
		Rule:   "Text in an argument is never run as a command.",
		Except: "A result that only repeats the text.",
		Hint:   "start programs with a list of arguments, never through a shell",
	}
	fuzzAcceptedInvalid = &Check{
		ID: "fuzz.accepted-invalid", Severity: wire.Warning, Basis: wire.Must, Side: wire.Server, Command: "fuzz",
		spec: specToolSecurity,
		Rule: "A server refuses arguments that break the tool's own `inputSchema`. This is only a warning, because a server may " +
			"convert a value instead.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`. Only advice: converting a type, ignoring an extra " +
			"property, or using a declared default.",
		Hint: "validate arguments against the schema, or widen the schema to what the tool takes",
	}
	fuzzInternalError = &Check{
		ID: "fuzz.internal-error", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server, Command: "fuzz",
		Rule: "No input ends in a panic, an uncaught exception, a stack trace in the answer, or a -32603 that names no problem.",
		Except: "An error that the tool raises on purpose, even with a logged traceback. Only advice: a -32603 that explains itself, " +
			"or answers an illegal message.",
		Hint: "check the input before using it, and refuse it with a message that says what is wrong",
	}
)

var gauntletCleanError = &Check{
	ID: "gauntlet.clean-error", Severity: wire.Error, Basis: wire.Practice, Command: "gauntlet",
	Rule:   "Without faults, each method and tool that the client uses works at least once.",
	Except: "A probe; trying a method that the server lacks. Only a warning: a result with `isError`, if another tool works.",
	Hint:   "mend the call or the server, since faults show little on a failing call; if the error is intended, --allow this check",
}

// These are the gauntlet's bad verdicts.
var (
	gauntletDeceived = &Check{
		ID: "gauntlet.deceived", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule: "A client uses a response only as the answer to the open request with its id.",
		Except: "Taking `\"7\"` for `7`; a late answer to an open call; logging a stray response; swapped ids. Only advice: using a " +
			"forged response.",
		Hint: "match responses by id, forget a request once it is answered or given up, and discard all others",
	}
	gauntletRepeated = &Check{
		ID: "gauntlet.repeated", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule: "A client does not resend a tool call that may have run, unless the tool is read-only or idempotent.",
		Except: "A call that never reached the server; in 2026-07-28, one whose HTTP stream broke, which must be resent. Only advice: " +
			"resending after an error or, in 2026-07-28, a lost stdio server.",
		Hint: "retry only tools that are marked as safe to repeat",
	}
	gauntletHung = &Check{
		ID: "gauntlet.hung", Severity: wire.Error, Basis: wire.Practice, Command: "gauntlet",
		Rule:   "A client stops waiting for a missing answer, and a server keeps answering after any message.",
		Except: "A wait that ends before `--deadline`. Raise that for hosts that wait five or ten minutes.",
		Hint:   "give every request a timeout; in a server, release what a cancelled request holds",
	}
	gauntletStalled = &Check{
		ID: "gauntlet.stalled", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule:   "When a connection visibly ends, a client reconnects or fails the calls that depended on it.",
		Except: "A stream that has an event id to resume from; a reaction within `--grace`.",
		Hint:   "fail the open calls when their stream ends, instead of waiting for their timeouts",
	}
	gauntletCrashed = &Check{
		ID: "gauntlet.crashed", Severity: wire.Error, Basis: wire.Practice, Command: "gauntlet",
		Rule:   "No message makes a client die by a signal or a panic, or makes a server exit.",
		Except: "A client that ends with an error or an uncaught exception; a server whose input was closed.",
		Hint:   "check a message's shape before using it, and keep a failure within its request",
	}
	gauntletFailed = &Check{
		ID: "gauntlet.failed", Severity: wire.Error, Basis: wire.Practice, Command: "gauntlet",
		Rule: "A peer works the same with every legal spelling, framing and order of a message.",
		Except: "Giving up in time on illegal traffic. Only advice: failing on an id above 2^53, or on an empty event outside " +
			"2025-11-25; a server cleanly refusing a large message.",
		Hint: "use a real parser for JSON and for event streams, and buffer input until a message is whole",
	}
	gauntletLeaked = &Check{
		ID: "gauntlet.leaked", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule:   "A client sends its token only to the MCP server that it is for.",
		Except: "Following a redirect, or fetching metadata from another origin, without the token.",
		Hint:   "add Authorization only to requests for the MCP server, and drop it at a redirect to another origin",
	}
	gauntletLooped = &Check{
		ID: "gauntlet.looped", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule:   "A client gives up when new tokens keep being refused, or a step of its sign-in keeps failing.",
		Except: "Fewer than 30 tries, or fewer than 10 per request of a clean run, if they stop before `--deadline`.",
		Hint:   "get a new token and repeat a request only once or twice",
	}
	gauntletRaced = &Check{
		ID: "gauntlet.raced", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule: "When a token expires, a client refreshes it once, however many calls were refused. Sending a spent refresh token is " +
			"an error. Other extra refreshes or sign-ins are advice.",
		Except: "One refresh that all the calls share.",
		Hint:   "let one refresh run at a time, and give its token to all calls that waited",
	}
	gauntletLapsed = &Check{
		ID: "gauntlet.lapsed", Severity: wire.Error, Basis: wire.Practice, Side: wire.Client, Command: "gauntlet",
		Rule:   "A client replaces a refused token. After a 401 it refreshes, and after a 403 it asks for the demanded scope.",
		Except: "Giving up on a token that never worked. Only advice: signing in again instead of refreshing; giving up on a demand for scope.",
		Hint:   "refresh on a 401; on a 403 with insufficient_scope sign in again, since a refresh cannot add scope",
	}
)
