//go:build unix

package proxy

import (
	"errors"
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// hungUp reports whether w is a pipe or socket whose reader has gone.
func hungUp(w io.Writer) bool {
	conn, ok := w.(syscall.Conn)
	return ok && poll(conn, unix.POLLOUT)&(unix.POLLERR|unix.POLLHUP) != 0
}

// hasInput reports whether there is something to read.
func hasInput(conn syscall.Conn) bool { return poll(conn, unix.POLLIN)&unix.POLLIN != 0 }

// awaitInput returns when a read would not have to wait. It takes nothing, and leaves any error to that read.
func awaitInput(conn syscall.Conn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			events, err := pollDescriptor(fd, unix.POLLIN)
			return events != 0 || err != nil
		})
	}
}

// poll returns the present events of a file, or none if it cannot be asked.
func poll(conn syscall.Conn, wanted int16) (events int16) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0
	}
	_ = raw.Control(func(fd uintptr) { // fails only once the file is closed, which its owner knows
		events, _ = pollDescriptor(fd, wanted)
	})
	return events
}

// pollDescriptor does not wait, and yet a signal can interrupt it. It then asks again.
func pollDescriptor(fd uintptr, wanted int16) (events int16, err error) {
	for {
		fds := []unix.PollFd{{Fd: int32(fd), Events: wanted}}
		_, err = unix.Poll(fds, 0)
		if !errors.Is(err, unix.EINTR) {
			return fds[0].Revents, err
		}
	}
}
