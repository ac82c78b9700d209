//go:build unix

package stage

import (
	"os/exec"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// shieldFromKeys has nothing to do here: a terminal's Ctrl-C reaches no other process group.
func shieldFromKeys(*exec.Cmd) {}

func script(command []string) (extension, text string) {
	return "", "#!/bin/sh\nexec " + human.ShellJoin(command...) + "\n"
}
