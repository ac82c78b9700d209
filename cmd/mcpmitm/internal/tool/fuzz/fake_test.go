package fuzz

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/progress"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// fake is a server that deals with one message at a time.
type fake struct {
	serve  func(*wire.Message) string
	out    chan string
	closed chan struct{}
	once   sync.Once
}

func result(m *wire.Message, value string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, value)
}

func succeed(m *wire.Message) string { return result(m, `{"content":[]}`) }

func (s *fake) Write(raw []byte) error {
	const tool = `"inputSchema":{"properties":{"file":{"type":"string"},"text":{}},"required":["file"]},"annotations":{"readOnlyHint":true}`
	var reply string
	switch m := wire.Parse(string(raw)); {
	case m.Method == "initialize":
		reply = result(&m, `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`)
	case m.Method == "tools/list":
		reply = result(&m, `{"tools":[{"name":"read",`+tool+`},{"name":"admin",`+tool+`},{"name":"admin/wipe",`+tool+`},`+
			`{"name":"work","inputSchema":{"properties":{"duration":{"type":"number"},"steps":{"type":"integer"}}}}]}`)
	case m.Kind == wire.Request:
		reply = s.serve(&m)
	}
	if reply != "" {
		s.out <- reply
	}
	return nil
}

func (s *fake) Read() ([]byte, error) {
	select {
	case reply := <-s.out:
		return []byte(reply), nil
	case <-s.closed:
		return nil, io.EOF
	}
}

func (s *fake) Close() error {
	s.once.Do(func() { close(s.closed) })
	return nil
}

const fakeScratch = string(filepath.Separator) + "scratch"

// fuzzFake fuzzes the tool read.
func fuzzFake(t *testing.T, runs int, serve func(*wire.Message) string, faults ...string) report.Report {
	t.Helper()
	r, err := fuzzFakeWith(t, func(o *Options) { o.Runs = runs }, serve, faults...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// fuzzFakeWith runs on a clock that costs nothing to wait for.
func fuzzFakeWith(t *testing.T, change func(*Options), serve func(*wire.Message) string, faults ...string) (r report.Report, ended error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		o := Options{
			Tools: true, Realistic: true, Aggressive: true, Runs: 100, Concurrency: 5, Timeout: 10 * time.Second, Revision: wire.Nov25,
			Skip: []string{"adm*"}, Allow: []string{idAcceptedInvalid}, Scratch: fakeScratch, Corpus: t.TempDir(),
			Progress: func(progress.Status) {},
		}
		change(&o)
		f := New(o)
		open := func() (proxy.Conn, error) {
			return &fake{serve: serve, out: make(chan string, 100), closed: make(chan struct{})}, nil
		}
		// A server that is our own is not judged by the checks, which leaves the fuzzer's findings.
		on, err := rig.Start(proxy.Options{Target: proxy.Target{Open: open, Own: true}, Allow: f.Allow, Faults: faults})
		if err != nil {
			t.Fatal(err)
		}
		ended = f.Run(t.Context(), on)
		summary := on.Close()
		r.Findings, r.Advice = summary.Findings, summary.Advice
		f.Complete(&r)
	})
	return r, ended
}

func TestASkippedGlobCrossesSlashes(t *testing.T) {
	if r := fuzzFake(t, 1, succeed); len(r.Tools) != 1 {
		t.Errorf("called %+v", r.Tools)
	}
}

func TestNoInputIsBlamedForAnIgnoredPing(t *testing.T) {
	r := fuzzFake(t, 3, func(m *wire.Message) string {
		if m.Method == "ping" {
			return ""
		}
		return succeed(m)
	})
	if len(r.Findings) > 0 || r.Tools[0].OK != 3 || len(r.Notes) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestQueueingIsNoHang(t *testing.T) {
	r := fuzzFake(t, 10, func(m *wire.Message) string {
		if m.Tool() != "" {
			time.Sleep(3 * time.Second)
		}
		return succeed(m)
	})
	if len(r.Findings) > 0 || r.Tools[0].OK != 10 {
		t.Errorf("%+v", r)
	}
}

func TestARefusalWithoutAnIDIsNoHang(t *testing.T) {
	for _, refusal := range []string{`{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"too large"}}`, ""} {
		r := fuzzFake(t, 80, func(m *wire.Message) string {
			if len(m.Raw) > 64<<10 {
				return refusal
			}
			return succeed(m)
		})
		if (len(r.Findings) > 0) != (refusal == "") || r.Tools[0].Refused+r.Tools[0].Hung == 0 {
			t.Errorf("with %q: %+v", refusal, r)
		}
	}
}

func TestPathsStayInTheScratchFolder(t *testing.T) {
	r := fuzzFake(t, 150, func(m *wire.Message) string {
		file := m.Param("arguments.file")
		if file.Type == gjson.String && (!strings.HasPrefix(file.Str, fakeScratch) || strings.HasSuffix(file.Str, " ")) {
			t.Errorf("sent the path %.100q", file.Str)
		}
		if strings.Contains(file.Str, "😀") {
			return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"planted"}}`, m.ID)
		}
		return succeed(m)
	})
	if len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Message, `😀"} (what matters: file)`) {
		t.Errorf("%+v", r.Findings)
	}
}

func TestOneSlowAnswerDoesNotSpoilTheShrinkingOfAHang(t *testing.T) {
	findings := func(slowness time.Duration) []wire.Finding {
		shrinking := false
		watch := func(s progress.Status) { shrinking = strings.Contains(s.Text, "shrinking") }
		r, err := fuzzFakeWith(t, func(o *Options) { o.Runs, o.Progress = 150, watch }, func(m *wire.Message) string {
			if strings.Contains(m.Param("arguments.file").Str, "😀") {
				return ""
			}
			if m.Tool() != "" && shrinking && slowness > 0 {
				delay := slowness
				slowness = 0
				time.Sleep(delay)
			}
			return succeed(m)
		})
		if err != nil || len(r.Findings) != 1 || slowness > 0 {
			t.Fatalf("%v, %+v", err, r.Findings)
		}
		return r.Findings
	}
	if got, want := findings(2 * time.Second)[0].Message, findings(0)[0].Message; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAHangThatAFaultCausedIsNoFinding(t *testing.T) {
	r := fuzzFake(t, 3, succeed, "timeout tool=read nth=2")
	if len(r.Findings) > 0 || r.Tools[0].Hung != 1 || len(r.Notes) != 1 {
		t.Errorf("%+v", r)
	}
}

func TestOnlyAFaultThatEndsConnectionsExcusesACrash(t *testing.T) {
	for fault, want := range map[string]bool{"delay": false, "corrupt": false, "kill": true, "from-a-later-version": true} {
		if couldCause(fault, idCrash) != want || !couldCause(fault, idHang) {
			t.Errorf("%s: want %v", fault, want)
		}
	}
}

func TestMethodsAreSentWithTheServersNamesAndNoRealTool(t *testing.T) {
	listed := listings{prompt: object{"const": "PROMPT"}, promptArguments: object{"const": "ARGUMENTS"}, uri: object{"const": "URI"}}
	for _, revision := range wire.Revisions() {
		for method, wanted := range map[string][]string{
			"initialize": {string(revision)}, "tools/call": {noSuchTool}, "prompts/get": {"PROMPT", "ARGUMENTS"},
			"completion/complete": {"PROMPT", "URI"}, "resources/read": {"URI"}, "resources/subscribe": {"URI"},
			"subscriptions/listen": {"URI"}, "notifications/cancelled": {`"requestId":{"type":"string"}`},
		} {
			if m, _ := wire.LookupMethod(method); !m.In(revision) {
				continue
			}
			got := paramsSchema(revision, method, listed.overrides(method, revision))
			for _, want := range wanted {
				if !strings.Contains(got, want) || strings.Contains(got, "_meta") {
					t.Errorf("%s in %s: want %s and no _meta in %s", method, revision, want, got)
				}
			}
		}
	}
}

func TestTheTimeLeftLeavesOutAHangAndItsShrinking(t *testing.T) {
	const runs, callTime = 400, 10 * time.Millisecond
	calls := 0
	serve := func(m *wire.Message) string {
		if m.Method != "tools/call" {
			return result(m, "{}")
		}
		calls++
		if calls > 5 && calls < 20 {
			return ""
		}
		time.Sleep(callTime)
		return succeed(m)
	}
	var shrinking, estimates int
	watch := func(s progress.Status) {
		switch {
		case strings.Contains(s.Text, "shrinking") && s.Left == progress.Unknown:
			shrinking++
		case s.Left == progress.Unknown:
		case strings.Contains(s.Text, "shrinking"), s.Left == 0, s.Left > 2*callTime*time.Duration(s.Total-s.Done):
			t.Errorf("%s: %v left", s.Text, s.Left)
		default:
			estimates++
		}
	}
	_, err := fuzzFakeWith(t, func(o *Options) { o.Runs, o.Concurrency, o.Progress = runs, 1, watch }, serve)
	if err != nil || shrinking == 0 || estimates == 0 {
		t.Errorf("%v, after %d steps of shrinking and %d estimates", err, shrinking, estimates)
	}
}
