package main

import (
	"os"
	"syscall"
)

// passedSignals are handed on to a stdio server.
var passedSignals = []os.Signal{os.Interrupt, syscall.SIGTERM}

// stdout is standard output as the client's half of a connection.
type stdout struct{ *os.File }
