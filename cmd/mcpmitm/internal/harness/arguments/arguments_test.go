package arguments

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func toolWith(name, property, schema string) driver.Tool {
	input := `{"type":"object","properties":{"` + property + `":` + schema + `,"note":{"type":"string"}},"required":["` + property + `"]}`
	return driver.Tool{Name: name, InputSchema: input, ReadOnly: true}
}

func textResult(text string) string {
	return `{"content":[{"type":"text","text":` + wire.Quote(text) + `}]}`
}

func TestReturnedValuesGoWhereNameAndTypeFit(t *testing.T) {
	const text, integer = `{"type":"string"}`, `{"type":"integer"}`
	var s Source
	s.Learn("list_users", textResult(`Found: [{"id":"u-1","name":"Ann","count":77}]`))
	s.Learn("list_orders", `{"content":[],"structuredContent":{"orders":[{"id":4711,"trackingCode":"T9"}]}}`)
	s.Learn("list_projects", textResult(`["apollo"]`))
	s.Learn("create_ticket", textResult("Created it (id: t-88)."))
	s.Learn("links", textResult(`{"url":"https://example.com/a","command":"rm -rf x"}`))
	s.LearnExcept("stat", textResult("/scratch/made-up: no such file"), `{"path":"/scratch/made-up"}`)
	s.Learn("roots", textResult("Allowed:\n/etc\n/scratch/a"))
	s.Learn("failing", `{"isError":true,"structuredContent":{"token":"t"}}`)
	for _, c := range []struct{ tool, property, schema, want string }{
		{"get_user", "id", text, `"u-1"`},
		{"get_order", "id", integer, `4711`},
		{"invoice", "orderId", text, `"4711"`},
		{"close", "ticket_id", text, `"t-88"`},
		{"track", "tracking_code", text, `"T9"`},
		{"stats", "project", text, `"apollo"`},
		{"stats", "project_name", text, `"apollo"`},
		{"open", "names", `{"type":"array","minItems":1,"items":` + text + `}`, `["Ann"]`},
		{"read", "path", text, `"/scratch/a"`},
		{"track", "tracking_code", integer, ""},
		{"track", "tracking_code", `{"type":"string","minLength":5}`, ""},
		{"page", "count", integer, ""},
		{"list_users", "name", text, ""},
		{"fetch", "url", text, ""},
		{"run", "command", text, ""},
		{"use", "token", text, ""},
	} {
		best := s.Candidates(toolWith(c.tool, c.property, c.schema), 1, "/scratch")[0]
		if (best.Origin == Offered) != (c.want != "") || c.want != "" && best.JSON() != `{"`+c.property+`":`+c.want+`}` {
			t.Errorf("%s of %s: want %q, got %+v", c.property, c.tool, c.want, best)
		}
	}
}

func TestAToolThatCouldDestroyGetsNoRealValue(t *testing.T) {
	var s Source
	s.Learn("list_orders", textResult(`[{"id":"o-1","path":"notes.txt"}]`))
	for _, c := range []struct {
		name, annotations, property string
		want                        Origin
	}{
		{"delete_order", `{}`, "id", MadeUp},
		{"get_and_clear_order", `{}`, "id", MadeUp},
		{"get_order", `{"destructiveHint":true}`, "id", MadeUp},
		{"get_order", `{}`, "id", Offered},
		{"tag_order", `{"destructiveHint":false}`, "id", Offered},
		{"tag_order", `{"destructiveHint":false}`, "path", MadeUp},
	} {
		tool := toolWith(c.name, c.property, `{"type":"string"}`)
		tool.ReadOnly, tool.Raw = false, `{"annotations":`+c.annotations+`}`
		if best := s.Candidates(tool, 1, "/scratch")[0]; best.Origin != c.want {
			t.Errorf("%+v: got %+v", c, best)
		}
	}
}

func TestARecordingGivesItsHarmlessCallsAndItsResults(t *testing.T) {
	lines := []string{`{"format":"mcpmitm/1"}`}
	add := func(from, message string) {
		lines = append(lines, `{"type":"message","from":"`+from+`","message":`+message+`}`)
	}
	for _, c := range []struct{ id, query, result string }{
		{"1", "refused", `{"isError":true}`}, {"2", "/etc/hosts", `{}`}, {"3", "fine", textResult(`{"order_id":"o-7"}`)},
	} {
		add("client", wire.BuildRequest(wire.ID(c.id), "tools/call", driver.ToolParams("search", `{"query":"`+c.query+`"}`)))
		add("server", wire.BuildResult(wire.ID(c.id), c.result))
	}
	path := filepath.Join(t.TempDir(), "r.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	got := s.Candidates(toolWith("search", "query", `{"type":"string"}`), 1, "")
	if got[0].JSON() != `{"query":"fine"}` || got[1].JSON() != `{"query":"refused"}` || got[2].Origin != MadeUp {
		t.Errorf("%+v", got)
	}
	if best := s.Candidates(toolWith("refund", "order_id", `{"type":"string"}`), 1, "")[0]; best.JSON() != `{"order_id":"o-7"}` {
		t.Errorf("%+v", best)
	}
}
