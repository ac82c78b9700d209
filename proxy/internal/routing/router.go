// Package routing decides, for a bridge, which HTTP exchange carries each message of a server that has one connection.
//
// Its one rule is that it does no I/O, takes no lock and reads no clock. A Router is stepped with what happened and returns
// what to do. Its state is final when a step returns, so carrying out an action may step it again.
package routing

import (
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Mode says who the server's clients are.
type Mode uint8

// The modes.
const (
	Session Mode = iota // one client of Streamable HTTP, which begins with initialize and is given a session id
	Shared              // any number of callers that have no session, and must not get each other's messages
	OldSSE              // one client of HTTP+SSE, which gets every message on one stream
)

// Exchange is what the router needs to know of an HTTP request.
type Exchange struct {
	Name       string        // as in the recording: h1, h2, …
	Request    *wire.Message // the body of a POST
	AcceptsSSE bool
	Begun      bool          // the head of its response has been chosen
	Revision   wire.Revision // of its session
}

// Verb is a kind of Action.
type Verb uint8

// What a router can ask for. All but the last five concern the action's Exchange.
const (
	BeginSSE  Verb = iota // choose the head of an event stream
	BeginJSON             // choose a head with Status, and Origin as the whole body
	Deliver               // take Origin through the faults to the client
	Prime                 // write an event with the id Text and no data
	Replay                // write Origin, which the faults have seen before, as the server sent it
	Put                   // write Packet, which the faults have already let through
	Fail                  // write the error Text in the server's place
	Opened                // tell the faults that the client can be given messages here
	Finish                // end the response once the faults hold nothing for it
	Supersede             // end the response without waiting for its answer, which another exchange will carry
	NoContent             // answer 204, which is how SSE tells a client to stop reconnecting
	Refuse                // answer 400 with the reason Text

	DeliverLater // take Origin through the faults, though its client has no exchange open for it
	Unrouted     // give Origin to no client
	Forward      // give the server the packet, with Text as its message
	Cancel       // give the server the cancellation Text, for the request ID that came in Exchange
	Overflow     // tell the user that messages were dropped while Count waited for a client
)

// Action is one thing for the bridge to do. Actions are carried out in order.
type Action struct {
	Verb       Verb
	Exchange   string
	Origin     *mutate.Origin
	Packet     *mutate.Packet
	Text       string
	ID         wire.ID // as its caller knows it
	Status     int
	Count      int
	NewSession bool // with BeginSSE and BeginJSON: the head issues the session's id
}

// Router routes the messages of one server. It is not safe for concurrent use.
type Router struct {
	// WaitsForServer delays the response to a POST in a session until the server speaks, or for a Tick or two. It is for a
	// server that may have forgotten the session, which only a status can tell the client.
	WaitsForServer bool

	mode     Mode
	noResume bool
	hasID    bool // a session id has been issued, so streams can be resumed
	modern   bool // the server has shown that it needs no handshake

	requests sessions.Ledger[route] // under the ids and tokens that the server knows
	sent     int                    // requests ever given to the server
	overdue  int                    // how many of them had been given by the last Tick

	getStream  stream
	unfinished map[string]*stream // the streams of POSTs that can be resumed, by name
	byExchange map[string]*stream
	history    history

	actions []Action // of the current step
}

// New returns the router for a new server. With noResume, events get no ids.
func New(mode Mode, noResume bool) *Router {
	return &Router{
		mode: mode, noResume: noResume,
		requests:   sessions.Ledger[route]{MaxOpen: maxOpen, MaxCancelled: maxCancelled},
		getStream:  stream{name: "get"},
		unfinished: map[string]*stream{},
		byExchange: map[string]*stream{},
	}
}

// NeedsHandshake reports whether callers without a session have a server that has not shown that it can serve them.
func (r *Router) NeedsHandshake() bool { return r.mode == Shared && !r.modern }

func (r *Router) isProbe(request *wire.Message) bool {
	return r.NeedsHandshake() && request != nil && request.Method == "server/discover"
}

func (r *Router) do(a Action) {
	if r.actions == nil {
		r.actions = make([]Action, 0, 3) // enough for a request, and for its answer
	}
	r.actions = append(r.actions, a)
}

// endStep hands the step's actions over. The next step gets a slice of its own, since it may begin while these are in use.
func (r *Router) endStep() []Action {
	actions := r.actions
	r.actions = nil
	return actions
}
