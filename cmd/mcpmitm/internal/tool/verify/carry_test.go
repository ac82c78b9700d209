package verify_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func call(tool, arguments, text string) string {
	return fmt.Sprintf(`> {"id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}
		< {"id":1,"result":{"content":[{"type":"text","text":%s}]}}`+"\n", tool, arguments, wire.Quote(text))
}

// The live server refuses any request that is not in its own conversation, so a value that is carried wrongly is a difference.
func TestGeneratedValuesAreCarried(t *testing.T) {
	for _, c := range []struct{ name, lines, old, now string }{
		{"a small id in JSON, beside an equal number", call("make", `{"n":1}`, `{"id":@}`) + call("get", `{"id":@,"limit":1}`, `{"id":@,"n":1}`), "1", "52"},
		{"a number in prose", call("make", `{}`, `Made order #@.`) + call("get", `{"orderId":"@"}`, `Order @ is ready`), "17", "18"},
		{"a handle inside an argument", call("open", `{}`, `Use "@" next`) + call("run", `{"sql":["use @;"]}`, `ok`), "a1b2c3d4e5", "f6a7b8c9d0"},
		{"a cursor in a list", call("find", `{}`, `{"next":["@"]}`) + call("find", `{"after":"@"}`, `[]`), "eyJvIjo/Mn0=", "eyJvIjo+MzAwfQ=="},
		{"an id under the thing's name", call("create_order", `{}`, `{"id":@}`) + call("pay", `{"order":@}`, `ok`), "7", "8"},
		{"an issue's number", call("create_issue", `{}`, `{"number":@}`) + call("close", `{"issue_number":@}`, `ok`), "7", "8"},
		{"a name in prose", call("open_case", `{}`, `Opened @.`) + call("close", `{"case":"@"}`, `ok`), "C-17", "C-18"},
		{"a short hash", call("save", `{}`, `{"sha":"@"}`) + call("show", `{"commit":"@"}`, `ok`), "3fa9c01", "b77e2d4"},
		{"the id of the right kind of thing",
			call("make_order", `{}`, `{"id":@}`) + call("make_user", `{}`, `{"id":1}`) + call("pay", `{"order_id":@,"user_id":1}`, `ok`), "1", "9"},
	} {
		if result := compare(t, strings.ReplaceAll(c.lines, "@", c.old), strings.ReplaceAll(c.lines, "@", c.now)); len(result.Differences) > 0 {
			t.Errorf("%s: got %+v", c.name, result.Differences)
		}
	}
}

func TestOtherValuesAreNotCarried(t *testing.T) {
	for name, c := range map[string][3]string{
		"a sum":                   {call("add", `{}`, `{"sum":@}`) + call("add", `{"a":5}`, `ok`), "5", "6"},
		"a price":                 {call("create_order", `{}`, `{"amount":@}`) + call("pay", `{"amount":5}`, `ok`), "5", "6"},
		"an echo":                 {call("get", `{"id":5}`, `{"id":@}`) + call("drop", `{"id":5}`, `ok`), "5", "6"},
		"a list in another order": {call("list", `{}`, `@`) + call("drop", `{"id":1}`, `ok`), `[{\"id\":1},{\"id\":2}]`, `[{\"id\":2},{\"id\":1}]`},
	} {
		result := compare(t, strings.ReplaceAll(c[0], "@", c[1]), strings.ReplaceAll(c[0], "@", c[2]))
		if len(result.Differences) != 1 || result.Differences[0].Seq != 2 {
			t.Errorf("%s: got %+v, want a difference in the first answer alone", name, result.Differences)
		}
	}
}

func TestAListIsReadToItsEnd(t *testing.T) {
	const whole = `> {"id":1,"method":"tools/list"}
		< {"id":1,"result":{"tools":[{"name":"a"},{"name":"b"}]}}`
	const paged = `> {"id":1,"method":"tools/list"}
		< {"id":1,"result":{"tools":[{"name":"a"}],"nextCursor":"c"}}
		> {"id":2,"method":"tools/list","params":{"cursor":"c"}}
		< {"id":2,"result":{"tools":[{"name":"b"}]}}`
	for _, pair := range [][2]string{{whole, paged}, {paged, whole}} {
		if result := compare(t, pair[0], pair[1]); len(result.Differences) > 0 {
			t.Errorf("got %+v", result.Differences)
		}
	}
	broken := strings.Replace(paged, `"result":{"tools":[{"name":"b"}]}`, `"error":{"code":1}`, 1)
	for _, recorded := range []string{whole, paged} {
		if result := compare(t, recorded, broken); !result.Breaks() {
			t.Errorf("a page that fails gave %+v", result.Differences)
		}
	}
}

func TestOnlyWhatVariesIsAdvisedToBeIgnored(t *testing.T) {
	const old = `{"at":"2026-01-01T10:00:00Z","total":1}`
	for now, want := range map[string]string{
		`{"at":"2026-01-01T10:00:07Z","total":1}`:  "--ignore t:result.content.0.text.at",
		`{"at":"2026-01-01T10:00:07Z","total":2}`:  "",
		`{"at":"2026-01-01T10:00:07Z","amount":1}`: "",
		`{"at":"never","total":1}`:                 "",
	} {
		r := report.Report{Verification: compare(t, call("t", `{}`, old), call("t", `{}`, now))}
		if _, got, _ := strings.Cut(strings.Join(r.Sections()[0].Text, ""), ", add "); got != want {
			t.Errorf("%s: got the advice %q, want %q", now, got, want)
		}
	}
}
