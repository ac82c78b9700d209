package invariant_test

import (
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Whichever events of a legal conversation are lost, no peer may be blamed for it.
func TestLostEventsMakeNoFinding(t *testing.T) {
	for _, tr := range transcripts(t) {
		header := tr.header
		if len(judge(header, tr.events).Findings()) > 0 {
			continue
		}
		if tr.events[0].Type == wire.EventSessionOpen {
			header.Version = "1"
		}
		for first := range tr.events {
			for last := first; last < min(first+6, len(tr.events)); last++ {
				checker := invariant.New(header)
				for i := range tr.events {
					if i < first || i > last {
						checker.Observe(&tr.events[i])
					} else if i == last {
						checker.Observe(&wire.Event{Seq: tr.events[i].Seq, Type: wire.EventGap})
					}
				}
				checker.Finish()
				for _, f := range checker.Findings() {
					t.Errorf("%s, without events %d to %d: %s: %s", tr.name, first+1, last+1, f.ID, f.Message)
				}
			}
		}
	}
}

// A later part of a recording begins with the sessions that are open, and a gap for all else that came before.
func TestALaterPartAloneMakesNoFinding(t *testing.T) {
	for _, tr := range transcripts(t) {
		header := tr.header
		if len(judge(header, tr.events).Findings()) > 0 || tr.events[0].Type != wire.EventSessionOpen {
			continue
		}
		header.Version, header.Part = "1", 2
		var opens []wire.Event
		for i, last := range tr.events {
			switch last.Type {
			case wire.EventSessionOpen:
				opens = append(opens, last)
			case wire.EventSessionClose:
				opens = slices.DeleteFunc(opens, func(e wire.Event) bool { return e.Session == last.Session })
			}
			gap := wire.Event{Seq: last.Seq, Time: last.Time, Type: wire.EventGap, Size: 1}
			for _, f := range judge(header, slices.Concat(opens, []wire.Event{gap}, tr.events[i+1:])).Findings() {
				t.Errorf("%s, after seq %d: %s at seq %d: %s", tr.name, last.Seq, f.ID, f.Seq, f.Message)
			}
		}
	}
}

func TestAGapCostsNoFindingInLaterSessions(t *testing.T) {
	ids := func(c *invariant.Checker) (all []string) {
		for _, f := range c.Findings() {
			all = append(all, f.ID)
		}
		return all
	}
	for _, tr := range transcripts(t) {
		want := ids(judge(tr.header, tr.events))
		if tr.events[0].Type != wire.EventSessionOpen {
			continue
		}
		events := slices.Concat([]wire.Event{{Type: wire.EventGap}}, tr.events)
		for i := range events {
			events[i].Seq = int64(i + 1)
			if events[i].Of != 0 {
				events[i].Of++
			}
		}
		got := ids(judge(tr.header, events))
		for _, id := range []string{"rpc.unanswered", "schema.message", "leak.cross-session-data"} {
			if slices.Contains(got, id) != slices.Contains(want, id) {
				t.Errorf("%s: found %v after a gap, and %v without it", tr.name, got, want)
			}
		}
	}
}
