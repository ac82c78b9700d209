package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// session returns the lines of a whole session, in which a tool gives one answer.
func session(name, answer string) string {
	return strings.ReplaceAll(`
> S {"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}
< S {"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}}
> S {"jsonrpc":"2.0","method":"notifications/initialized"}
> S {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{}}}
< +5ms S {"jsonrpc":"2.0","id":1,`+answer+`}
S "type":"session.close"`, "S ", `"session":"`+name+`", `)
}

func TestAccountsSayWhatWentWrong(test *testing.T) {
	t := newTab(test)
	state := t.TempDir()
	if err := os.MkdirAll(record.Dir(state), 0o700); err != nil {
		t.Fatal(err)
	}
	good := session("s1", `"result":{"content":[]}`)
	bad := session("s2", `"error":{"code":-32603,"message":"the <b>disk</b> is full"}`)
	const end = "\n" + `"type":"end","session":""`
	writeFile(t.T, filepath.Join(record.Dir(state), "good.jsonl"), testkit.Recording(good+end))
	writeFile(t.T, filepath.Join(record.Dir(state), "mixed.jsonl"), testkit.Recording(good+bad+end))
	t.openViewer(state)
	t.click("#sources a:not(:has(.tag))", "good.jsonl")
	t.see("#name", "good.jsonl")
	t.see("#account summary", "Session s1 worked")
	t.click("#sources a:has(.tag.failed)", "mixed.jsonl")
	t.see("#account summary", "the <b>disk</b> is full")
	t.see("#account p", "Session s1 worked")
	t.is(`[...document.querySelectorAll("#session option")].map((e) => e.textContent)`, "All sessions,s1,s2 (failed)")
	t.screenshot("account")

	t.click("#account summary a", "Show where")
	t.see("#detail", "disk")
	t.click("#account p a", "Only this session")
	t.see("#account summary", "Session s1 worked")
	t.seeNo("#account", "s2")
}

func TestTheAccountOfARunningProxyDoesNotDoubtThatItRuns(t *testing.T) {
	dir := t.TempDir()
	file, err := record.Create(filepath.Join(dir, "run.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fmt.Fprint(file, header)
	s := serve(t, dir, file.Name())
	for _, c := range [][2]string{
		{line(wire.Client, `{"jsonrpc":"2.0","id":1,"method":"ping"}`), "Session s1 is waiting: the request ping has no answer so far."},
		{line(wire.Server, `{"jsonrpc":"2.0","id":1,"result":{}}`), "Session s1 is open: so far the server answered 1 request, and no tool was called."},
	} {
		fmt.Fprint(file, c[0])
		if _, sum := s.first(t); sum.Told[0].Text != c[1] || sum.Told[0].Wrong || len(sum.Troubled) > 0 {
			t.Errorf("got %+v and %v, want %q", sum.Told, sum.Troubled, c[1])
		}
	}
}

func TestTheSlowestCallAndTheTroubleCanBeFound(test *testing.T) {
	t := newTab(test)
	var lines strings.Builder
	for id := 1; id <= 2000; id++ {
		wait, answer := fmt.Sprint(1+id%7, "ms"), `"result":{}`
		switch id {
		case 700:
			wait = "4s"
		case 1500:
			answer = `"error":{"code":-32603,"message":"not now"}`
		}
		fmt.Fprintf(&lines, `> +1s {"jsonrpc":"2.0","id":%d,"method":"ping"}`+"\n"+`< +%s {"jsonrpc":"2.0","id":%[1]d,%[3]s}`+"\n", id, wait, answer)
	}
	t.view(testkit.Recording(lines.String()), "")
	t.click("#cells > .failed", "")
	t.see(".row", "not now")
	t.until(`Math.abs(document.getElementById("in-view").offsetLeft / overview.clientWidth - 0.75) < 0.01`)
	t.screenshot("overview")

	t.press("2")
	t.see(".call", "#1500")
	t.until(`document.querySelector("#cells > .failed").title.startsWith(` + find(".call", "#1500") + `.querySelector(".clock").textContent)`)
	t.click(`#cells > [title$="4.0 s"]`, "")
	t.see(".call", "#700")

	t.click("#slowest", "")
	t.see("#rows > :first-child", "#700")
	t.see("#rows > :nth-child(2)", "7.0 ms")
	t.see(`#cells > [title$="4.0 s"]:first-child`, "")
	t.screenshot("slowest")
	t.press(kb.End)
	t.see(".call[aria-selected=true]", "1.0 ms")
	t.see("#detail h2", "#1995") // the pane moves the button
	t.click("#slowest", "")
	t.see(".call", "#1994")
	t.see(".call[aria-selected=true]", "#1995")
	t.press("[")
	t.see(".call[aria-selected=true]", "#1500")
}
