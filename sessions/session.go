// Package sessions knows who is talking, in which revision, and which request a message belongs to. A [History] reads the
// events of a recording as calls: each [Call] has its request, its response, its outcome and how long its caller waited.
//
// The package does no I/O and reads no clock, and nothing in it is safe for concurrent use: each value has one owner.
package sessions

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOpen  = 100_000 // unanswered requests remembered in one session
	maxTools = 10_000
)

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

	clientCalls, serverCalls Ledger[Call] // unanswered, by who sent them
	tools                    map[string]string
	packedTools              unique.Handle[string] // in place of tools, between Pack and Unpack
}

// New starts a session.
func New(name string, now time.Time) *Session {
	limits := Ledger[Call]{MaxOpen: maxOpen, MaxCancelled: maxOpen}
	return &Session{Name: name, State: "new", Started: now, LastActive: now, clientCalls: limits, serverCalls: limits}
}

func (s *Session) ledger(sender wire.Side) *Ledger[Call] {
	if sender == wire.Client {
		return &s.clientCalls
	}
	return &s.serverCalls
}

// Observe takes note of a message as it was sent. It returns the request that the message is, answers or cancels, or nil.
// For a batch that is the first such request.
func (s *Session) Observe(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	s.count(from, now)
	first := s.observe(from, stream, m, now)
	for i := range m.Items {
		call := s.observe(from, stream, &m.Items[i], now)
		first = cmp.Or(first, call)
	}
	return first
}

func (s *Session) count(from wire.Side, now time.Time) {
	s.LastActive = now
	if from == wire.Client {
		s.FromClient++
	} else {
		s.FromServer++
	}
}

func (s *Session) observe(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	switch m.Kind {
	case wire.Request:
		s.noteRevision(m)
		return s.enter(from, stream, m, now)
	case wire.Response:
		if e := s.ledger(from.Other()).Take(m.ID.Key(), "", stream); e != nil {
			s.Open--
			s.learn(&e.Note, m.Result)
			return &e.Note
		}
	case wire.Notification:
		id := m.Cancels()
		if id == "" {
			return nil
		}
		if e := s.ledger(from).Find(id.Key(), "", stream); e != nil {
			s.ledger(from).Cancel(e)
			e.Note.Cancelled = true
			return &e.Note
		}
	}
	return nil
}

// noteRevision takes from a request what it says of the revision and of the client.
func (s *Session) noteRevision(m *wire.Message) {
	if revision := m.Revision(); revision != "" {
		s.Revision, s.State = revision, "active"
		if s.ClientName == "" {
			s.ClientName = peerName(wire.MetaClientInfo.In(m.Params))
		}
	} else if m.Method == "initialize" {
		s.Revision, s.State = "", "initializing"
		s.ClientName = peerName(m.Param("clientInfo"))
	}
}

func (s *Session) enter(from wire.Side, stream string, m *wire.Message, now time.Time) *Call {
	if s.Open >= maxOpen {
		s.Abandon(s.leastWanted())
	}
	e := &Entry[Call]{ID: m.ID.Key(), Stream: stream}
	e.Note = Call{From: from, ID: m.ID, Method: m.Method, Tool: m.Tool(), Stream: stream, Revision: s.Revision, Time: now, entry: e}
	s.ledger(from).Enter(e)
	s.Open++
	return &e.Note
}

// leastWanted picks the request to forget when there are too many: a cancelled one, or else the oldest of the busier side.
func (s *Session) leastWanted() *Call {
	busier := &s.clientCalls
	if s.serverCalls.Len() > busier.Len() {
		busier = &s.serverCalls
	}
	return &cmp.Or(s.clientCalls.cancelled.first, s.serverCalls.cancelled.first, busier.Oldest()).Note
}

// Abandon forgets an open request of the session that can no longer be answered.
//
// Deprecated: Only mcpmitm's own packages need this.
func (s *Session) Abandon(call *Call) {
	ledger := s.ledger(call.From)
	if call.entry != nil && ledger.holds(call.entry) {
		ledger.Remove(call.entry)
		s.Open--
	}
}

// Calls returns the open requests, cancelled ones included, oldest first.
func (s *Session) Calls() []*Call {
	calls := make([]*Call, 0, s.Open)
	for _, ledger := range []*Ledger[Call]{&s.clientCalls, &s.serverCalls} {
		for e := range ledger.Cancelled() {
			calls = append(calls, &e.Note)
		}
		for e := range ledger.Open() {
			calls = append(calls, &e.Note)
		}
	}
	slices.SortStableFunc(calls, func(a, b *Call) int { return a.Time.Compare(b.Time) })
	return calls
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
		s.learnTools(gjson.Get(result, "tools"))
	}
	if s.ServerName == "" && call.Revision.Has(wire.Stateless) {
		s.ServerName = peerName(wire.MetaServerInfo.In(result))
	}
}

func (s *Session) learnTools(list gjson.Result) {
	if s.tools == nil || len(s.tools) > maxTools {
		s.tools = map[string]string{}
	}
	for _, tool := range list.Array() {
		s.tools[strings.Clone(tool.Get("name").Str)] = strings.Clone(tool.Raw)
	}
}

// Pack makes a quiet session small: all packed sessions that were listed the same tools share one copy of them.
//
// Deprecated: Only mcpmitm's own packages need this.
func (s *Session) Pack() {
	s.packedTools = unique.Make("[" + strings.Join(slices.Sorted(maps.Values(s.tools)), ",") + "]")
	s.tools = nil
}

// Unpack makes a session that was packed fit for use again.
//
// Deprecated: Only mcpmitm's own packages need this.
func (s *Session) Unpack() {
	s.learnTools(gjson.Parse(s.packedTools.Value()))
	s.packedTools = unique.Handle[string]{}
}

// Tool returns the JSON with which the server last listed a tool, or "".
func (s *Session) Tool(name string) string { return s.tools[name] }

func peerName(info gjson.Result) string {
	return human.Clip(strings.TrimSpace(info.Get("name").Str+" "+info.Get("version").Str), 200)
}

// Snapshot returns a copy of what is exported, which other goroutines may read.
func (s *Session) Snapshot() Session {
	c := *s
	c.Streams, c.tools = slices.Clone(s.Streams), nil
	c.clientCalls, c.serverCalls = Ledger[Call]{}, Ledger[Call]{}
	return c
}

// Idle returns how long the session has been silent with no stream open.
//
// Deprecated: Only mcpmitm's own packages need this.
func (s *Session) Idle(now time.Time) time.Duration {
	if len(s.Streams) > 0 {
		return 0
	}
	return now.Sub(s.LastActive)
}
