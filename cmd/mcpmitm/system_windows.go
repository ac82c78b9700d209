package main

import (
	"os"
	"syscall"
)

// passedSignals are handed on to a stdio server.
var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// stdin and stdout are the two halves of the client's connection.
type (
	stdin  struct{ *os.File }
	stdout struct{ *os.File }
)
