package demo

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ledger is the state that only the bugs of HTTP use.
type ledger struct {
	mu      sync.Mutex
	aliases map[string]string // the sealed ids behind bad ones
	freed   []string          // ids of deleted sessions
	open    int
	streams []*stream
	recent  []written
}

type written struct {
	session string
	wire.SSE
}

// publish returns the id that a client is given for a sealed one.
func (h *Handler) publish(sealed string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open++
	var id string
	switch {
	case h.server.has("weak-id"):
		id = fmt.Sprint("session-", 1000+len(h.aliases))
	case !h.server.has("reused-id"):
		return sealed
	case len(h.freed) > 0:
		id, h.freed = h.freed[0], h.freed[1:]
	default:
		id = rand.Text()
	}
	if h.aliases == nil {
		h.aliases = map[string]string{}
	}
	h.aliases[id] = sealed
	return id
}

func (h *Handler) sealedFor(id string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if sealed, found := h.aliases[id]; found {
		return sealed
	}
	return id
}

// full notes a DELETE, and reports whether the bad-refusal bug has no room for the session that r opens.
func (h *Handler) full(w *response, r *http.Request) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.Method == http.MethodDelete {
		h.open--
		for id, sealed := range h.aliases {
			if strings.HasPrefix(sealed, w.session+"-") && h.server.has("reused-id") {
				h.freed = append(h.freed, id)
			}
		}
	}
	return h.server.has("bad-refusal") && h.open >= 50 && w.session == ""
}

func (h *Handler) serveBuggy(w *response, r *http.Request, genuine bool) {
	has, cursor := h.server.has, r.Header.Get("Last-Event-Id")
	switch lane, _, _ := strings.Cut(cursor, "."); {
	case h.full(w, r):
		http.Error(w, "index out of range", http.StatusInternalServerError)
		return
	case has("ignores-delete") && r.Method == http.MethodDelete:
		return
	case has("any-id") && !genuine && r.Method == http.MethodPost:
		body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20)) // what cannot be read has no id
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{}}`, wire.Parse(string(body)).ID)
		return
	case has("any-origin") && strings.HasPrefix(r.Header.Get("Origin"), "http://localhost"):
		r.Header.Del("Origin")
	case has("repeated-event") && cursor != "":
		r.Header.Set("Last-Event-Id", lane+".0")
	}
	s := &stream{response: w, cursor: cursor}
	if has("broadcast") && r.Method == http.MethodGet && cursor == "" {
		h.mu.Lock()
		h.streams = append(h.streams, s)
		h.mu.Unlock()
		defer func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.streams = slices.DeleteFunc(h.streams, func(o *stream) bool { return o == s })
		}()
	}
	h.bridge.ServeHTTP(s, r)
	if has("left-open") && r.Method == http.MethodGet && s.isSSE() {
		<-r.Context().Done()
	}
}

// stream lets bugs at the events of a response. The handler's lock orders all writes, since one stream writes to others.
type stream struct {
	*response
	cursor  string // set until a resumed stream has had its first event
	begun   bool
	frames  wire.Events
	partial string
}

func (s *stream) isSSE() bool { return s.Header().Get("Content-Type") == "text/event-stream" }

func (s *stream) FlushError() error {
	s.handler.mu.Lock()
	defer s.handler.mu.Unlock()
	s.begun = true
	return http.NewResponseController(s.response).Flush()
}

func (s *stream) Write(b []byte) (int, error) {
	s.handler.mu.Lock()
	defer s.handler.mu.Unlock()
	if !s.isSSE() {
		return s.response.Write(b)
	}
	for rest := b; len(rest) > 0; {
		n := s.frames.End(rest)
		if n < 0 {
			s.partial += string(rest)
			break
		}
		if _, err := io.WriteString(s.response, s.tamper(s.partial+string(rest[:n]))); err != nil {
			return 0, err
		}
		s.partial, rest = "", rest[n:]
	}
	return len(b), nil
}

// tamper returns what is written in place of one event.
func (s *stream) tamper(frame string) string {
	h, e, cursor := s.handler, wire.ParseSSE(frame), s.cursor
	s.cursor = ""
	switch has := h.server.has; {
	case has("lost-event") && cursor != "":
		return ""
	case has("wrong-stream") && cursor != "":
		after := slices.IndexFunc(h.recent, func(w written) bool { return w.session == s.session && w.ID == cursor })
		lane, _, _ := strings.Cut(cursor, ".")
		for _, w := range slices.Backward(h.recent[after+1:]) {
			if w.session == s.session && w.IsMessage() && !strings.HasPrefix(w.ID, lane+".") {
				frame = w.String() + frame
			}
		}
	case has("wrong-stream"):
		h.recent = append(h.recent[max(len(h.recent)-1000, 0):], written{s.session, e})
	case has("broadcast") && strings.Contains(e.Data, "notifications/progress"):
		for _, other := range h.streams {
			if other.session == s.session && other != s && other.begun {
				fmt.Fprint(other.response, wire.SSE{Data: e.Data})
				_ = http.NewResponseController(other.response).Flush() // its own handler notices a client that has gone
			}
		}
	}
	return frame
}
