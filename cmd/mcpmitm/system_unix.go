//go:build unix

package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// passedSignals are handed on to a stdio server.
var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// stdin and stdout are the two halves of the client's connection.
type (
	stdin  struct{ *os.File }
	stdout struct{ *os.File }
)

func (s stdin) CloseRead() error { return closeStandard(s.File, syscall.Stdin) }
func (s stdout) Close() error    { return closeStandard(s.File, syscall.Stdout) }

// closeStandard lets the client see a stream's end, and keeps its descriptor from being given to the next file that is opened.
func closeStandard(f *os.File, descriptor int) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return f.Close()
	}
	defer null.Close()
	return unix.Dup2(int(null.Fd()), descriptor)
}
