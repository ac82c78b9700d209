package torture_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// plain is a legacy server that shares no code with the practice server or an SDK, and replies in JSON.
type plain struct {
	tools     map[string]func(m *wire.Message) string // read-only; each returns the members of its result
	intercept func(w http.ResponseWriter, r *http.Request, m *wire.Message) bool
	logging   bool

	sessions sync.Map
}

func (p *plain) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	m, id, result := wire.Parse(string(body)), r.Header.Get("Mcp-Session-Id"), ""
	_, known := p.sessions.Load(id)
	switch {
	case p.intercept != nil && p.intercept(w, r, &m):
		return
	case m.Method == "initialize":
		random := make([]byte, 16)
		rand.Read(random)
		id = fmt.Sprintf("mcp-session-%x", random)
		p.sessions.Store(id, true)
		w.Header().Set("Mcp-Session-Id", id)
		result = `"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"plain","version":"1"}`
		if p.logging {
			result = strings.Replace(result, `"tools"`, `"logging":{},"tools"`, 1)
		}
	case !regexp.MustCompile(`^mcp-session-[0-9a-f]{32}$`).MatchString(id):
		w.WriteHeader(http.StatusBadRequest)
		return
	case !known:
		w.WriteHeader(http.StatusNotFound)
		return
	case r.Method == http.MethodGet:
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	case r.Method == http.MethodDelete:
		p.sessions.Delete(id)
		return
	case m.Kind != wire.Request:
		w.WriteHeader(http.StatusAccepted)
		return
	case m.Method == "tools/list":
		var listed []string
		for name := range p.tools {
			listed = append(listed, `{"name":"`+name+`","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object",`+
				`"properties":{"text":{"type":"string"},"delay_ms":{"type":"integer"}},"required":["text"]}}`)
		}
		result = `"tools":[` + strings.Join(listed, ",") + `]`
	case m.Method == "tools/call":
		result = p.tools[m.Tool()](&m)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{%s}}`, m.ID, result)
}

type tools = map[string]func(*wire.Message) string

func says(text ...any) string {
	return `"content":[{"type":"text","text":` + wire.Quote(fmt.Sprint(text...)) + `}]`
}

func TestAMixUpShowsInAnyShapeOfAnswer(t *testing.T) {
	var serial atomic.Int64
	mixesUp := func(shape func(text string) string) func(*testing.T) {
		return func(t *testing.T) {
			var buffer atomic.Value
			torture(t, words("--probe", "parallel", "--concurrency", "8", "--timeout", "60"), serve(t, &plain{tools: tools{"find": func(m *wire.Message) string {
				buffer.Store(m.Param("arguments.text").Str)
				time.Sleep(10 * time.Millisecond)
				return shape(buffer.Load().(string))
			}}})).expect(t, "torture.wrong-answer")
		}
	}
	together(t, map[string]func(*testing.T){
		"never the same": mixesUp(func(text string) string { return says("request ", serial.Add(1), ": ", text) }),
		"structured":     mixesUp(func(text string) string { return says("done") + `,"structuredContent":{"query":"` + text + `"}` }),
	})
}

func TestACounterThatStopsOrWrapsLosesNothing(t *testing.T) {
	shows := func(show func(n int64) any) func(*testing.T) {
		return func(t *testing.T) {
			var n atomic.Int64
			o := torture(t, words("--probe", "counter", "--concurrency", "8", "--timeout", "60", "--grace", "100ms"), serve(t, &plain{tools: tools{
				"counter_inc": func(*wire.Message) string { n.Add(1); return says("ok") },
				"counter_get": func(*wire.Message) string { return says(show(n.Load())) },
			}}))
			o.expect(t)
			if !strings.Contains(o.Stdout, "does not simply count up") {
				t.Error(o.Stderr)
			}
		}
	}
	together(t, map[string]func(*testing.T){
		"cap":  shows(func(n int64) any { return min(n, 15) }),
		"wrap": shows(func(n int64) any { return n % 15 }),
	})
}

func TestAnUnknownSessionIDIsWellFormed(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "sessions", "--timeout", "60"), serve(t, &plain{}))
	o.expect(t)
	if len(o.with(report.Passed)) != 1 {
		t.Error(o.Stderr)
	}
}

func TestASmallServerThatFailsWhenFullIsCaught(t *testing.T) {
	t.Parallel()
	var opened atomic.Int64
	torture(t, words("--probe", "churn", "--concurrency", "8", "--timeout", "60"), serve(t, &plain{
		intercept: func(w http.ResponseWriter, _ *http.Request, m *wire.Message) bool {
			full := m.Method == "initialize" && opened.Add(1) > 5
			if full {
				w.WriteHeader(http.StatusInternalServerError)
			}
			return full
		},
	})).expect(t, "session.bad-refusal")
}

func TestCallsThatFailOnlyUnderLoadAreNoted(t *testing.T) {
	t.Parallel()
	var database sync.Mutex
	o := torture(t, words("--probe", "parallel", "--concurrency", "8", "--timeout", "60"), serve(t, &plain{tools: tools{"find": func(*wire.Message) string {
		if !database.TryLock() {
			return says("database is locked") + `,"isError":true`
		}
		defer database.Unlock()
		time.Sleep(10 * time.Millisecond)
		return says("found")
	}}}))
	o.expect(t)
	if !strings.Contains(o.Stdout, "among other calls it failed: database is locked") {
		t.Error(o.Stderr)
	}
}

func TestNumberingEventsIsNoPromiseToResume(t *testing.T) {
	t.Parallel()
	var serial atomic.Int64
	server := &plain{tools: tools{"find": nil}, intercept: func(w http.ResponseWriter, r *http.Request, m *wire.Message) bool {
		if r.Method != http.MethodGet && m.Tool() == "" {
			return false
		}
		w.Header().Set("Content-Type", "text/event-stream")
		if token := m.Param("_meta.progressToken").Raw; token != "" {
			fmt.Fprintf(w, `id: %d%sdata: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1}}%[2]s%[2]s`, serial.Add(1), "\n", token)
		}
		if m.Tool() != "" {
			fmt.Fprintf(w, `id: %d%sdata: {"jsonrpc":"2.0","id":%s,"result":{"content":[]}}%[2]s%[2]s`, serial.Add(1), "\n", m.ID)
		}
		return true
	}}
	o := torture(t, words("--probe", "streams", "--concurrency", "2", "--timeout", "60"), serve(t, server))
	o.expect(t)
	if !strings.Contains(o.Stdout, "seems not to resume") {
		t.Error(o.Stderr)
	}
}

func TestOnlyTheNamedToolIsCalled(t *testing.T) {
	t.Parallel()
	var called atomic.Bool
	torture(t, words("--probe", "parallel", "--concurrency", "2", "--timeout", "60", "--tool", "delete preview", "--args", "{\n\"text\":\"a\"}"), serve(t, &plain{tools: tools{
		"delete":         func(*wire.Message) string { t.Error("delete was called"); return says() },
		"delete preview": func(*wire.Message) string { called.Store(true); return says() },
	}}))
	if !called.Load() {
		t.Error("the named tool was not called")
	}
}

func TestAJSONReplyThatOutlivesItsSessionIsCaught(t *testing.T) {
	t.Parallel()
	// A call does not look at its session, so it stays open even if the DELETE overtakes it.
	waits := func(w http.ResponseWriter, _ *http.Request, m *wire.Message) bool {
		if m.Tool() == "" {
			return false
		}
		pause.For(time.Duration(m.Param("arguments.delay_ms").Int())*time.Millisecond, t.Context().Done()) // it ends with the test
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, wire.BuildResult(m.ID, "{"+says("done")+"}"))
		return true
	}
	hurried(t, "a pending call was still open", func() []string {
		return append(words("--probe", "sessions", "--concurrency", "2"), serve(t, &plain{tools: tools{"wait": nil}, intercept: waits})...)
	}).expect(t, "session.left-open")
}

func TestAStreamThatTimedOutBeforeTheDeleteIsNotJudged(t *testing.T) {
	t.Parallel()
	withholdsHead := func(_ http.ResponseWriter, r *http.Request, _ *wire.Message) bool {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
		}
		return r.Method == http.MethodGet
	}
	const want = "the DELETE came after half of --timeout"
	o := hurried(t, want, func() []string {
		// With this --grace, the DELETE waits until the GET has timed out.
		return append(words("--probe", "sessions", "--grace", "1h"), serve(t, &plain{intercept: withholdsHead})...)
	})
	o.expect(t)
	if !strings.Contains(o.Stdout, want) {
		t.Error(o.Stdout)
	}
}

func TestACounterMayGroupItsDigits(t *testing.T) {
	t.Parallel()
	var n atomic.Int64
	n.Store(990)
	o := torture(t, words("--probe", "counter", "--concurrency", "8", "--timeout", "60"), serve(t, &plain{tools: tools{
		"counter_inc": func(*wire.Message) string { n.Add(1); return says("ok") },
		"counter_get": func(*wire.Message) string {
			return says(regexp.MustCompile(`(\d)(\d{3})`).ReplaceAllString(fmt.Sprint(n.Load()), "$1,$2"), " likes")
		},
	}}))
	o.expect(t)
	if len(o.with(report.Passed)) != 1 {
		t.Error(o.Stderr)
	}
}
