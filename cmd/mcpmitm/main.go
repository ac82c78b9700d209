// Mcpmitm is a man-in-the-middle proxy for the Model Context Protocol. This package parses the command line, wires the
// other packages together and exits; it alone reads the environment.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/lossy"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// exitStatus is the error of a command that has already told the user what went wrong.
type exitStatus int

// The exit statuses beside 0.
const (
	exitFindings exitStatus = 1
	exitFailed   exitStatus = 2
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	a := &app{stderr: lossy.New(os.Stderr), secrets: secret.NewSet()}
	err := rootCommand(a).Execute()
	status, explained := errors.AsType[exitStatus](err)
	if err != nil && !explained {
		status = exitFailed
		a.secrets.AddCommand(os.Args) // the error may quote a word that was never understood
		fmt.Fprintln(a.stderr, "mcpmitm:", human.Printable(a.secrets.Mask(err.Error())))
	}
	a.finishSignIns()
	a.stderr.Close()
	os.Exit(int(status))
}
