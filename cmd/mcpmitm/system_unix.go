//go:build unix

package main

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// passedSignals are handed on to a stdio server.
var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

// stdout is standard output as the client's half of a connection.
type stdout struct{ *os.File }

// Close lets the client see the end, and keeps descriptor 1 from being given to the next file that is opened.
func (s stdout) Close() error {
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return s.File.Close()
	}
	defer null.Close()
	return unix.Dup2(int(null.Fd()), syscall.Stdout)
}
