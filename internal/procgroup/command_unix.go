//go:build unix

package procgroup

import (
	"os/exec"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Shell returns the command with which the system's shell runs a line.
func Shell(line string) []string { return []string{"/bin/sh", "-c", line} }

// ShellLine returns the line with which Shell runs a command.
func ShellLine(argv []string) string { return human.ShellJoin(argv...) }

func fitToSystem(*exec.Cmd) error { return nil }
