package invariant

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// Traffic alone cannot decide these checks. The commands that drive a server do, and report them with Check.Finding.
var (
	leakedResources = &Check{
		ID: "leak.resources", Severity: wire.Warning, Side: wire.Server, page: pageLifecycle, Command: "torture",
		Rule:   "A server's memory, descriptors and child processes level off as sessions come and go.",
		Except: "Growth that stops, as when a cache fills; a clean refusal at capacity.",
		Hint:   "free a session's state when it ends, and expire sessions that are abandoned",
	}
	tortureHang = &Check{
		ID: "torture.hang", Severity: wire.Error, Side: wire.Server, page: pageBase, Command: "torture",
		Rule:   "A server answers every call while others run beside it or are cancelled.",
		Except: "A call that is refused with an error.",
		Hint:   "look for a lock held across a call, or one that a cancelled call never releases",
	}
	tortureCrash = &Check{
		ID: "torture.crash", Severity: wire.Error, Side: wire.Server, page: pageBase, Command: "torture",
		Rule:   "A server survives concurrent, cancelled and abandoned calls.",
		Except: "An exit after its input was closed.",
		Hint:   "read the server's standard error in the recording; guard the state that handlers share",
	}
	tortureWrongAnswer = &Check{
		ID: "torture.wrong-answer", Severity: wire.Error, Side: wire.Server, page: pageBase, Command: "torture",
		Rule:   "Each of several concurrent calls gets its own answer.",
		Except: "Answers that arrive in another order.",
		Hint:   "keep a call's id, arguments and result in the call, never in a variable that calls share",
	}
	tortureLostUpdate = &Check{
		ID: "torture.lost-update", Severity: wire.Error, Side: wire.Server, page: pageTools, Command: "torture",
		Rule:   "Concurrent updates that are each reported as done all take effect.",
		Except: "Updates that are refused with an error.",
		Hint:   "make the read and the write one step, with a lock or a transaction",
	}
	fuzzCrash = &Check{
		ID: "fuzz.crash", Severity: wire.Error, Side: wire.Server, page: pageTools, Command: "fuzz",
		Rule:   "No input ends the server.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`.",
		Hint:   "validate the input, and turn a handler's failure into an error response",
	}
	fuzzHang = &Check{
		ID: "fuzz.hang", Severity: wire.Error, Side: wire.Server, page: pageTools, Command: "fuzz",
		Rule:   "No input leaves a call unanswered or stops the server answering others.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`.",
		Hint:   "bound the size of input and the time spent on it, and answer on every path",
	}
	fuzzCommandRan = &Check{
		ID: "fuzz.command-ran", Severity: wire.Error, Side: wire.Server, page: pageTools, Command: "fuzz",
		Rule:   "Text in an argument is never run as a command.",
		Except: "A result that only repeats the text.",
		Hint:   "start programs with a list of arguments, never through a shell",
	}
	fuzzAcceptedInvalid = &Check{
		ID: "fuzz.accepted-invalid", Severity: wire.Warning, Side: wire.Server, page: pageTools, Command: "fuzz",
		Rule:   "A server refuses arguments that break the tool's own `inputSchema`.",
		Except: "A refusal, as a JSON-RPC error or a result with `isError`.",
		Hint:   "validate arguments against the schema, or widen the schema to what the tool takes",
	}
	fuzzInternalError = &Check{
		ID: "fuzz.internal-error", Severity: wire.Warning, Side: wire.Server, page: pageTools, Command: "fuzz",
		Rule:   "Bad input draws a refusal that names the problem, not a stack trace or -32603.",
		Except: "-32602, or a result with `isError` that explains itself.",
		Hint:   "check the input before using it, and keep stack traces in the server's own log",
	}
)
