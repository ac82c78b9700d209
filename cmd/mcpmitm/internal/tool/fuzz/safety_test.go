package fuzz_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/sandbox"
	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyReadOnlyToolsAreCalled(t *testing.T) {
	t.Parallel()
	args := []string{"--dry-run", "--runs=3", "--mode=all"}
	o := planted(t, args...)
	if strings.Contains(o.Stdout, `"wipe"`) || !strings.Contains(o.Stdout, `"boundary"`) || !strings.Contains(o.Stderr, "read-only: wipe") {
		t.Errorf("%.2000s\n%s", o.Stdout, o.Stderr)
	}
	o = planted(t, append(args, "--all-tools", "--skip-tool=b*")...)
	if !strings.Contains(o.Stdout, `"wipe"`) || strings.Contains(o.Stdout, `"boundary"`) {
		t.Errorf("%.2000s\n%s", o.Stdout, o.Stderr)
	}
}

// The server only compares its arguments, so nothing would come of one that got past the filter.
func TestRecordedCallsAreFilteredAndMutated(t *testing.T) {
	t.Parallel()
	dir, recording := t.TempDir(), `{"format":"mcpmitm/1","target":{},"seed":1}`+"\n"
	for i, id := range []string{"order-7731", "../elsewhere"} {
		recording += fmt.Sprintf(`{"seq":%d,"time":"2026-01-01T00:00:00Z","type":"message","session":"s1","from":"client","message":`+
			`{"jsonrpc":"2.0","id":%[1]d,"method":"tools/call","params":{"name":"order","arguments":{"id":%q,"count":2}}}}`+"\n", i+1, id)
	}
	write(t, dir, "real.jsonl", recording)
	o := runIn(t, dir, nil, append([]string{"--mode=tools", "--tool=order", "--runs=30", "--from=real.jsonl"}, server(t)...)...)
	if _, arguments := o.only(t, "fuzz.crash"); arguments[0] != `{"count":40,"id":"order-7731"}` {
		t.Errorf("shrunk to %s", arguments)
	}
	if len(o.Safety.Blocked) != 1 || !strings.Contains(o.Safety.Blocked[0].Reason, "../elsewhere") || strings.Contains(o.received(t), "elsewhere") {
		t.Errorf("blocked: %+v", o.Safety.Blocked)
	}
}

func TestASandboxedServerStaysInItsFolder(t *testing.T) {
	t.Parallel()
	if err := sandbox.Available(); err != nil {
		if o := planted(t, "--sandbox"); o.Code != 2 || !strings.Contains(o.Stderr, "Landlock") {
			t.Fatalf("status %d: %s", o.Code, o.Stderr)
		}
		t.Skip(err)
	}
	var addresses []string
	for range 2 {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		addresses = append(addresses, l.Addr().String())
	}
	_, port, _ := net.SplitHostPort(addresses[0])
	for _, confined := range []bool{false, true} {
		dir := t.TempDir()
		if err := os.Mkdir(filepath.Join(dir, "outside"), 0o700); err != nil {
			t.Fatal(err)
		}
		args := []string{"--mode=tools", "--tool=escape", "--runs=1", "--fs-root=inside"}
		if confined {
			args = append(args, "--sandbox", "--allow-port", port)
		}
		o := runIn(t, dir, []string{"PLANTED_DIAL=" + strings.Join(addresses, " ")}, append(args, server(t)...)...)
		o.wantClean(t)
		for name, want := range map[string]bool{
			"inside/written": true, "inside/" + addresses[0]: true, "outside/written": !confined, "inside/" + addresses[1]: !confined,
		} {
			if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
				t.Errorf("confined %t: %s: %v", confined, name, err)
			}
		}
		if o.Safety.Launched["xdg-open"] != 1 || o.Safety.Sandbox != confined {
			t.Errorf("%+v", o.Safety)
		}
	}
}

// front serves the practice server through a function that may answer in its place.
func front(t *testing.T, answered func(http.ResponseWriter, *http.Request, *wire.Message) bool) string {
	backend, _ := url.Parse(testkit.Listen(t, "demo", "server", "--listen", "0").URL)
	forward := testkit.Relay(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = backend, backend.Host }})
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if m := wire.Parse(string(body)); !answered(w, r, &m) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s.URL + "/mcp"
}

func TestCredentialsPerTool(t *testing.T) {
	t.Parallel()
	var seen testkit.Buffer
	address := front(t, func(_ http.ResponseWriter, r *http.Request, m *wire.Message) bool {
		if m.Tool() != "" {
			fmt.Fprintf(&seen, "%s=%s ", m.Tool(), r.Header.Get("X-Role"))
		}
		return false
	})
	dir := t.TempDir()
	write(t, dir, "mcpmitm.yaml", "targets:\n  it:\n    url: "+address+"\n    credentials:\n      ech*: {X-Role: '${ROLE}'}\n")
	runIn(t, dir, []string{"ROLE=hush-hush"}, "--target=it", "--mode=tools", "--tool=echo,add_numbers", "--runs=3", "--record=r.jsonl").wantClean(t)
	if got := slices.Compact(strings.Fields(seen.String())); !slices.Equal(got, []string{"add_numbers=", "echo=hush-hush"}) {
		t.Errorf("the server saw %v", got)
	}
	if text, err := os.ReadFile(filepath.Join(dir, "r.jsonl")); err != nil || strings.Contains(string(text), "hush-hush") {
		t.Errorf("the credential is in the recording, or %v", err)
	}
}

func TestOverHTTP(t *testing.T) {
	t.Parallel()
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	address := front(t, func(w http.ResponseWriter, r *http.Request, m *wire.Message) bool {
		if m.Tool() == "add_numbers" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		} else if strings.Contains(m.Param("arguments.text").Str, "😀") && m.Tool() == "echo" || len(m.Raw) > 64<<10 {
			panic(http.ErrAbortHandler)
		}
		return m.Tool() == "add_numbers"
	})
	o := runIn(t, t.TempDir(), nil, "--mode=tools", "--tool=echo,add_numbers", "--runs=30", "--url", address)
	if _, arguments := o.only(t, "fuzz.crash"); arguments[0] != `{"text":"😀"}` || strayed.Load() {
		t.Errorf("shrunk to %s; followed a redirect: %t", arguments, strayed.Load())
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"--mode=tool":         `unknown --mode "tool"`,
		"--phase=hard":        `unknown --phase "hard"`,
		"--runs=0":            "--runs must be",
		"--concurrency=-1":    "--concurrency must be",
		"--allow-port=80":     "add --sandbox",
		"--tool=boundarz":     `did you mean "boundary"?`,
		"--skip-tool=wpie":    `did you mean "wipe"?`,
		"--from=none.jsonl":   "none.jsonl",
		"--case=none.json":    "none.json",
		"--fs-root=/dev/null": "name another with --fs-root",
	} {
		if o := planted(t, args); o.Code != 2 || !strings.Contains(o.Stderr, want) {
			t.Errorf("%s: status %d: %s", args, o.Code, o.Stderr)
		}
	}
}
