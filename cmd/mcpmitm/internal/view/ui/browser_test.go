package ui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// TestInBrowser shares one Chromium, whose start is most of the cost.
func TestInBrowser(t *testing.T) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testkit.Tool(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.UserDataDir(profile(t)), chromedp.WindowSize(1400, 900), chromedp.StartTimeout(testkit.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	browser, quit := chromedp.NewContext(allocator)
	defer quit()
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]func(tab){
		"from wrap to a finding": testFromWrapToFinding, "hostile traffic": testHostileTraffic, "a long recording": testLongRecording,
		"the waterfall": testWaterfall,
	} {
		t.Run(name, func(t *testing.T) { test(tab{t, browser}) })
	}
}

// profile returns a new folder. Its removal may fail, as Chromium's helpers can write to it while they end.
func profile(t *testing.T) string {
	dir, err := os.MkdirTemp("", "mcpmitm-chromium")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// tab drives a page as its user would, and waits for what the user should see.
type tab struct {
	*testing.T
	ctx context.Context
}

func (t tab) do(steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, testkit.Patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		t.Fatal(err)
	}
}

func (t tab) open(url string) {
	t.Helper()
	t.do(chromedp.Navigate("about:blank"), chromedp.Navigate(url))
}

// press sends each character with its key's event, as a keyboard does, so that a page which handles the key stops it.
func (t tab) press(keys string) {
	t.Helper()
	for _, key := range keys {
		events := kb.Encode(key)
		down, up := events[0], events[len(events)-1]
		if len(events) == 3 {
			down.Text = events[1].Text
		}
		t.do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, failedDown := chromedp.Call(ctx, input.DispatchKeyEvent, *down)
			_, failedUp := chromedp.Call(ctx, input.DispatchKeyEvent, *up)
			return errors.Join(failedDown, failedUp)
		}))
	}
}

func (t tab) eval(script string) string {
	t.Helper()
	result, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// find returns a script for the first element in view that matches a selector and holds some text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))`, wire.Quote(selector), wire.Quote(text))
}

func (t tab) until(script string) {
	t.Helper()
	returned := false
	defer func() {
		if !returned {
			t.Log("the page says:\n" + t.eval("document.body.innerText"))
		}
	}()
	testkit.Eventually(t, script, func() bool { return t.eval("Boolean("+script+")") == "true" })
	returned = true
}

func (t tab) see(selector, text string) {
	t.Helper()
	t.until(find(selector, text))
}

// click uses the mouse, so it fails for an element that something covers.
func (t tab) click(selector, text string) {
	t.Helper()
	t.until(`(e => e && (globalThis.place = e.getBoundingClientRect()))(` + find(selector, text) + `)`)
	var x, y float64
	if _, err := fmt.Sscan(t.eval("`${place.x + place.width / 2} ${place.y + place.height / 2}`"), &x, &y); err != nil {
		t.Fatal(err)
	}
	t.do(chromedp.MouseClickXY(x, y))
}
