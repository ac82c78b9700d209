package proxy

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

// If it were, the reader of a silent stderr would seem to be behind, and every AwaitStderr would take the whole grace period.
func TestASignalIsNotTakenForInput(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	fd, thread, sent := r.Fd(), unix.Gettid(), make(chan struct{})
	go func() {
		defer close(sent)
		for range 20_000 {
			_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG) // the runtime's own, which does no harm
		}
	}()
	defer func() { <-sent }()
	for range 20_000 {
		if events, err := pollDescriptor(fd, unix.POLLIN); events != 0 || err != nil {
			t.Fatalf("an empty pipe gives %v, %v", events, err)
		}
	}
}
