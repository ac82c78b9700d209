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

// httpBugState is the state that only the bugs of HTTP use.
type httpBugState struct {
	mu      sync.Mutex
	aliases map[string]string // the signed id behind each weak or reused one
	freed   []string          // ids of deleted sessions
	open    int               // sessions
	streams []*stream         // the open GET streams
	recent  []sentEvent
}

type sentEvent struct {
	session string
	wire.SSE
}

// publish returns the id that a client is given for a signed one.
func (h *Handler) publish(signed string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open++
	var id string
	switch {
	case h.server.has("weak-id"):
		id = fmt.Sprint("session-", 1000+len(h.aliases))
	case !h.server.has("reused-id"):
		return signed
	case len(h.freed) > 0:
		id, h.freed = h.freed[0], h.freed[1:]
	default:
		id = rand.Text()
	}
	if h.aliases == nil {
		h.aliases = map[string]string{}
	}
	h.aliases[id] = signed
	return id
}

// signedID undoes publish.
func (h *Handler) signedID(id string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if signed, found := h.aliases[id]; found {
		return signed
	}
	return id
}

func (h *Handler) noteDelete(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open--
	for id, signed := range h.aliases {
		if strings.HasPrefix(signed, session+"-") && h.server.has("reused-id") {
			h.freed = append(h.freed, id)
		}
	}
}

func (h *Handler) isFull() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.open >= 50
}

// streamOf returns the part of an event id that names its stream. The bridge writes ids as STREAM.NUMBER.
func streamOf(eventID string) string {
	stream, _, _ := strings.Cut(eventID, ".")
	return stream
}

func (h *Handler) serveBuggy(w *response, r *http.Request, genuine bool) {
	has, cursor := h.server.has, r.Header.Get("Last-Event-Id")
	if r.Method == http.MethodDelete {
		h.noteDelete(w.session)
	}
	switch {
	case has("bad-refusal") && w.session == "" && h.isFull():
		http.Error(w, "index out of range", http.StatusInternalServerError)
		return
	case has("ignores-delete") && r.Method == http.MethodDelete:
		return
	case has("any-id") && !genuine && r.Method == http.MethodPost:
		body, _ := io.ReadAll(io.LimitReader(r.Body, 1<<20)) // what cannot be read has no id
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, wire.BuildResult(wire.Parse(string(body)).ID, "{}"))
		return
	case has("any-origin") && strings.HasPrefix(r.Header.Get("Origin"), "http://localhost"):
		r.Header.Del("Origin")
	case has("repeated-event") && cursor != "":
		r.Header.Set("Last-Event-Id", streamOf(cursor)+".0")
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

// stream lets bugs change the events of a response. The handler's lock orders all writes, since one stream writes to others.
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
	h, e := s.handler, wire.ParseSSE(frame)
	cursor := s.cursor
	s.cursor = ""
	switch has := h.server.has; {
	case has("lost-event") && cursor != "":
		return ""
	case has("wrong-stream") && cursor != "":
		after := slices.IndexFunc(h.recent, func(w sentEvent) bool { return w.session == s.session && w.ID == cursor })
		for _, w := range slices.Backward(h.recent[after+1:]) {
			if w.session == s.session && w.IsMessage() && streamOf(w.ID) != streamOf(cursor) {
				frame = w.String() + frame
			}
		}
	case has("wrong-stream"):
		h.recent = append(h.recent[max(len(h.recent)-1000, 0):], sentEvent{s.session, e})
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
