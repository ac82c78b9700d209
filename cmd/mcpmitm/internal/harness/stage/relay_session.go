package stage

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/mcpmitm/mcpmitm/proxy"
)

// relaySession is the stage's end of one start of {server}.
type relaySession struct {
	frameConn
	session *proxy.RelayedSession
	end     context.CancelFunc
	input   *io.PipeWriter
	pending []byte // of the input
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
	s.openSessions.Add(1)
	defer s.openSessions.Add(-1)
	in, input := io.Pipe()
	r := &relaySession{frameConn: frameConn{Conn: conn}, input: input}
	client := proxy.RelayedClient{In: in, Out: channelWriter{&r.frameConn, dataChannel}, Stderr: channelWriter{&r.frameConn, stderrChannel}}
	if s.examining() {
		client.Out = errorHidingWriter{channelWriter{&r.frameConn, dataChannel}}
	}
	if s.config.Patient {
		client.MayYetStop = s.clientMayYetStop
	}
	session, err := s.OpenRelayed(client)
	if err != nil {
		fmt.Fprintln(client.Stderr, "mcpmitm:", err)
		_ = r.send(exitChannel, []byte{2}) // the relay may be gone already
		_, _ = io.Copy(io.Discard, conn)   // as below
		return
	}
	ctx, end := context.WithCancel(s.ctx)
	defer end()
	r.session, r.end = session, end
	s.relay.Store(r)
	var feeding sync.WaitGroup
	feeding.Go(func() { s.feed(r) })
	exit := session.Serve(ctx)
	in.Close()
	_ = r.send(exitChannel, []byte{byte(exit.Code)}) // the relay may be gone already
	// The relay hangs up first: closing with its input unread would reset the connection, and could lose the last frames.
	feeding.Wait()
}

// feed passes on what a relay sends, until the relay is gone.
func (s *Stage) feed(r *relaySession) {
	for {
		c, payload, err := r.receive()
		switch {
		case err != nil:
			s.holdSessionOpen()
			if !s.clearing.Load() {
				r.session.Signal(os.Kill, true) // nothing else ends a relay before its server
			}
			r.input.Close()
			r.end()
			return
		case c == dataChannel:
			s.passInput(r, payload)
		case c == signalChannel:
			s.passSignal(r, syscall.Signal(payload[0]), payload[1] == 1)
		case c == unheardChannel:
			s.holdSessionOpen()
			r.end()
		}
	}
}

// passInput passes only whole lines where a request may be put in between.
func (s *Stage) passInput(r *relaySession, data []byte) {
	r.pending = append(r.pending, data...)
	n := len(r.pending)
	if s.examining() && len(data) > 0 {
		n = bytes.LastIndexByte(r.pending, '\n') + 1
	}
	if n > 0 {
		_, _ = r.input.Write(r.pending[:n]) // it fails once the session is over
	}
	r.pending = r.pending[n:]
	if len(data) == 0 {
		s.holdSessionOpen()
		r.input.Close()
	}
}

// passSignal ends the session of a server that has no process to signal.
func (s *Stage) passSignal(r *relaySession, sig syscall.Signal, toGroup bool) {
	s.holdSessionOpen()
	passed := r.session.Signal(sig, toGroup)
	ending := sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT
	if ending && !passed {
		r.end()
	}
}

// errorHidingWriter hides from the proxy that a client has gone.
type errorHidingWriter struct{ channelWriter }

func (h errorHidingWriter) Write(p []byte) (int, error) {
	_, _ = h.channelWriter.Write(p)
	return len(p), nil
}
