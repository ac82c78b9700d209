package gauntlet

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// cause is a defect that several runs may show, and its remedy.
type cause struct {
	title, remedy string
	advice        bool         // no rule is broken, so it is not held against the peer
	finding       wire.Finding // set instead, if a check found the defect
}

var (
	noTimeout = cause{
		title:  "waits for ever for an answer that does not come",
		remedy: "give every request a timeout, the handshake included, and cancel the request when it is up",
	}
	missesEnd = cause{
		title:  "goes on waiting after its connection has ended",
		remedy: "when a stream ends or a request is refused, fail the calls that depended on it at once, or reconnect",
	}
	crashes = cause{
		title:  "crashes on a message that it did not expect",
		remedy: "check a message's shape before using it, and turn a bad one into an error of that call",
	}
	ignoresIDs = cause{
		title:  "takes a response for an answer without matching its id",
		remedy: "give a response only to the open request with the same id, and discard any other",
	}
	keepsStrays = cause{
		title:  "uses a leftover response as the answer to another call",
		remedy: "forget a request once it is answered or given up, and discard a response that no open request is waiting for",
	}
	guessableIDs = cause{
		title:  "has ids that can be guessed, so a response can be forged",
		remedy: "use random ids where anything between client and server is not trusted",
		advice: true,
	}
	retries = cause{
		title:  "repeats a tool call that may already have run",
		remedy: "retry only tools marked readOnlyHint or idempotentHint; for any other, report that the outcome is unknown",
	}
	retriesLawfully = cause{
		title:  "repeats a tool call that had run, though it had reason to think otherwise",
		remedy: "the protocol allows this, so give the tool a key that makes a second call harmless",
		advice: true,
	}
	serverDies = cause{
		title:  "dies of one client's message",
		remedy: "keep a failure within its request: catch what a handler, a cancellation or a closed stream throws",
	}
	serverHangs = cause{
		title:  "stops answering",
		remedy: "keep reading after any one message, and release what a cancelled or abandoned request holds",
	}
)

func (ref *reference) whyDeceived(e *evidence, f fault) cause {
	// Did the client ever make a request with the stray's id?
	issued := slices.ContainsFunc(e.messages, func(m *sent) bool {
		return slices.ContainsFunc(append(slices.Clip(m.deliveries), m.Event), func(stray wire.Event) bool {
			return strings.Contains(stray.Message.Raw, f.mark) && stray.Message.Kind == wire.Response &&
				slices.ContainsFunc(e.calls, func(c *call) bool { return c.From == wire.Client && c.ID.Key() == stray.Message.ID.Key() })
		})
	})
	switch {
	case !issued && f.name != "orphan" && f.name != "duplicate":
		why := ignoresIDs
		why.advice = f.name == "forge"
		return why
	// With several calls in flight, the next id may well be one that the client is waiting for.
	case f.name == "forge", f.as == "next" && ref.at(e.hit).overlapped:
		return guessableIDs
	}
	return keepsStrays
}

func whyRepeated(e *evidence, f fault) cause {
	// An error says that the call failed, and from 2026-07-28 a request whose stream breaks is meant to be sent again.
	modern := slices.ContainsFunc(e.calls, func(c *call) bool { return c.Tool != "" && c.Revision >= wire.Jul26 })
	if f.name == "error" || f.name == "tool-error" || modern && (f.name == "cut" || f.name == "kill") {
		return retriesLawfully
	}
	return retries
}

// spellings holds, for each legal form of traffic, what a peer that fails on it cannot do, and the remedy.
var spellings = map[string][2]string{
	"key-order": {"keys in another order", "parse JSON instead of matching its text"},
	"escapes":   {"escapes in JSON strings", "parse JSON instead of matching its text"},
	"meta":      {"unknown keys in _meta", "ignore the keys of _meta that you do not know"},
	"large":     {"a message over 64 KiB", "read until the message ends, whatever its size; many line readers stop at 64 KiB by default"},
	"split":     {"a message that arrives in several pieces", "buffer bytes until a whole message is there, and only then decode them"},
	"joined":    {"two messages that arrive in one piece", "after each message, look for another in what is already buffered"},
	"crlf":      {"lines that end in CRLF", "accept a CR before the LF that ends a line"},
	"stream":    {"a reply sent as an event stream", "choose how to read each reply by its Content-Type"},
	"comment":   {"a comment in an event stream", "skip the lines of an event stream that begin with a colon"},
	"primed":    {"an event with no data", "note the id of an event whose data is empty, and do not parse the data"},
	"unnamed":   {"an event with no name", "treat an event without a name as a message"},
	"multiline": {"an event with several data lines", "join an event's data lines with LF before parsing them"},
	"reorder":   {"responses in another order than their requests", "match a response to its request by id, never by position"},
	"rename-id": {"every legal request id", "keep an id as the JSON value that it came as, and send it back unchanged"},
}

// whyRejected is the cause of failing on legal traffic.
func whyRejected(e *evidence, f fault) cause {
	about, known := spellings[f.as]
	if f.name != "respell" {
		about, known = spellings[f.name]
	}
	if !known {
		about = [2]string{"a legal spelling of a message", "accept whatever the specification allows"}
	}
	early := f.as == "primed" && !slices.ContainsFunc(e.messages, func(m *sent) bool { return m.revision() >= wire.Nov25 })
	return cause{title: "cannot take " + about[0], remedy: about[1], advice: early}
}

func breaks(f wire.Finding) cause { return cause{title: "breaks " + f.ID, finding: f} }
