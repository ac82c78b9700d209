package testkit

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"
	"time"
)

// Buffer collects output that is read while it is being written.
type Buffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

// Listener is a running program that has printed "listening on URL".
type Listener struct {
	URL    string
	Cmd    *exec.Cmd
	Stderr *Buffer
	done   chan struct{}
}

var listening = regexp.MustCompile(`listening on (\S+)\s`)

// Listen starts mcpmitm with arguments that make it listen, and waits until it does.
// It lasts as long as the test, since parallel subtests that share it may wait longer than Patience for their turn.
func Listen(t testing.TB, args ...string) *Listener {
	t.Helper()
	return Start(t, command(t.Context(), t, append([]string{Binary(t)}, args...)))
}

// Start starts a prepared command and waits until it listens. It is stopped when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Listener {
	t.Helper()
	l := &Listener{Cmd: cmd, Stderr: &Buffer{}, done: make(chan struct{})}
	cmd.Stderr = l.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(l.done)
		_ = cmd.Wait() // Stop reports the status
	}()
	t.Cleanup(func() { l.Stop() })
	Eventually(t, "a listener", func() bool {
		select {
		case <-l.done:
			t.Fatalf("%v ended without listening:\n%s", cmd.Args, l.Stderr)
		default:
		}
		return listening.MatchString(l.Stderr.String())
	})
	l.URL = listening.FindStringSubmatch(l.Stderr.String())[1]
	return l
}

// Stop interrupts the program, waits for it, and returns its exit status.
func (l *Listener) Stop() int {
	_ = l.Cmd.Process.Signal(os.Interrupt) // it may have ended by itself
	overdue := time.AfterFunc(Patience, func() { _ = l.Cmd.Process.Kill() })
	defer overdue.Stop()
	<-l.done
	return l.Cmd.ProcessState.ExitCode()
}
