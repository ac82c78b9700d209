package demo

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Bug is a defect that can be planted in the server, for a probe of torture to catch.
type Bug struct {
	Name    string
	Only    wire.Transport // empty if it shows on both
	Probe   string
	Finding string
	Effect  string
}

// Bugs lists what can be planted.
var Bugs = []Bug{
	{"shared-buffer", "", "parallel", "torture.wrong-answer", "concurrent calls build their answers in one buffer"},
	{"deadlock", "", "parallel", "torture.hang", "two calls at once wait for each other"},
	{"crash", "", "parallel", "torture.crash", "two calls at once make it panic"},
	{"lost-update", "", "counter", "torture.lost-update", "the counter is read and written without a lock"},
	{"lost-write", "", "writes", "torture.lost-update", "storing a value loads all of them, and saves them without a lock"},
	{"shared-state", "", "leak", "leak.cross-session-data", "all sessions keep their values in one file (on stdio, torture needs --isolated)"},
	{"stale-state", wire.HTTP, "leak", "leak.cross-session-data", "a new session inherits the values of one that has closed"},
	{"crosstalk", wire.HTTP, "crosstalk", "leak.cross-session-response", "answers are filed by request id alone, across sessions"},
	{"weak-id", wire.HTTP, "sessions", "session.weak-id", "session ids count up"},
	{"reused-id", wire.HTTP, "sessions", "session.id-reused", "the id of a deleted session is issued again"},
	{"ignores-delete", wire.HTTP, "sessions", "session.alive-after-delete", "DELETE is accepted and does nothing"},
	{"no-404", wire.HTTP, "sessions", "session.ended-not-404", "a session that has ended gets 400"},
	{"any-id", wire.HTTP, "sessions", "session.unknown-id", "a session id that it never issued is accepted"},
	{"left-open", wire.HTTP, "sessions", "session.left-open", "a GET stream outlives its session"},
	{"hijack", wire.HTTP, "sessions", "session.hijacked", "a session is not bound to its credentials"},
	{"never-expires", wire.HTTP, "sessions", "session.not-expired", "idle sessions outlive --ttl"},
	{"lost-event", wire.HTTP, "streams", "sse.event-lost", "a resumed stream skips an event"},
	{"repeated-event", wire.HTTP, "streams", "sse.event-repeated", "a resumed stream starts from its beginning"},
	{"wrong-stream", wire.HTTP, "streams", "sse.wrong-stream", "a resumed stream replays the events of others too"},
	{"broadcast", wire.HTTP, "streams", "sse.broadcast", "progress is copied to every GET stream"},
	{"any-origin", wire.HTTP, "origin", "http.origin-accepted", "an Origin need only start like a local one"},
	{"cancel-wedge", "", "cancel", "torture.hang", "a cancelled call never releases the session's lock"},
	{"ignores-cancel", wire.Stdio, "cancel", "cancel.ignored", "a cancelled call runs on and is answered"},
	{"batch-drop", "", "batch", "rpc.unanswered", "the last response of a batch is dropped"},
	{"fd-leak", wire.Stdio, "churn", "leak.resources", "each call leaves a file open"},
	{"memory-leak", wire.Stdio, "churn", "leak.resources", "each call keeps 64 KiB, up to 256 MiB"},
	{"bad-refusal", wire.HTTP, "churn", "session.bad-refusal", "with 50 sessions open, another gets 500"},
	{"linger", wire.Stdio, "shutdown", "leak.process", "once a tool has run, it outlives its input by a minute"},
}

// Plant adds a bug to a server that is not yet serving over the given transport.
func (s *Server) Plant(name string, transport wire.Transport) error {
	var names []string
	for _, bug := range Bugs {
		names = append(names, bug.Name)
		switch {
		case bug.Name != name:
		case bug.Only == wire.HTTP && transport != wire.HTTP:
			return fmt.Errorf("the bug %s shows only over HTTP; add --listen", name)
		case bug.Only == wire.Stdio && transport != wire.Stdio:
			return fmt.Errorf("the bug %s shows only on stdio; leave out --listen", name)
		default:
			s.bugs = append(s.bugs, name)
			return nil
		}
	}
	if hint := human.DidYouMean(name, names); hint != "" {
		return fmt.Errorf("unknown bug %q%s", name, hint)
	}
	return fmt.Errorf("unknown bug %q; use one of %s", name, strings.Join(names, ", "))
}

func (s *Server) has(bug string) bool { return slices.Contains(s.bugs, bug) }

// raceWindow is how long a racy call stands between its write and its read, as if it waited for a database.
const raceWindow = 10 * time.Millisecond

// bugState is the state that only bugs use.
type bugState struct {
	lastValues atomic.Pointer[map[string]string] // of the last session that closed with any

	mu      sync.Mutex
	buffers map[wire.ID]string
	files   []*os.File
	memory  [][]byte
}

// runBuggy runs a tool as the planted bugs have it.
func (c *call) runBuggy(ctx context.Context, t *tool, args map[string]string) string {
	s, server := c.session, c.session.server
	server.leak()
	s.called.Store(true)
	switch {
	case s.wedged.Load():
		<-ctx.Done()
	case server.has("deadlock"), server.has("crash"):
		running := s.running.Add(1)
		switch {
		case running == 1:
			time.Sleep(raceWindow)
		case server.has("crash"):
			panic("concurrent map writes")
		default:
			<-ctx.Done()
		}
		s.running.Add(-1)
	case server.has("lost-update") && t.name == "counter_inc":
		n := server.counter.Load()
		time.Sleep(raceWindow)
		server.counter.Store(n + 1)
		return content(fmt.Sprint(n + 1))
	case server.has("lost-write") && t.name == "session_set":
		return s.loadAndSave(text(args["key"]), text(args["value"]))
	case server.has("shared-state") && strings.HasPrefix(t.name, "session_"):
		return server.sharedFile(t.name == "session_set", args)
	case server.has("stale-state") && t.name == "session_get":
		if left := server.bugState.lastValues.Load(); left != nil && (*left)[text(args["key"])] != "" {
			return content((*left)[text(args["key"])])
		}
	case server.has("shared-buffer"):
		return server.throughBuffer("", t.run(ctx, c, args))
	case server.has("crosstalk"):
		return server.throughBuffer(c.id, t.run(ctx, c, args))
	}
	return t.run(ctx, c, args)
}

// loadAndSave stores a value as a server does that keeps all of them in one file.
func (s *session) loadAndSave(key, value string) string {
	s.mu.Lock()
	loaded := maps.Clone(s.values)
	s.mu.Unlock()
	loaded[key] = value
	time.Sleep(raceWindow)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values = loaded
	return content("stored")
}

func (s *Server) throughBuffer(key wire.ID, answer string) string {
	state := &s.bugState
	state.mu.Lock()
	if state.buffers == nil {
		state.buffers = map[wire.ID]string{}
	}
	state.buffers[key] = answer
	state.mu.Unlock()
	time.Sleep(raceWindow)
	state.mu.Lock()
	defer state.mu.Unlock()
	return state.buffers[key]
}

func (s *Server) sharedFile(set bool, args map[string]string) string {
	s.bugState.mu.Lock()
	defer s.bugState.mu.Unlock()
	prefix := text(args["key"]) + "="
	if set {
		if err := os.WriteFile(s.StateFile, []byte(prefix+text(args["value"])), 0o600); err != nil {
			return toolError(err.Error())
		}
		return content("stored")
	}
	saved, _ := os.ReadFile(s.StateFile) // nothing may be stored yet
	if value, found := strings.CutPrefix(string(saved), prefix); found {
		return content(value)
	}
	return content("")
}

func (s *Server) leak() {
	state := &s.bugState
	state.mu.Lock()
	defer state.mu.Unlock()
	if s.has("fd-leak") {
		if f, err := os.Open(os.DevNull); err == nil {
			state.files = append(state.files, f)
		}
	}
	if s.has("memory-leak") && len(state.memory) < 4096 {
		state.memory = append(state.memory, slices.Repeat([]byte{1}, 64<<10))
	}
}
