package proxy

import (
	"io"
	"os"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

func hungUp(io.Writer) bool { return false }

func openTerminal() (*os.File, *os.File, error) {
	return nil, nil, flagerr.Errorf("pty", "--pty is not available on Windows; leave it out")
}
