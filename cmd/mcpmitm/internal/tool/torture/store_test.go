package torture_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var notesStore = words("--set", `add {"text":"{marker}"}`, "--get", "list {}")

// notes is a server that appends to one list without a race, and shows a part of it.
func notes(shown func(all []string) []string) *plain {
	var mu sync.Mutex
	var all []string
	return &plain{tools: tools{
		"add": func(m *wire.Message) string {
			mu.Lock()
			defer mu.Unlock()
			all = append(all, m.Param("arguments.text").Str)
			return says("added")
		},
		"list": func(*wire.Message) string {
			mu.Lock()
			defer mu.Unlock()
			return says(shown(all))
		},
	}}
}

func TestAStoreWithoutARaceLosesNoWrites(t *testing.T) {
	ends := func(want report.Status, shown func([]string) []string) func(*testing.T) {
		return func(t *testing.T) {
			o := torture(t, light, words("--probe", "writes"), notesStore, serve(t, notes(shown)))
			o.expect(t)
			if o.Probes[0].Status != want {
				t.Error(o.Stderr)
			}
		}
	}
	var known int
	together(t, map[string]func(*testing.T){
		"it keeps all":            ends(report.Passed, func(all []string) []string { return all }),
		"the last write wins":     ends(report.Skipped, func(all []string) []string { return all[len(all)-1:] }),
		"it keeps the last three": ends(report.Skipped, func(all []string) []string { return all[max(len(all)-3, 0):] }),
		"it shows the first page": ends(report.Skipped, func(all []string) []string { return all[:min(len(all), 10)] }),
		"it is one read behind": ends(report.Passed, func(all []string) []string {
			behind := all[:known]
			known = len(all)
			return behind
		}),
	})
}

func TestWritesThatAreRefusedUnderLoadHaveNotRaced(t *testing.T) {
	t.Parallel()
	server := notes(func(all []string) []string { return all })
	add := server.tools["add"]
	var calls atomic.Int64
	server.tools["add"] = func(m *wire.Message) string {
		if calls.Add(1) > 4 {
			return fails(m)
		}
		return add(m)
	}
	torture(t, light, words("--probe", "writes"), notesStore, serve(t, server)).expectNoVerdict(t, "none could race")
}

func TestAStoredValueInAnotherSessionsLogIsALeak(t *testing.T) {
	t.Parallel()
	var stores sync.Map // by session
	var session string
	var turn sync.Mutex
	server := logsLate(tools{
		"add": func(m *wire.Message) string {
			stores.Store(session, m.Param("arguments.text").Str)
			return says("added")
		},
		"list": func(*wire.Message) string { return says(stores.Load(session)) },
	})
	inTurn := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		session = r.Header.Get("Mcp-Session-Id")
		server.ServeHTTP(w, r)
	})
	o := torture(t, light, words("--probe", "leak"), notesStore, serve(t, inTurn))
	o.expect(t, "leak.cross-session-data")
	if !strings.Contains(o.Stdout, "in notifications/message") {
		t.Error(o.Stderr)
	}
}

func TestTwoProcessesMayShareOneUsersData(t *testing.T) {
	t.Parallel()
	o := torture(t, words("--probe", "counter,leak", "--concurrency", "4", "--timeout", "60"), practice(t, wire.Stdio, "--bug", "shared-state"))
	o.expect(t)
	o.expectNotTested(t, "--isolated")
}

func TestAnotherSessionsMarkerInAResultIsALeak(t *testing.T) {
	t.Parallel()
	for _, spell := range []func(string) string{strings.Clone, strings.ToUpper} {
		server := notes(func(all []string) []string { return []string{spell(strings.Join(all[max(len(all)-8, 0):], " "))} })
		torture(t, light, words("--probe", "crosstalk"), serve(t, server)).expect(t, "leak.cross-session-data")
	}
}

// logsLate is a server that tells each caller, on the stream of its call, what the call before it was given.
func logsLate(listed tools) *plain {
	var previous atomic.Value
	previous.Store("")
	return &plain{tools: listed, logging: true, intercept: func(w http.ResponseWriter, _ *http.Request, m *wire.Message) bool {
		if m.Tool() == "" {
			return false
		}
		logged := previous.Load().(string)
		if text := m.Param("arguments.text").Str; text != "" {
			logged = previous.Swap(text).(string)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, wire.SSE{Data: wire.BuildNotification("notifications/message", `{"level":"info","data":"after `+logged+`"}`)})
		fmt.Fprint(w, wire.SSE{Data: wire.BuildResult(m.ID, "{"+listed[m.Tool()](m)+"}")})
		return true
	}}
}

func TestAnotherSessionsMarkerInALogIsALeak(t *testing.T) {
	t.Parallel()
	o := torture(t, light, words("--probe", "crosstalk"), serve(t, logsLate(tools{"echo": echo})))
	o.expect(t, "leak.cross-session-data")
	if !strings.Contains(o.Stdout, "in notifications/message") || !slices.Equal(o.with(report.Failed), words("crosstalk")) {
		t.Error(o.Stderr)
	}
}
