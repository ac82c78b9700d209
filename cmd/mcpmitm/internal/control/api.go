// Package control lets a running proxy be steered from outside: a small JSON API over HTTP, the private socket on which
// every proxy serves it, and a client that finds those sockets. Only the user who runs a proxy can reach it.
package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxBody = 128 << 20

// Proxy is what is steered. A *proxy.Proxy is one.
type Proxy interface {
	Sessions() []sessions.Session
	Names() (methods, tools []string)
	Faults() []mutate.Status
	AddFault(spec string) (int, error)
	RemoveFault(id int) bool
	Held() []mutate.Held
	Release(id int, edited string, drop bool) error
	Resend(ctx context.Context, session, method, params string) (proxy.Resent, error)
}

// Info says which proxy this is.
type Info struct {
	Name      string    `json:"name"`
	PID       int       `json:"pid"`
	Command   string    `json:"command"` // proxy, replay, …
	Target    string    `json:"target"`  // with secrets masked
	Recording string    `json:"recording,omitempty"`
	Seed      uint64    `json:"seed"`
	Started   time.Time `json:"started"`
}

// Held is a message that a fault is keeping back.
type Held struct {
	ID      int             `json:"id"`
	Fault   string          `json:"fault"`
	Since   time.Time       `json:"since"`
	Session string          `json:"session"`
	From    wire.Side       `json:"from"`
	Kind    string          `json:"kind"`
	Method  string          `json:"method,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Message json.RawMessage `json:"message,omitempty"`
	Text    string          `json:"text,omitempty"` // in place of Message, if it is not JSON
	// Verbatim is the message as it was sent, if that had white space, which Message loses on its way.
	Verbatim string `json:"verbatim,omitempty"`
	Caller   string `json:"caller,omitempty"` // "cancelled" or "disconnected", if nobody waits for the call any more
}

// refusal is an error with its HTTP status.
type refusal struct {
	status int
	error
}

type api struct {
	proxy Proxy
	info  Info
}

// handler serves the API, and metrics too if they are not nil.
func handler(p Proxy, info Info, metrics *Metrics) http.Handler {
	a, mux := api{p, info}, http.NewServeMux()
	for pattern, serve := range map[string]func(*http.Request) (any, error){
		"GET /info":               func(*http.Request) (any, error) { return a.info, nil },
		"GET /sessions":           func(*http.Request) (any, error) { return append([]sessions.Session{}, p.Sessions()...), nil },
		"GET /faults":             func(*http.Request) (any, error) { return a.faults(), nil },
		"POST /faults":            a.addFault,
		"DELETE /faults":          a.clearFaults,
		"DELETE /faults/{id}":     a.removeFault,
		"GET /held":               func(*http.Request) (any, error) { return a.held(), nil },
		"POST /held/{id}/release": a.release,
		"POST /calls":             a.call,
		"/":                       unknownRoute,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			answer, err := serve(r)
			reply(w, answer, err)
		})
	}
	if metrics != nil {
		mux.Handle("GET /metrics", metrics.handler(p))
	}
	return mux
}

func reply(w http.ResponseWriter, answer any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusBadRequest
		if r, ok := errors.AsType[refusal](err); ok {
			status = r.status
		}
		w.WriteHeader(status)
		answer = map[string]string{"error": err.Error()}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer) // it fails only if the caller has gone
}

func notFound(format string, args ...any) error {
	return refusal{http.StatusNotFound, fmt.Errorf(format, args...)}
}

func unknownRoute(r *http.Request) (any, error) {
	return nil, notFound("there is no %s %s; use GET /info, /sessions, /faults or /held, "+
		"POST /faults, /calls or /held/ID/release, or DELETE /faults or /faults/ID", r.Method, human.Clip(r.URL.Path, 80))
}

// decode reads a request's body, which may be empty.
func decode(r *http.Request, into any, example string) error {
	body, err := io.ReadAll(r.Body)
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if err == nil && len(body) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(into)
		if err == nil && decoder.InputOffset() < int64(len(body)) {
			err = errors.New("something follows the object")
		}
	}
	if err != nil {
		return fmt.Errorf("cannot read the body (%w); send %s", err, example)
	}
	return nil
}

func (a api) faults() []Fault {
	faults := []Fault{}
	known := newKnownNames(a.proxy.Names())
	for _, status := range a.proxy.Faults() {
		faults = append(faults, known.check(status))
	}
	return faults
}

func (a api) addFault(r *http.Request) (any, error) {
	var body struct {
		Spec string `json:"spec"`
	}
	if err := decode(r, &body, `{"spec":"delay by=2s"}`); err != nil {
		return nil, err
	}
	spec, err := mutate.Parse(body.Spec)
	if err != nil {
		return nil, err
	}
	id, err := a.proxy.AddFault(spec.String())
	added := mutate.Status{ID: id, Spec: secret.MaskFault(spec.String())}
	return newKnownNames(a.proxy.Names()).check(added), err
}

func (a api) clearFaults(*http.Request) (any, error) {
	// Last first, so that what one fault releases is not caught by the next.
	faults := a.proxy.Faults()
	for _, f := range slices.Backward(faults) {
		a.proxy.RemoveFault(f.ID)
	}
	return faults, nil
}

func (a api) removeFault(r *http.Request) (any, error) {
	for _, f := range a.proxy.Faults() {
		if strconv.Itoa(f.ID) != r.PathValue("id") {
			continue
		}
		if removed := a.proxy.RemoveFault(f.ID); removed {
			return f, nil
		}
	}
	return nil, notFound("there is no fault %s; see mcpmitm ctl faults", human.Clip(r.PathValue("id"), 40))
}

func (a api) held() []Held {
	list := []Held{}
	for _, h := range a.proxy.Held() {
		m := h.Packet.Message
		held := Held{
			ID: h.ID, Fault: h.Fault, Since: h.Since, Session: h.Packet.Link.Name, From: h.Packet.From,
			Kind: m.Kind.String(), Method: m.Method, Tool: m.Tool(), Caller: h.Caller,
		}
		if call := h.Packet.Call; call != nil && m.Method == "" {
			held.Method, held.Tool = call.Method, call.Tool
		}
		var compact bytes.Buffer
		err := json.Compact(&compact, []byte(m.Raw))
		switch {
		case err != nil || m.Kind == wire.Invalid:
			held.Text = m.Raw
		case compact.Len() < len(m.Raw):
			held.Message, held.Verbatim = compact.Bytes(), m.Raw
		default:
			held.Message = compact.Bytes()
		}
		list = append(list, held)
	}
	return list
}

func (a api) release(r *http.Request) (any, error) {
	var body struct {
		Message json.RawMessage `json:"message"`
		Drop    bool            `json:"drop"`
	}
	if err := decode(r, &body, `nothing, {"message":{…}} or {"drop":true}`); err != nil {
		return nil, err
	}
	if body.Message != nil && (body.Drop || !bytes.ContainsAny(body.Message[:1], "{[")) {
		return nil, errors.New("message must be a JSON object or array, and cannot go with drop")
	}
	id, _ := strconv.Atoi(r.PathValue("id"))
	if !slices.ContainsFunc(a.proxy.Held(), func(h mutate.Held) bool { return h.ID == id }) {
		return nil, notFound("no message %s is held; see mcpmitm ctl held", human.Clip(r.PathValue("id"), 40))
	}
	return struct{}{}, a.proxy.Release(id, string(body.Message), body.Drop)
}
