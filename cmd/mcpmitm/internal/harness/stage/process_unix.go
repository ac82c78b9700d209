//go:build unix

package stage

import "syscall"

// ownGroup needs nothing more here: a terminal's Ctrl-C reaches no other process group.
func ownGroup() *syscall.SysProcAttr { return nil }
