//go:build !linux

package sandbox

import "github.com/mcpmitm/mcpmitm/internal/flagerr"

// Available returns why this system cannot confine a server.
func Available() error {
	return flagerr.Errorf("sandbox", "--sandbox needs Landlock, which only Linux has; run the server in a container instead")
}

// Exec fails, since only Linux can confine a program.
func Exec(_, _ []string, _ string, _ []string, _ []uint16) error { return Available() }
