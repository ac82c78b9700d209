package proxy

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestWhatAServerOwes(t *testing.T) {
	// A line is delivered to the server after ">", is dropped on its way there after "x", and is the server's after "<".
	lines := map[string]string{
		"call1": `{"id":1,"method":"m"}`, "call2": `{"id":2,"method":"m"}`, "listen3": `{"id":3,"method":"subscriptions/listen"}`,
		"answer1": `{"id":1,"result":{}}`, "answer3": `{"id":3,"result":{}}`, "answer9": `{"id":9,"result":{}}`,
		"cancel1": wire.BuildCancellation("1", ""), "cancel3": wire.BuildCancellation("3", ""),
		"broken1": `{"id":1,"result":`, "noise": "starting", "batch": `[{"id":1,"method":"m"},{"method":"n"},{"id":2,"method":"m"}]`,
	}
	for script, want := range map[string]int{
		">call1 >call2 <answer1":          1,
		">call1 >call1 <answer1":          1,
		">call1 <noise":                   1,
		">call1 <broken1":                 0,
		">call1 <answer9":                 0,
		">call1 >listen3 <answer3":        1,
		">call1 >listen3 >cancel3":        1,
		">call1 >call2 >cancel1 <answer1": 1,
		">call1 >call2 >cancel1 >cancel1": 1,
		">call1 xcancel1 <answer1":        0,
		">call1 >call2 <answer9 >cancel1": 0,
		">call1 <answer1 >call2 >cancel1": 1,
		">batch":                          2,
		">batch <answer1 >call1 <answer1": 1,
	} {
		s := sessions.New("s1", time.Time{})
		var owed owedAnswers
		owed.track(sync.NewCond(nil))
		for step := range strings.FieldsSeq(script) {
			pk := &mutate.Packet{Message: wire.Parse(lines[step[1:]]), From: wire.Client}
			if step[0] == '<' {
				pk.From = wire.Server
			}
			pk.Call = s.Observe(pk.From, "", &pk.Message, time.Time{})
			switch step[0] {
			case '>':
				owed.given(pk)
			case '<':
				owed.answered(pk)
			}
		}
		if got := owed.requests.Len(); got != want {
			t.Errorf("%s: owes %d, want %d", script, got, want)
		}
	}
}

func TestKeepingTrackOfACallAllocatesNothing(t *testing.T) {
	var owed owedAnswers
	owed.track(sync.NewCond(nil))
	request := &mutate.Packet{Message: wire.Parse(`{"id":1,"method":"m"}`)}
	response := &mutate.Packet{Message: wire.Parse(`{"id":1,"result":{}}`)}
	allocations := testing.AllocsPerRun(10, func() {
		owed.given(request)
		owed.answered(response)
	})
	if allocations > 0 || !owed.none() {
		t.Errorf("%v allocations, and %d still owed", allocations, owed.requests.Len())
	}
}
