package stage

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
)

// relaySession is the stage's end of one start of {server}.
type relaySession struct {
	frameConn
	input *io.PipeWriter
}

// openRelays writes {server}. Any user of the machine can reach its port, so a relay must know a token from a private file.
func (s *Stage) openRelays() (err error) {
	s.relays, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.token = rand.Text()
	ticket := filepath.Join(s.dir, "ticket")
	err = os.WriteFile(ticket, []byte(s.relays.Addr().String()+" "+s.token), 0o600)
	if err != nil {
		return err
	}
	s.Server, err = writeServer(s.dir, s.config.Self, RelayCommand, ticket)
	return err
}

func (s *Stage) acceptRelays() {
	for {
		conn, err := s.relays.Accept()
		if err != nil {
			return
		}
		s.work.Go(func() {
			defer conn.Close()
			stop := context.AfterFunc(s.ctx, func() { conn.Close() })
			defer stop()
			if s.admits(conn) {
				s.serve(conn)
			}
		})
	}
}

func (s *Stage) admits(conn net.Conn) bool {
	said := make([]byte, len(s.token))
	_, err := io.ReadFull(conn, said)
	return err == nil && subtle.ConstantTimeCompare(said, []byte(s.token)) == 1
}

// serve runs one session for a relay.
func (s *Stage) serve(conn net.Conn) {
	in, input := io.Pipe()
	r := &relaySession{frameConn{Conn: conn}, input}
	s.relay.Store(r)
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.work.Go(func() {
		s.feed(r)
		s.holdSessionOpen()
		input.Close()
		cancel()
	})
	var out io.Writer = dataWriter{&r.frameConn}
	if s.examining() {
		out = errorHidingWriter{dataWriter{&r.frameConn}}
	}
	code, err := s.ServeStdio(ctx, in, out)
	if err != nil {
		code = 2
		err = r.send(stderrChannel, fmt.Appendln(nil, "mcpmitm:", err))
	}
	_ = errors.Join(err, r.send(exitChannel, []byte{byte(code)}), in.Close()) // the relay may be gone already
	// The relay hangs up first: closing with its input unread would reset the connection, and could lose the last frames.
	<-ctx.Done()
}

// feed passes on a relay's input until the relay is gone. Where a request may be put in between, it passes whole lines.
func (s *Stage) feed(r *relaySession) {
	var pending []byte
	for {
		_, data, err := r.receive()
		if err != nil {
			return
		}
		pending = append(pending, data...)
		n := len(pending)
		if s.examining() && len(data) > 0 {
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

// errorHidingWriter hides from the proxy that a client has gone.
type errorHidingWriter struct{ dataWriter }

func (h errorHidingWriter) Write(p []byte) (int, error) {
	_, _ = h.dataWriter.Write(p)
	return len(p), nil
}

// serverLog gives the server's stderr to the latest relay.
type serverLog struct{ *Stage }

func (l serverLog) Write(p []byte) (int, error) {
	if r := l.relay.Load(); r != nil {
		return len(p), r.send(stderrChannel, p)
	}
	return len(p), nil
}
