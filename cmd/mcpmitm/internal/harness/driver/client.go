// Package driver is the MCP client with which mcpmitm drives a server, in any revision. Whatever the server does, every
// wait ends within the timeout. It reports what happened and leaves judging to its callers.
package driver

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Conn carries one message a call. A proxy.Conn is one.
type Conn interface {
	Read() ([]byte, error)
	Write([]byte) error
	Close() error
}

// The reasons, beside its context ending, for which a request has no answer.
var (
	ErrTimeout = errors.New("no answer in time")
	ErrClosed  = errors.New("the connection ended")
	ErrBusy    = errors.New("the server is busy")
)

// ErrRefused is an error response to a request that the driver made for itself.
var ErrRefused = errors.New("the server refused")

// Options say how a Client behaves.
type Options struct {
	Revision  wire.Revision       // to offer; empty for the newest that the server speaks
	Timeout   time.Duration       // for each call
	Once      bool                // Connect does not wait for a server that cannot be reached
	OnMessage func(*wire.Message) // sees all that the server sends, one at a time, before any caller does
	Secrets   *secret.Set         // are masked in what is meant for a person; may be nil

	// Answer responds to the server's requests; nil for the package's Answer. It must not block: if it returns "", its owner
	// sends the response later.
	Answer func(*wire.Message) string
	// Declare returns the client's capabilities in a revision, as JSON; nil declares none.
	Declare func(wire.Revision) string
	// ProbeTimeout is how long Connect waits to learn whether the server is of the stateless era; zero for Timeout.
	ProbeTimeout time.Duration
}

// Client is one session. It is safe for concurrent use once the handshake is over.
type Client struct {
	Conn         Conn
	Revision     wire.Revision // as agreed
	Capabilities string        // the server's, as JSON

	options Options
	lastID  atomic.Int64
	done    chan struct{} // closed when reading ends
	wake    chan struct{}
	loops   sync.WaitGroup
	closing sync.Once

	mu      sync.Mutex
	pending sessions.Ledger[*Pending]
	outbox  []string
	flushes []chan struct{} // closed once what is now in outbox has been written
}

// New starts a client on conn, and sends nothing. Connect is New with a handshake.
func New(conn Conn, options Options) *Client {
	if options.Answer == nil {
		options.Answer = Answer
	}
	c := &Client{
		Conn: conn, Revision: options.Revision, options: options,
		done: make(chan struct{}), wake: make(chan struct{}, 1),
	}
	c.pending.MaxOpen = math.MaxInt // a request that was forgotten would look like a hang
	c.loops.Go(c.read)
	c.loops.Go(c.write)
	return c
}

// Done is closed once the server's side of the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close ends the session and waits for it to end. It may be called again.
func (c *Client) Close() {
	c.closing.Do(func() { _ = c.Conn.Close() }) // the pipeline records how it ended
	c.loops.Wait()
}

// Send queues any bytes as one message. It never blocks, even if the server has stopped reading.
func (c *Client) Send(raw string) {
	c.mu.Lock()
	c.outbox = append(c.outbox, raw)
	c.mu.Unlock()
	c.wakeWriter()
}

// Flush waits, for at most a limit, until all that has been queued is written. Close does not.
func (c *Client) Flush(limit time.Duration) {
	written := make(chan struct{})
	c.mu.Lock()
	c.flushes = append(c.flushes, written)
	c.mu.Unlock()
	c.wakeWriter()
	select {
	case <-written:
	case <-c.done:
	case <-time.After(limit):
	}
}

func (c *Client) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Client) write() {
	for {
		select {
		case <-c.done:
			return
		case <-c.wake:
		}
		c.mu.Lock()
		queued, flushes := c.outbox, c.flushes
		c.outbox, c.flushes = nil, nil
		c.mu.Unlock()
		for _, raw := range queued {
			_ = c.Conn.Write([]byte(raw)) // the reader sees a connection end, and a lost request times out
		}
		for _, written := range flushes {
			close(written)
		}
	}
}

func (c *Client) read() {
	defer close(c.done)
	for {
		raw, err := c.Conn.Read()
		if err != nil {
			return
		}
		whole := wire.Parse(string(raw))
		for _, m := range whole.Parts() {
			if c.options.OnMessage != nil {
				c.options.OnMessage(&m)
			}
			if m.Kind == wire.Request {
				c.answer(&m)
			} else if m.ID != "" && m.Method == "" {
				c.deliver(m)
			}
		}
	}
}

func (c *Client) answer(request *wire.Message) {
	if response := c.options.Answer(request); response != "" {
		c.Send(response)
	}
}

// declared returns the client's own capabilities.
func (c *Client) declared() string {
	if c.options.Declare == nil {
		return "{}"
	}
	return c.options.Declare(c.Revision)
}

// Answer returns the response to a request of the server. A client that declares no capabilities serves only ping.
func Answer(request *wire.Message) string {
	if request.Method == "ping" {
		return wire.BuildResult(request.ID, "{}")
	}
	return wire.BuildError(request.ID, wire.CodeMethodNotFound, "this client serves only ping", "")
}
