package wire

import (
	"net/http"
	"time"
)

// Format names the recording format that this version writes.
const Format = "mcpmitm/1"

// Header is the first line of a recording: what was run, and the options that checks depend on.
type Header struct {
	Format   string    `json:"format"`
	Version  string    `json:"version,omitempty"` // of the program that wrote it
	Time     time.Time `json:"time,omitzero"`
	Name     string    `json:"name,omitempty"`    // of the proxy
	Command  string    `json:"command,omitempty"` // proxy, replay, torture, …
	Target   Target    `json:"target"`
	Seed     uint64    `json:"seed"`
	Faults   []string  `json:"faults,omitempty"` // the faults in force at the start, each as given to --fault
	GraceMS  int64     `json:"grace_ms,omitempty"`
	Isolated bool      `json:"isolated,omitempty"` // the user has promised that the server's sessions share nothing
	Allow    []string  `json:"allow,omitempty"`    // globs of silenced checks

	// SkipUnanswered turns rpc.unanswered off, for a client that abandons requests on purpose and reports real hangs itself.
	SkipUnanswered bool `json:"skip_unanswered,omitempty"`

	// Part numbers the files of a recording that has several. It is left out of the first.
	Part int `json:"part,omitempty"`
}

// Target says which server a recording was made against.
type Target struct {
	Command   []string `json:"command,omitempty"`
	URL       string   `json:"url,omitempty"`
	Intercept []string `json:"intercept,omitempty"` // the hosts that a forward proxy watched
}

// EventType says which of an Event's fields are in use. Readers skip types that they do not know.
type EventType string

// The types of event, each with the fields that it uses beside Seq, Time and Session.
const (
	// EventSessionOpen precedes a session's other events: Client, Server, Own. Without one, a session is on stdio unless
	// its messages have streams.
	EventSessionOpen EventType = "session.open"
	// EventSessionClose is a session's last event: Reason.
	EventSessionClose EventType = "session.close"

	// EventMessage is what From sent: Message, Stream, Faults, Sequels, and on SSE also Name, EventID and Retry. The other
	// side got it unchanged at this point, unless it has Faults or is Undeliverable. A message from the proxy also has To.
	// A message over the size limit has Size in place of its bytes. It is Unterminated if its stream ended before its frame.
	EventMessage EventType = "message"
	// EventDelivery is what To really got of a message that faults acted on: Of, Message, Stream, Faults, EventID,
	// Undeliverable, and Unterminated if a fault cut it short. A message may have no delivery, or several.
	EventDelivery EventType = "delivery"
	// EventFault is a fault firing on message Of after that message's own event was written: Faults.
	EventFault EventType = "fault"

	// EventHTTPRequest opens the exchange called Stream: From, Method, URL, Header, Caller, Token, Remote. From is Proxy if
	// the proxy is the HTTP client, and then the exchange's message may come first. If faults changed the request, a second
	// event follows, from the proxy and with Faults, which holds what the server got.
	EventHTTPRequest EventType = "http.request"
	// EventHTTPResponse is the head of an exchange's response: Stream, From, Status, Header. From is Proxy if the proxy
	// answered in the server's place. If it also has Faults, it is what the client got, whatever the server said.
	EventHTTPResponse EventType = "http.response"
	// EventHTTPBody is the body of a request or a response that carries no message of a session: Stream, From, Size (its bytes),
	// and Text, its decoded start. It is Unterminated if Text is not all of it, and has Token if it issues one.
	EventHTTPBody EventType = "http.body"
	// EventHTTPFailure is a failed request whose exchange is not recorded: From, Method, URL, the response's Status and Header,
	// and Text, which is its body or, if Reason is ReasonCut, the connection's error. From is as in EventStreamClose.
	EventHTTPFailure EventType = "http.failure"
	// EventSSE is a server-sent event that holds no message, such as a priming event or an endpoint: Stream, From, Name,
	// EventID, Retry, Text. Comments are not recorded.
	EventSSE EventType = "sse"
	// EventStreamClose comes once for each exchange, and on stdio (no Stream) once for each direction: From is the side that
	// ended it, Reason is ReasonEnd or ReasonCut, and Faults are set if faults caused or shaped the ending. The proxy
	// closing a stdio direction also has To. Text is the error with which a connection to the server failed. If the server
	// could not be reached at all, From is Proxy.
	EventStreamClose EventType = "stream.close"

	// EventStartFailed says that the server's process could not be started: Text is the cause, "; ", and the remedy.
	EventStartFailed EventType = "start.failed"

	// EventBridgeRequest and EventBridgeResponse are as EventHTTPRequest and EventHTTPResponse, for an exchange between a
	// bridge and the server that is no part of the client's conversation. No check reads them.
	EventBridgeRequest  EventType = "bridge.request"
	EventBridgeResponse EventType = "bridge.response"
	// EventBridgeMessage is a message that a bridge sent on its own account, such as a repeated handshake, or that came in
	// answer: From, To, Message, Stream. One side is Proxy. No check reads it.
	EventBridgeMessage EventType = "bridge.message"
	// EventResend is a message of a call that the user had the proxy make in a client's session: From, To, Message. One side
	// is Proxy. No check reads it, and the client saw none of it.
	EventResend EventType = "resend"

	// EventStderr is a line of the server's standard error: Text.
	EventStderr EventType = "stderr"
	// EventExit is the server's process ending: Exit, Faults, and Reason if the proxy ended it or passed on a signal.
	EventExit EventType = "exit"
	// EventSurvivors lists the server's descendants that outlived it and did not end in time: Survivors, and Text if
	// the client cut that time short.
	EventSurvivors EventType = "survivors"

	// EventModelOffer is the tools that an agent offered its model, the first time and whenever they change: Model, with API
	// and Tools. Like the other events of the model, it has no session.
	EventModelOffer EventType = "model.offer"
	// EventModelCall is the model asking for a call: Model, with Call, Tool, As and Arguments.
	EventModelCall EventType = "model.call"
	// EventModelResult is what the agent told the model of a call: Model, with API, Call, Tool, Told, Media and Failed.
	EventModelResult EventType = "model.result"
	// EventModelEnd is the model giving its last answer: Model, with Uncalled.
	EventModelEnd EventType = "model.end"
	// EventClientExit is the end of a client that mcpmitm started: Exit, Text (its last lines, if it failed), and Reason if
	// mcpmitm ended it. It has no session.
	EventClientExit EventType = "client.exit"

	// EventFaults is a change of the faults in force: Text says what changed, and Specs is the new list.
	EventFaults EventType = "faults"
	// EventGap says that events were lost here, from any session: Size is their number.
	EventGap EventType = "gap"
	// EventTick says only that time has passed. It is written when a check waits for a time, and no other event comes.
	EventTick EventType = "tick"
	// EventNotice is something that the user was told: Text, and SuspendedMS if it is that the proxy has just been suspended.
	EventNotice EventType = "notice"
	// EventVerdict is what a tool such as torture or fuzz concluded about the server, which the traffic alone does not
	// show: Finding. The checker reports it with its own findings.
	EventVerdict EventType = "verdict"
	// EventFinding is the first occurrence of a finding: Finding.
	EventFinding EventType = "finding"
	// EventAdvice is the first occurrence of a piece of advice: Finding.
	EventAdvice EventType = "advice"
	// EventEnd closes a recording that was finished in good order. Only findings and advice follow it. Account is the
	// worst of the sessions' accounts before those, if the checks had kept up.
	EventEnd EventType = "end"
)

// Transport is how one peer is attached to the proxy.
type Transport string

// The transports. HTTP covers Streamable HTTP and HTTP+SSE, which an endpoint event tells apart. Custom is a
// proxy.Conn.
const (
	Stdio  Transport = "stdio"
	HTTP   Transport = "http"
	Custom Transport = "custom"
)

// Reason says why something ended.
type Reason string

// The reasons, by what they end.
const (
	ReasonEnd Reason = "end" // a stream or a session: in good order, by a peer's choice
	ReasonCut Reason = "cut" // a stream: broken off

	// ReasonBrokenPipe ends a stdio peer's output: its writes fail, because the other peer has closed its reading end.
	ReasonBrokenPipe Reason = "broken-pipe"

	ReasonDeleted  Reason = "deleted"  // a session: the server accepted a DELETE
	ReasonExpired  Reason = "expired"  // a session: idle for too long; a remote server may still have it
	ReasonEvicted  Reason = "evicted"  // a session: forgotten to make room, which proves nothing about its peers
	ReasonShutdown Reason = "shutdown" // a session, a stream or a process: the proxy was told to stop

	ReasonLingered Reason = "lingered" // a process: still running a grace period after its stdin was closed
	ReasonSignal   Reason = "signal"   // a process: the client had signalled it
	ReasonFault    Reason = "fault"    // a process: killed by a fault

	ReasonInputClosed Reason = "input-closed" // a process: the proxy had closed its stdin, as nobody waited for it any more
)

// Event is one thing that the proxy saw or did, and one line of a recording. Its Type says which fields are in use. The tags
// give each field's name in the file, but they leave Message out: use package record to read and write events.
type Event struct {
	Seq     int64     `json:"seq"` // counts the events of a recording, from 1
	Time    time.Time `json:"time"`
	Type    EventType `json:"type"`
	Session string    `json:"session,omitempty"`
	Stream  string    `json:"stream,omitempty"` // names an HTTP request and its response; empty on stdio
	From    Side      `json:"from,omitempty"`
	To      Side      `json:"to,omitempty"`
	Of      int64     `json:"of,omitempty"`     // the Seq of the message that a delivery or a fault is about
	Faults  []string  `json:"faults,omitempty"` // names, in the order in which they fired
	// Sequels are those of Faults that did not choose this message, but followed up on what they did to another. For
	// example, rename-id changes a request's id, and then changes the id of its response back.
	Sequels []string `json:"sequels,omitempty"`

	Message       Message `json:"-"` // Raw is the exact payload: a line without its LF, a body, or an event's data
	Size          int64   `json:"size,omitempty"`
	Unterminated  bool    `json:"unterminated,omitempty"`
	Undeliverable bool    `json:"undeliverable,omitempty"` // the receiver had gone, or could not be reached

	Name    string `json:"event,omitempty"`    // of a server-sent event
	EventID string `json:"event_id,omitempty"` // only an id that this event states itself
	Retry   string `json:"retry,omitempty"`

	Method string      `json:"method,omitempty"` // of HTTP, such as POST
	URL    string      `json:"url,omitempty"`
	Status int         `json:"status,omitempty"`
	Header http.Header `json:"headers,omitempty"` // credentials masked; a request's includes Host
	Caller string      `json:"caller,omitempty"`  // a salted fingerprint of the credentials, empty if there are none
	Token  *Token      `json:"token,omitempty"`
	Remote string      `json:"remote,omitempty"` // the client's network address

	Client Transport `json:"client,omitempty"`
	Server Transport `json:"server,omitempty"`
	Own    []Side    `json:"own,omitempty"` // the sides that mcpmitm plays itself, which are never judged

	Reason    Reason    `json:"reason,omitempty"`
	Text      string    `json:"text,omitempty"`
	Specs     []string  `json:"specs,omitempty"`
	Exit      *Exit     `json:"exit,omitempty"`
	Survivors []Process `json:"survivors,omitempty"`
	Finding   *Finding  `json:"finding,omitempty"`
	Account   *Account  `json:"account,omitempty"`
	Model     *Model    `json:"model,omitempty"`

	SuspendedMS int64 `json:"suspended_ms,omitempty"` // for how long the proxy did not run, until this event
}

// Delivered returns the side that got the event's message at this point, or "" if none did.
func (e *Event) Delivered() Side {
	switch {
	case e.Undeliverable, e.Type == EventMessage && len(e.Faults) > 0:
		return ""
	case e.Type == EventDelivery, e.Type == EventMessage && e.From == Proxy:
		return e.To
	case e.Type == EventMessage:
		return e.From.Other()
	}
	return ""
}

// Token is what a recording keeps of a bearer token. None of it can be replayed.
type Token struct {
	ID   string `json:"id"`             // its placeholder, which is the same wherever the recording has this token
	Junk bool   `json:"junk,omitempty"` // nobody can have issued it: it is "undefined", say, or a JWT without a signature

	// The claims of a JWT. They are not verified.
	Issuer   string    `json:"issuer,omitempty"`
	Audience []string  `json:"audience,omitempty"`
	Scope    string    `json:"scope,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
}

// Exit is how a process ended. After a signal, Code is 128 plus its number.
type Exit struct {
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
}

// Process identifies a process.
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}
