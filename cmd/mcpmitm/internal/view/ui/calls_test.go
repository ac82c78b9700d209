package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// copied returns what the page puts on the clipboard during act.
func (t tab) copied(act func()) string {
	t.Helper()
	t.eval(`(globalThis.onClipboard = "", navigator.clipboard.writeText = async (text) => { globalThis.onClipboard = text })`)
	act()
	t.until(`onClipboard`)
	return t.eval(`onClipboard`)
}

// typeOver replaces what a field holds.
func (t tab) typeOver(selector, text string) {
	t.Helper()
	t.click(selector, "")
	t.eval(`document.activeElement.select()`)
	t.press(text)
}

// redSquare is a PNG of 48 by 48 pixels.
const redSquare = "iVBORw0KGgoAAAANSUhEUgAAADAAAAAwAQMAAABtzGvEAAAAA1BMVEXIKDKtTAUIAAAADUlEQVR42mNgGAXUBAABUAABNLg62QAAAABJRU5ErkJggg=="

func TestResultsReadAsWhatTheyAre(test *testing.T) {
	t := newTab(test)
	const svg = "PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHdpZHRoPSI5IiBoZWlnaHQ9IjkiLz4="
	t.view(testkit.Recording(`
> {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"report"}}
< {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"one\r\n  <b class=hostile>two</b>"},`+
		`{"type":"text","text":"{\"id\": 9007199254740993, \"tags\": [\"a\\nb\\\\n\"]}"},`+
		`{"type":"image","mimeType":"image/png","data":"`+redSquare+`"},`+
		`{"type":"image","mimeType":"image/svg+xml","data":"`+svg+`"},{"type":"image","mimeType":"image/png","data":"`+svg+`"},`+
		`{"type":"resource","resource":{"uri":"file:///a.html","mimeType":"text/html","blob":"PGI+"}},`+
		`{"type":"resource_link","name":"x","uri":"javascript:alert(1)"},{"type":"audio","data":"?"},{"type":"new","n":1}]}}`), "seq=2")
	t.see(".block pre", "one\n  <b class=hostile>two</b>")
	t.see(".block .json", "id: 9007199254740993")
	t.see(".block .json", `"a\n`+"\n"+`b\\n"`)
	t.until(`document.querySelector(".block canvas").width === 48`)
	t.see(".block", "This type of image is not shown")
	t.see(".block", "Its data is not an image")
	t.see(".block", "audio · not base64")
	t.see(".block .json", `type: "new"`)
	t.is(`detail.querySelectorAll(".hostile, img, svg, iframe, .block a").length + " " + detail.querySelectorAll("canvas").length`, "0 1")
	t.screenshot("result")

	folder := t.TempDir()
	allow := browser.SetDownloadBehaviorParams{
		Behavior: "allow", DownloadPath: folder, BrowserContextID: chromedp.FromContext(t.ctx).BrowserContextID,
	}
	if _, err := chromedp.Call(t.ctx, browser.SetDownloadBehavior, allow); err != nil {
		t.Fatal(err)
	}
	t.eval(find(".block", "a.html") + `.scrollIntoView({block: "center"})`)
	t.click(".block:nth-child(6) button", "Save")
	testkit.Eventually(t, "the blob to be saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(folder, "blob.bin"))
		return string(saved) == "<b>"
	})
}

func TestThePaneCanBeWidened(test *testing.T) {
	t := newTab(test)
	t.view(header+ping(1, 1), "seq=1")
	t.see("#detail", "ping")
	before := t.eval("detail.offsetWidth")
	t.press("w")
	t.until("detail.offsetWidth > 2 * " + before)
	t.press("w")
	t.until("detail.offsetWidth === " + before)
	t.eval("grip.focus()")
	t.press(kb.ArrowLeft)
	t.until("detail.offsetWidth > " + before)
}

func TestCopyOnADeliveryCopiesWhatWasDelivered(test *testing.T) {
	t := newTab(test)
	const sent, delivered = `{"jsonrpc":"2.0","id":1,"result":{}}`, `{"jsonrpc":"2.0","id":7,"result":{}}`
	t.view(testkit.Recording(`
> {"jsonrpc":"2.0","id":1,"method":"ping"}
< "faults":["wrong-id"], `+sent+`
"type":"delivery","to":"client","of":2,"faults":["wrong-id"],"message":`+delivered), "seq=3")
	copyResponse := func() { t.click(".card.current > header button", "Copy") }
	if got := t.copied(copyResponse); got != delivered {
		t.Errorf("the delivery gives %s", got)
	}
	t.click(`.row[data-seq="2"]`, "")
	t.until(`detail.dataset.seq === "2"`)
	if got := t.copied(copyResponse); got != sent {
		t.Errorf("the original gives %s", got)
	}
}

func TestACallIsEditedAndResent(test *testing.T) {
	t := newTab(test)
	dir := t.TempDir()
	c := startProxy(t.T, dir, "demo")
	c.send(`"id":1,"method":"tools/list"`)
	c.expect("echo")
	c.send(`"id":2,"method":"tools/call","params":{"name":"echo","arguments":{"text":"first","n":9007199254740993}}`)
	c.expect("first")
	t.openViewer(dir)
	t.click(".row.request", "first")
	t.click("#detail button", "Edit and resend")
	t.see("#resend-warning", "will really run")
	t.click("#resend button", "Send")
	t.see("#resend-answers .tag", "the same")

	t.typeOver("#resend-fields textarea", "second")
	t.press(kb.Escape)
	t.seeNo("#resend", "")
	t.press("e")
	t.click("#resend button", "Send")
	t.see("#resend-answers .card:last-child pre", "second")
	t.see("#resend-answers .card:first-child pre", "first")
	t.see("#resend-answers .tag", "differs")
	t.screenshot("resend")

	t.click("#resend button", "JSON")
	t.typeOver("#resend-json", `{"text":}`)
	t.click("#resend button", "Send")
	t.see("#toast", "Line 1, column 9")
	t.typeOver("#resend-json", `{"text":"REDACTED-0123abcd"}`)
	t.click("#resend button", "Send")
	t.see("#resend-answers .problem", "arguments.text has a placeholder")
	t.press(kb.Escape)
	t.click(".row.request", `{"text":"second","n":9007199254740993}`)
	t.see("#detail .block", "second")
	t.see(".row.response:has(.took i) .tag", "resent")
	t.screenshot("resent")

	c.echo(3, "third")
	c.expect("third") // and nothing before it

	t.press("e")
	t.see("#resend-answers .card:first-child pre", "second")
	c.quit()
	t.see("#resend-warning", "No proxy is running")
	startProxy(t.T, dir, "demo")
	t.see("#resend-warning", "will really run")
	t.until(`document.getElementById("resend-session").value === "s1"`)
	t.click("#resend button", "Send")
	t.see("#resend-answers .tag", "the same")
}

func TestANewCallIsFilledInAndGivenUp(test *testing.T) {
	t := newTab(test)
	dir := t.TempDir()
	c := startProxy(t.T, dir, "demo")
	c.send(`"id":1,"method":"tools/list"`)
	c.expect("sleep_ms")
	s := t.openViewer(dir)
	t.click("#tabs button", "Tools")
	t.click(".tool button", "sleep_ms")
	t.click(".tool button", "New call")
	t.typeOver("#resend-fields textarea", "60000")
	t.click("#resend button", "Send")
	t.see("#resend-answers", "Waiting for the server")
	testkit.Eventually(t, "the call to be sent", func() bool {
		source, _ := s.first(t.T)
		recorded, _ := os.ReadFile(source.File)
		return strings.Contains(string(recorded), `"ms":60000`)
	})
	t.click("#resend button", "Give up")
	t.see("#resend-answers", "You gave up")
	t.click("#resend button", "✕")
	t.press("1")
	t.see(".row", "notifications/cancelled")
	c.echo(2, "next")
	c.expect("next")

	t.press("4")
	t.click(".tool button", "New call")
	t.click("#resend button", "Send")
	t.see("#resend-answers", "Waiting for the server")
	c.signal(os.Kill)
	t.see("#resend-warning", "No proxy is running")
	t.see("#resend-answers .problem", "")
}

func TestACopiedCommandCanBePasted(test *testing.T) {
	t := newTab(test)
	binary, text := testkit.Binary(t), "it's `id` $HOME !! \\ \"x\"\n\x1b[201~\u202e\u009b"
	server := fmt.Sprintf(`["env",%s,%s,"demo","server"]`, wire.Quote("A=\t'$(exit 1)\x1b\n"), wire.Quote(binary))
	call := func(id int, params string) string {
		return line(wire.Client, wire.BuildRequest(wire.ID(fmt.Sprint(id)), "tools/call", params))
	}
	long := strings.Repeat("long ", 1000)
	t.view(`{"format":"mcpmitm/1","target":{"command":`+server+"}}\n"+
		call(1, `{"name":"echo","arguments":{"text":`+wire.Quote(text)+`}}`)+
		call(2, `{"name":"--record=x","arguments":{}}`)+
		call(3, `{"name":"echo","arguments":{"text":"`+long+`"}}`)+
		call(4, `{"name":"echo","arguments":{"text":"REDACTED-0123abcd"}}`), "")
	for i, want := range []string{text, "--record=x", long, "add text=VALUE"} {
		t.click(fmt.Sprintf(`.row[data-seq="%d"]`, i+1), "")
		t.until(fmt.Sprintf(`detail.dataset.seq === "%d"`, i+1))
		command := t.copied(func() { t.click("#detail button", "Copy as mcpmitm call") })
		if strings.ContainsAny(command, "\t\x1b\u202e\u009b") || len(command) > 1000 {
			t.Errorf("a terminal is given %q", command)
		}
		shell := testkit.Command(t, testkit.Tool(t, "sh"), "-c", command)
		shell.Env = append(shell.Env, "PATH="+filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
		if got := testkit.Finish(t, shell); !strings.Contains(got.Stdout+got.Stderr, want) {
			t.Errorf("%s gives %+v", command, got)
		}
	}
}

func TestTheToolsView(test *testing.T) {
	t := newTab(test)
	t.view(testkit.Recording(`
> {"jsonrpc":"2.0","id":1,"method":"tools/list"}
< {"jsonrpc":"2.0","id":1,"result":{"nextCursor":"2","tools":[{"name":"bad name!","inputSchema":{"type":"object"}}]}}
> {"jsonrpc":"2.0","id":2,"method":"tools/list","params":{"cursor":"2"}}
< {"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"search","description":"Finds <b class=hostile>notes</b>.","annotations":{"readOnlyHint":true},`+
		`"inputSchema":{"type":"object","required":["q","from","order"],"$defs":{"o":{"enum":["new","old"]}},"properties":{`+
		`"q":{"type":"string","description":"What to look for."},"from":{"type":"integer","default":9007199254740993},`+
		`"order":{"$ref":"#/$defs/o"},"exact":{"anyOf":[{"type":"boolean"},{"type":"null"}]}}}}]}}
> {"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"search"}}
< +10ms {"jsonrpc":"2.0","id":3,"result":{"content":[]}}
> {"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"search"}}
< +30ms {"jsonrpc":"2.0","id":4,"result":{"content":[],"isError":true}}
> {"jsonrpc":"2.0","id":5,"method":"tools/call","params":{"name":"gone"}}`), "view=tools")
	t.see("#tools", "has 2 tools")
	t.see(".tool", "bad name!advice")
	t.see(".tool", "gonenot listed")
	t.is(`[...`+find(".tool", "search")+`.querySelectorAll(".cells > span")].slice(2).map((cell) => cell.textContent)`, "2,1,20 ms,30 ms")
	t.click("#tools > header button", "calls")
	t.see(".tool:first-of-type", "search")
	t.click(".tool button", "bad name!")
	t.see(".advice", "To mend it")
	t.click(".tool button", "search")
	t.see(".description", "<b class=hostile>")
	t.see(".tool dd", "string · required What to look for.")
	t.screenshot("tools")

	t.click(".tool button", "New call")
	t.see("#resend-warning", "No proxy is running")
	t.seeNo("#resend button", "Send")
	t.screenshot("new-call")
	const want = `mcpmitm call search '{"q":"","from":9007199254740993,"order":"new"}' --url "${MCPMITM_URL:?}"`
	if got := t.copied(func() { t.click("#resend button", "Copy as") }); got != want {
		t.Errorf("copied %s", got)
	}
	t.press(kb.Escape)
	t.click(".tool a", "Show 2 calls")
	t.until(`rows.children.length === 2 && rows.textContent.includes("search")`)
}

func TestANewCallStartsFromItsSchema(test *testing.T) {
	t := newTab(test)
	t.view(testkit.Recording(`
> {"jsonrpc":"2.0","id":1,"method":"tools/list"}
< {"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"plan","inputSchema":{"type":"object","required":["size","kind","mode","key","trip","stops"],`+
		`"$defs":{"place":{"type":"object","required":["city","next"],"properties":{"city":{"type":"string","description":"Its name."},`+
		`"next":{"$ref":"#/$defs/place"},"constructor":{}}}},`+
		`"properties":{"size":{"enum":[2,4]},"kind":{"const":"rail"},"mode":{"oneOf":[{"const":"a"},{"const":"b"}]},`+
		`"key":{"type":["integer","string"]},"trip":{"allOf":[{"$ref":"#/$defs/place"}]},"stops":{"type":"array","items":{"$ref":"#/$defs/place"}}}}}]}}`),
		"view=tools")
	t.click(".tool button", "plan")
	t.see(".tool dl", "stopsarray of object · required stops[].citystring · required Its name.")
	t.click(".tool button", "New call")
	t.see("#resend-fields label", "city string · required · Its name.")
	t.is(`JSON.stringify(JSON.parse(document.getElementById("resend-json").value))`,
		`{"size":2,"kind":"rail","mode":"a","key":0,"trip":{"city":"","next":{}},"stops":[]}`)
}

func TestALargeResultIsFetchedOnce(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy()
	c.echo(1, strings.Repeat("large ", 200_000))
	c.expect("large")
	t.click(".row.response", "large")
	t.see(".block pre button", "all 1,200,000 characters")
	c.echo(2, "later")
	t.see(".row.response", "later")
	t.is(`performance.getEntriesByType("resource").filter(({ name }) => name.includes("/events/")).length`, "1")
}
