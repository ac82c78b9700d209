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

const (
	tool       = "add_numbers"
	initialize = `{"protocolVersion":"` + string(wire.Nov25) + `","capabilities":{},"clientInfo":{"name":"mcpmitm-demo","version":"1"}}`
)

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

func (s *Sum) settle(result string, err error) {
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
	l := listen(conn)
	defer l.close()
	o := Outcome{Sums: []Sum{{A: 2, B: 3}, {A: 10, B: 20}, {A: 100, B: 200}}}
	var err error
	if kind == Naive {
		err = (&naive{line: l, patience: patience}).add(ctx, o.Sums)
	} else {
		h := &hardened{line: l, patience: patience}
		err = h.add(ctx, o.Sums)
		o.Strays = h.strays
	}
	if err != nil {
		return Outcome{}, fmt.Errorf("the handshake failed: %w", err)
	}
	return o, nil
}

// line is what the two clients share: a connection whose responses can be waited for.
type line struct {
	conn     proxy.Conn
	messages chan wire.Message
}

func listen(conn proxy.Conn) *line {
	l := &line{conn, make(chan wire.Message)}
	go func() {
		defer close(l.messages)
		for {
			raw, err := conn.Read()
			if err != nil {
				return
			}
			l.messages <- wire.Parse(string(raw))
		}
	}()
	return l
}

func (l *line) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		l.conn.Close()
	}()
	for range l.messages {
	}
	<-closed
}

// send writes a message whose members, beside jsonrpc, are given as a format.
func (l *line) send(format string, args ...any) error {
	err := l.conn.Write(fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+`}`, args...))
	if errors.Is(err, io.ErrClosedPipe) {
		return errClosed
	}
	return err
}

func (l *line) request(id wire.ID, method, params string) error {
	return l.send(`"id":%s,"method":%q,"params":%s`, id, method, params)
}

func (l *line) initialized() error { return l.send(`"method":"notifications/initialized"`) }

// response returns the next response, and answers the server's own requests meanwhile. A nil timeout never fires.
func (l *line) response(ctx context.Context, timeout <-chan time.Time) (wire.Message, error) {
	for {
		var m wire.Message
		var open bool
		select {
		case m, open = <-l.messages:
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
			err = l.send(`"id":%s,"result":{}`, m.ID)
		case m.Kind == wire.Request:
			err = l.send(`"id":%s,"error":{"code":-32601,"message":"method not found"}`, m.ID)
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
