package gauntlet

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (s *story) modelAsks(argument string) *story {
	return s.add(wire.Event{Type: wire.EventModelCall, Model: &wire.Model{Call: argument, Tool: "look", Arguments: fmt.Sprintf(`{"q":%q}`, argument)}})
}

func (s *story) tell(argument, text string) *story {
	return s.add(wire.Event{Type: wire.EventModelResult, Model: &wire.Model{Call: argument, Tool: "look", Told: text}})
}

func (s *story) modelEnds() *story {
	return s.add(wire.Event{Type: wire.EventModelEnd, Model: &wire.Model{}})
}

func (s *story) finds(id string, severity wire.Severity) *story {
	return s.add(wire.Event{Type: wire.EventFinding, Finding: &wire.Finding{ID: id, Severity: severity, Side: wire.Client, Message: id}})
}

func agentsFirstCall(faults ...string) *story {
	return newStory().modelAsks("a").ask(1, "a").answer(1, "red", faults...)
}

func (s *story) secondCall(told string) *story {
	return s.modelAsks("b").ask(2, "b").answer(2, "blue").tell("b", told).modelEnds()
}

// agentReference has a warning in its clean runs.
func agentReference() *reference {
	clean := func() *evidence {
		return agentsFirstCall().tell("a", "red").finds("host.tool-missing", wire.Warning).secondCall("blue").end(0, "thinking", "")
	}
	return learn([]*evidence{clean(), clean()}, wire.Client)
}

func judgeAgent(t *testing.T, fault string, e *evidence) judgement {
	t.Helper()
	spec, err := mutate.Parse(fault)
	if err != nil {
		t.Fatal(err)
	}
	e.faults = newFaults(spec)
	return agentReference().judge(e, criteria{judged: wire.Client, grace: 2 * time.Second})
}

func TestAnAgentIsJudgedByWhatItTellsItsModel(t *testing.T) {
	slowStart := newStory().wait(10*time.Second).modelAsks("a").ask(1, "a").answer(1, "red", "kill")
	for _, c := range []struct {
		name, fault, want, recovery string
		run                         *evidence
	}{
		{"another console", "respell as=crlf", "survived", "", agentsFirstCall("respell").tell("a", "red").secondCall("blue").end(0, "oops", "")},
		{"another result", "respell as=crlf", "FAILED", report.WentOn,
			agentsFirstCall("respell").tell("a", "cannot parse").secondCall("blue").end(0, "thinking", "")},
		{"a stray on the console", "duplicate", "survived", "", agentsFirstCall("duplicate").tell("a", "red").secondCall("blue").end(0, "red@", "")},
		{"a copy for its own call", "duplicate", "survived", "", agentsFirstCall("duplicate").tell("a", "red"+mark).secondCall("blue").end(0, "", "")},
		{"a copy for the next", "duplicate", "DECEIVED", report.WentOn,
			agentsFirstCall("duplicate").tell("a", "red").secondCall("red"+mark).end(0, "thinking", "")},
		{"a wrong id", "wrong-id", "DECEIVED", report.WentOn, agentsFirstCall("wrong-id").tell("a", "red"+mark).secondCall("blue").end(0, "thinking", "")},
		{"it goes on", "timeout", "failed", report.WentOn, agentsFirstCall("timeout").tell("a", "timed out").secondCall("blue").end(0, "thinking", "")},
		{"it leaves, with status 0", "kill", "failed", report.Aborted, agentsFirstCall("kill").end(0, "thinking", "")},
		{"nothing works again", "kill", "failed", report.NeverRecovered,
			agentsFirstCall("kill").tell("a", "closed").modelAsks("b").tell("b", "closed").modelEnds().end(0, "thinking", "")},
		{"it gets later answers, and cannot read them", "malformed", "failed", report.NeverRecovered,
			agentsFirstCall("malformed").tell("a", "Error: timed out").secondCall("Error: timed out").end(0, "thinking", "")},
		{"it leaves after it has asked for a title", "kill", "failed", report.Aborted,
			newStory().modelEnds().modelAsks("a").ask(1, "a").answer(1, "red", "kill").end(0, "thinking", "")},
		{"a panic", "corrupt", "CRASHED", report.Aborted, agentsFirstCall("corrupt").end(2, "", "panic: runtime error: index out of range")},
		{"it sits on a dead server", "kill", "STALLED", report.Aborted, agentsFirstCall("kill").wait(5*time.Second).end(1, "", "")},
		{"it tells the model at once, and is slow to exit", "kill", "failed", report.WentOn,
			agentsFirstCall("kill").tell("a", "closed").modelEnds().wait(5*time.Second).end(0, "", "")},
		{"it was slow before the fault too", "kill", "failed", report.Aborted, slowStart.wait(5*time.Second).end(1, "", "")},
	} {
		if j := judgeAgent(t, c.fault, c.run); describe(j) != c.want || j.recovery != c.recovery {
			t.Errorf("%s: got %s, %q (%s); want %s, %q", c.name, describe(j), j.recovery, j.detail, c.want, c.recovery)
		}
	}
}

func TestAHostsFindingIsReportedOnceWithItsOwnSeverity(t *testing.T) {
	g := &Gauntlet{ref: agentReference()}
	var results []*result
	for _, fault := range []string{"kill", "cut"} {
		e := agentsFirstCall(fault).finds("host.tool-missing", wire.Warning).finds("host.aborted", wire.Error).end(1, "", "")
		results = append(results, &result{Trial: Trial{Fault: fault, Form: fault, Place: "look"}, judgement: judgeAgent(t, fault, e)})
	}
	r := g.report(results)
	var got []string
	for _, f := range r.Findings {
		got = append(got, fmt.Sprint(f.Severity, ": ", f.Message))
	}
	if want := "[warning: with no fault, host.tool-missing error: host.aborted, under kill at look; also under cut]"; fmt.Sprint(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if cell := r.Sections()[0].Table.Rows[0][1]; cell != "FAILED: aborted + host.aborted" {
		t.Errorf("the cell is %q", cell)
	}

	g.Baseline = *r
	if again := g.report(results); len(again.Findings) > 0 || !again.Runs[0].Known {
		t.Errorf("with its own report as the baseline: %+v", again)
	}
}
