package sessions

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// agentScript writes an agent's events, which are parted by semicolons: "use A TOOL ARGUMENTS" and "told A" for the model,
// "call ID TOOL ARGUMENTS [MEMBERS]" and "poll ID TASK" for the client, and "result ID RESULT" and "error ID" for the server.
func agentScript(text string) []*wire.Event {
	var events []*wire.Event
	for line := range strings.SplitSeq(text, ";") {
		words := append(strings.Fields(line), "")
		e := &wire.Event{Seq: int64(len(events) + 1), Type: wire.EventMessage, Session: "s1", From: wire.Server}
		var body string
		switch words[0] {
		case "use":
			e.Type, e.Model = wire.EventModelCall, &wire.Model{Call: words[1], Tool: words[2], Arguments: words[3]}
		case "told":
			e.Type, e.Model = wire.EventModelResult, &wire.Model{Call: words[1]}
		case "call":
			e.From = wire.Client
			body = fmt.Sprintf(`"method":"tools/call","params":{%s"name":%q,"arguments":%s}`, words[4], words[2], words[3])
		case "poll":
			e.From = wire.Client
			body = fmt.Sprintf(`"method":"tasks/get","params":{"taskId":%q}`, words[2])
		case "result":
			body = `"result":` + words[2]
		case "error":
			body = `"error":{"code":1}`
		}
		if body != "" {
			e.Message = wire.Parse(`{"jsonrpc":"2.0","id":` + words[1] + "," + body + "}")
		}
		events = append(events, e)
	}
	return events
}

func TestToolUsesArePairedWithTheirRequests(t *testing.T) {
	tests := []struct{ name, script, want string }{
		{"in turn", `use A t {}; call 1 t {}; result 1 {}; told A; use B t {}; call 2 t {}`, "A:1 B:2"},
		{"out of order", `use A t {"n":1}; use B t {"n":2}; use C u {"n":1}; call 1 u {"n":1}; call 2 t {"n":2}; call 3 t {"n":1}`,
			"A:3 B:2 C:1"},
		{"equal", `use A t {}; use B t {}; call 1 t {}; call 2 t {}`, "A:1~B B:2~A"},
		{"equal, one by one", `use A t {}; use B t {}; call 1 t {}; result 1 {}; call 2 t {}`, "A:1~B B:2~A"},
		{"retried", `use A t {"n":1}; use B t {"n":2}; call 1 t {"n":1}; error 1; call 2 t {"n":1}; call 3 t {"n":2}`, "A:1:2 B:3"},
		{"retried unanswered", `use A t {"n":1}; use B t {"n":2}; call 1 t {"n":1}; call 2 t {"n":1}`, "A:1:2 B"},
		{"never sent", `use A t {}; told A; use B t {}; call 1 t {}`, "A B:1"},
		{"the agent's own", `call 1 t {}; use A t {"n":1}; call 2 u {}; call 3 t {"n":1}; call 4 t {"n":2}; told A; call 5 t {"n":1}`, "A:3"},
		{"defaults", `use A t {"o":{"n":1}}; use B t {"o":{"n":2}}; call 1 t {"d":0,"o":{"e":0,"n":2}}; call 2 t {"d":0,"o":{"e":0,"n":1}}`,
			"A:2 B:1"},
		{"a default like another's argument", `use A t {"n":1}; use B t {}; call 1 t {"n":1}; result 1 {}; call 2 t {"n":1}`, "A:1~B B:2~A"},
		{"coerced", `use A t {"n":"1","x":null}; use B t {"n":"2.0","l":"[true]"}; call 1 t {"l":["true"],"n":2}; call 2 t {"n":1}`, "A:2 B:1"},
		{"stripped", `use A t {"x":0}; use B t {"x":0}; call 1 t {}; result 1 {}; call 2 t {}`, "A:1~B B:2~A"},
		{"in a list", `use A t {"l":[1,2]}; use B t {"l":[2,1]}; call 1 t {"l":[2,1]}`, "A B:1"},
		{"rounds", `use A t {}; use B t {}; call 1 t {}; result 1 {"resultType":"input_required"}; call 2 t {} "requestState":"s",; call 3 t {}`,
			"A:1:2~B B:3~A"},
		{"tasks", `use A t {}; use B u {}; call 1 t {}; call 2 u {}; result 1 {"task":{"taskId":"a"}};` +
			`result 2 {"resultType":"task","taskId":"b"}; poll 3 b; poll 4 a; poll 5 c`, "A:1:4 B:2:3"},
	}
	for _, test := range tests {
		var h History
		var uses []*ToolUse
		for _, e := range agentScript(test.script) {
			h.Add(e)
			if e.Type == wire.EventModelCall {
				uses = append(uses, h.ToolUse(e))
			}
		}
		var got []string
		for _, use := range uses {
			text := use.ID
			for _, call := range use.Calls {
				text += ":" + string(call.ID)
				if call.Use != use {
					t.Errorf("%s: request %s does not point back to %s", test.name, call.ID, use.ID)
				}
			}
			for _, other := range use.Alike {
				text += "~" + other.ID
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestToolUsesAreBounded(t *testing.T) {
	var h History
	for i := range 2 * maxToolUses {
		h.Add(&wire.Event{Type: wire.EventModelCall, Model: &wire.Model{Call: strconv.Itoa(i), Tool: strconv.Itoa(i)}})
	}
	events := agentScript("use A t {}" + strings.Repeat("; call 1 t {}; error 1", 2*maxCallsForUse))
	for _, e := range events {
		h.Add(e)
	}
	if len(h.uses.byID) != maxToolUses || len(h.uses.recent) != maxToolUses || len(h.uses.open) != maxToolUses {
		t.Errorf("kept %d, %d and %d uses", len(h.uses.byID), len(h.uses.recent), len(h.uses.open))
	}
	if calls := h.ToolUse(events[0]).Calls; len(calls) != maxCallsForUse || calls[0].Seq != 2 {
		t.Errorf("kept %d calls, from seq %d", len(calls), calls[0].Seq)
	}
}
