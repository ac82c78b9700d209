package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// echoes makes the calls with ids from first to last.
func (c client) echoes(first, last int) {
	c.t.Helper()
	for id := first; id <= last; id++ {
		text := fmt.Sprintf("call %d.", id)
		c.echo(id, text)
		c.expect(text)
	}
}

// screenTop returns a script for where the answer with some text is in the window.
func screenTop(text string) string {
	return find(".row.response", text) + `?.getBoundingClientRect().top`
}

func TestThePlaceIsKeptWhileTrafficArrives(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy("--fault", "hold on=request method=ping")
	c.echoes(1, 40)
	t.see(".row.response", "call 40.")
	t.eval(`list.scrollTop -= 2`)
	t.eval(nextFrame)
	place := screenTop("call 35.")
	unmoved := fmt.Sprintf("Math.abs(%s - %s) < 1", place, t.eval(place)) // a list scrolls by whole pixels
	isKept := func(messages int) {
		t.Helper()
		t.see("#counts", fmt.Sprint(messages, " messages"))
		t.see("#follow", "")
		t.until(unmoved)
	}
	c.echoes(41, 45)
	isKept(93)

	c.send(`"id":"p","method":"ping"`)
	t.see("#held", "ping")
	isKept(94)

	for i, view := range []string{"2", "3"} {
		t.press(view)
		t.seeNo(".row", "")
		c.echoes(46+i, 46+i)
		t.see("#counts", fmt.Sprint(96+2*i, " messages"))
		t.press("1")
		isKept(96 + 2*i)
	}

	t.press("2") // sorted by duration, the list does not end with the newest call, so it never follows
	t.click("#slowest", "")
	t.see(".scale", "after each request")
	t.press("l")
	before := t.eval(`list.scrollHeight`)
	c.echoes(48, 48)
	t.until(`list.scrollHeight > ` + before)
	t.is(`[list.scrollTop, follow.hidden]`, "0,true")
	t.press("1")
	isKept(100)

	c.quit() // a notice takes the place of the faults
	t.see("#notice", "ended")
	t.until(unmoved)
}

func TestWhatAFaultDoesComesIntoView(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy()
	c.echoes(1, 30)
	t.see(".row.response", "call 30.") // rows move until the last has come
	t.click(".row.response", "call 25.")
	t.click("#detail button", "timeout")
	t.see(".chip", "timeout")
	c.echo(31, "the result")
	t.see(".row.lost", "the result")
	t.see("#detail", "call 25.")
}

func TestFoldsStayAsTheyWereLeft(test *testing.T) {
	t := newTab(test)
	c, _ := t.watchProxy("--fault", "hold on=request tool=echo")
	c.send(`"id":1,"method":"tools/call","params":{"name":"echo","arguments":{"text":"folds"},"_meta":{"inside":1}}`)
	t.see("#held", "folds") // it pushes the rows down
	t.click(".row.request", "folds")
	t.click("#detail summary", "_meta")
	t.see("#detail .key", "inside")
	t.eval(find("#held button", "Release") + ".click()") // without taking the focus
	t.see("#detail .card", "Response")
	t.is("Boolean("+find("#detail .key", "inside")+")", "true")
	t.is(`document.activeElement.textContent.startsWith("_meta")`, "true")
}

const twoCalls = `
> {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"first","arguments":{"q":"needle"}}}
< {"jsonrpc":"2.0","id":1,"result":{"content":[]}}
> {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"second","arguments":{"q":"needle"}}}
< {"jsonrpc":"2.0","id":2,"result":{"content":[]}}
> {"jsonrpc":"2.0","id":3,"method":"ping"}`

func TestBackUndoesOneStep(test *testing.T) {
	t := newTab(test)
	t.view(testkit.Recording(twoCalls), "")
	t.see(".row", "ping")
	t.press("/needle" + kb.Enter)
	t.seeNo(".row", "ping")
	t.click(".row.request", "first")
	t.see("#detail h2", "first")
	t.click(".row.request", "second")
	t.see("#detail h2", "second")
	t.click("#toggles button", "Faulted")
	t.see("#empty", "Nothing matches")

	t.eval(`history.back()`)
	t.see("#rows [aria-selected=true]", "second")
	t.eval(`history.back()`)
	t.see("#detail h2", "first")
	t.eval(`history.back()`)
	t.seeNo("#detail", "")
	t.press("/")
	t.eval(`history.back()`)
	t.see(".row", "ping")
	t.is(`q.value`, "")
}

func TestKeysKeepOrClearTheFiltersOpenly(test *testing.T) {
	t := newTab(test)
	t.view(testkit.Recording(twoCalls), "method=tools/call")
	t.see(".row", "second")
	t.press("/needle" + kb.Enter)
	t.seeNo(".row.response", "")
	t.press("g")
	t.see("#detail h2", "first")
	t.press("p")
	t.see("#detail .card.current", "Response")
	t.see("#unfilter", "The filters hide this message")
	t.is(`[q.value, method.value]`, "needle,tools/call")
	t.screenshot("filtered")
	t.click("#detail h3 a", "Request")
	t.see("#rows [aria-selected=true]", "first")
	t.is(`[q.value, method.value]`, "needle,tools/call")

	t.press("/" + kb.Escape)
	t.see(".row.response", "second")
	t.is(`[q.value, method.value]`, ",tools/call")
	t.press(kb.Escape + kb.Escape)
	t.see(".row", "ping")
}

func TestKeysActOnWhatHasTheFocus(test *testing.T) {
	t := newTab(test)
	var recording strings.Builder
	fmt.Fprintf(&recording, `> {"jsonrpc":"2.0","id":0,"method":"long","params":{"a":[%s0]}}`+"\n", strings.Repeat("0,", 50))
	for id := 1; id <= 40; id++ {
		fmt.Fprintf(&recording, `> "faults":["drop"], {"jsonrpc":"2.0","id":%d,"method":"ping"}`+"\n", id)
	}
	t.view(testkit.Recording(recording.String()), "seq=1")
	const ring = `getComputedStyle(stage, "::after").borderTopStyle`
	const seq = `new URLSearchParams(location.hash).get("seq")`
	t.see("#rows [aria-selected=true]", "long")
	t.click("#detail .key", "jsonrpc")
	t.press(kb.ArrowDown + kb.End)
	t.until(`detail.scrollTop > 100`)
	t.is(`[`+seq+`, `+ring+`]`, "1,none")
	t.press("m" + kb.ArrowDown)
	t.see("#detail h2", "ping #1")
	t.is(ring, "solid")

	t.press("3")
	t.see(".effect", "")
	t.press(kb.PageDown + "j")
	t.until(`findings.scrollTop > 100`)
	t.is(`[`+seq+`, document.activeElement.id, `+ring+`]`, "2,findings,solid")
	t.screenshot("focus")

	t.resize(900)
	t.click("#menu", "")
	for range 6 {
		t.is(`document.querySelector("main").contains(document.activeElement)`, "false")
		t.press(kb.Tab)
	}
	t.press("j")
	t.is(`sources.contains(document.activeElement)`, "true")
	t.press(kb.Escape)
	t.is(`[sidebar.checkVisibility(), document.activeElement.id, `+seq+`]`, "false,menu,2")
}

func TestTheToolbarOrdersItsChoicesAndFits(test *testing.T) {
	t := newTab(test)
	recording := twoCalls
	for _, session := range []string{"s2", "s10"} {
		recording += fmt.Sprintf("\n"+`> "session":%q,"stream":"1", {"jsonrpc":"2.0","id":1,"method":"resources/templates/list"}`, session)
	}
	t.view(testkit.Recording(recording), "")
	t.see("#session", "s10")
	t.is(`[...session.options].map((option) => option.value)`, ",s1,s2,s10")

	t.resize(900)
	t.is(`[...document.querySelectorAll("#toolbar [hidden]:not(.tag)")].length`, "0")
	t.is(`toggles.offsetTop - tabs.offsetTop`, "0")
	t.is(`toggles.getBoundingClientRect().right <= innerWidth`, "true")
}

// tabStandsOut is a script for whether the selected tab is clearly of another colour than the strip that it is on.
const tabStandsOut = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d");
	const [strip, tab] = [tabs, tabs.querySelector("[aria-pressed=true]")].map((e) => {
		canvas.fillStyle = getComputedStyle(e).backgroundColor;
		canvas.fillRect(0, 0, 1, 1);
		return canvas.getImageData(0, 0, 1, 1).data;
	});
	return tab.some((channel, i) => Math.abs(channel - strip[i]) >= 10);
})()`

func TestBothThemesShowTheTabAndTheChoiceOutlastsThePort(test *testing.T) {
	t := newTab(test)
	const background = `getComputedStyle(document.body).backgroundColor`
	t.view(header+ping(1, 1), "")
	t.see(".row", "ping")
	t.is(tabStandsOut, "true")
	before := t.eval(background)
	t.press("t")
	t.until(background + " !== " + wire.Quote(before))
	t.is(tabStandsOut, "true")
	chosen := t.eval(background)
	s := serve(t.T, t.TempDir())
	t.do(chromedp.Navigate(s.base + s.Path()))
	t.see("#welcome", "")
	t.is(background, chosen)
}
