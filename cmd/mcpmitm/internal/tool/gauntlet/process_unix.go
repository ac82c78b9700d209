//go:build unix

package gauntlet

import "syscall"

// apart needs nothing more here: a terminal's Ctrl-C reaches no other process group.
func apart() *syscall.SysProcAttr { return nil }
