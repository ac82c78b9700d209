package diagram

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/playback"
	"github.com/mcpmitm/mcpmitm/record"
)

const messageLine = `{"type":"message","session":"s1","from":%q,"message":%s}` + "\n"

func recordingOf(t *testing.T, events string) *record.Reader {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(path, []byte(`{"format":"mcpmitm/1"}`+"\n"+events), 0o600); err != nil {
		t.Fatal(err)
	}
	in, err := record.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { in.Close() })
	return in
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnEndedDiagramKeepsLittleOfUnansweredCalls(t *testing.T) {
	const calls, bytesForEach = 10_000, 110
	var text strings.Builder
	for id := range calls {
		fmt.Fprintf(&text, messageLine, "client", call(id, "a"))
	}
	in := recordingOf(t, text.String())
	before := liveHeap()
	d := New(in)
	if err := playback.Skim(in, d.Add); err != nil {
		t.Fatal(err)
	}
	d.End()
	if each := (liveHeap() - before) / calls; each > bytesForEach {
		t.Errorf("it keeps %d bytes for each call, want at most %d", each, bytesForEach)
	}
	if last := d.Calls(Filter{}, Window{Offset: -1, Limit: 1}); last.Total != calls || last.Rows[0].Took.Text != "no answer" {
		t.Errorf("the waterfall ends with %+v", last)
	}
}

func TestADiagramKeepsLittleOfItsRecording(t *testing.T) {
	// 100 MB is about a million of the smallest messages, which with 100 bytes each stay under 200 MiB.
	notification := func(int, string) string { return `{"jsonrpc":"2.0","method":"a"}` }
	for i, c := range []struct {
		first                         func(id int, tool string) string // if it is no request, no two messages share a thread
		pairs, textSize, bytesForEach int
	}{{call, 10_000, 0, 90}, {notification, 10_000, 0, 100}, {call, 200, 20_000, 2_000}} {
		var text strings.Builder
		for id := range c.pairs {
			fmt.Fprintf(&text, messageLine+messageLine, "client", c.first(id, "a"), "server", answer(id, strings.Repeat("x", c.textSize)+fmt.Sprint("end", id)))
		}
		in := recordingOf(t, text.String())
		before := liveHeap()
		d := New(in)
		if err := playback.Skim(in, d.Add); err != nil {
			t.Fatal(err)
		}
		if each := (liveHeap() - before) / (2 * c.pairs); each > c.bytesForEach {
			t.Errorf("case %d: it keeps %d bytes for each message, want at most %d", i, each, c.bytesForEach)
		}
		if found := d.Rows(Filter{Text: `end123"`}, Window{Limit: 5}); found.Total != 1 || found.Rows[0].Seq != 248 {
			t.Errorf("case %d: a search of the whole messages gives %+v", i, found)
		}
	}
}
