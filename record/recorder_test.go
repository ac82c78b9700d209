package record

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// recorderRig numbers events and records each as a batch of its own.
type recorderRig struct {
	*Recorder
	seq      int64
	warnings []string
}

func (r *recorderRig) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

func (r *recorderRig) add(events ...*Event) {
	for _, e := range events {
		r.seq++
		e.Seq, e.Time = r.seq, epoch
		r.Maintain()
		r.Write(e)
		r.Flush()
	}
}

func opening(session string) *Event { return &Event{Type: wire.EventSessionOpen, Session: session} }

func bulky() *Event { return message(wire.Client, `"`+strings.Repeat("x", 1000)+`"`) }

// outline returns the seq and type of the events that are left to read.
func outline(t *testing.T, in *Reader) string {
	t.Helper()
	var words []string
	err := in.Each(func(e *Event) {
		word := fmt.Sprint(e.Seq, ":", e.Type)
		if e.Type == wire.EventGap {
			word += fmt.Sprint("*", e.Size)
		}
		words = append(words, word)
	})
	if err != nil || in.CutShort() != "" {
		t.Fatal(err, in.CutShort())
	}
	return strings.Join(words, " ")
}

func opened(t *testing.T, path string) *Reader {
	t.Helper()
	in, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close() })
	return in
}

func wantOutline(t *testing.T, in *Reader, want string) {
	t.Helper()
	if got := outline(t, in); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

type smallDisk struct {
	name string
	data []byte
	size int
}

func (d *smallDisk) Name() string { return d.name }

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.size-len(d.data))
	d.data = append(d.data, p[:n]...)
	if n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func TestRecordingResumesWhenThereIsRoom(t *testing.T) {
	for _, name := range []string{"run.jsonl", "run.jsonl.gz"} {
		for _, cut := range []*Event{bulky(), message(wire.Client, `"`+strings.Repeat("x", 2*bufferSize)+`"`)} {
			disk := &smallDisk{name: name, size: 1 << 20}
			var r recorderRig
			r.Recorder = NewRecorder(disk, Header{}, nil, r.warn)
			r.add(opening("s1"))
			disk.size = len(disk.data) + 10
			r.add(cut, bulky(), bulky())
			disk.size = 1 << 20
			r.add(bulky(), &Event{Type: wire.EventEnd})
			in, err := NewReader(bytes.NewReader(disk.data), name)
			if err != nil {
				t.Fatal(err)
			}
			wantOutline(t, in, "1:session.open 2:message 4:gap*2 5:message 6:end")
			if !slices.Equal(r.warnings, []string{"recording stopped: no space left", "recording resumed, and lacks 2 events"}) {
				t.Errorf("%s: warnings %q", name, r.warnings)
			}
		}
	}
}

// inParts starts a default recording in which each bulky event fills a part, and three earlier parts are kept.
func inParts(t *testing.T, state string) (*recorderRig, string) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows neither renames nor removes a file that is open")
	}
	f, err := CreateIn(state, "long", epoch)
	if err != nil {
		t.Fatal(err)
	}
	output := NewOutput(f, true)
	t.Cleanup(func() { output.Close() })
	output.partBytes, output.earlierBytes = 1000, 5000
	r := new(recorderRig)
	r.Recorder = NewRecorder(output, Header{Time: epoch}, nil, r.warn)
	return r, f.Name()
}

func TestPartsOpenAloneAndAsOne(t *testing.T) {
	state := t.TempDir()
	r, path := inParts(t, state)
	r.add(opening("s1"), opening("s2"), &Event{Type: wire.EventSessionClose, Session: "s1"})
	follower := opened(t, path)
	wantOutline(t, follower, "1:session.open 2:session.open 3:session.close")
	r.add(bulky(), bulky(), bulky())
	wantOutline(t, follower, "4:message 5:message 6:message")
	wantOutline(t, opened(t, path), "1:session.open 2:session.open 3:session.close 4:message 5:message 6:message")
	wantOutline(t, opened(t, path+".2"), "2:session.open 4:gap*3 5:message")
	if files, _ := List(state); len(files) != 1 || files[0].Path != path || files[0].Size < 3000 || !Live(path) {
		t.Errorf("listed %v", files)
	}

	r.add(bulky(), bulky(), bulky())
	wantOutline(t, follower, "7:message 8:message 9:message")
	wantOutline(t, opened(t, path), "2:session.open 5:gap*4 6:message 7:message 8:message 9:message")
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "oldest parts") {
		t.Errorf("warnings %q", r.warnings)
	}

	for _, want := range []int{4, 0} { // while it is live, and afterwards
		err := Prune(state, time.Now().Add(2*maxAge))
		if left, _ := filepath.Glob(path + "*"); err != nil || len(left) != want {
			t.Errorf("pruning left %v: %v", left, err)
		}
		r.output.Close()
	}
}

func TestAFailedRotationIsTriedAgain(t *testing.T) {
	for _, fileSurvives := range []bool{true, false} {
		r, path := inParts(t, t.TempDir())
		r.add(opening("s1"), bulky())
		// With a file in the place of its folder, the part can be neither renamed nor opened.
		folder := filepath.Dir(path)
		if err := errors.Join(os.Rename(folder, folder+"-away"), os.WriteFile(folder, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		r.add(bulky(), bulky())
		err := errors.Join(os.Remove(folder), os.Rename(folder+"-away", folder))
		if !fileSurvives {
			err = errors.Join(err, os.Rename(path, path+".1"))
		}
		if err != nil {
			t.Fatal(err)
		}
		r.add(bulky(), bulky())
		wantOutline(t, opened(t, path), "1:session.open 2:message 4:gap*2 5:message 6:message")
		if len(r.warnings) != 2 || r.warnings[1] != "recording resumed, and lacks 2 events" || !Live(path) {
			t.Errorf("warnings %q", r.warnings)
		}
	}
}

func TestEventsAreLocatedInTheirParts(t *testing.T) {
	r, path := inParts(t, t.TempDir())
	r.add(opening("s1"), bulky(), bulky(), bulky(), bulky(), bulky())
	got, err := Locate(path, []int64{6, 1, 2, 4})
	want := map[int64]Location{1: {path + ".2", 2}, 4: {path + ".3", 4}, 6: {path, 4}}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestRecordingOutlivesItsFolder(t *testing.T) {
	state := t.TempDir()
	r, path := inParts(t, state)
	r.add(opening("s1"), message(wire.Client, "1"))
	if err := os.RemoveAll(state); err != nil {
		t.Fatal(err)
	}
	r.add(message(wire.Client, "2"))
	wantOutline(t, opened(t, path), "1:session.open 2:gap*1 3:message")
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "was removed") || !Live(path) {
		t.Errorf("warnings %q", r.warnings)
	}
}

func TestALargeRecordingCostsNoSmallOne(t *testing.T) {
	for name, large := range map[string]struct {
		age        time.Duration
		live, kept bool
	}{"live": {time.Hour, true, true}, "just ended": {time.Second, false, true}, "ended": {time.Hour, false, false}} {
		state := t.TempDir()
		small := aged(t, state, "small", 1, 2*time.Hour)
		small.Close()
		f := aged(t, state, "large", maxBytes+1, large.age)
		if !large.live {
			f.Close()
		}
		err := Prune(state, epoch)
		_, smallGone := os.Stat(small.Name())
		_, largeGone := os.Stat(f.Name())
		if err != nil || smallGone != nil || (largeGone == nil) != large.kept {
			t.Errorf("%s: %v; small: %v; large: %v", name, err, smallGone, largeGone)
		}
	}
}
