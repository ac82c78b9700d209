package ui

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/r3labs/sse/v2"
	"go.uber.org/goleak"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const header = `{"format":"mcpmitm/1","target":{"command":["server"]}}` + "\n"

func line(from wire.Side, message string) string {
	return fmt.Sprintf(`{"type":"message","session":"s1","from":%q,"message":%s}`+"\n", from, message)
}

// ping returns a ping and its answer, which may come with another id.
func ping(id, answered any) string {
	return line(wire.Client, fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"ping"}`, id)) +
		line(wire.Server, fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":{}}`, answered))
}

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// served is a viewer in this process.
type served struct {
	*Viewer
	base string
	stop func()
}

func serve(t *testing.T, stateDir string, files ...string) served {
	t.Helper()
	v, err := New([]string{stateDir}, files)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := v.Serve(ctx, listener); err != nil {
			t.Error(err)
		}
	}()
	s := served{v, "http://" + listener.Addr().String(), func() { cancel(); <-done }}
	t.Cleanup(s.stop)
	return s
}

func (s served) get(t *testing.T, path string, answer any) {
	t.Helper()
	response, err := http.Get(s.base + "/api/" + path + "?token=" + s.token)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if err := json.Unmarshal(body, answer); err != nil {
		t.Fatalf("%s: %s", path, body)
	}
}

// first returns the first source and its summary.
func (s served) first(t *testing.T) (source, summary) {
	t.Helper()
	var sources []source
	s.get(t, "sources", &sources)
	sum := summary{Loading: true}
	for sum.Loading {
		s.get(t, "sources/"+sources[0].ID, &sum)
	}
	return sources[0], sum
}

func TestThePageIsToldWhichFaultsNeedACall(t *testing.T) {
	var offers []offer
	serve(t, t.TempDir()).get(t, "faults", &offers)
	needsCall := map[string]bool{}
	for _, o := range offers {
		needsCall[o.Name] = o.NeedsCall
	}
	for name, want := range map[string]bool{"timeout": true, "wrong-id": true, "error": true, "delay": false, "hold": false} {
		if got, offered := needsCall[name]; !offered || got != want {
			t.Errorf("%s: offered %v, needs a call %v", name, offered, got)
		}
	}
}

func TestOnlyThePageWithTheTokenIsAnswered(t *testing.T) {
	s := serve(t, t.TempDir())
	token := "?token=" + s.token
	for _, c := range []struct {
		request, host, origin string
		want                  int
	}{
		{"GET /" + token, "", "", 200},
		{"GET /api/sources" + token, "localhost:7070", "http://localhost:7070", 200},
		{"GET /api/sources" + token, "[::1]:7070", "", 200},
		{"GET /assets/main.js", "", "", 200},
		{"GET /assets/index.html", "", "", 404},
		{"GET /api/sources/none" + token, "", "", 404},
		{"GET /", "", "", 403},
		{"GET /api/sources?token=wrong", "", "", 403},
		{"GET /api/events?stream=changes", "", "", 403},
		{"POST /api/sources/x/faults", "", "", 403},
		{"GET /" + token, "rebound.example", "", 403},
		{"GET /" + token, "localhost.rebound.example", "", 403},
		{"POST /api/sources/x/faults" + token, "", "http://other.example", 403},
		{"POST /api/sources/x/faults" + token, "localhost:7070", "http://localhost:7071", 403},
		{"POST /api/sources/x/faults" + token, "", "null", 403},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		request, _ := http.NewRequest(method, s.base+path, nil)
		request.Host = c.host
		if c.origin != "" {
			request.Header.Set("Origin", c.origin)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		csp := response.Header.Get("Content-Security-Policy")
		if response.StatusCode != c.want || !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") {
			t.Errorf("%+v: status %d, policy %q", c, response.StatusCode, csp)
		}
	}
}

func TestAGrowingRecordingIsFollowed(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	dir := t.TempDir()
	file, err := record.Create(filepath.Join(dir, "run.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	fmt.Fprint(file, header, ping(1, 1))
	s := serve(t, dir, file.Name())
	defer http.DefaultClient.CloseIdleConnections()

	feed, err := http.Get(s.base + "/api/events?stream=changes&token=" + s.token)
	if err != nil {
		t.Fatal(err)
	}
	defer feed.Body.Close()
	defer s.stop() // with the feed still open
	events := sse.NewEventStreamReader(feed.Body, 1<<16)
	afterEvent := func(messages, findings int, live bool) {
		t.Helper()
		if _, err := events.ReadEvent(); err != nil {
			t.Fatal(err)
		}
		if source, sum := s.first(t); sum.Messages != messages || len(sum.Findings) != findings || source.Live != live || sum.Problem != "" {
			t.Fatalf("got %+v and %+v", source, sum)
		}
	}
	afterEvent(2, 0, true)
	more := ping(2, `"2"`)
	fmt.Fprint(file, more[:len(more)-20])
	afterEvent(3, 0, true)
	fmt.Fprint(file, more[len(more)-20:])
	afterEvent(4, 1, true)
	file.Close()
	afterEvent(4, 1, false)
}

func TestAStateThatOnlyAPageSawCountsAsAChange(t *testing.T) {
	l := &library{}
	running, suspended := []source{{ID: "a", Steered: true}}, []source{{ID: "a"}}
	for _, scanned := range [][]source{running, running, suspended, running} {
		l.remember(scanned)
	}
	if got := l.changes.Load(); got != 3 {
		t.Errorf("%d changes, want 3", got)
	}
}

func TestFilesThatChangeOrAreDamaged(t *testing.T) {
	dir := t.TempDir()
	path := writeFile(t, filepath.Join(dir, "run.jsonl"), header+ping(1, 1)+ping(2, 2))
	s := serve(t, dir, path)
	last := 0
	for _, c := range []struct {
		content  string
		messages int
		problem  string
	}{
		{header + ping(1, 1) + ping(2, 2) + ping(3, 3), 6, ""},
		{"\ufeff" + strings.ReplaceAll(header+ping(1, 1), "\n", "\r\n"), 2, ""},
		{header + ping(1, 1) + "oops\n" + ping(2, 2), 4, "line 4"},
		{header + ping(1, 1) + `{"type":"mess`, 2, "cut short"},
		{"something else\n", 0, "not a recording"},
		{header + ping(1, 1), 2, ""},
	} {
		writeFile(t, path, c.content)
		_, sum := s.first(t)
		if sum.Messages != c.messages || !strings.Contains(sum.Problem, c.problem) || (sum.Problem == "") != (c.problem == "") || sum.Events <= last {
			t.Errorf("%q gives %+v", c.content, sum)
		}
		last = sum.Events
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for want, args := range map[string][]string{
		"is not a loopback address": {"--listen", "0.0.0.0:0"},
		"cannot read":               {filepath.Join(dir, "missing.jsonl")},
		"is not a plain file":       {dir},
		"is not a recording":        {writeFile(t, filepath.Join(dir, "notes.txt"), "hello\n")},
	} {
		r := testkit.Run(t, "", append([]string{"ui"}, args...)...)
		if r.Code != 2 || !strings.Contains(r.Stderr, want) || strings.Count(r.Stderr, "\n") != 1 {
			t.Errorf("%v: %+v", args, r)
		}
	}
}
