// Package model is the scripted model: a server on loopback that stands in for a language model, asks an agent for the calls of
// a script, and records what the agent offers it and tells it. Its rule: it asks only for tools that the MCP server has listed,
// and never for one of the agent's own.
package model

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	readLimit  = time.Minute // for a whole request
	maxNotices = 20
)

// Recorder is the proxy between the agent and its server.
type Recorder interface {
	Note(wire.Event)
	Sync()
}

// Model serves the conversations of one run. It is safe for concurrent use.
type Model struct {
	script   Script
	recorder Recorder
	server   *http.Server
	served   chan struct{}
	origin   string
	traffic  *traffic

	// mu guards what follows. It is held while events are noted, so that they are in the order of the model's decisions.
	mu          sync.Mutex
	asked       map[string]*askedCall // by id
	turns       []*turn               // those with calls, oldest first
	openings    map[fingerprint]*opening
	threadTools map[string][]offeredTool // by the id of an answer
	offer       *wire.Model              // the latest that was recorded
	lastAPI     string
	notices     []string
	outcome     Outcome
}

// New returns a model that is not yet listening.
func New(script Script) *Model {
	return &Model{
		script: script, traffic: newTraffic(),
		asked: map[string]*askedCall{}, openings: map[fingerprint]*opening{}, threadTools: map[string][]offeredTool{},
	}
}

// Observe must be given every event of the proxy, from which the model learns the server's tools.
func (m *Model) Observe(e *wire.Event) { m.traffic.observe(e) }

// Start listens on a free port of loopback.
func (m *Model) Start(recorder Recorder) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot start the scripted model: %w", err)
	}
	m.recorder = recorder
	m.origin = "http://" + listener.Addr().String()
	m.served = make(chan struct{})
	m.server = &http.Server{Handler: http.NewCrossOriginProtection().Handler(http.HandlerFunc(m.serve)), ReadTimeout: readLimit}
	go func() {
		defer close(m.served)
		_ = m.server.Serve(listener) // it returns when the model is closed
	}()
	return nil
}

// Origin returns the model's address, such as http://127.0.0.1:4000.
func (m *Model) Origin() string { return m.origin }

// Env returns the variables that lead the usual SDKs to the model, and keep them from their makers' services.
func (m *Model) Env() []string {
	return []string{
		"OPENAI_BASE_URL=" + m.origin + "/v1", "OPENAI_API_KEY=dummy", "OPENAI_AGENTS_DISABLE_TRACING=1",
		"ANTHROPIC_BASE_URL=" + m.origin, "ANTHROPIC_API_KEY=dummy",
		"GOOGLE_GEMINI_BASE_URL=" + m.origin, "GEMINI_API_KEY=dummy", "GOOGLE_GENAI_USE_VERTEXAI=false",
	}
}

// Close stops listening, and may be called again. A request without tools was not auxiliary if none with tools came in its
// place: the agent had none to offer, and Close records that.
func (m *Model) Close() {
	if m.server == nil {
		return
	}
	m.server.Close()
	<-m.served
	m.recorder.Sync()
	m.mu.Lock()
	defer m.mu.Unlock()
	r := &request{api: m.lastAPI}
	if m.outcome.Requests > 0 && m.offer == nil {
		m.nextTurn(r, m.matchOffer(r), m.begin())
	}
	for _, t := range m.turns {
		if !t.toldWithoutTools || t.next != nil {
			continue
		}
		if len(t.after.calls) > 0 { // for its last answer, an agent need offer nothing
			m.matchOffer(r)
		}
		t.next = m.nextTurn(r, nil, t.after)
	}
}

// notice tells the user something once. It needs mu.
func (m *Model) notice(format string, args ...any) {
	text := human.Printable(fmt.Sprintf(format, args...))
	if len(m.notices) < maxNotices && !slices.Contains(m.notices, text) {
		m.notices = append(m.notices, text)
		m.recorder.Note(wire.Event{Type: wire.EventNotice, Text: text})
	}
}

func (m *Model) note(kind wire.EventType, model wire.Model) {
	m.recorder.Note(wire.Event{Type: kind, Model: &model})
}
