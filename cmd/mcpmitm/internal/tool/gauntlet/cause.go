package gauntlet

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// cause is what is wrong with a peer. Several runs may show the same one. At most one of its first three fields is set.
type cause struct {
	defect   *defect
	rejected mutate.Rejection // legal traffic that it cannot take
	finding  wire.Finding     // a rule that it broke
	advice   bool             // it is not held against the peer
}

func (c cause) exists() bool { return !c.same(cause{}) }

// same reports whether one change to the peer would cure both.
func (c cause) same(other cause) bool {
	return c.defect == other.defect && c.rejected == other.rejected && c.finding.ID == other.finding.ID
}

// title completes a sentence that begins with "the client" or "the server".
func (c cause) title() string {
	switch {
	case c.defect != nil:
		return c.defect.title
	case c.finding.ID != "":
		return "breaks " + c.finding.ID
	case c.rejected.Traffic != "":
		return "cannot take " + c.rejected.Traffic
	}
	return ""
}

func (c cause) remedy() string {
	if c.defect != nil {
		return c.defect.remedy
	}
	return c.rejected.Remedy
}

// defect is a mistake that peers commonly make.
type defect struct{ title, remedy string }

var (
	noTimeout = &defect{
		title: "waits longer than the deadline for an answer that does not come",
		remedy: "give every request a timeout, the handshake included, and cancel the request when it is up; " +
			"if it has one that is longer than the deadline, raise --deadline",
	}
	missesEnd = &defect{
		title:  "goes on waiting after its connection has ended",
		remedy: "when a stream ends or a request is refused, fail the calls that depended on it at once, or reconnect",
	}
	crashes = &defect{
		title:  "crashes on a message that it did not expect",
		remedy: "check a message's shape before using it, and turn a bad one into an error of that call",
	}
	ignoresIDs = &defect{
		title:  "takes a response for an answer without matching its id",
		remedy: "give a response only to the open request with the same id, and discard any other",
	}
	keepsStrays = &defect{
		title:  "uses a leftover response as the answer to another call",
		remedy: "forget a request once it is answered or given up, and discard a response that no open request is waiting for",
	}
	guessableIDs = &defect{
		title:  "has ids that can be guessed, so a response can be forged",
		remedy: "use random ids where anything between client and server is not trusted",
	}
	retries = &defect{
		title:  "repeats a tool call that may already have run",
		remedy: "retry only tools marked readOnlyHint or idempotentHint; for any other, report that the outcome is unknown",
	}
	retriesLawfully = &defect{
		title:  "repeats a tool call that had run, though it had reason to think otherwise",
		remedy: "the protocol lets a client do this, so give the tool a key that makes a second call harmless",
	}
	serverDies = &defect{
		title:  "dies of one client's message",
		remedy: "keep a failure within its request: catch what a handler, a cancellation or a closed stream throws",
	}
	lowLimit = &defect{
		title:  "refuses a message over 64 KiB",
		remedy: "a server may set a limit; raise it if a tool's arguments can be that large",
	}
	serverHangs = &defect{
		title:  "stops answering",
		remedy: "keep reading after any one message, and release what a cancelled or abandoned request holds",
	}
)

// pastDeadline ends the evidence for a hang. Some hosts wait for minutes, so the limit is the user's to set.
const pastDeadline = "longer than the deadline (--deadline)"

// whyRejected is the cause of failing when all the traffic was legal. Under several faults it names them all, since
// any may be to blame, and it is advice if one of them is unusual, or is no part of the peer's revision.
func whyRejected(e *evidence, fired firings) cause {
	var why cause
	var traffic, remedies []string
	for _, f := range sortedBySpec(fired.faults()) {
		r := f.rejection
		inRevision := func(m *message) bool { return m.revision().KnownToHave(r.RequiredBy) }
		if r.Unusual || r.RequiredBy != 0 && !slices.ContainsFunc(e.messages, inRevision) {
			why.advice = true
		}
		if !slices.Contains(traffic, r.Traffic) {
			traffic = append(traffic, r.Traffic)
			remedies = append(remedies, r.Remedy)
		}
	}
	why.rejected = mutate.Rejection{Traffic: strings.Join(traffic, ", or "), Remedy: strings.Join(slices.Compact(remedies), "; ")}
	return why
}
