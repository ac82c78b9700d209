package invariant_test

import (
	"strings"
	"testing"
)

func TestAdviceOnWhatHostsCut(t *testing.T) {
	call := func(header string, size int) string {
		return header + "open stdio stdio\nhandshake 2025-11-25\n" + `> {@"id":1,$CALL}}` + "\n" +
			`< {@"id":1,"result":{"content":[{"type":"text","text":"` + strings.Repeat("a", size) + `"}]}}`
	}
	hello := func(size int) string {
		return "open stdio stdio\n" + `> {@"id":1,"method":"server/discover","params":{"_meta":{$META}}}` + "\n" +
			`< {@"id":1,"result":{$CACHE,"supportedVersions":[],"capabilities":{},"instructions":"` + strings.Repeat("a", size) + `"}}`
	}
	for name, c := range map[string]struct{ transcript, want string }{
		"a long result":      {call("", 40_001), `the result of the tool "a" has a long text (40001 characters): Gemini CLI cuts it`},
		"a shorter result":   {call("", 39_959), ""},
		"a provoked result":  {call(`header {"command":"fuzz"}`+"\n", 40_001), ""},
		"long instructions":  {hello(2049), "the server has a long text of instructions (2049 characters): Claude Code cuts it"},
		"short instructions": {hello(2048), ""},
	} {
		tr := parseTranscript(t, name, c.transcript)
		got := ""
		for _, f := range judge(tr.header, tr.events).Advice() {
			if f.ID == "tool.unportable" {
				got += f.Message
			}
		}
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
