package record

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The files in testdata were written by the proxy, between the TypeScript SDK's client and the practice server. They are
// never changed: a new format gets new files beside them.
func TestFrozenRecordingsOpenWhole(t *testing.T) {
	for name, want := range map[string]int{"stdio": 18, "streamable-http": 44, "sse": 37} {
		file, err := os.ReadFile("testdata/" + name + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		events, r, err := read(string(file))
		if err != nil || len(events) != want || r.CutShort() != "" || events[want-1].Type != wire.EventEnd {
			t.Fatalf("%s: %d events, want %d: %v", name, len(events), want, err)
		}
		// Writing the events again shows that no field was lost, and that the format has not drifted.
		if again := write(t, r.Header, nil, events...); again != strings.ReplaceAll(string(file), "\r\n", "\n") {
			t.Errorf("%s is written back as\n%s", name, again)
		}
	}
}
