// Package demo is the practice server. Unless a bug is planted in it, it keeps every rule of every known revision whatever
// it is sent, so that a finding against it is a mistake in the checks.
package demo

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Server holds what its sessions share. The zero value is a sound server.
type Server struct {
	StateFile string // where the shared-state bug keeps its value
	Shapes    bool   // it also has a tool for each shape of result

	counter  atomic.Int64
	bugs     []string
	bugState bugState
}

// ServeStdio serves one session until in ends.
func (s *Server) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	var mu sync.Mutex
	var failed error
	session := s.newSession(ctx, func(message string) {
		mu.Lock()
		defer mu.Unlock()
		if failed == nil {
			_, failed = io.WriteString(out, message+"\n")
		}
	})
	lines := bufio.NewReaderSize(in, 64<<10)
	for {
		line, err := lines.ReadString('\n')
		session.receive(line)
		if err != nil {
			session.finish()
			if session.called.Load() && s.has("linger") {
				time.Sleep(time.Minute)
			}
			if errors.Is(err, io.EOF) {
				err = nil
			}
			return errors.Join(err, failed)
		}
	}
}
