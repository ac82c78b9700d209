package gauntlet

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryFiringIsJudgedInEitherOrder(t *testing.T) {
	const usual = "a is red\nb is blue\n"
	first := func(fault string) *story { return firstCall(fault).deliver().ask(2, "b") }
	hung := func(s *story) *evidence {
		e := s.end(137, "", "")
		e.overdue = true
		return e
	}
	killedLate := firstCall("delay").add(wire.Event{Type: wire.EventFault, Of: 2, Faults: []string{"kill"}})
	killedOnCopy := firstCall("noise").add(wire.Event{Type: wire.EventExit, Exit: &wire.Exit{}, Faults: []string{"noise", "kill"}})
	forged := func(stdout string) *evidence { return first("forge").answer(2, "blue", "duplicate").end(0, stdout, "") }

	for _, c := range []struct {
		name, faults string
		run          *evidence
		want         string
		defect       *defect
		suspect      string
	}{
		{"a stall after a delay of the same answer", "delay by=1ms; kill", killedLate.wait(3*time.Second).end(1, "", ""), "STALLED", missesEnd, ""},
		{"a stall after a delay of another", "delay by=1ms; kill",
			first("delay").answer(2, "blue", "kill").wait(3*time.Second).end(1, "", ""), "STALLED", missesEnd, ""},
		{"a stall at the second firing of one fault", "cut",
			first("cut").answer(2, "blue", "cut").wait(3*time.Second).end(1, "", ""), "STALLED", missesEnd, ""},
		{"a stall after a made-up message", "noise; kill", killedOnCopy.wait(3*time.Second).end(1, "", ""), "STALLED", missesEnd, ""},
		{"giving up in time", "delay by=1ms; kill", first("delay").answer(2, "blue", "kill").end(1, "", ""), "failed", nil, ""},
		{"a long wait that is not for a dead connection", "kill; timeout",
			firstCall("kill").ask(2, "b").answer(2, "blue", "timeout").wait(time.Minute).end(1, "", ""), "failed", nil, ""},
		{"a hang after getting over a cut", "cut; timeout",
			hung(firstCall("cut").ask(2, "b").answer(2, "blue", "timeout")), "HUNG", noTimeout, ""},
		{"a hang on a cut", "respell; cut", hung(first("respell").answer(2, "blue", "cut")), "HUNG", missesEnd, ""},
		{"a blind retry after a lawful one", "error; timeout",
			firstCall("error").ask(2, "a").answer(2, "red").ask(3, "b").answer(3, "blue", "timeout").ask(4, "b").end(0, usual, ""),
			"REPEATED", retries, ""},
		{"a lawful retry after a delay", "delay by=1ms; error",
			first("delay").answer(2, "blue", "error").ask(3, "b").end(0, usual, ""), "repeated advice", retriesLawfully, "delay"},
		{"only the forgery is used", "duplicate; forge", forged("a is red\nb is red" + markFor(1) + "\n"), "deceived advice", ignoresIDs, ""},
		{"the copy is used too", "duplicate; forge",
			forged("a is blue" + markFor(0) + "\nb is red" + markFor(1) + "\n"), "DECEIVED", keepsStrays, ""},
		{"a failure that the delay may excuse", "delay by=1ms; respell as=crlf",
			first("delay").answer(2, "blue", "respell").end(1, "", ""), "failed", nil, "respell"},
		{"a stall that the swap may excuse", "swap-ids; kill",
			swapped().ask(3, "c").answer(3, "green", "kill").wait(3*time.Second).end(1, "", ""), "stalled", nil, "kill"},
		{"a swap that had no second answer excuses nothing", "swap-ids; kill",
			first("swap-ids").answer(2, "blue", "kill").wait(3*time.Second).end(1, "", ""), "STALLED", missesEnd, ""},
	} {
		specs := strings.Split(c.faults, "; ")
		for range 2 {
			j := judgeStory(t, [2]string{usual, usual}, specs, c.run)
			var suspects []string
			for _, f := range j.suspects {
				suspects = append(suspects, f.name)
			}
			if describe(j) != c.want || j.cause.defect != c.defect || strings.Join(suspects, " ") != c.suspect {
				t.Errorf("%s, under %q: got %s (%s) with suspects %q, want %s", c.name, specs, describe(j), j.cause.title(), suspects, c.want)
			}
			slices.Reverse(specs)
		}
	}
}

func TestEveryVerdictThatCanBeAProblemIsADeclaredCheck(t *testing.T) {
	for _, verdict := range Verdicts[:slices.Index(Verdicts, Survived)] {
		culprit := firing{fault: &fault{}, hit: &message{}}
		r := &result{judgement: judgement{verdict: verdict, cause: cause{defect: crashes}, culprit: culprit}}
		if f := new(Gauntlet).finding([]*result{r}); f.Rule == "" || f.Link == "" {
			t.Errorf("%s: %+v", verdict, f)
		}
	}
}

func TestWaitingForAnotherCallIsNoStall(t *testing.T) {
	// Two calls are open at once. The exchange of the first is cut, and the answer to the second is withheld.
	run := func(client wire.Transport) *evidence {
		s := newStory()
		s.client = client
		post := func(stream string, from wire.Side, members string, faults ...string) {
			message := wire.Parse(`{"jsonrpc":"2.0",` + members + `}`)
			s.add(wire.Event{Type: wire.EventMessage, From: from, Stream: stream, Message: message, Faults: faults})
		}
		post("h1", wire.Client, `"id":1,"method":"tools/call","params":{"name":"look"}`)
		post("h2", wire.Client, `"id":2,"method":"tools/call","params":{"name":"look"}`)
		post("h1", wire.Server, `"id":1,"result":{}`, "cut")
		post("h2", wire.Server, `"id":2,"result":{}`, "timeout")
		return s.wait(time.Minute).end(1, "", "")
	}
	for _, specs := range [][]string{{"cut", "timeout"}, {"timeout", "cut"}} {
		j := judgeStory(t, [2]string{}, specs, run(wire.HTTP))
		if describe(j) != "failed" || len(j.suspects) != 1 || j.suspects[0].name != "cut" {
			t.Errorf("%q on HTTP: got %s with suspects %v, want failed, and cut to be tried alone", specs, describe(j), j.suspects)
		}
		if got := describe(judgeStory(t, [2]string{}, specs, run(wire.Stdio))); got != "STALLED" {
			t.Errorf("%q on stdio, where both calls share the connection: got %s", specs, got)
		}
	}
}

func TestTheDeadlineStartsAgainOnlyOnceForEachFault(t *testing.T) {
	faults := []*fault{{name: "timeout"}, {name: "drop"}, {name: "timeout"}}
	s := newStory()
	for i, c := range []struct {
		fires string
		want  int
	}{{"drop", 1}, {"drop", 1}, {"timeout", 2}, {"timeout", 3}, {"timeout", 3}} {
		s.ask(i, "a").answer(i, "red", c.fires)
		if got := s.faultsBegun(faults); got != c.want {
			t.Errorf("after firing %d: %d faults have begun, want %d", i+1, got, c.want)
		}
	}
}
