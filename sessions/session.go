// Package sessions knows who is talking, in which revision, and which request a message belongs to. It does no I/O and
// reads no clock, and nothing in it is safe for concurrent use: each value has one owner.
package sessions

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOpen  = 100_000 // unanswered requests remembered in one session
	maxTools = 10_000
)

// Call is a request, kept until it is answered.
type Call struct {
	From      wire.Side
	ID        wire.ID
	Method    string
	Tool      string
	Stream    string
	Revision  wire.Revision // the request's own, or else its session's at the time
	Seq       int64         // of the request's event; zero on the forwarding path, where it is not yet known
	Time      time.Time
	Cancelled bool

	next *Call // an earlier open request with the same id
}

type callKey struct {
	from wire.Side
	id   wire.ID
}

// Session is one conversation as its senders meant it: faults do not change it.
type Session struct {
	Name       string        `json:"name"`         // as in the recording: s1, s2, …
	ID         string        `json:"id,omitempty"` // the Mcp-Session-Id, if the server issued one
	Revision   wire.Revision `json:"revision,omitempty"`
	ClientName string        `json:"client,omitempty"`
	ServerName string        `json:"server,omitempty"`
	Remote     string        `json:"remote,omitempty"`
	UserAgent  string        `json:"user_agent,omitempty"`
	State      string        `json:"state"` // new, initializing or active
	Started    time.Time     `json:"started"`
	LastActive time.Time     `json:"last_active"`
	FromClient int64         `json:"from_client"` // messages
	FromServer int64         `json:"from_server"`
	Open       int           `json:"open_requests"`
	Streams    []string      `json:"streams,omitempty"` // the open HTTP exchanges, oldest first

	open  map[callKey]*Call
	tools map[string]string
}

// New starts a session.
func New(name string, now time.Time) *Session {
	return &Session{Name: name, State: "new", Started: now, LastActive: now, open: map[callKey]*Call{}}
}

// Observe takes note of a message as it was sent. It returns the request that the message is, answers or cancels, or nil.
// For a batch that is the first such request.
func (s *Session) Observe(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	s.LastActive = now
	if from == wire.Client {
		s.FromClient++
	} else {
		s.FromServer++
	}
	first := s.observe(from, stream, m, now)
	for i := range m.Items {
		if call := s.observe(from, stream, &m.Items[i], now); first == nil {
			first = call
		}
	}
	return first
}

func (s *Session) observe(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	switch m.Kind {
	case wire.Request:
		return s.ask(from, stream, m, now)
	case wire.Response:
		call := s.take(from.Other(), m.ID, stream)
		if call == nil {
			call = s.take(from.Other(), m.ID.Retyped(), stream)
		}
		if call != nil {
			s.learn(call, m.Result)
		}
		return call
	case wire.Notification:
		if id := m.Cancels(); id != "" {
			if call := s.open[callKey{from, id.Key()}]; call != nil {
				call.Cancelled = true
				return call
			}
		}
	}
	return nil
}

func (s *Session) ask(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	if revision := m.Revision(); revision != "" {
		s.Revision, s.State = revision, "active"
		if s.ClientName == "" {
			s.ClientName = peerName(m.Param(`_meta.io\.modelcontextprotocol/clientInfo`))
		}
	} else if m.Method == "initialize" {
		s.Revision, s.State, s.ClientName = "", "initializing", peerName(m.Param("clientInfo"))
	}
	if s.Open >= maxOpen {
		s.forgetOlderHalf()
	}
	key := callKey{from, m.ID.Key()}
	call := &Call{From: from, ID: m.ID, Method: m.Method, Tool: m.Tool(), Stream: stream, Revision: s.Revision, Time: now}
	call.next, s.open[key] = s.open[key], call
	s.Open++
	return call
}

// take closes an open request. Where several share an id, it prefers the one made on stream, and then the oldest.
func (s *Session) take(from wire.Side, id wire.ID, stream string) *Call {
	key := callKey{from, id.Key()}
	var before *Call
	call := s.open[key]
	if call == nil {
		return nil
	}
	for call.next != nil && (stream == "" || call.Stream != stream) {
		before, call = call, call.next
	}
	switch {
	case before != nil:
		before.next = call.next
	case call.next != nil:
		s.open[key] = call.next
	default:
		delete(s.open, key)
	}
	call.next = nil
	s.Open--
	return call
}

// Abandon forgets an open request that can no longer be answered.
func (s *Session) Abandon(call *Call) {
	for c := s.open[callKey{call.From, call.ID.Key()}]; c != nil; c = c.next {
		if c == call {
			s.take(call.From, call.ID, call.Stream)
			return
		}
	}
}

// Calls returns the open requests, cancelled ones included, oldest first.
func (s *Session) Calls() []*Call {
	calls := make([]*Call, 0, s.Open)
	for _, call := range s.open {
		for ; call != nil; call = call.next {
			calls = append(calls, call)
		}
	}
	slices.SortFunc(calls, func(a, b *Call) int { return a.Time.Compare(b.Time) })
	return calls
}

func (s *Session) forgetOlderHalf() {
	for _, call := range s.Calls()[:s.Open/2] {
		s.take(call.From, call.ID, call.Stream)
	}
}

func (s *Session) learn(call *Call, result string) {
	if result == "" {
		return
	}
	switch call.Method {
	case "initialize":
		s.Revision = wire.Revision(human.Clip(gjson.Get(result, "protocolVersion").Str, 100))
		s.State, s.ServerName = "active", peerName(gjson.Get(result, "serverInfo"))
	case "tools/list":
		if s.tools == nil || len(s.tools) > maxTools {
			s.tools = map[string]string{}
		}
		for _, tool := range gjson.Get(result, "tools").Array() {
			s.tools[strings.Clone(tool.Get("name").Str)] = strings.Clone(tool.Raw)
		}
	}
	if s.ServerName == "" && call.Revision >= wire.Jul26 {
		s.ServerName = peerName(gjson.Get(result, `_meta.io\.modelcontextprotocol/serverInfo`))
	}
}

// Tool returns the JSON with which the server last listed a tool, or "".
func (s *Session) Tool(name string) string { return s.tools[name] }

func peerName(info gjson.Result) string {
	return human.Clip(strings.TrimSpace(info.Get("name").Str+" "+info.Get("version").Str), 200)
}

// Snapshot returns a copy of what is exported, which other goroutines may read.
func (s *Session) Snapshot() Session {
	c := *s
	c.Streams, c.open, c.tools = slices.Clone(s.Streams), nil, nil
	return c
}

// Idle returns how long the session has been silent with no stream open.
func (s *Session) Idle(now time.Time) time.Duration {
	if len(s.Streams) > 0 {
		return 0
	}
	return now.Sub(s.LastActive)
}
