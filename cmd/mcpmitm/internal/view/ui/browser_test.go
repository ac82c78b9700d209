package ui

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	screenshots = flag.String("screenshots", "", "save the tests' screenshots in this `folder`")
	patience    = flag.Duration("patience", testkit.Patience, "how long to wait for the page to show something")
)

const windowWidth, windowHeight = 1400, 900

// chromium is shared by all tests, since its start is most of their cost.
var chromium struct {
	once sync.Once
	ctx  context.Context
	err  error
	quit func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.quit != nil {
		chromium.quit()
	}
}

func startChromium(program string) error {
	profile, err := os.MkdirTemp("", "mcpmitm-chromium")
	if err != nil {
		return err
	}
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.UserDataDir(profile), chromedp.StartTimeout(testkit.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, name := range []string{
		"headless", "disable-gpu", "disable-quic", "disable-smooth-scrolling", "no-first-run",
		"disable-background-networking", "disable-component-update", "disable-sync",
	} {
		options = append(options, chromedp.Flag(name, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	browser, quit := chromedp.NewContext(allocator)
	chromium.ctx = browser
	chromium.quit = func() {
		quit()
		stop()
		_ = os.RemoveAll(profile) // Chromium's helpers can write to it while they end
	}
	return chromedp.Do(browser)
}

// tab drives a page as its user would, and waits for what the user should see.
type tab struct {
	*testing.T
	ctx context.Context
}

// newTab opens a tab with a history, cookies and storage of its own.
func newTab(t *testing.T) tab {
	t.Helper()
	program := testkit.Tool(t, "chromium", "chromium-browser", "google-chrome")
	chromium.once.Do(func() { chromium.err = startChromium(program) })
	if chromium.err != nil {
		t.Fatal(chromium.err)
	}
	thrown := &testkit.Buffer{}
	noteException := func(event any) {
		if e, ok := event.(*runtime.EventExceptionThrown); ok {
			fmt.Fprintln(thrown, e.ExceptionDetails.Exception.Description)
		}
	}
	ctx, closeTab := chromedp.NewContext(chromium.ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(noteException))
	t.Cleanup(func() {
		closeTab()
		if t.Failed() && thrown.String() != "" {
			t.Log("the page threw:\n" + thrown.String())
		}
	})
	if err := chromedp.Do(ctx, chromedp.EmulateViewport(windowWidth, windowHeight)); err != nil {
		t.Fatal(err)
	}
	return tab{t, ctx}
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

// openViewer starts a viewer, and opens its first page.
func (t tab) openViewer(stateDir string, files ...string) served {
	t.Helper()
	s := serve(t.T, stateDir, files...)
	t.open(s.base + s.Path())
	return s
}

// view opens the viewer on a recording. The place is added to the address, as in "view=waterfall&seq=2".
func (t tab) view(recording, place string) served {
	t.Helper()
	dir := t.TempDir()
	s := serve(t.T, dir, writeFile(t.T, filepath.Join(dir, "run.jsonl"), recording))
	source, _ := s.first(t.T)
	t.open(s.base + s.Path() + "#source=" + source.ID + "&" + place)
	return s
}

func (t tab) resize(width int64) {
	t.Helper()
	t.do(chromedp.EmulateViewport(width, windowHeight))
	t.eval(nextFrame)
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

// nextFrame is a script that ends when the page has been drawn again.
const nextFrame = `new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))`

// eval returns the value of a script as text. It waits for a promise.
func (t tab) eval(script string) string {
	t.Helper()
	result, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("Promise.resolve(("+script+")).then(String)", chromedp.EvalAwaitPromise))
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return result
}

// is checks the present value of a script.
func (t tab) is(script, want string) {
	t.Helper()
	if got := t.eval(script); got != want {
		t.Errorf("%s is %q, want %q", script, got, want)
	}
}

// find returns a script for the first element in view that matches a selector and holds some text.
func find(selector, text string) string {
	const script = `[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && e.textContent.includes(%s))`
	return fmt.Sprintf(script, wire.Quote(selector), wire.Quote(text))
}

func (t tab) until(script string) {
	t.Helper()
	for deadline := time.Now().Add(*patience); t.eval("Boolean("+script+")") != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s\nthe page says:\n%s", script, t.eval("document.body.innerText"))
		}
	}
}

func (t tab) see(selector, text string) {
	t.Helper()
	t.until(find(selector, text))
}

func (t tab) seeNo(selector, text string) {
	t.Helper()
	t.until("!" + find(selector, text))
}

// middle waits for an element, and returns where it is.
func (t tab) middle(selector, text string) (x, y float64) {
	t.Helper()
	t.until(`(e => e && (globalThis.place = e.getBoundingClientRect()))(` + find(selector, text) + `)`)
	if _, err := fmt.Sscan(t.eval("`${place.x + place.width / 2} ${place.y + place.height / 2}`"), &x, &y); err != nil {
		t.Fatal(err)
	}
	return x, y
}

// click uses the mouse, so it fails for an element that something covers.
func (t tab) click(selector, text string) {
	t.Helper()
	t.do(chromedp.MouseClickXY(t.middle(selector, text)))
}

// screenshot saves the page at two widths and in both themes, if -screenshots names a folder.
func (t tab) screenshot(name string) {
	t.Helper()
	if *screenshots == "" {
		return
	}
	if err := os.MkdirAll(*screenshots, 0o700); err != nil {
		t.Fatal(err)
	}
	before := t.eval("innerWidth")
	for _, width := range []int64{900, 1440} {
		t.resize(width)
		for _, theme := range []string{"dark", "light"} {
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}
			if _, err := chromedp.Call(t.ctx, emulation.SetEmulatedMedia, media); err != nil {
				t.Fatal(err)
			}
			image, err := chromedp.Run(t.ctx, chromedp.CaptureScreenshot())
			if err != nil {
				t.Fatal(err)
			}
			writeFile(t.T, filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), string(image))
		}
	}
	t.resize(int64(number(before)))
}
