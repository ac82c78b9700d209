package proxy

import (
	"errors"
	"io"
	"os"
)

func hungUp(io.Writer) bool { return false }

func openTerminal() (*os.File, *os.File, error) {
	return nil, nil, errors.New("--pty is not available on Windows; leave it out")
}
