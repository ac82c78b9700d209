package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

func TestALogGetsAnEntryNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		m := Start(nil, zerolog.New(&out))
		time.Sleep(8 * time.Second)
		m.Update(Status{Done: 1, Total: 3, Text: "1 of 3", Waiting: "waiting", Counts: map[string]int{"done": 1}})
		time.Sleep(8 * time.Second)
		m.Stop()
		want := `{"level":"info","done":1,"message":"1 of 3, about 21s left"}
{"level":"info","done":1,"message":"1 of 3, waiting"}
`
		if out.String() != want {
			t.Error(out.String())
		}
	})
}

func TestATerminalGetsOneLineOfPlainTextThatIsClearedAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		m := Start(&out, zerolog.Nop())
		m.Update(Status{Done: 1, Total: 2, Text: "now \x1b[2J\n"})
		time.Sleep(drawEvery + time.Millisecond)
		m.Stop()
		if want := clearLine + `██████████░░░░░░░░░░ now \x1b[2J\n, about 1s left` + "\r" + clearLine; out.String() != want {
			t.Errorf("%q", out.String())
		}
	})
}

func TestARunsOwnPaceReplacesTheClock(t *testing.T) {
	var pace Pace
	outlook := func() string { return Status{Done: 100, Total: 1100, Left: pace.Left(1000)}.outlook(time.Minute, 0) }
	pace.Add(10, 500*time.Millisecond)
	if got := outlook(); got != "" {
		t.Errorf("from a small sample: %q", got)
	}
	pace.Add(90, 500*time.Millisecond)
	if got := outlook(); got != ", about 11s left" {
		t.Errorf("got %q", got)
	}
}
