package procgroup

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
)

// Command is exec.CommandContext for a program that LookPath finds, and that starts in dir, or for "" in the current folder.
// Its arguments stay text, even if it is a batch file of Windows. The caller may add to SysProcAttr, but not replace it.
func Command(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if errors.Is(cmd.Err, exec.ErrDot) {
		cmd.Path, cmd.Err = LookPath(argv[0])
	}
	if cmd.Err == nil {
		cmd.Err = fitToSystem(cmd)
	}
	return cmd
}
