package gauntlet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
)

// relaySession is the gauntlet's end of one start of {server}.
type relaySession struct {
	frameConn
	input *io.PipeWriter
}

// serve runs one session for a relay.
func (s *stage) serve(conn net.Conn) {
	in, input := io.Pipe()
	r := &relaySession{frameConn{Conn: conn}, input}
	s.relay.Store(r)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	stop := context.AfterFunc(s.ctx, func() { conn.Close() })
	defer stop()
	s.work.Go(func() {
		s.feed(r)
		s.holdSessionOpen()
		input.Close()
		cancel()
	})
	var out io.Writer = dataWriter{&r.frameConn}
	if s.examining {
		out = errorHidingWriter{dataWriter{&r.frameConn}}
	}
	code, err := s.rig.ServeStdio(ctx, in, out)
	if err != nil {
		code = 2
		err = r.send(stderrChannel, fmt.Appendln(nil, "mcpmitm:", err))
	}
	_ = errors.Join(err, r.send(exitChannel, []byte{byte(code)}), in.Close(), conn.Close()) // the relay may be gone already
}

// feed passes on a relay's input until the relay is gone. Where a request may be put in between, it passes whole lines.
func (s *stage) feed(r *relaySession) {
	var pending []byte
	for {
		_, data, err := r.receive()
		if err != nil {
			return
		}
		pending = append(pending, data...)
		n := len(pending)
		if s.examining && len(data) > 0 {
			n = bytes.LastIndexByte(pending, '\n') + 1
		}
		if n > 0 {
			_, _ = r.input.Write(pending[:n]) // it fails once the session is over
		}
		pending = pending[n:]
		if len(data) == 0 {
			s.holdSessionOpen()
			r.input.Close()
		}
	}
}

// inject sends a request as if it were the relay's.
func (s *stage) inject(r *relaySession, request string) {
	s.work.Go(func() { _, _ = io.WriteString(r.input, request+"\n") }) // if it fails, the missing answer shows that
}

// errorHidingWriter hides from the proxy that a client has gone.
type errorHidingWriter struct{ dataWriter }

func (h errorHidingWriter) Write(p []byte) (int, error) {
	_, _ = h.dataWriter.Write(p)
	return len(p), nil
}

// serverLog gives the server's stderr to the latest relay.
type serverLog struct{ *stage }

func (l serverLog) Write(p []byte) (int, error) {
	if r := l.relay.Load(); r != nil {
		return len(p), r.send(stderrChannel, p)
	}
	return len(p), nil
}
