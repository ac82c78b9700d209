package mutate

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAPatientFaultWaitsForAnyLaterAnswer(t *testing.T) {
	const result = `{"content":[{"type":"text","text":"red"}]}`
	for _, c := range []struct {
		spec string
		late time.Duration
		want []string
	}{
		{"reorder mark=!", time.Second, []string{"2", "1 red!"}},
		{"reorder mark=!", time.Hour, []string{"2", "1 red"}},
		{"swap-ids", time.Second, []string{"2 red", "1"}},
		{"respell as=joined", time.Second, []string{"1 red", "2"}},
	} {
		spec, err := Parse(c.spec + " method=tools/call nth=1")
		if err != nil {
			t.Fatal(err)
		}
		b := newBench(t, spec.String()+" "+spec.Patient(c.late))
		b.client(request(1))
		early := deliveries(b.server(wire.BuildResult("1", result)))
		early = append(early, deliveries(b.wait(10*time.Minute))...)
		b.client(`{"jsonrpc":"2.0","id":2,"method":"ping"}`)
		var got []string
		for _, p := range deliveries(b.server(wire.BuildResult("2", "{}"))) {
			_, text, _ := strings.Cut(p.Message.Result, `"text":"`)
			got = append(got, strings.TrimSpace(string(p.Message.ID)+" "+strings.TrimSuffix(text, `"}]}`)))
		}
		if len(early) > 0 || !slices.Equal(got, c.want) {
			t.Errorf("%s: %d came early, and then %q; want %q", c.spec, len(early), got, c.want)
		}
	}
}
