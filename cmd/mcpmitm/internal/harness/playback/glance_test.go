package playback

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestGlanceNeverGuesses(t *testing.T) {
	const (
		header = `{"format":"mcpmitm/1"}` + "\n"
		ping   = `{"type":"message","session":"s1","from":"client","message":{"jsonrpc":"2.0","id":5,"method":"ping"}}
{"type":"message","session":"s1","from":"server","message":{"jsonrpc":"2.0","id":5,"result":{}}}
`
		end     = `{"type":"end"}` + "\n"
		stored  = `{"type":"end","account":{"outcome":"flawed","count":1,"message":"m"}}` + "\n"
		finding = `{"type":"finding","finding":{"id":"x"}}` + "\n"
	)
	long := header + strings.Repeat(ping, 50)
	for name, test := range map[string]struct {
		text string
		want wire.Outcome
	}{
		"short":                          {header + ping + end, wire.OutcomeWorked},
		"short and live":                 {header + ping + `{"type":"mess`, wire.OutcomeOpen},
		"long":                           {long + end, wire.OutcomeUnknown},
		"long, with an account":          {long + stored, wire.OutcomeFlawed},
		"long, with an outdated account": {long + stored + finding, wire.OutcomeUnknown},
	} {
		path := filepath.Join(t.TempDir(), "run.jsonl")
		if err := os.WriteFile(path, []byte(test.text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, judged, err := Glance(path, 1000)
		if err != nil || got.Outcome != test.want || judged > 1000 {
			t.Errorf("%s: %s after %d bytes, %v", name, got, judged, err)
		}
	}
}
