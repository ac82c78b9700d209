// Package tour holds two small clients, one naive and one hardened, and the tour that puts both through the same
// faults. Whatever it prints is what the clients really got.
package tour

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Kind names one of the two clients.
type Kind string

// The clients.
const (
	Naive    Kind = "naive"
	Hardened Kind = "hardened"
)

const tool = "add_numbers"

// Both clients open with a handshake, in the newest revision that has one.
var initialize = `{"protocolVersion":"` + string(wire.LatestWith(wire.Handshake)) +
	`","capabilities":{},"clientInfo":{"name":"mcpmitm-demo","version":"1"}}`

var (
	errSlow    = errors.New("no answer in time")
	errClosed  = errors.New("the connection ended")
	errWaiting = errors.New("still waiting")
)

// Sum is one question to the server, and what the client took for its answer.
type Sum struct {
	A, B   int
	Answer string
	Err    error
}

// Right reports whether the client ended up with the true sum.
func (s Sum) Right() bool { return s.Err == nil && s.Answer == strconv.Itoa(s.A+s.B) }

func (s Sum) String() string {
	if s.Err != nil {
		return human.Printable(fmt.Sprintf("%d + %d: %v", s.A, s.B, s.Err))
	}
	return fmt.Sprintf("%d + %d = %s", s.A, s.B, human.Printable(human.Clip(s.Answer, 200)))
}

func (s Sum) params() string {
	return fmt.Sprintf(`{"name":%q,"arguments":{"a":%d,"b":%d}}`, tool, s.A, s.B)
}

// take keeps what a call returned as the answer.
func (s *Sum) take(result string, err error) {
	text := gjson.Get(result, "content.0.text")
	switch {
	case err != nil:
		s.Err = err
	case gjson.Get(result, "isError").Bool():
		s.Err = fmt.Errorf("the tool failed: %s", human.Clip(text.Str, 200))
	case text.Type != gjson.String:
		s.Err = errors.New("the result has no text")
	default:
		s.Answer, s.Err = text.Str, nil
	}
}

// Outcome is what one client made of its three sums.
type Outcome struct {
	Sums   []Sum
	Strays int // responses that it discarded
}

// Add has a client ask the server for three sums. Patience is how long it waits for one answer before it does whatever
// it does about slow ones. Add closes conn, and fails only if the handshake does.
func Add(ctx context.Context, kind Kind, conn proxy.Conn, patience time.Duration) (Outcome, error) {
	c := listen(conn)
	defer c.close()
	o := Outcome{Sums: []Sum{{A: 2, B: 3}, {A: 10, B: 20}, {A: 100, B: 200}}}
	var err error
	if kind == Naive {
		err = (&naive{connection: c, patience: patience}).add(ctx, o.Sums)
	} else {
		h := &hardened{connection: c, patience: patience}
		err = h.add(ctx, o.Sums)
		o.Strays = h.strays
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("the handshake failed: %w", err)
	}
	return o, nil
}

// connection is the code that the two clients share: it sends messages and waits for responses.
type connection struct {
	conn     proxy.Conn
	messages chan wire.Message
}

func listen(conn proxy.Conn) *connection {
	c := &connection{conn, make(chan wire.Message)}
	go func() {
		defer close(c.messages)
		for {
			raw, err := conn.Read()
			if err != nil {
				return
			}
			c.messages <- wire.Parse(string(raw))
		}
	}()
	return c
}

func (c *connection) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		c.conn.Close()
	}()
	for range c.messages {
	}
	<-closed
}

func (c *connection) send(message string) error {
	err := c.conn.Write([]byte(message))
	if errors.Is(err, io.ErrClosedPipe) {
		return errClosed
	}
	return err
}

func (c *connection) request(id wire.ID, method, params string) error {
	return c.send(wire.BuildRequest(id, method, params))
}

func (c *connection) initialized() error {
	return c.send(wire.BuildNotification("notifications/initialized", ""))
}

// response returns the next response, and answers the server's own requests meanwhile. A nil timeout never fires.
func (c *connection) response(ctx context.Context, timeout <-chan time.Time) (wire.Message, error) {
	for {
		var m wire.Message
		var open bool
		select {
		case m, open = <-c.messages:
		case <-timeout:
			return m, errSlow
		case <-ctx.Done():
			return m, errWaiting
		}
		var err error
		switch {
		case !open:
			err = errClosed
		case m.Kind == wire.Response:
			return m, nil
		case m.Kind == wire.Request && m.Method == "ping":
			err = c.send(wire.BuildResult(m.ID, "{}"))
		case m.Kind == wire.Request:
			err = c.send(wire.BuildError(m.ID, wire.CodeMethodNotFound, "method not found", ""))
		}
		if err != nil {
			return m, err
		}
	}
}

func resultOf(m wire.Message) (string, error) {
	if m.Error != "" {
		return "", fmt.Errorf("error %s: %s", gjson.Get(m.Error, "code"), human.Clip(gjson.Get(m.Error, "message").Str, 200))
	}
	return m.Result, nil
}
