package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestFromWrapToAFinding(test *testing.T) {
	t := newTab(test)
	binary, dir := testkit.Binary(t), t.TempDir()
	state := filepath.Join(dir, "state")
	config := writeFile(t.T, filepath.Join(dir, "mcp.json"), `{"mcpServers":{"practice":{"command":`+wire.Quote(binary)+`,"args":["demo","server"]}}}`)
	if r := testkit.Run(t, "", "wrap", config); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	viewer := testkit.Command(t, binary, "ui")
	viewer.Env = append(viewer.Env, "MCPMITM_DIR="+state)
	t.open(testkit.Start(t, viewer).URL)
	t.see("#welcome", "Nothing to show yet")

	wrapped, _ := os.ReadFile(config)
	argv := []string{gjson.GetBytes(wrapped, "mcpServers.practice.command").Str}
	for _, arg := range gjson.GetBytes(wrapped, "mcpServers.practice.args").Array() {
		argv = append(argv, arg.Str)
	}
	c := startClient(t.T, state, argv)
	c.echo(1, "first")
	c.expect("first")
	t.see("#sources a.live", "practice")
	t.see("#steer", "Add")
	t.click(".row.response", "first")

	t.click("#detail button", "timeout")
	t.see(".chip", "timeout tool=echo times=1")
	c.echo(2, "second")
	t.see(".row.lost", "second")
	c.echo(2, "again") // the bug: a retry under the id that was used
	c.expect("again")
	t.click("#tabs button", "Findings 1")
	t.see(".effect", "The response did not reach the client")
	t.see("#findings .finding", "rpc.id-reused")
	t.click("#findings .finding a", "Request at")
	t.see(".row[aria-selected=true]", "rpc.id-reused")
	t.see("#detail .card.current", "again")

	t.see(".chip", "fired 1×")
	t.click(".chip button", "✕")
	t.until(`!document.querySelector(".chip")`)
	t.press("adealy" + kb.Enter)
	t.see("#toast.failed", `did you mean "delay"?`)
	t.press(strings.Repeat(kb.Backspace, 5) + "hold" + kb.Enter)
	t.see(".chip", "hold")
	c.echo(3, "original")
	t.click("#held button", "Edit")
	t.see("#editor", "Release")
	t.eval(`edited.value = edited.value.replace("original", "edited")`)
	t.click("#editor button", "Release")
	c.expect("edited")
	t.seeNo("#editor", "")
	t.until(`held.children.length === 0`)
	t.click(".row.response", "edited")
	t.see(".version:first-child .changed", "original")
	t.see(".version:last-child .changed", "edited")

	t.screenshot("live")
	c.quit()
	t.see("#status", "recorded")
	t.until(`steer.hidden`)
}

func TestHostileTrafficStaysText(test *testing.T) {
	t := newTab(test)
	const markup = `"'><img src=x onerror=document.title=1 class=hostile><script class=hostile>document.title=1</script></style></pre>`
	q := wire.Quote(markup + "\u202e\x1b[2J")
	dir := t.TempDir()
	path := writeFile(t.T, filepath.Join(dir, "hostile.jsonl"), strings.ReplaceAll(`{"format":"mcpmitm/1","name":Q,"command":Q,"target":{"command":[Q]}}
{"type":"http.request","session":Q,"stream":"1","from":"client","method":"POST","url":Q,"headers":{"X":[Q]}}
{"type":"message","session":Q,"stream":"1","from":"client","message":{"jsonrpc":"2.0","id":Q,"method":"tools/call","params":{"name":Q,"arguments":{Q:Q,"n":9007199254740993,"n":1.0}}}}
{"type":"stderr","session":Q,"text":Q}
{"type":"message","session":Q,"stream":"1","from":"server","faults":[Q],"message":{"jsonrpc":"2.0","id":Q,"error":{"code":Q,"message":Q}}}
{"type":"message","session":"s2","from":"server","message":{"jsonrpc":Q,"method":Q}}
`, "Q", q))
	staysText := func() {
		t.Helper()
		if got := t.eval(`[document.querySelectorAll(".hostile").length, document.title === "1", /[\u202e\x1b]/.test(document.body.textContent)]`); got != "0,false,false" {
			t.Errorf("elements made, script run, controls kept: %s", got)
		}
	}
	t.openViewer(dir, path)
	t.click(".row.request", markup)
	t.see("#detail .string", "<img src=x")
	t.see("#detail pre", markup)
	t.see("#detail .json", "n: 9007199254740993n: 1.0")
	staysText()
	t.press("2")
	t.see(".call", markup)
	staysText()
	t.press("3")
	t.see("#findings .finding", "rpc.bad-envelope")
	staysText()
	if got := t.eval(`(() => { try { document.body.innerHTML = "x" } catch (e) { return e.name } })()`); got != "TypeError" {
		t.Errorf("the policy lets a string become markup: %s", got)
	}

	page := filepath.Join(dir, "report.html")
	if r := testkit.Run(t, "", "check", path, "--output", page); r.Code != 1 {
		t.Fatalf("%+v", r)
	}
	t.open("file://" + filepath.ToSlash(page))
	t.see(".row.request", markup)
	t.click(".finding a", "Show in the diagram")
	t.see(".row:target", "rpc.")
	staysText()
}

func TestALongRecording(test *testing.T) {
	t := newTab(test)
	var events strings.Builder
	for id := 1; id <= 50_000; id++ {
		events.WriteString(ping(id, id))
	}
	dir := t.TempDir()
	s := serve(t.T, dir, writeFile(t.T, filepath.Join(dir, "long.jsonl"), header+events.String()))
	source, _ := s.first(t.T)
	selected := func(seq int, text string) {
		t.Helper()
		t.see(fmt.Sprintf(`#rows > [aria-selected=true][data-seq="%d"]`, seq), text)
		t.see("#detail h2", text)
	}
	t.open(s.base + s.Path() + "#seq=60001&source=" + source.ID)
	selected(60001, "#30001")
	t.see("#counts", "100,000 messages")
	t.press("jjjk")
	selected(60003, "#30002")
	t.press("p")
	selected(60004, "#30002")
	t.press("G")
	selected(100000, "#50000")
	t.eval(`list.scrollTop = list.scrollHeight / 4`)
	t.see(".row", "#12505")
	t.until(`rows.children.length < 40`)
	t.press(`/"id":4321,` + kb.Enter)
	t.until(`rows.children.length === 2`)
	t.press("g")
	selected(8641, "#4321")
}

const waitsFit = `[...document.querySelectorAll(".took")].every((e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight)`

func TestTheWaterfall(test *testing.T) {
	t := newTab(test)
	const events = `{"time":"2026-12-25T10:00:00Z","type":"message","from":"client","message":[{"id":1,"method":"a"},{"id":2,"method":"b"}]}
{"type":"message","from":"server","faults":["wrong-id"],"message":[{"id":1,"result":{}},{"id":2,"result":{}}]}
{"type":"delivery","of":2,"to":"client","faults":["wrong-id"],"message":[{"id":99,"result":{}},{"id":2,"result":{}}]}
{"time":"2026-12-25T10:00:01Z","type":"message","from":"client","message":{"method":"notifications/cancelled","params":{"requestId":1}}}
{"type":"message","from":"client","message":{"id":3,"method":"c"}}
`
	t.view(header+events, "view=waterfall&seq=1")
	t.see(".call .took", "1.0 s, cancelled")
	t.until(`rows.children.length === 3`)
	t.until(waitsFit)
	t.press("j") // past both calls of the batch
	t.see(`#rows > [aria-selected=true][data-seq="5"]`, "no answer")
}

func TestTheWaitsOfABatchFitTheirColumn(test *testing.T) {
	t := newTab(test)
	const events = `{"time":"2026-12-25T10:00:00.0Z","type":"message","from":"client","message":{"id":1,"method":"a"}}
{"time":"2026-12-25T10:00:00.4Z","type":"message","from":"client","message":{"id":2,"method":"b"}}
{"time":"2026-12-25T10:00:00.9Z","type":"message","from":"server","message":[{"id":1,"result":{}},{"id":2,"result":{}}]}
`
	t.view(header+events, "")
	t.see(`[data-seq="3"] .took`, "500 ms – 900 ms")
	t.until(waitsFit)
	t.resize(600)
	t.until(`rows.querySelector(".took").offsetWidth < 70 && ` + waitsFit)
}

func TestAFailedUpdateDoesNotLoseTheNext(test *testing.T) {
	t := newTab(test)
	t.view(header+ping(1, 1), "")
	t.is(`import("./assets/api.js").then(async ({ serially }) => {
		let runs = 0;
		const update = serially(async () => { if (++runs === 1) throw new Error("gone") });
		await Promise.allSettled([update(), update(), update()]);
		return runs;
	})`, "2")
}
