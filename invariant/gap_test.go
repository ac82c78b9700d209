package invariant_test

import (
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// These checks go on after a gap, although what it hides could excuse a peer: a cancellation that overtook its request, a
// second request with one id, or a value being made public. Holding them back would silence them for the rest of a run.
var trustedAfterGaps = []string{"rpc.unanswered", "schema.message", "leak.cross-session-data"}

// Whichever event of a legal conversation is lost, no peer may be blamed for it.
func TestALostEventMakesNoFinding(t *testing.T) {
	for _, tr := range transcripts(t) {
		header := tr.header
		if len(judge(header, tr.events).Findings()) > 0 {
			continue
		}
		if tr.events[0].Type == wire.EventSessionOpen {
			header.Version = "1" // as mcpmitm wrote it
		}
		for i, lost := range tr.events {
			events := slices.Clone(tr.events)
			events[i] = wire.Event{Seq: lost.Seq, Type: wire.EventGap, Size: 1}
			for _, f := range judge(header, events).Findings() {
				if slices.Contains(trustedAfterGaps, f.ID) {
					continue
				}
				t.Errorf("%s, without the %s at seq %d: %s at seq %d: %s", tr.name, lost.Type, lost.Seq, f.ID, f.Seq, f.Message)
			}
		}
	}
}

func TestSkippedEventsMakeNoFindingAtAll(t *testing.T) {
	for _, tr := range transcripts(t) {
		header := tr.header
		if len(judge(header, tr.events).Findings()) > 0 {
			continue
		}
		if tr.events[0].Type == wire.EventSessionOpen {
			header.Version = "1"
		}
		for first := range tr.events {
			for last := first; last < min(first+3, len(tr.events)); last++ {
				checker := invariant.New(header)
				for i := range tr.events {
					if i < first || i > last {
						checker.Observe(&tr.events[i])
					} else if i == last {
						checker.Skip(tr.events[i].Seq)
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
func TestALaterPartAloneIsJudgedAsAfterAnyGap(t *testing.T) {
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
				if slices.Contains(trustedAfterGaps, f.ID) {
					continue
				}
				t.Errorf("%s, after seq %d: %s at seq %d: %s", tr.name, last.Seq, f.ID, f.Seq, f.Message)
			}
		}
	}
}
