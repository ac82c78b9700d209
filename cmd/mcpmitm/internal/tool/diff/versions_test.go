package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/diff"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func load(t testing.TB, name, lines string) *diff.Recording {
	t.Helper()
	in, err := record.NewReader(strings.NewReader(testkit.Recording(lines)), name)
	if err != nil {
		t.Fatal(err)
	}
	recording, err := diff.Load(transcript.Join(name, in))
	if err != nil {
		t.Fatal(err)
	}
	return recording
}

// told returns a report's differences, the breaking ones after a "!", and what was not tested after a "?".
func told(r *report.Report) string {
	var lines []string
	for _, d := range r.Differences {
		if d.Breaking {
			d.Message = "!" + d.Message
		}
		lines = append(lines, d.Message)
	}
	for _, n := range r.NotTested {
		lines = append(lines, "?"+n.What)
	}
	return strings.Join(lines, "; ")
}

func exchange(method, params, result string) string {
	return fmt.Sprintf(`> {"id":1,"method":%q,"params":%s}`+"\n"+`< {"id":1,"result":%s}`+"\n", method, params, result)
}

func call(tool, arguments, result string) string {
	return exchange("tools/call", `{"name":"`+tool+`","arguments":`+arguments+`}`, result)
}

func text(words string) string {
	return `{"content":[{"type":"text","text":` + wire.Quote(words) + `}]}`
}

func TestVersions(t *testing.T) {
	tools := func(entries string) string { return exchange("tools/list", `{}`, `{"tools":[`+entries+`]}`) }
	firstPage := func(entries string) string {
		return exchange("tools/list", `{}`, `{"tools":[`+entries+`],"nextCursor":"2"}`)
	}
	pages := func(first, second string) string {
		return firstPage(first) + exchange("tools/list", `{"cursor":"2"}`, `{"tools":[`+second+`]}`)
	}
	prompt := func(arguments string) string {
		return exchange("prompts/list", `{}`, `{"prompts":[{"name":"p","arguments":[`+arguments+`]}]}`)
	}
	resource := func(entry string) string { return exchange("resources/list", `{}`, `{"resources":[`+entry+`]}`) }
	template := func(entry string) string {
		return exchange("resources/templates/list", `{}`, `{"resourceTemplates":[`+entry+`]}`)
	}
	hello := func(result string) string { return exchange("initialize", `{}`, result) }
	returns := func(result string) string { return call("t", `{}`, result) }
	data := func(value string) string { return returns(text(value)) }
	const a, b = `{"name":"a","description":"A"}`, `{"name":"b","description":"B"}`
	for _, c := range []struct{ old, now, want, ignore string }{
		{old: tools(a + "," + b), now: tools(b + "," + a), want: "the tools are listed in another order"},
		{old: tools(a), now: tools(b + "," + a), want: "tool b is new"},
		{old: tools(a + "," + b), now: tools(b), want: "!tool a was removed"},
		{old: tools(a + "," + b), now: tools(b), ignore: "a"},
		{old: tools(a), now: tools(`{"name":"z","description":"A"}`), want: "!tool a was renamed to z"},
		{old: tools(a), now: tools(`{"name":"a","description":"Z"}`), want: "tool a has another description"},
		{old: tools(a), now: tools(`{"name":"a","description":"Z"}`), ignore: "a:description"},
		{old: tools(`{"name":"a","annotations":{"readOnlyHint":true}}`), now: tools(`{"name":"a","annotations":{"readOnlyHint":false}}`),
			want: "tool a has another value for the hint readOnlyHint"},
		{old: tools(`{"name":"a","inputSchema":{"properties":{"description":{"description":"x"}}}}`),
			now:  tools(`{"name":"a","inputSchema":{"properties":{"description":{"description":"y"}},"required":["q"]}}`),
			want: "!tool a now requires the argument q; tool a has another description for the argument description"},
		{old: tools(`{"name":"a","outputSchema":{}}`), now: tools(`{"name":"a"}`), want: "!tool a no longer has an output schema"},
		{old: pages(a, b), now: pages(b, a)},
		{old: pages(a, b), now: tools(a + "," + b)},
		{old: tools(a + "," + b), now: pages(a, b)},
		{old: pages(a, b), now: tools(a), want: "!tool b was removed"},
		{old: tools(a + "," + b), now: firstPage(a), want: "?tools/list (1 request)"},
		{old: prompt(`{"name":"x"},{"name":"y"}`), now: prompt(`{"name":"z"},{"name":"x","required":true}`),
			want: "!prompt p now requires the argument x; !prompt p no longer has the argument y; prompt p has the new optional argument z"},
		{old: resource(`{"name":"r","uri":"a:1"}`), now: resource(`{"name":"r","uri":"a:2"}`), want: "!resource a:1 was renamed to a:2"},
		{old: template(`{"name":"r","uriTemplate":"a:{x}"}`), now: template(``), want: "!template a:{x} was removed"},
		{old: hello(`{"capabilities":{"tools":{"listChanged":true},"prompts":{}},"serverInfo":{"version":"1"}}`),
			now: hello(`{"capabilities":{"tools":{}},"serverInfo":{"version":"2"}}`),
			want: "!the server no longer has the capability tools.listChanged; !the server no longer has the capability prompts; " +
				"the server's serverInfo.version changed"},

		{old: data(`ok`), now: returns(`{"content":[{"type":"text","text":"down"}],"isError":true}`), want: "!tool t succeeded, and now fails: down"},
		{old: data(`ok`), now: strings.Replace(returns(`{"message":"no"}`), `"result"`, `"error"`, 1), want: "!tool t succeeded, and now fails: no"},
		{old: returns(`{"isError":true}`), now: data(`ok`), want: "tool t failed, and now succeeds"},
		{old: returns(`{"content":[],"isError":false}`), now: returns(`{"content":[]}`), want: "tool t leaves out the field isError"},
		{old: data(`ok`), now: returns(`{"content":[]}`), want: "!tool t no longer returns any text content"},
		{old: data(`{"a":1,"b":2}`), now: data(`{"b":3}`), want: "!tool t no longer returns the field a; tool t returns another value in the field b"},
		{old: data(`{"a":1}`), now: data(`{"a":"1"}`), want: "!tool t returns the field a as a string, no longer as a number"},
		{old: data(`{"a":1}`), now: data(`a is 1`), want: "!tool t returns the field content[].text as a string, no longer as JSON in text"},
		{old: data(`[{"a":1},{"a":2}]`), now: data(`[{},{}]`), want: "!tool t no longer returns the field [].a"},
		{old: data(`[1,2]`), now: data(`[2,1]`), want: "tool t returns its answer in another order"},
		{old: data(`[{"id":1,"a":1}]`), now: data(`[{"id":1},{"id":2,"a":1}]`),
			want: "tool t leaves out the field [].a; tool t returns more items in its answer"},
		{old: data(`{"1700000001":{"a":1}}`), now: data(`{"1700000002":{"a":1}}`)},
		{old: returns(`{"structuredContent":{"description":""}}`), now: returns(`{"structuredContent":{}}`),
			want: "!tool t no longer returns the field structuredContent.description"},
		{old: data(`{"a":1}`), now: data(`{}`), ignore: "t:content.0.text.a"},
		{old: data(`{"a":1}`), now: data(`{}`), ignore: "t", want: "?tool t (1 request)"},

		{old: call("t", `{"n":1}`, `1`) + call("t", `{"n":2}`, `2`), now: call("t", `{"n":2}`, `2`) + call("u", `{}`, `1`),
			want: "?tool t (1 request); ?tool u (1 request)"},
		{old: call("make", `{}`, text(`{"id":7}`)) + call("get", `{"id":7}`, text(`{"id":7,"a":1}`)),
			now:  call("make", `{}`, text(`{"id":8}`)) + call("get", `{"id":8}`, text(`{"id":8}`)),
			want: "!tool get no longer returns the field a"},
	} {
		r, err := diff.Versions(load(t, "old", c.old), load(t, "new", c.now), strings.Fields(c.ignore))
		if err != nil {
			t.Fatal(err)
		}
		if got := told(r); got != c.want || r.Fails(wire.Error) != strings.Contains(c.want, "!") {
			t.Errorf("from\n%sto\n%sgot  %s\nwant %s", c.old, c.now, got, c.want)
		}
	}
}
