// Package mutate holds the faults and their selectors. A fault is a state machine: it is stepped with what happens and
// returns what should happen next. Nothing here does I/O or reads a clock, so the same seed and the same steps always
// give the same actions.
package mutate

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Link is a session as faults see it. The proxy keeps one value for the life of the session.
type Link struct {
	*sessions.Session
	Client, Server wire.Transport
	HasEndpoint    bool // the client speaks HTTP+SSE, where a URL takes the place of a session id
	// Readable returns the streams on which the client can be given a message now, oldest first, or only the oldest. It is nil
	// unless the client speaks HTTP.
	Readable func() []string
	// Number counts the sessions of a run from 0, in the order in which they began. Each number has its own random draws.
	Number uint64
}

// Packet is a message on its way to the other side. A fault that wants a second one copies the value.
type Packet struct {
	Message wire.Message
	From    wire.Side // the side whose message this is, or appears to be
	Link    *Link
	Call    *sessions.Call // the request that the sent message is, answers or cancels, or nil
	// Stream is where the packet should go on HTTP. If that is empty, closed or used up, the proxy picks another stream to
	// the client, or makes a new POST to the server.
	Stream string
	// Origin is the proxy's handle on the message as it was sent. It is nil for a message that a fault made up.
	Origin *Origin
	// Faults names the faults that have fired on the packet. While it is empty the packet must pass unchanged and at once.
	Faults []string
	Style  Style
	Bearer Bearer // of the HTTP request that brought a client's message
	Step   string // if set, the packet has no message, and stands for the request or response of this step of a sign-in
}

func (p Packet) revision() wire.Revision {
	if p.Call != nil {
		return p.Call.Revision
	}
	return p.Link.Revision
}

// Origin is a message as it was sent.
//
// Deprecated: Only mcpmitm's own packages need this.
type Origin struct {
	Event wire.Event // Seq is not yet known to faults
	Frame string     // the bytes on the wire, framing included
}

// Style says how a packet is to be written. The proxy ignores what the receiver's transport cannot do.
type Style struct {
	Split     bool // in several writes, with a short pause after each, cut inside a multi-byte character if there is one
	Joined    bool // says that the next action delivers on the same stream; the proxy joins such writes with or without it
	CRLF      bool // with CRLF line endings
	Rate      int  // at this many bytes a second
	Padded    bool // says that most of it is one run of spaces, which need not be kept while it waits to be written
	Spaces    int  // with this many more spaces in that run than the message has; zero unless the engine defers padding
	Partial   bool // only the first half of its bytes; a Close should follow
	Stream    bool // as an SSE stream, though the server replied with JSON; the four below imply it
	Comment   bool // after an SSE comment
	Primed    bool // after an event with an id and no data
	Unnamed   bool // as an event without a name
	Multiline bool // over several data lines

	Headers []HeaderEdit // applied to the request or response that carries the packet
}

// HeaderEdit sets an HTTP header, or removes it if Value is empty.
type HeaderEdit struct{ Name, Value string }

// Verb is a kind of Action.
type Verb uint8

// What the proxy can be asked to do about a packet. A packet that is neither acted on nor held has been dropped: on HTTP
// the exchange of a dropped request or response stays open, and that of anything else is answered 202.
const (
	Deliver Verb = iota // write the packet to the other side
	Answer              // end the packet's HTTP exchange with Status, Headers and Body, in the server's place
	Close               // end the stream that the packet would have gone on: in good order, or broken off if Abrupt
	Kill                // kill the server's process; for a remote server, break off every stream of the session
	Fired               // nothing to do but record that the last of the packet's Faults fired
)

// Action is one thing for the proxy to do. Actions are carried out in order.
type Action struct {
	Verb    Verb
	Packet  Packet
	Abrupt  bool
	Sequel  bool // with Fired: the fault only carries on from a firing on another message
	Status  int
	Headers []HeaderEdit
	Body    string
}

// Held describes a packet that a fault is keeping back.
type Held struct {
	ID     int
	Fault  string
	Since  time.Time
	Packet Packet
	Caller string // "cancelled" or "disconnected", if it belongs to a call for which nobody waits any more
}
