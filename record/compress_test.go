package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAFileNamedGzIsCompressedAndReadableAfterEachFlush(t *testing.T) {
	f, err := Create(filepath.Join(t.TempDir(), "run.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	w := NewWriter(f, Header{}, nil)
	for i, e := range []*Event{message(wire.Client, `"`+strings.Repeat("x", 2*bufferSize)+`"`), {Type: wire.EventEnd}, {Type: wire.EventFinding}} {
		if w.Write(e) != nil || w.Flush() != nil {
			t.Fatal(w.err)
		}
		file, _ := os.ReadFile(f.Name())
		events, r, err := read(string(file))
		if err != nil || len(events) != i+1 || len(file) > bufferSize/10 || (r.CutShort() == "") != (i > 0) {
			t.Fatalf("after %s: %d events in %d bytes, %v", e.Type, len(events), len(file), err)
		}
	}
}
