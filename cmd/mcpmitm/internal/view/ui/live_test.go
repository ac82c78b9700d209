package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/control"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// watchProxy opens the viewer on a running proxy called practice.
func (t tab) watchProxy(flags ...string) (c client, stateDir string) {
	t.Helper()
	stateDir = t.TempDir()
	c = startProxy(t.T, stateDir, "practice", flags...)
	t.openViewer(stateDir)
	t.see("#status.good", "live")
	return c, stateDir
}

// faultsOf returns the specs of the faults in a client's proxy.
func faultsOf(c client, stateDir string) string {
	c.t.Helper()
	p, err := control.Choose(c.t.Context(), []string{stateDir}, fmt.Sprint(c.proxy.Process.Pid))
	if err != nil {
		c.t.Fatal(err)
	}
	faults, err := p.Faults(c.t.Context())
	if err != nil {
		c.t.Fatal(err)
	}
	var specs []string
	for _, f := range faults {
		specs = append(specs, f.Spec)
	}
	return strings.Join(specs, "; ")
}

func TestAFaultGoesOnlyToItsProxy(test *testing.T) {
	for _, c := range []struct {
		about, otherName string
		flags            []string
	}{
		{"two names", "other", nil},
		{"one name", "practice", nil},
		{"no recording", "other", []string{"--no-record"}},
	} {
		test.Run(c.about, func(test *testing.T) {
			t := newTab(test)
			dir := t.TempDir()
			other := startProxy(t.T, dir, c.otherName)
			first := startProxy(t.T, dir, "practice", c.flags...)
			t.openViewer(dir)
			t.see("#steer", "Add")
			t.press("atime")
			first.quit()
			t.see("#notice", "practice ended")
			t.press("out" + kb.Enter)
			t.see("#toast.failed", "practice is not running, so the fault was not added")

			second := startProxy(t.T, dir, "practice", c.flags...)
			t.see("#notice", "practice restarted")
			t.seeNo("#toast", "not running")
			t.press(kb.Enter)
			t.see(".chip", "timeout")
			if own, others := faultsOf(second, dir), faultsOf(other, dir); own != "timeout" || others != "" {
				t.Errorf("the restarted proxy has %q, and the other %q", own, others)
			}

			t.press("hold")
			t.click("#sources a.live[aria-current=false]", "")
			t.until(`spec.value === ""`)
		})
	}
}

func TestARestartKeepsTheViewAndTheFilters(test *testing.T) {
	t := newTab(test)
	first, dir := t.watchProxy("--fault", "timeout tool=nothing")
	t.click("#sources a", "practice")
	t.resize(900)
	t.press("2/echo" + kb.Enter)
	first.echo(1, "before")
	t.click(".call", "#1")
	first.quit()
	second := startProxy(t.T, dir, "practice")
	second.echo(2, "after")
	t.see(".call", "#2")
	t.see("#notice", "Faults that did not carry over: timeout tool=nothing")
	t.is(`[q.value, rows.children.length, detail.hidden]`, "echo,1,true")
	t.screenshot("restarted")

	t.click("#notice a", "Open the earlier run")
	t.see(".call", "#1")
	t.see("#menu", "1 running")
	t.click("#notice a", "Open the practice that is running now")
	t.see(".call", "#2")
}

func TestARestartIntoTheSameFileIsAnnounced(test *testing.T) {
	t := newTab(test)
	file := filepath.Join(t.TempDir(), "run.jsonl")
	first, dir := t.watchProxy("--record", file)
	first.echoes(1, 1)
	t.click(".row.response", "call 1.")
	first.quit()
	t.see("#notice", "practice ended")
	if err := os.Remove(file); err != nil {
		t.Fatal(err)
	}
	startProxy(t.T, dir, "practice", "--record", file).echoes(2, 2)
	t.see("#notice", "practice restarted")
	t.see(".row.response", "call 2.")
	t.seeNo(".row", "call 1.")
	t.seeNo("#detail", "")
	t.seeNo("#notice a", "")
}

func TestThePageSaysWhatHasStopped(test *testing.T) {
	t := newTab(test)
	dir := t.TempDir()
	c := startProxy(t.T, dir, "practice")
	s := t.openViewer(dir)
	t.see(".row", "notifications/initialized")
	c.signal(os.Kill)
	t.see("#notice", "practice was killed or crashed")
	t.see("#status.failed", "cut off")
	t.screenshot("killed")
	t.do(chromedp.Reload())
	t.see("#notice", "This recording has no end")

	killed, _ := s.first(t.T)
	if err := os.Remove(killed.File); err != nil {
		t.Fatal(err)
	}
	t.see("#notice", "This recording has been removed")
	startProxy(t.T, dir, "practice")
	t.click("#notice a", "running now")
	t.see("#status", "live")
	t.see("#steer", "Add") // a recording is live before its proxy can be reached

	s.stop()
	t.see("#offline", "The viewer has stopped")
	t.see("#heading .tag", "disconnected")
	t.seeNo("#status", "live")
	t.press("ahold" + kb.Enter)
	t.see("#toast.failed", "The viewer does not answer")
	t.screenshot("stopped")
}

func TestAMistypedToolIsPointedOut(test *testing.T) {
	t := newTab(test)
	c, dir := t.watchProxy()
	t.press("adelay tool=ecoh by=1ms" + kb.Enter)
	t.see(".chip", "waiting") // no tool is known yet
	c.send(`"id":1,"method":"tools/list"`)
	t.see(".chip.doubted", `did you mean "echo"?`)
	t.screenshot("mistyped")
	t.click(".chip button", "Correct it")
	t.seeNo(".chip", "ecoh")
	if got := faultsOf(c, dir); got != "delay tool=echo by=1ms" {
		t.Errorf("the faults are %q", got)
	}
	t.press("atimeout tool=echo()" + kb.Enter)
	t.see("#toast.failed", `did you mean "echo"?`)
}

func TestErrorsEndWithTheirCause(test *testing.T) {
	t := newTab(test)
	t.watchProxy()
	t.press("adealy" + kb.Enter)
	t.see("#toast.failed", "did you mean")
	t.press(kb.Backspace)
	t.is(`toast.checkVisibility()`, "false")

	t.eval(`location.hash += "&seq=999"`)
	t.see("#problem", "no event 999")
	t.click(".row.request", "initialize")
	t.seeNo("#problem", "")
}

func TestTheTourFillsTheEmptyPage(test *testing.T) {
	t := newTab(test)
	dir := t.TempDir()
	t.openViewer(dir)
	t.see("#welcome", "mcpmitm demo")
	tour := testkit.Command(t, testkit.Binary(t), "demo")
	tour.Env = append(tour.Env, "MCPMITM_DIR="+dir)
	if r := testkit.Finish(t, tour); r.Code != 0 || !strings.Contains(r.Stdout, "mcpmitm ui") {
		t.Fatalf("%+v", r)
	}
	t.until(`sources.querySelectorAll("a:not(.live)").length === 10`)
	t.click("#sources a", "naive: wrong-id")
	t.see(".row .tag", "wrong-id")
	t.see(".row.note", "session opens: built-in client, built-in server")
	t.see("#status", "recorded")
	t.screenshot("tour")
}
