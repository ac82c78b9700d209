package demo

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/authserver"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Handler is the server on HTTP: Streamable HTTP at /mcp and HTTP+SSE at /sse. It is the proxy's bridge, with sessions
// that are bound to the credentials which opened them.
type Handler struct {
	server *Server
	bridge *proxy.Proxy
	masker *secret.Masker
	key    string // signs session ids
	httpBugState
}

// Handler returns the server on HTTP, where a session ends after being idle for ttl. Close it after use.
func (s *Server) Handler(ttl time.Duration) (*Handler, error) {
	if s.has("never-expires") {
		ttl = 24 * 365 * time.Hour
	}
	bridge, err := proxy.New(proxy.Options{Target: proxy.Target{Open: s.Open, Own: true}, IdleTimeout: ttl})
	if err != nil {
		return nil, err
	}
	return &Handler{server: s, bridge: bridge, masker: secret.NewMasker(), key: rand.Text()}, nil
}

// Close ends every session.
func (h *Handler) Close() { h.bridge.Close() }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r = r.Clone(r.Context())
	if user := authserver.User(r); user != "" {
		// The bridge tells callers without a session apart by their credentials, and a user's token changes with each refresh.
		r.Header.Set("Authorization", "User "+user)
	}
	out := &response{ResponseWriter: w, handler: h, caller: h.masker.Caller(r.Header, r.URL)}
	if h.server.has("hijack") {
		out.caller = ""
	}
	genuine := true
	if id := r.Header.Get(wire.SessionHeader); id != "" {
		signed := h.signedID(id)
		out.session, _, _ = strings.Cut(signed, "-")
		genuine = hmac.Equal([]byte(signed), []byte(h.sign(out.session, out.caller)))
		if !genuine {
			out.session = "unknown"
		}
		r.Header.Set(wire.SessionHeader, out.session)
	}
	if len(h.server.bugs) > 0 {
		h.serveBuggy(out, r, genuine)
	} else {
		h.bridge.ServeHTTP(out, r)
	}
}

// sign returns the id under which one caller, and no other, can use a session of the bridge.
func (h *Handler) sign(session, caller string) string {
	mac := hmac.New(sha256.New, []byte(h.key))
	mac.Write([]byte(session + " " + caller))
	return session + "-" + hex.EncodeToString(mac.Sum(nil)[:12])
}

// response signs the session id on its way out.
type response struct {
	http.ResponseWriter
	handler         *Handler
	session, caller string
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) WriteHeader(status int) {
	h := w.handler
	if session := w.Header().Get(wire.SessionHeader); session != "" {
		w.Header().Set(wire.SessionHeader, h.publish(h.sign(session, w.caller)))
	}
	if status == http.StatusNotFound && w.session != "" && h.server.has("no-404") {
		status = http.StatusBadRequest
	}
	w.ResponseWriter.WriteHeader(status)
}
