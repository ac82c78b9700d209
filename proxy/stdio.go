package proxy

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ServeStdio runs one session for a client that writes lines to in and reads them from out. It returns the server's exit
// status once the server has ended and all that it sent has been delivered. If out can be closed, it is closed when the
// server's output ends. A read from in may still be pending then; close in to end it. If in has a CloseRead method,
// that is called once a write to the server's stdin has met a broken pipe.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) (int, error) {
	c, err := p.begin(wire.Stdio, false, nil, nil, func(s *session) end { return p.newStdioEnd(s, wire.Client, in, out) })
	if err != nil {
		return 0, err
	}
	return c.run(ctx).Code, nil
}

// stdioEnd is a peer that speaks in lines over a pair of byte streams.
type stdioEnd struct {
	endBase
	r io.Reader
}

// readHalfCloser is a stream whose writer can be made to meet a broken pipe.
type readHalfCloser interface{ CloseRead() error }

func (p *Proxy) newStdioEnd(s *session, side wire.Side, r io.Reader, w io.Writer) *stdioEnd {
	closeWrite := func() error {
		switch w := w.(type) {
		case halfCloser:
			return w.CloseWrite()
		case io.Closer:
			return w.Close()
		}
		return nil
	}
	out := p.newWriteQueue(w, p.ctx.Done())
	if side == wire.Client {
		s.stdioToClient = out
	} else {
		s.stdioToServer = out
	}
	return &stdioEnd{endBase{p, s, side, out, closeWrite}, r}
}

func (e *stdioEnd) send(pk *mutate.Packet) (string, bool) {
	ok := e.out.usable()
	e.out.addStyled(line(pk), pk.Style)
	return "", ok
}

// line frames a packet for stdio.
func line(pk *mutate.Packet) string {
	raw, from := pk.Message.Raw, pk.Link.Client
	if pk.From == wire.Server {
		from = pk.Link.Server
	}
	switch {
	case len(pk.Faults) == 0 && from == wire.Stdio && pk.Origin != nil && pk.Origin.Frame != "":
		return pk.Origin.Frame
	case pk.Style.Partial:
		return wire.OneLine(raw[:len(raw)/2])
	case from == wire.Stdio && !pk.Style.CRLF && !strings.Contains(raw, "\n"): // a CR that the sender put there stays
		return raw + "\n"
	case pk.Style.CRLF || from == wire.Stdio && strings.HasSuffix(raw, "\r"):
		return wire.OneLine(raw) + "\r\n"
	}
	return wire.OneLine(raw) + "\n"
}

func (e *stdioEnd) stoppedReading() bool { return !e.out.usable() || hungUp(e.out.w) }

func (e *stdioEnd) read() {
	f := framing.Framer{Split: wire.Lines{}, Limit: e.p.opts.MaxMessage + 1}
	f.Outlines = e.session.bytesTo(e.side.Other()) == nil
	buf := make([]byte, 64<<10)
	var messages []wire.Message
	for {
		n, err := e.r.Read(buf)
		frames := f.Feed(buf[:n])
		if err != nil {
			frames = append(frames, f.Rest()...)
		}
		messages = messages[:0]
		for i := range frames {
			messages = append(messages, parseLine(&frames[i]))
		}
		heard := e.forward(&f, frames, messages)
		// Or a large message would stay in memory until the next.
		clear(frames)
		clear(messages)
		if err != nil {
			return
		}
		if r, ok := e.r.(readHalfCloser); ok && !heard {
			e.breakPipe(r)
			return
		}
	}
}

func parseLine(f *framing.Frame) wire.Message {
	if f.Oversize > 0 {
		return wire.Message{Kind: wire.Unread}
	}
	return wire.Parse(strings.TrimSuffix(f.Text, "\n"))
}

func (e *stdioEnd) origin(f *framing.Frame, m *wire.Message) *mutate.Origin {
	var o *mutate.Origin
	switch {
	case f.Oversize == 0:
		o = originOf(e.side, *m, f.Text)
	case strings.HasSuffix(f.Text, "\n"):
		o = unread(e.side, f.Oversize-1) // the newline is no part of the message
	default:
		o = unread(e.side, f.Oversize)
	}
	o.Event.Unterminated = f.Unterminated
	return o
}

// isPlainLine reports whether a line's message is all that its event has to tell.
func isPlainLine(f *framing.Frame, m *wire.Message) bool {
	return m.IsJSON() && !f.Unterminated && eventSize+len(m.Raw) < largeEvent
}

// forward is one step for all that one read brought, so that it leaves in one write. Between two byte streams, bytes pass
// as they come, whole line or not, unless a fault might want the line. It returns false if the receiver has closed its end.
func (e *stdioEnd) forward(f *framing.Framer, frames []framing.Frame, messages []wire.Message) (heard bool) {
	p, s := e.p, e.session
	p.lock()
	defer p.unlock()
	p.events.waitForRoom(s)
	if s.ended {
		return true
	}
	direct := s.bytesTo(e.side.Other())
	now := time.Now() // plain lines share it, until another event may have come between them
	for i := range frames {
		waited := p.waitInBurst(s)
		if waited {
			now = time.Now()
		}
		if s.ended {
			return true
		}
		fr, m := &frames[i], &messages[i]
		unwanted := p.engine.Idle() && s.resends == nil // a late answer to a resend is wanted too
		passes := direct != nil && (unwanted || fr.Begun())
		if passes && direct.usable() && isPlainLine(fr, m) {
			p.recordPlainLine(s, e.side, m, now)
			direct.addPart(fr.Text[fr.Sent:], true)
			continue
		}
		switch o := e.origin(fr, m); {
		case passes:
			p.recordOnly(s, p.identify(s, o), direct.usable())
			direct.addPart(fr.Text[fr.Sent:], true)
		case fr.Oversize > 0:
			p.dropUnread(s, o, fr.Outline)
		default:
			s.receive(o)
		}
		now = time.Now()
	}
	part := f.Ahead(direct != nil && p.engine.Idle() && !s.resends.pending())
	if part != "" && direct != nil {
		direct.addPart(part, false)
	}
	e.waitPassedOn()
	return direct == nil || direct.err == nil || !errors.Is(direct.err, syscall.EPIPE)
}

// breakPipe makes the peer's next write fail as the proxy's did.
func (e *stdioEnd) breakPipe(r readHalfCloser) {
	e.p.lock()
	defer e.p.unlock()
	e.session.brokenPipes = append(e.session.brokenPipes, e.side)
	_ = r.CloseRead() // it is read no more in any case
}
