package playback

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// judge returns the reader after it has judged all the lines, and the number of events that it gave.
func judge(t *testing.T, lines []string) (*Reader, int) {
	in, err := record.NewReader(strings.NewReader(strings.Join(lines, "")), "f")
	if err != nil {
		t.Fatal(err)
	}
	r, events := New(in), 0
	if err := r.Each(func(*wire.Event) { events++ }); err != nil {
		t.Fatal(err)
	}
	r.Finish()
	return r, events
}

func TestALostLineMakesNoFinding(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testkit.Root(), "record/testdata/*.jsonl"))
	frozen, _ := filepath.Glob(filepath.Join(testkit.Root(), "internal/frozen/testdata/recordings/*.jsonl"))
	if len(paths) == 0 || len(frozen) == 0 {
		t.Fatal("the recordings have moved")
	}
	for _, path := range append(paths, frozen...) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines := slices.Collect(strings.Lines(string(text)))
		whole, events := judge(t, lines)
		for n := 1; n < len(lines); n++ {
			damaged := slices.Clone(lines)
			damaged[n] = lines[n][:len(lines[n])/2] + "\n"
			r, read := judge(t, damaged)
			if read != events-1 || !strings.HasPrefix(r.Damage(), "1 line ") {
				t.Fatalf("%s without line %d: %d of %d events were read, with the notes %q", path, n+1, read, events, r.Damage())
			}
			for _, f := range r.Findings() {
				if !slices.ContainsFunc(whole.Findings(), func(was wire.Finding) bool { return was.ID == f.ID && was.Side == f.Side }) {
					t.Errorf("%s without line %d: %s: %s", filepath.Base(path), n+1, f.ID, f.Message)
				}
			}
		}
	}
}

// Only a session's first event says which side mcpmitm played itself.
func TestOurOwnSideIsNotBlamedWhenItsSessionOpenIsLost(t *testing.T) {
	r, _ := judge(t, []string{
		`{"format":"mcpmitm/1","version":"1","command":"fuzz"}` + "\n",
		`{"type":"session.open","session":"s1","own":["cli` + "\n",
		`{"type":"message","session":"s1","from":"client","raw":"junk"}` + "\n",
	})
	if findings := r.Findings(); len(findings) > 0 {
		t.Errorf("found %+v", findings)
	}
}

func TestOnlyTheFirstDamagedLinesAreNamed(t *testing.T) {
	lines := append([]string{`{"format":"mcpmitm/1"}` + "\n"}, slices.Repeat([]string{"oops\n", `{"type":"stderr"}` + "\n"}, 100)...)
	r, events := judge(t, lines)
	notes := r.Damage()
	if events != 100 || strings.Count(notes, " f:") != maxNamed || !strings.Contains(notes, " f:2: ") || !strings.HasPrefix(notes, "100 lines") {
		t.Errorf("%d events, with the notes %q", events, notes)
	}
}
