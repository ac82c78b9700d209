package proxy

import (
	"context"
	"io"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ServeStdio runs one session for a client that writes lines to in and reads them from out. It returns the server's exit
// status once the server has ended and all that it sent has been delivered. If out can be closed, it is closed when the
// server's output ends. A read from in may still be pending then; close in to end it.
func (p *Proxy) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) (int, error) {
	c, err := p.begin(wire.Stdio, false, nil, func(l *link) end { return p.newStdioEnd(l, wire.Client, in, out) })
	if err != nil {
		return 0, err
	}
	return c.run(ctx).Code, nil
}

// stdioEnd is a peer that speaks in lines over a pair of byte streams.
type stdioEnd struct {
	halfDuplex
	r io.Reader
}

func (p *Proxy) newStdioEnd(l *link, side wire.Side, r io.Reader, w io.Writer) *stdioEnd {
	closeWrite := func() error {
		switch w := w.(type) {
		case halfCloser:
			return w.CloseWrite()
		case io.Closer:
			return w.Close()
		}
		return nil
	}
	return &stdioEnd{halfDuplex{p, l, side, p.newOutlet(w, p.ctx.Done()), closeWrite}, r}
}

func (s *stdioEnd) send(pk *mutate.Packet) (string, bool) {
	ok := s.out.usable()
	s.out.addStyled(line(pk), pk.Style)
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
	case pk.Style.CRLF || from == wire.Stdio && strings.HasSuffix(raw, "\r"):
		return wire.OneLine(raw) + "\r\n"
	}
	return wire.OneLine(raw) + "\n"
}

func (s *stdioEnd) deaf() bool { return !s.out.usable() || hungUp(s.out.w) }

func (s *stdioEnd) read() {
	f := framer{split: wire.Lines{}, limit: s.p.opts.MaxMessage + 1}
	buf := make([]byte, 64<<10)
	var origins []*mutate.Origin
	for {
		n, err := s.r.Read(buf)
		frames := f.feed(buf[:n])
		if err != nil {
			frames = append(frames, f.rest()...)
		}
		origins = origins[:0]
		for _, fr := range frames {
			origins = append(origins, s.origin(fr))
		}
		s.forward(&f, frames, origins)
		clear(origins)
		if err != nil {
			return
		}
	}
}

func (s *stdioEnd) origin(f frame) *mutate.Origin {
	var o *mutate.Origin
	if payload, whole := strings.CutSuffix(f.text, "\n"); f.oversize == 0 {
		o = newOrigin(s.side, payload, f.text)
	} else if o = unread(s.side, f.oversize); whole {
		o.Event.Size--
	}
	o.Event.Unterminated = f.unterminated
	return o
}

// forward is one step for all that one read brought, so that it leaves in one write. Between two byte streams, the start
// of a line goes ahead of its end unless a fault might want the line.
func (s *stdioEnd) forward(f *framer, frames []frame, origins []*mutate.Origin) {
	p, l := s.p, s.link
	p.lock()
	if l.ended {
		p.unlock(nil)
		return
	}
	wasIdle := p.engine.Idle()
	var out *outlet
	if l.Client == wire.Stdio && l.Server == wire.Stdio {
		out = l.portTo(s.side.Other()).(end).outlet()
	}
	for i, fr := range frames {
		if out != nil && fr.begun() {
			p.witness(l, p.route(l, origins[i]), out.usable())
			out.addPart(fr.text[fr.sent:], true)
		} else {
			s.receive(origins[i])
		}
	}
	direct := out != nil && p.engine.Idle()
	if part := f.ahead(direct); part != "" && out != nil {
		out.addPart(part, false)
	}
	if direct && wasIdle {
		p.events.recycle(origins)
	}
	s.pass()
}
