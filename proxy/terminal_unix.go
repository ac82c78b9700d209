//go:build unix

package proxy

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// openTerminal returns the two ends of a pseudo-terminal that changes no byte.
func openTerminal() (r, w *os.File, err error) {
	master, w, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer master.Close()
	if _, err := term.MakeRaw(int(w.Fd())); err != nil {
		return nil, nil, errors.Join(err, w.Close())
	}
	// Only a file that was non-blocking when it was wrapped honours deadlines.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, nil, errors.Join(err, w.Close())
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, nil, errors.Join(err, w.Close(), unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), master.Name()), w, nil
}
