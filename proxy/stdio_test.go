//go:build unix

package proxy_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func shell(script string) proxy.Target { return proxy.Target{Command: []string{"sh", "-c", script}} }

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
}

func (r *rig) pipeThrough(in io.Reader) (string, int) {
	r.t.Helper()
	var out bytes.Buffer
	code, err := r.ServeStdio(r.t.Context(), in, &out)
	if err != nil {
		r.t.Fatal(err)
	}
	return out.String(), code
}

// attach runs a stdio session on real pipes, and returns the client's ends and the exit status to come.
func (r *rig) attach() (toServer, fromServer *os.File, code <-chan int) {
	in, toServer, _ := os.Pipe()
	fromServer, out, _ := os.Pipe()
	done := make(chan int, 1)
	go func() {
		defer in.Close()
		defer out.Close()
		code, _ := r.ServeStdio(r.t.Context(), in, out)
		done <- code
	}()
	r.t.Cleanup(func() {
		toServer.Close()
		fromServer.Close()
	})
	return toServer, fromServer, done
}

func TestAnyBytesSplitAnywhereArriveUnchanged(t *testing.T) {
	pieces := rapid.OneOf(
		rapid.SampledFrom([]string{
			"\n", "\n", "\r\n", " ", "\xff\x00", ping(1), pong(1), `{"jsonrpc":"2.0","id":9007199254740993,"method":"x"}`, "[" + ping(2) + "]", `{"a":`,
			strings.Repeat("long", 100),
		}),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) }),
	)
	rapid.Check(t, func(rt *rapid.T) {
		sent := strings.Join(rapid.SliceOf(pieces).Draw(rt, "pieces"), "")
		var reads []io.Reader
		for rest := sent; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(rt, "read")
			reads, rest = append(reads, strings.NewReader(rest[:n])), rest[n:]
		}
		opts := proxy.Options{Target: proxy.Target{Command: []string{"cat"}}}
		if rapid.Bool().Draw(rt, "lines are held for a fault") {
			opts.Faults = []string{"drop method=never"}
		}
		small := rapid.Bool().Draw(rt, "small limit")
		if small {
			opts.MaxMessage = 100
		}
		r := newRig(t, opts)
		if got, code := r.pipeThrough(io.MultiReader(reads...)); got != sent || code != 0 {
			rt.Fatalf("got %q and status %d", got, code)
		}
		r.Close()
		if small {
			return
		}
		in, err := record.NewReader(strings.NewReader(r.recording.String()), "recording")
		if err != nil {
			rt.Fatal(err)
		}
		defer in.Close()
		recorded := map[wire.Side]string{}
		for e, err := in.Next(); err == nil; e, err = in.Next() {
			if e.Type == wire.EventMessage {
				recorded[e.From] += e.Message.Raw
				if !e.Unterminated {
					recorded[e.From] += "\n"
				}
			}
		}
		if recorded[wire.Client] != sent || recorded[wire.Server] != sent {
			rt.Fatalf("recorded %q", recorded)
		}
	})
}

func TestLargeMessages(t *testing.T) {
	t.Parallel()
	size := 50 << 20
	if testing.Short() {
		size = 2 << 20
	}
	sent := `{"jsonrpc":"2.0","method":"x","params":{"text":"` + strings.Repeat("x", size) + "\"}}\n" + initialized
	for _, limit := range []int64{0, 1 << 20} {
		r := newRig(t, proxy.Options{Target: shell("cat"), MaxMessage: limit, Record: io.Discard, Grace: testkit.Patience})
		if got, _ := r.pipeThrough(strings.NewReader(sent)); got != sent {
			t.Fatalf("limit %d: %d bytes came back for %d", limit, len(got), len(sent))
		}
		first, over := r.seen(wire.EventMessage)[0], limit > 0
		if size := int64(strings.IndexByte(sent, '\n')); over != (first.Size == size && first.Message.Raw == "") || over != r.noticed("--max-message") {
			t.Errorf("limit %d: recorded with size %d and %d bytes", limit, first.Size, len(first.Message.Raw))
		}
	}
}

type writeLog struct{ writes []string }

func (w *writeLog) Write(b []byte) (int, error) {
	w.writes = append(w.writes, string(b))
	return len(b), nil
}

func TestWhatArrivesTogetherLeavesTogether(t *testing.T) {
	t.Parallel()
	both := changed + "\n" + changed + "\n"
	var out writeLog
	r := newRig(t, proxy.Options{Target: shell("cat")})
	if _, err := r.ServeStdio(t.Context(), strings.NewReader(both), &out); err != nil || !slices.Equal(out.writes, []string{both}) {
		t.Errorf("writes = %q, %v", out.writes, err)
	}
}

func TestHalfALineIsNotHeldBack(t *testing.T) {
	t.Parallel()
	in, out, _ := newRig(t, proxy.Options{Target: shell("cat")}).attach()
	write(t, in, "prompt> ")
	expect(t, out, "prompt> ")
}

func TestABlockedDirectionDoesNotStallTheOther(t *testing.T) {
	t.Parallel()
	var stderr testkit.Buffer
	target := shell(`yes & read line; echo "got $line" >&2; kill $!`)
	target.Stderr = &stderr
	r := newRig(t, proxy.Options{Target: target, Record: io.Discard})
	in, out, code := r.attach()
	testkit.Eventually(t, "a flood", func() bool { return r.Sessions() != nil && len(r.seen(wire.EventMessage)) > 1000 })
	write(t, in, "hello\n")
	testkit.Eventually(t, "the server to get the line", func() bool { return stderr.String() == "got hello\n" })
	out.Close()
	<-code
}

func TestTheServerEnds(t *testing.T) {
	t.Parallel()
	const grace = 200 * time.Millisecond
	for name, c := range map[string]struct {
		script, in, out string
		faults          []string
		code            int
		reason          wire.Reason
		grace           time.Duration
	}{
		"by itself, with its status":    {script: "cat; echo bye; exit 3", in: "a\n", out: "a\nbye\n", code: 3, grace: testkit.Patience},
		"by a signal":                   {script: "kill -9 $$", code: 137, grace: testkit.Patience},
		"with TERM if it lingers":       {script: "exec sleep 600", code: 143, reason: wire.ReasonLingered},
		"with KILL if it ignores that":  {script: "trap '' TERM; read _; echo '" + pong(1) + "'; exec sleep 600", in: ping(1) + "\n", out: pong(1) + "\n", code: 137, reason: wire.ReasonLingered},
		"not while it owes an answer":   {script: "read _; sleep 1; echo '" + pong(1) + "'; exec sleep 600", in: ping(1) + "\n", out: pong(1) + "\n", code: 143, reason: wire.ReasonLingered},
		"though a request was dropped":  {script: "exec sleep 600", in: ping(1) + "\n", faults: []string{"drop on=request"}, code: 143, reason: wire.ReasonLingered},
		"before a delayed answer is in": {script: "read _; echo '" + pong(1) + "'", in: ping(1) + "\n", faults: []string{"delay by=300ms"}, out: pong(1) + "\n", grace: testkit.Patience},
		"after a delayed request":       {script: "cat", in: ping(1) + "\n", faults: []string{"delay on=request by=300ms"}, out: ping(1) + "\n", grace: testkit.Patience},
		"while an orphan is held":       {script: "read _; echo '" + pong(1) + "'", in: ping(1) + "\n", faults: []string{"orphan"}, out: pong(1) + "\n", grace: testkit.Patience},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, proxy.Options{Target: shell(c.script), Grace: max(c.grace, grace), Faults: c.faults})
			out, code := r.pipeThrough(strings.NewReader(c.in))
			if exit := r.seen(wire.EventExit); out != c.out || code != c.code || len(exit) != 1 || exit[0].Reason != c.reason {
				t.Errorf("output %q, status %d, exits %+v", out, code, exit)
			}
		})
	}
}

func TestAServerThatNobodyReadsIsStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell("exec sleep 600"), Grace: 50 * time.Millisecond})
	in, out, code := r.attach()
	write(t, in, ping(1)+"\n")
	testkit.Eventually(t, "the request", func() bool { return len(r.messages(wire.Client)) == 1 })
	in.Close()
	out.Close()
	if got := <-code; got != 143 || r.seen(wire.EventExit)[0].Reason == wire.ReasonLingered {
		t.Errorf("status %d, %+v: a server that was still at work is stopped, but not blamed", got, r.seen(wire.EventExit))
	}
}

func TestAServerThatDiesOfItsClientsBrokenPipeIsNotBlamed(t *testing.T) {
	t.Parallel()
	script := "read _; echo '" + welcome + "'; read _; read _; exec yes '" + changed + "'"
	r := newRig(t, proxy.Options{Target: shell(script), Grace: testkit.Patience})
	in, out, code := r.attach()
	write(t, in, initialize+"\n")
	expect(t, out, welcome+"\n")
	out.Close()
	write(t, in, initialized+"\n"+ping(1)+"\n")
	if got, closes := <-code, r.seen(wire.EventStreamClose); got != 141 || closes[0].Reason != wire.ReasonBrokenPipe {
		t.Errorf("status %d, after the endings %+v", got, closes)
	}
	r.wantNoFindings()
}

func TestAClientThatStopsReadingCanStillWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell("read code; exit $code"), Grace: 8 * time.Millisecond})
	in, out, code := r.attach()
	out.Close()
	time.Sleep(50 * time.Millisecond) // the longer this takes, the surer the proxy is to have noticed
	write(t, in, "7\n")
	if got := <-code; got != 7 {
		t.Errorf("status %d", got)
	}
}

func TestASignalEndsASessionThatIsHeldUp(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell("echo '" + pong(1) + "'; exec yes"), Faults: []string{"delay by=1h"}, Grace: 20 * time.Millisecond, Record: io.Discard})
	_, _, code := r.attach() // and never reads
	testkit.Eventually(t, "a flood", func() bool { return len(r.seen(wire.EventMessage)) > 1000 })
	r.Signal(os.Interrupt)
	if <-code != 130 {
		t.Error("the server did not end by the signal")
	}
}

func TestChildrenThatOutliveTheServerAreReportedAndStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell("sleep 600 & exit 4"), Grace: 100 * time.Millisecond})
	_, out, code := r.attach()
	readAll(t, out) // ends only once the child, which holds the pipe, is gone
	if got, left := <-code, r.seen(wire.EventSurvivors); got != 4 || len(left) != 1 || len(left[0].Survivors) != 1 || r.noticed("still running") {
		t.Errorf("status %d, survivors %+v", got, left)
	}
}

func TestAnOrphanIsRecordedAfterTheCancellationThatFreedIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell("read _; echo '" + pong(1) + "'; cat >/dev/null"), Faults: []string{"orphan"}})
	in, out, _ := r.attach()
	fmt.Fprintln(in, ping(1))
	testkit.Eventually(t, "the answer to be held", func() bool { return len(r.Held()) == 1 })
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	expect(t, out, pong(1))
	if cancel, late := r.seen(wire.EventMessage)[2], r.seen(wire.EventDelivery)[0]; cancel.Seq > late.Seq {
		t.Errorf("the cancellation is event %d, and the delivery %d", cancel.Seq, late.Seq)
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	target := shell("test -t 1 && echo terminal; cat")
	target.PTY = true
	sent := strings.Repeat("x", 100_000) + "\r\x03\x04\x1a\xff\n"
	if got, code := newRig(t, proxy.Options{Target: target, Grace: testkit.Patience}).pipeThrough(strings.NewReader(sent)); got != "terminal\n"+sent || code != 0 {
		t.Errorf("got %d bytes, %.20q, and status %d", len(got), got, code)
	}
}

func TestABurstLosesNoEvent(t *testing.T) {
	t.Parallel()
	const n = 20_000
	r := newRig(t, proxy.Options{Target: shell("cat >/dev/null"), Grace: testkit.Patience})
	r.pipeThrough(strings.NewReader(strings.Repeat(`{"jsonrpc":"2.0","method":"x"}`+"\n", n)))
	if summary := r.Close(); summary.Messages != n || strings.Count(r.recording.String(), `"type":"message"`) != n {
		t.Errorf("summary = %+v", summary)
	}
}

func TestLinesAfterAWaitInABurstAreNotDatedBeforeIt(t *testing.T) {
	t.Parallel()
	const n = 10_000 // one read brings them, and the queue has no room for all
	var p *proxy.Proxy
	var removedAt time.Time
	later, backdated := 0, 0
	observe := func(e *wire.Event) {
		switch {
		case e.Type == wire.EventFaults:
			removedAt = e.Time
		case e.Type != wire.EventMessage:
		case removedAt.IsZero():
			p.RemoveFault(1) // the first message is observed while the burst waits
		case e.Time.Before(removedAt):
			backdated++
		default:
			later++
		}
	}
	p, err := proxy.New(proxy.Options{
		Target: shell("cat >/dev/null"), Faults: []string{"drop method=none"}, OnEvent: observe, Grace: testkit.Patience,
	})
	if err != nil {
		t.Fatal(err)
	}
	_, err = p.ServeStdio(t.Context(), strings.NewReader(strings.Repeat("1\n", n)), io.Discard)
	p.Close()
	if err != nil || later == 0 || backdated > 0 {
		t.Errorf("of the messages after the fault's removal, %d are dated after it and %d before; error %v", later, backdated, err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestTrafficOutlivesTheRecording(t *testing.T) {
	t.Parallel()
	sent := strings.Repeat(`{"jsonrpc":"2.0","method":"x"}`+"\n", 10_000)
	t.Run("on a full disk", func(t *testing.T) {
		t.Parallel()
		full := writerFunc(func([]byte) (int, error) { return 0, errors.New("no space left on device") })
		r := newRig(t, proxy.Options{Target: shell("cat"), Record: full, Grace: testkit.Patience})
		got, _ := r.pipeThrough(strings.NewReader(sent + "noise\n"))
		if s := r.Close(); got != sent+"noise\n" || !slices.Equal(s.Unseen, []string{"recording stopped: no space left on device"}) || len(s.Findings) == 0 {
			t.Errorf("%d bytes came back; summary %+v", len(got), s)
		}
	})
	t.Run("on a disk that hangs", func(t *testing.T) {
		t.Parallel()
		var written atomic.Int64
		wake := make(chan struct{})
		stuck := writerFunc(func(b []byte) (int, error) {
			<-wake
			written.Add(int64(len(b)))
			return len(b), nil
		})
		r := newRig(t, proxy.Options{Target: shell("cat"), Record: stuck, Grace: testkit.Patience})
		got, _ := r.pipeThrough(strings.NewReader(sent))
		close(wake)
		summary := r.Close()
		gaps := r.seen(wire.EventGap)
		if got != sent || len(gaps) != 1 || gaps[0].Size+summary.Messages < 20_000 || len(summary.Unseen) != 1 || written.Load() == 0 {
			t.Errorf("%d bytes came back; gaps %+v; summary %+v", len(got), gaps, summary)
		}
	})
}

func TestAServerThatDiesInsideAMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell(`read _; printf '{"jsonrpc":'; kill -9 $$`)})
	in, out, code := r.attach()
	write(t, in, ping(1)+"\n")
	if got := readAll(t, bufio.NewReader(out)); got != `{"jsonrpc":` || <-code != 137 {
		t.Errorf("got %q", got)
	}
}

func TestASignalThatTheServerOutlivesIsNotWhyItEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t, proxy.Options{Target: shell(`trap '' USR1; echo; read line; exit 3`)})
	toServer, fromServer, code := r.attach()
	expect(t, fromServer, "\n")
	r.Signal(syscall.SIGUSR1)
	toServer.Close()
	if status, exits := <-code, r.seen(wire.EventExit); status != 3 || exits[0].Reason != "" {
		t.Errorf("status %d, for the reason %q", status, exits[0].Reason)
	}
}
