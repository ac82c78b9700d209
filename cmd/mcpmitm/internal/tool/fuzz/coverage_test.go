package fuzz_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (o outcome) wantUntested(t *testing.T, status int, says string) {
	t.Helper()
	said := slices.ContainsFunc(o.NotTested, func(n wire.NotTested) bool { return strings.Contains(n.Why+" "+n.Enable, says) })
	if o.Code != status || !said || len(o.Findings) > 0 {
		t.Errorf("want status %d and %q; got %d\n%s\n%s", status, says, o.Code, o.Stdout, o.Stderr)
	}
}

func TestAToolThatOnlyRefusesWasNotTested(t *testing.T) {
	t.Parallel()
	planted(t, "--tool=broken", "--runs=8").wantUntested(t, 2, "next to nothing was tested")
	planted(t, "--skip-tool=*").wantUntested(t, 2, "--all-tools")
	o := planted(t, "--tool=broken,wipe", "--runs=8")
	o.wantUntested(t, 0, `broken had no success in 8 calls; it said "the database is down" --from`)
	if o.Tools[0].Status != report.Skipped || !strings.Contains(o.Summary(), "1 of 2 skipped") {
		t.Errorf("%s: %+v", o.Summary(), o.Tools)
	}
}

func TestLackingCredentialsIsNoPass(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		denies func(m *wire.Message, calls int64) bool
		says   string
	}{
		"they expire":                {func(_ *wire.Message, calls int64) bool { return calls > 5 }, "have stopped working"},
		"they expire for calls only": {func(m *wire.Message, calls int64) bool { return calls > 5 && m.Tool() != "" }, "have stopped working"},
		"there are none":             {func(m *wire.Message, _ int64) bool { return m.Tool() != "" }, "echo got only 401 in 30 calls --bearer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				m := wire.Parse(string(body))
				if m.Tool() != "" {
					calls.Add(1)
				}
				if c.denies(&m, calls.Load()) {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				serveEcho(w, r, &m)
			}))
			defer guarded.Close()
			o := runIn(t, t.TempDir(), nil, "--mode=tools", "--phase=realistic", "--runs=30", "--revision=2025-11-25", "--url", guarded.URL)
			o.wantUntested(t, 2, c.says)
		})
	}
}

func TestARunThatIsLockedOutHalfWayIsCutShort(t *testing.T) {
	t.Parallel()
	status := func(code int) func(http.ResponseWriter, *wire.Message) {
		return func(w http.ResponseWriter, _ *wire.Message) { w.WriteHeader(code) }
	}
	inResult := func(w http.ResponseWriter, m *wire.Message) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, wire.BuildResult(m.ID, `{"content":[{"type":"text","text":"The token has expired"}],"isError":true}`))
	}
	for name, c := range map[string]struct {
		deny func(http.ResponseWriter, *wire.Message)
		last int64 // the last call that is denied
		says string
	}{
		"forbidden":   {status(http.StatusForbidden), 1000, "is now refused: the server answers 403"},
		"out of use":  {status(http.StatusTooManyRequests), 1000, "has been refused for"},
		"in a result": {inResult, 1000, "The token has expired"},
		"for a while": {status(http.StatusForbidden), 8, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int64
			guarded := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				m := wire.Parse(string(body))
				if m.Tool() != "" && calls.Add(1) > 4 && calls.Load() <= c.last {
					c.deny(w, &m)
					return
				}
				serveEcho(w, r, &m)
			}))
			defer guarded.Close()
			o := runIn(t, t.TempDir(), nil, "--mode=tools", "--phase=realistic", "--runs=8", "--concurrency=1", "--timeout=3s",
				"--revision=2025-11-25", "--url", guarded.URL)
			if c.says == "" {
				o.wantClean(t)
				return
			}
			o.wantUntested(t, 2, c.says)
		})
	}
}

func TestTheProtocolAloneIsNoPassWhenToolsWereAskedFor(t *testing.T) {
	t.Parallel()
	planted(t, "--mode=all", "--tool=broken", "--phase=realistic", "--runs=1").wantUntested(t, 2, "no call of a tool succeeded")
}

func TestARefusedSecondHandshakeIsNotTakenForAnOlderTransport(t *testing.T) {
	t.Parallel()
	var handshakes atomic.Int64
	strict := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := wire.Parse(string(body))
		if m.Method == "initialize" {
			handshakes.Add(1)
		}
		switch {
		case r.Method == http.MethodGet && handshakes.Load() > 1:
			t.Error("a GET looked for an endpoint event, which holds up all later messages")
		case m.Method == "initialize" && handshakes.Load() > 1, m.Method == "notifications/cancelled":
			w.WriteHeader(http.StatusBadRequest)
		case m.Kind == wire.Request && !slices.Contains([]string{"initialize", "ping", "tools/list"}, m.Method):
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, wire.BuildError(m.ID, wire.CodeMethodNotFound, "no", ""))
		default:
			serveEcho(w, r, &m)
		}
	}))
	defer strict.Close()
	o := runIn(t, t.TempDir(), nil, "--mode=protocol", "--phase=realistic", "--runs=1", "--revision=2025-11-25", "--url", strict.URL)
	o.wantClean(t)
	if handshakes.Load() != 2 || strings.Contains(o.Stderr, "was lost") {
		t.Errorf("%d handshakes\n%s", handshakes.Load(), o.Stderr)
	}
}

func serveEcho(w http.ResponseWriter, r *http.Request, m *wire.Message) {
	results := map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"guarded","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"echo","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`,
		"tools/call": `{"content":[]}`,
		"ping":       `{}`,
	}
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case m.Kind != wire.Request:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, wire.BuildResult(m.ID, results[m.Method]))
	}
}

func TestWhatOneToolReturnedReachesAnother(t *testing.T) {
	t.Parallel()
	if _, arguments := planted(t, "--tool=order,orders", "--runs=60").only(t, "fuzz.crash"); arguments[0] != `{"count":40,"id":"order-7731"}` {
		t.Error(arguments)
	}
}

func TestARefusalThatIsLoggedWithATracebackIsNoFinding(t *testing.T) {
	t.Parallel()
	o := planted(t, "--tool=strict", "--runs=30")
	o.wantClean(t)
	if !strings.Contains(o.received(t), `{"days":0}`) {
		t.Error("the tool was never made to raise")
	}
}

func TestARaisedExceptionIsAFindingOnlyIfItIsNoRefusal(t *testing.T) {
	t.Parallel()
	o := planted(t, "--tool=raises,throws", "--runs=60")
	if found, _ := o.only(t, "fuzz.internal-error"); !strings.Contains(found.Message, "RuntimeError: lost track") {
		t.Error(found.Message)
	}
	if !slices.ContainsFunc(o.Advice, func(a wire.Finding) bool { return strings.Contains(a.Message, "logs a traceback: raises") }) {
		t.Errorf("%+v", o.Advice)
	}
}

func TestAReactionToOurIllegalMessageIsAdvice(t *testing.T) {
	t.Parallel()
	o := planted(t, "--mode=protocol", "--phase=realistic", "--runs=2")
	o.wantClean(t)
	if !slices.ContainsFunc(o.Advice, func(a wire.Finding) bool { return strings.HasPrefix(a.Message, "roots/list needs") }) {
		t.Errorf("%+v", o.Advice)
	}
}

func TestAServerThatStopsStartingEndsTheRun(t *testing.T) {
	t.Parallel()
	args := append([]string{"--mode=protocol", "--revision=2025-11-25", "--allow=server.*"}, server(t)...)
	runIn(t, t.TempDir(), []string{"PLANTED_STARTS_ONCE=1"}, args...).wantUntested(t, 2, "did not come back")
}
