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

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestADiagramKeepsLittleOfItsRecording(t *testing.T) {
	const line = `{"type":"message","session":"s1","from":%q,"message":%s}` + "\n"
	// 100 MB is about a million of the smallest messages, which with 100 bytes each stay under 200 MiB.
	notification := func(int, string) string { return `{"jsonrpc":"2.0","method":"a"}` }
	for i, c := range []struct {
		first                         func(id int, tool string) string // if it is no request, no two messages share a thread
		pairs, textSize, bytesForEach int
	}{{call, 10_000, 0, 90}, {notification, 10_000, 0, 100}, {call, 200, 20_000, 2_000}} {
		var text strings.Builder
		text.WriteString(`{"format":"mcpmitm/1"}` + "\n")
		for id := range c.pairs {
			fmt.Fprintf(&text, line+line, "client", c.first(id, "a"), "server", answer(id, strings.Repeat("x", c.textSize)+fmt.Sprint("end", id)))
		}
		path := filepath.Join(t.TempDir(), "run.jsonl")
		if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
		in, err := record.Open(path)
		if err != nil {
			t.Fatal(err)
		}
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
		in.Close()
	}
}
