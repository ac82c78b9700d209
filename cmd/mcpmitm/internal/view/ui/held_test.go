package ui

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// doubleClick waits between its two halves for a script to be true, as the page may be faster than a hand.
func (t tab) doubleClick(selector, text, between string) {
	t.Helper()
	x, y := t.middle(selector, text)
	t.do(chromedp.MouseClickXY(x, y))
	t.until(between)
	t.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// replaceInDraft selects some text in the editor, and types over it.
func (t tab) replaceInDraft(old, typed string) {
	t.Helper()
	t.eval(fmt.Sprintf(`((at) => edited.setSelectionRange(at, at + %d))(edited.value.indexOf(%s))`, len(old), wire.Quote(old)))
	t.press(typed)
}

func TestADoubleClickIsOneAction(test *testing.T) {
	t := newTab(test)
	c, dir := t.watchProxy("--fault", "hold on=request tool=echo times=2")
	c.echo(1, "one")
	c.echo(2, "two")
	t.until(`held.children.length === 2`)
	t.doubleClick("#held button", "Drop", `held.children.length === 1`)
	t.click("#held button", "Release")
	c.expect("two")

	t.click(".row.response", "two")
	t.doubleClick("#detail button", "timeout", find(".chip", "timeout"))
	t.press("a")
	t.eval(`[spec.value = "duplicate", spec.form.requestSubmit(), spec.form.requestSubmit()]`)
	t.see(".chip", "duplicate")
	if got := faultsOf(c, dir); got != "hold on=request tool=echo times=2; timeout tool=echo times=1; duplicate" {
		t.Errorf("the faults are %q", got)
	}
}

func TestAClickOutlastsARedraw(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy("--fault", "delay tool=echo by=1ms")
	t.see(".row", "notifications/initialized")
	x, y := t.middle(".chip button", "✕")
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	c.echo(1, "fires")
	c.expect("fires")
	// There is no sign to wait for: the page must draw nothing, and need not even ask. A slow machine only makes this easier.
	t.eval(`new Promise((done) => setTimeout(done, 1000))`)
	t.see(".chip", "waiting")
	t.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	t.seeNo(".chip", "")
}

func TestADraftIsKeptAndChangesOnlyWhatWasEdited(test *testing.T) {
	t := newTab(test)
	c, dir := t.watchProxy("--fault", "hold on=request tool=echo")
	const members = `"id": 1, "method" : "tools/call", "params": {"name": "echo", "arguments": {"text": "old"}, ` +
		`"_meta": {"n": 9007199254740993, "f": 1.0, "city": "M\u00fcnchen <&>"}}`
	c.send(members)
	t.click("#held button", "Edit")
	t.see("#editor", "Release")
	t.is(`edited.value.split("\n")[7]`, `      "text": "old"`)
	t.replaceInDraft(`"old"`, `new`)
	t.see("#editor-note", "Line 8, column 16")
	t.screenshot("draft")
	t.press(kb.Escape)
	t.click("#held button", "Edit the draft")
	t.click("#editor button", "Release")
	t.until(`edited.value.slice(edited.selectionStart).startsWith("ew")`)
	t.replaceInDraft(`new`, `"new"`)
	t.until(`document.getElementById("editor-note").textContent === ""`)
	t.click("#editor button", "Keep holding")
	t.click("#held button", "Edit the draft")
	t.click("#editor button", "Release")
	c.expect("new")
	t.seeNo("#editor", "")

	c.echo(2, "second")
	t.seeNo("#held", "M\\u00fcnchen")
	t.click("#held button", "Edit…")
	t.see("#editor", "Release")
	c.quit()
	t.see("#editor-note", "no longer held")

	source, _ := serve(t.T, dir).first(t.T)
	recorded, _ := os.ReadFile(source.File)
	if want := strings.Replace(members, "old", "new", 1); !strings.Contains(string(recorded), want) {
		t.Errorf("the server did not get %s:\n%s", want, recorded)
	}
}

// post sends the members of a message over HTTP, waits for the answer, and returns the session that it names, if any.
func post(ctx context.Context, url, session, members string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"jsonrpc":"2.0",`+members+`}`))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if session != "" {
		request.Header.Set("Mcp-Session-Id", session)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body) // the test may hang up
	return response.Header.Get("Mcp-Session-Id")
}

func TestAHeldRowSaysWhoStillWaits(test *testing.T) {
	t := newTab(test)
	c, dir := t.watchProxy("--fault", "hold tool=echo")
	c.echo(1, "one")
	t.see("#held .dim", "s1")
	t.until(`/^[1-9]\d* s$/.test(held.querySelector("time").textContent)`)
	t.seeNo("#held", "the caller has")
	c.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	t.see("#held .tag", "the caller has cancelled")
	c.echo(2, "two")
	t.see("#held", "two")
	t.screenshot("held")

	binary := testkit.Binary(t)
	proxy := testkit.Command(t, binary, "--name", "web", "--listen", "0", "--fault", "hold on=request", "--", binary, "demo", "server")
	proxy.Env = append(proxy.Env, "MCPMITM_DIR="+dir)
	url := testkit.Start(t, proxy).URL
	session := post(t.Context(), url, "", initialize)
	ctx, hangUp := context.WithCancel(t.Context())
	go post(ctx, url, session, `"id":1,"method":"ping"`)
	t.click("#sources a", "web")
	t.see("#held", "ping")
	t.seeNo("#held", "the caller has")
	hangUp()
	t.see("#held .tag", "the caller has disconnected")
}
