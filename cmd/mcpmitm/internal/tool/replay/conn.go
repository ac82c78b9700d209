package replay

import (
	"io"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Conn is one client's connection, in the shape of proxy.Conn. It has no goroutine: plays move on inside Write and in
// timers, always under mu, and leave their messages in a queue for Read.
type Conn struct {
	server *Server

	mu         sync.Mutex
	changed    sync.Cond
	queue      []string
	inputEnded bool
	closed     bool

	progress  progress
	secrets   secrets
	plays     map[*play]bool           // unfinished
	latest    map[*sessions.Call]*play // of each recorded request
	expecting map[*sessions.Call][]*play
	questions sessions.Ledger[*question] // the server's unanswered requests, under the ids with which they were sent
	usedIDs   map[wire.ID]bool           // by the server's requests
}

// Open starts a connection.
func (s *Server) Open() *Conn {
	c := &Conn{
		server: s, progress: newProgress(), secrets: secrets{}, plays: map[*play]bool{}, usedIDs: map[wire.ID]bool{},
		latest: map[*sessions.Call]*play{}, expecting: map[*sessions.Call][]*play{},
	}
	c.changed.L = &c.mu
	c.mu.Lock()
	defer c.mu.Unlock()
	c.start(s.greeting, &wire.Message{}, nil)
	return c
}

// Read returns the server's next message. It ends with io.EOF once the client's input has ended and all is answered.
func (c *Conn) Read() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) == 0 {
		if c.closed || c.inputEnded && len(c.plays) == 0 {
			return nil, io.EOF
		}
		c.changed.Wait()
	}
	message := c.queue[0]
	c.queue = c.queue[1:]
	return []byte(message), nil
}

// Write takes the client's next message.
func (c *Conn) Write(raw []byte) error {
	m := wire.Parse(string(raw))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.inputEnded {
		return io.ErrClosedPipe
	}
	if len(m.Items) == 0 {
		c.receive(&m, nil)
		return nil
	}
	b := &batch{open: 1}
	for i := range m.Items {
		c.receive(&m.Items[i], b)
	}
	c.reply(b, "")
	return nil
}

// CloseWrite says that the client will send no more. What it has asked for is still answered.
func (c *Conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inputEnded = true
	for p := range c.plays {
		c.advance(p)
	}
	c.changed.Broadcast()
	return nil
}

// Close ends the connection.
func (c *Conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hangUp()
	return nil
}

func (c *Conn) hangUp() {
	c.closed = true
	for p := range c.plays {
		c.finish(p)
	}
	c.changed.Broadcast()
}

func (c *Conn) receive(m *wire.Message, b *batch) {
	switch m.Kind {
	case wire.Blank:
	case wire.Request:
		b.expect()
		c.request(m, b)
	case wire.Response:
		asked := c.questions.Take(m.ID.Key(), "", "")
		if asked != nil {
			asked.Note.answer = m
			c.advance(asked.Note.play)
		}
	case wire.Notification:
		if id := m.Cancels(); id != "" {
			c.cancel(id)
			return
		}
		e := c.find(c.server.index.keyOf(m))
		if e != nil {
			c.start(c.progress.take(e), m, nil)
		}
	case wire.Invalid, wire.Unread:
		text := "the client sent something that is not JSON: " + c.server.options.Secrets.Clip(m.Raw, 100)
		c.miss("", nil, failure{code: wire.CodeParseError, text: text})
	default:
		b.expect()
		text := "the client sent something that is not JSON-RPC: " + c.server.options.Secrets.Clip(m.Raw, 100)
		c.miss(m.ID, b, failure{code: wire.CodeInvalidRequest, text: text})
	}
}

func (c *Conn) request(m *wire.Message, b *batch) {
	s := c.server
	k := s.index.keyOf(m)
	e := c.find(k)
	if m.Method == "initialize" {
		s.turnedAway.Store(0)
	}
	if e == nil && m.Method == "initialize" {
		// What a client offers does not bind the server, so any recorded answer is a legal one.
		e = s.index.nearest(k)
		if e != nil {
			d := e.differences(k)[0]
			s.options.Log.Warn().Msgf("this client's handshake differs from the recorded one at %s (recorded %s, got %s); "+
				"it gets the recorded answer", d.Path, jsondiff.Brief(d.Old), jsondiff.Brief(d.New))
		}
	}
	probe := !s.index.modern && len(s.index.byMethod["initialize"]) > 0 && (k.revision != "" || m.Method == "server/discover")
	switch {
	case probe && (e == nil || e.cues[0].Call.Response == nil || e.cues[0].refused()):
		if m.Method != "server/discover" {
			s.turnedAway.Add(1)
		}
		c.reply(b, failure{code: wire.CodeMethodNotFound, text: "the recorded conversation begins with initialize"}.response(m.ID))
	case e != nil:
		c.start(c.progress.take(e), m, b)
	case m.Method == "ping" && k.revision == "":
		c.reply(b, wire.BuildResult(m.ID, "{}"))
	default:
		c.miss(m.ID, b, s.explain(k))
	}
}

func (c *Conn) find(k key) *entry {
	if e := c.server.index.entries[k]; e != nil {
		return e
	}
	e, byOrder := c.server.index.redacted.find(k, c.secrets)
	if byOrder {
		c.server.options.Log.Warn().Msgf("several recorded calls differ only in a redacted value, "+
			"so this %s is taken for the next of them, %s", k.method, c.server.place(e))
	}
	return e
}

func (c *Conn) cancel(id wire.ID) {
	for p := range c.plays {
		if p.id.Key() != id.Key() {
			continue
		}
		// If the recorded server answered in spite of a cancellation, so does this one.
		if call := p.cue.call(); transcript.GaveUp(call) && call.Response != nil {
			p.cancelled = true
			c.advance(p)
		} else {
			c.finish(p)
		}
	}
}

func (c *Conn) miss(id wire.ID, b *batch, f failure) {
	c.server.misses.Add(1)
	if id == "" {
		c.server.options.Log.Error().Msg(f.text) // any other miss is told as a finding
	}
	f.data = append(f.data, `"miss":true`)
	c.reply(b, f.response(id))
}

// batch gathers the responses to a batch, which go out together.
type batch struct {
	open      int
	responses []string
}

func (b *batch) expect() {
	if b != nil {
		b.open++
	}
}

// reply settles a request, which may be part of a batch. An empty response means that there will be none.
func (c *Conn) reply(b *batch, response string) {
	if b == nil {
		c.send(response)
		return
	}
	if response != "" {
		b.responses = append(b.responses, response)
	}
	b.open--
	if b.open == 0 && len(b.responses) > 0 {
		c.send("[" + strings.Join(b.responses, ",") + "]")
	}
}

func (c *Conn) send(message string) {
	if message != "" && !c.closed {
		c.queue = append(c.queue, message)
		c.changed.Broadcast()
	}
}
