//go:build unix

package proxy_test

import (
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
)

// These tests measure the whole process, so they do not run beside others. TestMain looks for leaked goroutines.

func TestSessionsLeaveNoDescriptorOrProcess(t *testing.T) {
	self := &process.Process{Pid: int32(os.Getpid())}
	count := func() (descriptors, children int) {
		open, _ := os.ReadDir("/dev/fd")
		started, _ := self.Children()
		return len(open), len(started)
	}
	use := func() {
		for _, target := range []proxy.Target{shell("cat"), shell("exit 1"), {Command: []string{"cat"}, PTY: true}, {Command: []string{"/no/such/server"}}} {
			r := newRig(t, proxy.Options{Target: target, Grace: testkit.Patience})
			_, _ = r.ServeStdio(t.Context(), strings.NewReader(initialized+"\n"), io.Discard) // the last cannot start
			if resp, err := r.RoundTrip(request(t, "GET", "http://localhost/sse", "")); err == nil {
				resp.Body.Close()
			}
			r.Close()
		}
	}
	use()
	descriptors, children := count()
	for range 3 {
		use()
	}
	if d, c := count(); d > descriptors || c > children || d == 0 {
		t.Errorf("descriptors went from %d to %d, and child processes from %d to %d", descriptors, d, children, c)
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// endless is one line of a given length, and notes the most memory that was in use while it was read.
type endless struct {
	left, reads int
	peak        uint64
}

func (e *endless) Read(b []byte) (int, error) {
	if e.left <= 0 {
		return 0, io.EOF
	}
	e.reads++
	if e.reads%200 == 1 {
		e.peak = max(e.peak, liveHeap())
	}
	e.left -= len(b)
	return len(b), nil
}

func TestALineOverTheLimitIsNotKept(t *testing.T) {
	before := liveHeap()
	line := &endless{left: 64 << 20}
	r := newRig(t, proxy.Options{Target: shell("wc -c"), MaxMessage: 1 << 20, Grace: testkit.Patience})
	if out, _ := r.pipeThrough(line); strings.TrimSpace(out) != "67108864" || line.peak > before+8<<20 {
		t.Errorf("the server counted %s bytes, and the heap grew from %d to %d", out, before, line.peak)
	}
}

// atEnd is an empty stream that calls a function when it is read.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestALargeLineIsNotKeptWhileItsSenderIsSilent(t *testing.T) {
	p, err := proxy.New(proxy.Options{Target: shell("cat >/dev/null"), Grace: testkit.Patience})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	before, after := liveHeap(), uint64(0)
	measure := atEnd(func() {
		p.Sync()
		after = liveHeap()
	})
	_, err = p.ServeStdio(t.Context(), io.MultiReader(&endless{left: 16 << 20}, strings.NewReader("\n"), measure), io.Discard)
	if err != nil || after == 0 || after > before+8<<20 {
		t.Errorf("the heap grew from %d to %d; error %v", before, after, err)
	}
}
