package record

import (
	"reflect"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func modelEvent(kind wire.EventType, model wire.Model) *Event {
	return &Event{Type: kind, Model: &model}
}

func TestModelEventsComeBack(t *testing.T) {
	tools := []wire.OfferedTool{{Name: "demo_echo", Tool: "echo", Description: "<b>", Schema: `{"type":"object"}`}}
	events := []*Event{
		modelEvent(wire.EventModelOffer, wire.Model{API: "gemini", Tools: tools}),
		modelEvent(wire.EventModelCall, wire.Model{Call: "c1", Tool: "echo", As: "demo_echo", Arguments: `{"n": 9007199254740993}`}),
		modelEvent(wire.EventModelResult, wire.Model{Call: "c1", Told: "a\nb", Media: []string{"image/png"}, Failed: true}),
		modelEvent(wire.EventModelEnd, wire.Model{}),
		{Type: wire.EventClientExit, Exit: &wire.Exit{Code: 1}, Text: "it broke"},
	}
	read := mustRead(t, write(t, Header{}, nil, events...))
	if len(read) != len(events) {
		t.Fatalf("%d of %d events came back", len(read), len(events))
	}
	for i, want := range events {
		if got := read[i]; !reflect.DeepEqual(got.Model, want.Model) || !reflect.DeepEqual(got.Exit, want.Exit) || got.Text != want.Text {
			t.Errorf("%s came back as %+v, with %+v", want.Type, got, got.Model)
		}
	}
	if _, err := Decode(`{"type":"model.call"}`); err == nil || !strings.Contains(err.Error(), `no "model"`) {
		t.Errorf("an event without its model gave %v", err)
	}
}

func TestRulesReachWhatTheModelWasTold(t *testing.T) {
	long := strings.Repeat("a private line\n", 2000)
	for _, c := range []struct{ rule, result, told, want string }{
		{"result.content.0.text", `{"content":[{"text":"a \"b\"\nc"}]}`, "Output:\na \"b\"\nc", "Output:\n█"},
		{"result.content.0.text", `{"content":[{"text":"a \"b\"\nc"}]}`, `[{"text":"a \"b\"\nc"}]`, `[{"text":"█"}]`},
		{"result.content.0.text", `{"content":[{"text":"no"}]}`, "no, nothing", "█, nothing"},
		{"result.content.0.text", `{"content":[{"text":` + wire.Quote(long) + `}]}`, "<" + long + ">", "<█>"},
		{"result.content.0.text", `{"content":[{"text":` + wire.Quote(long) + `}]}`, long[:100] + " (cut)", "█"},
		{"result.structuredContent.pin", `{"structuredContent":{"pin":12,"n":123}}`, `{"pin":12,"n":123}`, `{"pin":0,"n":123}`},
		{`^id-\d$`, `{"content":[{"text":"id-7"}]}`, "Output: id-7", "Output: █"},
		{`ACME-\d+`, `{"content":[]}`, "the host adds ACME-1", "the host adds █"},
		{"result.other", `{"content":[{"text":"kept"}]}`, "kept", "kept"},
	} {
		events := []*Event{
			modelEvent(wire.EventModelCall, wire.Model{Call: "c1"}),
			message(wire.Server, `{"jsonrpc":"2.0","id":1,"result":`+c.result+`}`),
			modelEvent(wire.EventModelResult, wire.Model{Call: "c1", Told: c.told}),
		}
		redactor, err := NewRedactor([]string{c.rule})
		if err != nil {
			t.Fatal(err)
		}
		live, afterwards := write(t, Header{}, redactor, events...), redact(t, write(t, Header{}, nil, events...), c.rule)
		for _, file := range []string{live, afterwards} {
			if got := plain(mustRead(t, file)[2].Model.Told); got != c.want {
				t.Errorf("with %s, %.60q became %.60q, want %q", c.rule, c.told, got, c.want)
			}
		}
	}
}

func TestModelAndMessagesGetTheSamePlaceholders(t *testing.T) {
	const arguments = `{"pin":1234,"password":"p","key":"s3cr3t-v4lue","n":1}`
	tools := []wire.OfferedTool{{Name: "t", Description: "for ACME-1", Schema: `{"properties":{"token":{"default":"d"},"pin":{}}}`}}
	events := []*Event{
		request("/mcp", "Authorization", "Bearer s3cr3t-v4lue"),
		modelEvent(wire.EventModelOffer, wire.Model{Tools: tools}),
		modelEvent(wire.EventModelCall, wire.Model{Arguments: arguments}),
		message(wire.Client, `{"params":{"arguments":`+arguments+`}}`),
		modelEvent(wire.EventModelResult, wire.Model{Told: "s3cr3t-v4lue and " + githubToken}),
	}
	got := mustRead(t, redact(t, write(t, Header{}, nil, events...), "params.arguments.pin", `ACME-\d`))
	if tool := got[1].Model.Tools[0]; plain(tool.Description+tool.Schema) != `for █{"properties":{"token":{"default":"█"},"pin":{}}}` {
		t.Errorf("the offer became %+v", tool)
	}
	asked := got[2].Model.Arguments
	if plain(asked) != `{"pin":"█","password":"█","key":"█","n":1}` || !strings.Contains(got[3].Message.Raw, asked) {
		t.Errorf("the model asked for %s, and the client sent %s", asked, got[3].Message.Raw)
	}
	if told := plain(got[4].Model.Told); told != "█ and █" {
		t.Errorf("the model was told %q", told)
	}
}
