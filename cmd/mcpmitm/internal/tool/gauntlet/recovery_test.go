package gauntlet

import (
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAFaultAtASecondHandshakeDoesNotPutAClientBackAtItsStart(t *testing.T) {
	opens := func(s *story, faults ...string) *story {
		return s.send(wire.Client, `"id":0,"method":"initialize"`).send(wire.Server, `"id":0,"result":{"protocolVersion":"2025-11-25"}`, faults...)
	}
	clean := func() *evidence {
		return opens(newStory()).ask(1, "a").answer(1, "red").ask(2, "b").answer(2, "blue").end(0, "red\nblue\n", "")
	}
	ref := learn([]*evidence{clean(), clean()}, wire.Client)
	var specs []mutate.Spec
	for _, text := range []string{"kill", "timeout"} {
		spec, err := mutate.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		specs = append(specs, spec)
	}
	for output, want := range map[string]string{"error: closed\nerror: timed out\n": report.NeverRecovered, "error: closed\n": report.Aborted} {
		e := opens(opens(newStory()).ask(1, "a").answer(1, "red", "kill"), "timeout").end(0, output, "")
		e.faults = newFaults(specs...)
		if got := ref.recovery(e, e.firings(), time.Second); got != want {
			t.Errorf("after %q: got %q, want %q", output, got, want)
		}
	}
}
