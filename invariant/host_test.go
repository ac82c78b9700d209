package invariant_test

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// toolsOf turns words into definitions. A word is one already, or a name.
func toolsOf(words string) string {
	var tools []string
	for word := range strings.FieldsSeq(words) {
		if word[0] != '{' {
			word = fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, word)
		}
		tools = append(tools, word)
	}
	return strings.Join(tools, ",")
}

func resultOf(text string) string {
	if strings.Contains(text, `"content":`) {
		return text
	}
	return `{"content":[{"type":"text","text":` + wire.Quote(strings.ReplaceAll(text, "⏎", "\n")) + `}]}`
}

// agentStep adds an event of the model or the client's exit. These have no session.
func (tr *transcript) agentStep(verb, rest string) error {
	words := append(strings.SplitN(rest, " ", 3), "", "")
	e := wire.Event{Model: &wire.Model{}}
	var err error
	switch verb {
	case "offer":
		if api, named := strings.CutSuffix(words[0], ":"); named {
			tr.api, rest = api, strings.TrimPrefix(rest, words[0])
		}
		e.Type = wire.EventModelOffer
		for _, tool := range gjson.Parse("[" + toolsOf(rest) + "]").Array() {
			offered := wire.OfferedTool{Name: tool.Get("name").Str, Description: tool.Get("description").Str, Schema: tool.Get("inputSchema").Raw}
			if !strings.HasPrefix(offered.Name, "own_") {
				offered.Tool = offered.Name
			}
			e.Model.Tools = append(e.Model.Tools, offered)
		}
	case "use":
		e.Type, e.Model = wire.EventModelCall, &wire.Model{Call: words[0], Tool: words[1], As: words[1], Arguments: or(words[2], "{}")}
	case "told":
		_, text, _ := strings.Cut(rest, " ")
		text, media, _ := strings.Cut(strings.ReplaceAll(text, "⏎", "\n"), "📎")
		e.Type, e.Model = wire.EventModelResult, &wire.Model{API: cmp.Or(tr.api, "openai-chat"), Told: text, Media: strings.Fields(media)}
		e.Model.Call, e.Model.Failed = strings.CutSuffix(words[0], "!")
	case "finish":
		e.Type, e.Model.Uncalled = wire.EventModelEnd, strings.Fields(rest)
	case "quit":
		e = wire.Event{Type: wire.EventClientExit, Exit: &wire.Exit{}, Reason: wire.Reason(or(words[1], "")), Text: strings.ReplaceAll(words[2], "⏎", "\n")}
		e.Exit.Code, err = strconv.Atoi(words[0])
	}
	tr.emit(e)
	tr.events[len(tr.events)-1].Session = ""
	return err
}

func TestAnAgentThatNeverRecovers(t *testing.T) {
	const failure = "use A a\ncall 1 a\n<!error {@\"id\":1,\"result\":{\"content\":[]}}\n=<!error {@\"id\":1,\"error\":{\"code\":1,\"message\":\"m\"}}\n" +
		"told A Error: m\n"
	for events, want := range map[string]bool{
		"use A a\ncall 1 a\nresult 1 {\"content\":[],\"isError\":true}\ntold A Error\nuse B a\ntold B Not connected": false,
		failure: false,
		failure + "use B a\ncall 2 a\nresult 2 two\ntold B two":                                false,
		failure + "use B a\ntold B Not connected":                                              true,
		failure + "use B a\ntold B Not connected\nuse C a\ncall 2 a\nresult 2 two\ntold C two": false,
	} {
		tr := parseTranscript(t, "", "agent a\n"+events)
		var run []*wire.Event
		for i := range tr.events {
			run = append(run, &tr.events[i])
		}
		if got := invariant.AgentRunOf(tr.header, run).NeverRecovered; got != want {
			t.Errorf("%q: got %v, want %v", events, got, want)
		}
	}
}

func TestWhatCannotBeComparedIsNotTested(t *testing.T) {
	const call = "agent a\nuse A a\ncall 1 a\n"
	manyBlocks := `{"content":[` + strings.Repeat(`{"type":"text","text":"x"},`, 64) + `{"type":"text","text":"y"}]}`
	for events, want := range map[string]string{
		call + "result 1 one\ntold A one":                                        "",
		call + "result 1 the key is abc\ntold A REDACTED-0123abcd":               "masked text",
		call + "result 1 {\"content\":\"one\"}\ntold A two":                      "breaks a schema",
		call + "event {\"type\":\"gap\",\"size\":5}\ntold A one":                 "has a gap",
		call + "result 1 " + manyBlocks + "\ntold A " + strings.Repeat("x ", 64): "first 64 blocks",
		"agent a\ntold A one":                                                    "not in the recording",
		"handshake 2025-11-25\ntools a b\noffer own_tool_search\nfinish":         "through a search",
	} {
		tr := parseTranscript(t, "", events)
		untested := judge(tr.header, tr.events).NotTested()
		if got := fmt.Sprint(untested); !strings.Contains(got, want) || want == "" && len(untested) > 0 {
			t.Errorf("%.200q: got %s, want %q", events, got, want)
		}
	}
}

func TestAnIDThatIsDroppedOverA404IsPutDownToItsSession(t *testing.T) {
	tr := parseTranscript(t, "", `connect 2025-11-25 - - $ID
ask a {@"id":1,"method":"ping"}
response a 404
session shared
open http http
request b $POST $V=2025-11-25
>b {@"id":2,"method":"ping"}`)
	for i := range tr.events {
		if e := &tr.events[i]; e.Type == wire.EventHTTPResponse {
			e.From = wire.Proxy // as on a bridge, which issues the ids
		}
	}
	findings := judge(tr.header, tr.events).Findings()
	i := slices.IndexFunc(findings, func(f wire.Finding) bool { return f.ID == "session.missing-id" })
	if i < 0 || findings[i].Session != "s1" || !strings.Contains(findings[i].Message, "did not initialize again") {
		t.Errorf("got %v", findings)
	}
}

func TestAnAccountTellsOfAMisledModelBesideOtherTrouble(t *testing.T) {
	const misled = "agent a\nuse A a\ncall 1 a\nresult 1 one two\ntold A one\nuse B a\ncall 2 a\n"
	for _, trouble := range []string{"result 2 {\"content\":[],\"isError\":true}\ntold B Error", "wait 5s\nend client"} {
		tr := parseTranscript(t, "", misled+trouble+"\nclose end")
		if account := judge(tr.header, tr.events).Accounts()[0]; !strings.Contains(account.Message, "the model was told “one”") {
			t.Errorf("%q: got %s", trouble, account)
		}
	}
}

func TestAnAccountTellsOfAMisledModel(t *testing.T) {
	const call = "agent a\nuse A a\ncall 1 a\nresult 1 one two\n"
	for events, want := range map[string]string{
		call + "told A one two\nclose end\nquit 0":  "worked ",
		call + "told A! one two\nclose end\nquit 0": "failed host.false-failure",
		call + "told A one\nclose end\nquit 0":      "flawed host.content-lost",
		call + "close end\nquit 1":                  "failed host.aborted",
	} {
		tr := parseTranscript(t, "", events)
		account := judge(tr.header, tr.events).Accounts()[0]
		if got := string(account.Outcome) + " " + account.Check; got != want || account.Session != "s1" {
			t.Errorf("%q: got %s, want %s", events, account, want)
		}
	}
}
