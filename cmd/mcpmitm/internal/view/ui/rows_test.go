package ui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// rowTitles is a script for the titles of the rows in view.
const rowTitles = `[...rows.querySelectorAll(".title")].map((e) => e.textContent).join(", ")`

func TestTheWaterfallTellsWhatFaultsDidToTheCaller(test *testing.T) {
	t := newTab(test)
	path := filepath.Join(t.TempDir(), "run.jsonl")
	c := startProxy(t.T, t.TempDir(), "practice", "--record", path,
		"--fault", "wrong-id tool=echo", "--fault", "malformed tool=counter_get", "--fault", "tool-error on=request tool=counter_inc")
	c.echo(1, "astray")
	c.expect("astray")
	c.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	c.send(`"id":20,"method":"tools/call","params":{"name":"counter_get","arguments":{}}`)
	c.expect("jsonrpc")
	c.send(`"method":"notifications/cancelled","params":{"requestId":20}`)
	c.send(`"id":30,"method":"tools/call","params":{"name":"counter_inc","arguments":{}}`)
	c.expect("isError")
	c.quit()

	t.view(testkit.ReadFile(t, path), "view=waterfall")
	t.see(".call:has(.waiting)", "wrong-id")
	t.is(find(".call", "wrong-id")+`.querySelector(".took").textContent.endsWith(", cancelled")`, "true")
	t.is(find(".call", "malformed")+`.querySelector(".took").textContent.endsWith(", cancelled")`, "true")
	t.click(".call:has(.failed):not(:has(.waiting))", "tool-error")
	t.see("#detail .card", "proxy → client")
	t.seeNo(".took", "no answer")
}

func TestARefusalIsTheAnswerToItsRequest(test *testing.T) {
	t := newTab(test)
	server := testkit.Listen(t, "demo", "server", "--listen", "127.0.0.1:0")
	path := filepath.Join(t.TempDir(), "run.jsonl")
	proxy := testkit.Listen(t, "proxy", "--listen", "127.0.0.1:0", "--url", server.URL, "--record", path, "--fault", "status code=503 tool=echo")
	if r := testkit.Run(t, "", "call", "echo", "text=a", "--url", proxy.URL); r.Code == 0 {
		t.Fatalf("%+v", r)
	}
	proxy.Stop()
	t.view(testkit.ReadFile(t, path), "view=waterfall")
	t.see(".call:has(.track .failed):not(:has(.waiting))", "HTTP 503")
	t.seeNo(".took", "no answer")
}

func TestTheSearchFindsWhatThePageShows(test *testing.T) {
	t := newTab(test)
	t.view(testkit.Recording(`
"type":"http.request","stream":"1","from":"client","method":"POST","url":"/mcp","headers":{"X-Tenant":["north"]}
> "stream":"1", {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add_numbers","arguments":{}}}
"type":"tick"
> {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"weather","arguments":{"city":"M\u00fcnchen"}}}
> {"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"store","arguments":{"json":"{\"city\":\"Z\\u00fcrich\"}"}}}`), "")
	t.see(".row", "store()")
	t.is(rowTitles, "add_numbers(), weather(), store()") // neither the routine head nor the tick has a row
	for _, view := range []string{"1", "2"} {
		t.press(view)
		for _, c := range [][2]string{
			{"x-tenant: north", "add_numbers()"}, {"München", "weather()"}, {"add_numbers()", "add_numbers()"}, {"ZÜRICH", "store()"},
		} {
			t.until(`rows.children.length === 3`)
			t.press("/" + c[0])
			t.until(`decodeURIComponent(location.hash).replaceAll("+", " ").includes("` + c[0] + `")`)
			t.until(rowTitles + ` === "` + c[1] + `"`)
			t.press(kb.Escape)
		}
	}
}

func TestOnlyALostMessageHasACross(test *testing.T) {
	t := newTab(test)
	state := t.TempDir()
	c := startProxy(t.T, state, "practice",
		"--fault", "delay by=1h tool=counter_get", "--fault", "hold tool=echo", "--fault", "drop tool=counter_inc")
	t.openViewer(state)
	c.send(`"id":1,"method":"tools/call","params":{"name":"counter_get","arguments":{}}`)
	c.echo(2, "kept")
	c.send(`"id":3,"method":"tools/call","params":{"name":"counter_inc","arguments":{}}`)
	t.see(".row.lost", "drop")
	t.see(".row.held-below:not(.lost)", "delayin the proxy")
	t.see(".row.held-below:not(.lost)", "holdin the proxy")
	t.screenshot("held")

	t.click("#held button", "Drop")
	t.see(".row.lost", "hold")
	t.see(".row:not(.lost)", "delayin the proxy")
	c.signal(os.Kill)
	t.see(".row.lost", "delay")
}

func TestASignInIsDrawnStepByStep(test *testing.T) {
	t := newTab(test)
	server := testkit.Listen(t, "demo", "server", "--listen", "127.0.0.1:0", "--oauth")
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if r := testkit.Run(t, "", "call", "echo", "text=a", "--url", server.URL, "--sign-in", "headless", "--record", path); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	t.view(testkit.ReadFile(t, path), "")
	t.see(".row.sign-in.response", "challengeHTTP 401")
	t.is(`[...rows.querySelectorAll(".sign-in.request .to-right .title")].map((e) => e.textContent)`,
		"resource metadata,server metadata,registration,authorization,code exchange")
	t.click(".row.sign-in.response", "code exchangeHTTP 200")
	t.see("#detail .card", "grant_type=authorization_code")
	t.see("#detail .card.current .json", "token_type")
	t.screenshot("sign-in")
}

func TestTheModelHasALane(test *testing.T) {
	t := newTab(test)
	recording := testkit.Recording(`
"type":"model.offer","session":"","model":{"tools":[{"name":"shell"},{"name":"mcp_look","tool":"look","description":"Looks a wo…","schema":"{\"type\":\"object\"}"}]}
"type":"model.call","session":"","model":{"call":"c1","tool":"look","as":"mcp_look","arguments":"{\"word\":\"owl\"}"}
> +3ms {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{"word":"owl"}}}
< +9ms {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"a bird"}]}}
"type":"model.result","session":"","model":{"call":"c1","tool":"look","told":"Output:\n<b>a bi","failed":true}
"type":"model.end","session":"","model":{}`)
	t.view(recording, "")
	t.see("#lanes b", "model")
	t.click(".row.request:has(.client.to-right)", "look()")
	t.see("#detail .card", "Told to the model")
	t.is(`[...detail.querySelectorAll(".card h3")].map((e) => e.textContent)`,
		"Asked by the model,Request,Response,Told to the model,Offered to the model")
	t.see("#detail .block pre", "Output:\n<b>a bi")
	t.see("#detail .json", "Looks a wo…")
	t.is(`rows.querySelectorAll(".related").length`, "4")
	const lanesMeetTheirLines = `[...document.querySelectorAll(".lanes b")].slice(0, 3).every((lane, i) => {
		const { left, width } = lane.getBoundingClientRect();
		return Math.abs(left + width / 2 - document.querySelectorAll(".row .span")[i].getBoundingClientRect().left) < 1;
	})`
	t.is(lanesMeetTheirLines, "true")
	t.screenshot("model")

	page := filepath.Join(t.TempDir(), "report.html")
	testkit.Run(t, "", "check", writeFile(t.T, page+".jsonl", recording), "--output", page)
	t.open("file://" + filepath.ToSlash(page))
	t.see(".row .model.to-right", "look()")
	t.is(lanesMeetTheirLines, "true")

	t.view(header+ping(1, 1), "")
	t.see(".row", "ping")
	t.seeNo("#lanes b", "model")
}

func TestABadCellOfTheGridOpensItsRun(test *testing.T) {
	t := newTab(test)
	dir := t.TempDir()
	var runs []string
	for _, place := range strings.Fields("a b c d e f g") {
		for _, form := range strings.Fields("drop timeout cut kill noise") {
			name := form + "-" + place
			path := writeFile(t.T, filepath.Join(dir, name+".jsonl"), testkit.Recording(
				`> "faults":["`+form+`"], {"jsonrpc":"2.0","id":1,"method":"`+name+`"}`))
			runs = append(runs, `{"fault":"`+form+` method=`+place+`","form":"`+form+`","place":"`+place+`","verdict":"hung",`+
				`"evidence":"it waited at `+name+`","cause":"it has no timeout","recording":`+wire.Quote(path)+`}`)
		}
	}
	result := writeFile(t.T, filepath.Join(dir, "result.json"), `{"command":"gauntlet","findings":[],"runs":[`+strings.Join(runs, ",")+`]}`)
	page := filepath.Join(dir, "report.html")
	if r := testkit.Run(t, "", "report", result, "--output", page); r.Code == 2 {
		t.Fatalf("%+v", r)
	}
	t.open("file://" + filepath.ToSlash(page))
	t.screenshot("grid")
	t.click("section:nth-of-type(2) tr:last-child td:last-child", "HUNG")
	t.see(".figure:target .row.lost", "noise-g")
	t.see(".figure:target .run", "it waited at noise-g")
	t.see(".figure:target dd", "noise-g.jsonl")
	t.see("details:has(:target) summary", "noise method=g HUNG")
	t.until(`document.querySelector(":target .row").getBoundingClientRect().bottom < innerHeight`)
	t.screenshot("run")
}
