//go:build unix

package record

import (
	"errors"
	"os"
	"syscall"
)

// lock marks f as being written until it is closed or its process dies. Where locks do not work, minAge has to do.
func lock(f *os.File) {
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
		if !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

// Live reports whether a running process is still writing the recording at path.
func Live(path string) bool {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	// The lock is shared so that those who ask do not take each other for a writer.
	return errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
