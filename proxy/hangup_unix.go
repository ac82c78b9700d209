//go:build unix

package proxy

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// hungUp reports whether w is a pipe or socket whose reader has gone.
func hungUp(w io.Writer) (gone bool) {
	conn, ok := w.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // fails only once w is closed, which its owner knows
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, err := unix.Poll(fds, 0)
		gone = err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	})
	return gone
}
