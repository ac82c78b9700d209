package audit

import (
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func found(id, message, said string) wire.Finding {
	return wire.Finding{ID: id, Severity: wire.Error, Basis: wire.Practice, Side: wire.Server, Count: 1, Message: message, Said: said}
}

func TestOneCauseIsOneFinding(t *testing.T) {
	const bad = "tool.output-mismatch"
	for name, c := range map[string]struct {
		a, b wire.Finding
		want int
	}{
		"other ids":          {found(bad, "request 2 is wrong", ""), found(bad, "request 1000007 is wrong", ""), 1},
		"other values":       {found(bad, `add gave "x"`, ""), found(bad, `add gave "y" (in a call of add)`, ""), 1},
		"under a fault":      {found(bad, "it sent a log", ""), found(bad, "it sent a log, under cut at tools/call add", ""), 1},
		"in a call":          {found(bad, "it sent a log", ""), found(bad, "it sent a log (in a call of add)", ""), 1},
		"another tool":       {found(bad, `add gave "x"`, ""), found(bad, `add2 gave "x"`, ""), 2},
		"another method":     {found(bad, "prompts/list is wrong", ""), found(bad, "resources/list is wrong", ""), 2},
		"another check":      {found(bad, "add is wrong", ""), found("schema.message", "add is wrong", ""), 2},
		"one panic":          {found("server.exited", "it exited", "panic at 0xc01"), found("fuzz.crash", "add with {}", "panic at 0xc9f"), 1},
		"two panics":         {found("torture.crash", "add", "panic: nil map"), found("fuzz.crash", "add", "panic: bad index"), 2},
		"crashes in silence": {found("torture.crash", "add", ""), found("fuzz.crash", "add", ""), 2},
	} {
		cs := causes{tools: []string{"add", "add2"}}
		cs.add("basics", []wire.Finding{c.a})
		cs.add("fuzz", []wire.Finding{c.b})
		if got := cs.ranked(); len(got) != c.want {
			t.Errorf("%s: %d findings, want %d: %v", name, len(got), c.want, got)
		}
	}
}

func TestWhatOnePartTellsApartStaysApart(t *testing.T) {
	first, second := found("schema.message", "add lacks a name", ""), found("schema.message", "add has a bad type", "")
	cs := causes{tools: []string{"add"}}
	cs.add("basics", []wire.Finding{first})
	cs.add("fuzz", []wire.Finding{second, first})
	got := cs.ranked()
	if len(got) != 2 || got[0].Message != first.Message+" (also found by fuzz)" || got[0].Count != 2 || got[1] != second {
		t.Errorf("got %+v", got)
	}
}

func TestAServerThatCannotTakeCallsAtOnceHasOneFinding(t *testing.T) {
	const panicked = "the server exited; its last stderr: panic: concurrent map writes"
	var cs causes
	cs.add("torture", []wire.Finding{found("torture.crash", "it exited", "panic: concurrent map writes")}, "torture.crash")
	cs.add("fuzz", []wire.Finding{
		found("fuzz.crash", "2 calls of add: "+panicked, ""), found("fuzz.crash", "2 calls of echo: "+panicked, ""),
		found("fuzz.crash", "2 calls of echo: the server exited; its last stderr: panic: nil map", ""),
	})
	if got := cs.ranked(); len(got) != 2 || got[0].Count != 3 {
		t.Errorf("got %+v", got)
	}

	cs = causes{}
	cs.add("torture", []wire.Finding{found("torture.hang", "with calls", ""), found("torture.hang", "with writes", "")}, "torture.hang")
	cs.add("fuzz", []wire.Finding{found("fuzz.hang", "2 calls of add", ""), found("fuzz.hang", "echo with {}", "")})
	if got := cs.ranked(); len(got) != 2 || got[0].Count != 3 {
		t.Errorf("got %+v", got)
	}
}

func TestAServerThatCancellingWedgesHasOneFinding(t *testing.T) {
	var cs causes
	cs.add("torture", []wire.Finding{
		found("torture.hang", "after calls were cancelled as soon as they were made, add got no answer in 3s", ""),
		found("torture.hang", "after a batch, ping got no answer in 3s", ""),
		found("torture.hang", "with some calls abandoned, 96 got no answer in 3s", ""),
	})
	if got := cs.ranked(); len(got) != 2 || got[0].Count != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestWhatFollowsFromALeakIsNamedInIt(t *testing.T) {
	ids := []string{"rpc.duplicate-response", "leak.cross-session-response", "torture.crash"}
	findings := func() []wire.Finding {
		return []wire.Finding{found(ids[0], "twice", ""), found(ids[1], "leaked", ""), found(ids[2], "died", "")}
	}
	if got := withoutLeakSymptoms(findings(), ids); len(got) != 2 || got[0].Message != "leaked; that also set off "+ids[0] {
		t.Errorf("got %+v", got)
	}
	if got := withoutLeakSymptoms(findings(), ids[1:]); len(got) != 3 {
		t.Errorf("a second response in another probe is a finding of its own: %+v", got)
	}
}

func TestAJoinedFindingIsTheMoreSevere(t *testing.T) {
	suspected, proved := found("leak.cross-session-data", "a marker", ""), found("leak.cross-session-data", "a marker", "")
	suspected.Severity, proved.Command = wire.Warning, "mcpmitm torture"
	var cs causes
	cs.add("basics", []wire.Finding{suspected})
	cs.add("torture", []wire.Finding{proved})
	if got := cs.ranked(); len(got) != 1 || got[0].Severity != wire.Error || got[0].Command != proved.Command {
		t.Errorf("got %+v", got)
	}
}

func TestAFaultThatNeverFiredIsNotCountedAsTried(t *testing.T) {
	runs := []report.Run{{Verdict: "survived"}, {Verdict: "skipped"}}
	if got := new(Basics).Describe(Outcome{Report: &report.Report{Runs: runs}}); got != "1 of 2 faults tried" {
		t.Error(got)
	}
}

func TestTheMostHarmfulComesFirst(t *testing.T) {
	want := []string{"leak.cross-session-response", "fuzz.crash", "torture.lost-update", "torture.hang", "schema.message", "leak.resources"}
	var findings []wire.Finding
	for _, id := range slices.Backward(want) {
		findings = append(findings, found(id, "", ""))
	}
	findings[0].Severity = wire.Warning
	var cs causes
	cs.add("torture", findings)
	var got []string
	for _, f := range cs.ranked() {
		got = append(got, f.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
