package proxy

import (
	"io"
	"os"
)

func hungUp(io.Writer) bool { return false }

func hasInput(*os.File) bool { return false }

func awaitInput(*os.File) {}

func openTerminal() (*os.File, *os.File, error) { return nil, nil, errNoTerminal }
