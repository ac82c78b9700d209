package routing

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var subscriptionPath = wire.MetaSubscriptionID.Path()

// Receive steps the router with a message of the server's. It edits o into what the client should get: the caller's own id
// and token are put back, and the message becomes an event of its stream.
func (r *Router) Receive(o *mutate.Origin) []Action {
	m := &o.Event.Message
	st := r.streamFor(m)
	if st == nil {
		r.do(Action{Verb: Unrouted, Origin: o})
		return r.endStep()
	}
	if r.NeedsHandshake() && showsModern(m) {
		r.modern = true
	}
	r.beginResumable(st)
	r.makeEvent(o, st)
	if x := st.exchange; x == nil {
		o.Event.Stream = st.name
		r.do(Action{Verb: DeliverLater, Origin: o})
	} else {
		r.chooseHead(st, o)
		r.do(Action{Verb: Deliver, Exchange: x.Name, Origin: o})
	}
	r.finishIfAnswered(st)
	return r.endStep()
}

// streamFor returns the stream that a message belongs on, or nil, and puts its caller's id and token back in it.
func (r *Router) streamFor(m *wire.Message) *stream {
	if m.Kind == wire.Other || m.Kind == wire.Invalid && !strings.HasPrefix(m.Raw, "{") {
		return nil // noise on the server's output, for which HTTP has no place
	}
	if r.mode == OldSSE {
		for _, part := range m.Parts() {
			if part.Method == "" {
				r.requests.Take(part.ID.Key(), "", "")
			}
		}
		return &r.getStream
	}
	var st *stream
	raw, named := m.Raw, false
	for i, part := range m.Parts() {
		req, renamed := r.claim(&part)
		if req == nil {
			continue
		}
		named = true
		st = cmp.Or(st, req.Note.stream)
		for _, member := range renamed.paths {
			path := pathIn(m, i, member)
			if gjson.Get(raw, path).Exists() {
				raw = setID(raw, path, renamed.original)
			}
		}
	}
	if raw != m.Raw {
		*m = wire.Parse(raw)
	}
	switch {
	case st != nil:
		return st
	case named && (r.mode == Shared || m.Kind != wire.Notification):
		return nil // nobody waits for its request
	case r.mode == Shared:
		return r.onlyPossibleStream(m)
	}
	return r.likeliestStream(m)
}

// renaming says where a message may hold a name that the router chose, and what the caller had there.
type renaming struct {
	original wire.ID
	paths    []string
}

func restore(original wire.ID, paths []string) renaming {
	if original == "" {
		return renaming{}
	}
	return renaming{original, paths}
}

// Where messages name a request.
var (
	idInResponse     = []string{"id", "result." + subscriptionPath}
	idInNotification = []string{"params.requestId", "params." + subscriptionPath}
	tokenInProgress  = []string{"params.progressToken"}
)

// claim returns the request that a message names, or nil. An answer closes its request.
func (r *Router) claim(m *wire.Message) (*request, renaming) {
	if m.Method == "" {
		req := r.requests.Take(m.ID.Key(), "", "")
		if req == nil && m.ID == "null" && m.Error != "" {
			return r.claimIllegalID(), renaming{}
		}
		if req == nil {
			return nil, renaming{}
		}
		if st := req.Note.stream; st != nil {
			st.due--
		}
		return req, restore(req.Note.callerID, idInResponse)
	}
	if req := r.requests.FindToken(wire.ID(m.Param("progressToken").Raw).Key(), ""); req != nil {
		return req, restore(req.Note.callerToken, tokenInProgress)
	}
	if r.mode != Shared {
		return nil, renaming{}
	}
	id := cmp.Or(wire.ID(m.Param(subscriptionPath).Raw), m.Cancels())
	req := r.requests.Find(id.Key(), "", "")
	if req == nil {
		return nil, renaming{}
	}
	if st := req.Note.stream; st != nil && m.Cancels() != "" {
		st.due = 0 // this is how a server ends a subscription
	}
	return req, restore(req.Note.callerID, idInNotification)
}

// claimIllegalID closes and returns the oldest request whose id a server can only refuse with the id null, or nil.
func (r *Router) claimIllegalID() *request {
	for req := range r.requests.Open() {
		if isAwaited(req) && !isLegal(req.Note.serverID) {
			r.requests.Remove(req)
			req.Note.stream.due--
			return req
		}
	}
	return nil
}

// onlyPossibleStream routes a message of a shared server that names no request. If it could be meant for more than one
// caller, it goes to none.
func (r *Router) onlyPossibleStream(m *wire.Message) *stream {
	candidates := r.awaited()
	method, known := wire.LookupMethod(m.Method)
	switch {
	case m.Method == "notifications/message":
		candidates = slices.DeleteFunc(candidates, func(req *request) bool { return !req.Note.wantsLogs })
	case m.Method == "":
		return nil
	case known && method.IsNotification():
		return nil // if it belonged to an open request or subscription, it would name it
	}
	if len(candidates) != 1 {
		return nil
	}
	for req := range r.requests.Cancelled() {
		if req.Note.wantsLogs {
			return nil // the server may still be working on it, for a caller who has left
		}
	}
	return candidates[0].Note.stream
}

// likeliestStream routes a message that names no request, in a session. Most such messages arise from the newest request.
func (r *Router) likeliestStream(m *wire.Message) *stream {
	if strings.HasSuffix(m.Method, "/list_changed") || m.Method == "notifications/resources/updated" {
		return &r.getStream
	}
	for _, req := range slices.Backward(r.awaited()) {
		if x := req.Note.stream.exchange; x != nil && x.AcceptsSSE {
			return req.Note.stream
		}
	}
	return &r.getStream
}

// chooseHead answers with JSON if the first message for an exchange is also its last, and otherwise with a stream.
func (r *Router) chooseHead(st *stream, o *mutate.Origin) {
	x, m := st.exchange, &o.Event.Message
	switch {
	case x.Begun:
	case st.due > 0 && x.AcceptsSSE:
		r.ensureBegun(x)
	case st.due > 0 && m.Kind != wire.Response: // the client takes only one message, which must be the answer
	default:
		x.Begun = true
		st.due = 0
		newSession := m.Error == "" && r.issueID()
		r.do(Action{Verb: BeginJSON, Exchange: x.Name, Origin: o, Status: r.statusFor(x.Request, m), NewSession: newSession})
	}
}

// statusFor returns the status with which an HTTP server would send an answer. Only modern revisions tie one to an error.
func (r *Router) statusFor(request, answer *wire.Message) int {
	if r.mode != Shared {
		return http.StatusOK
	}
	code := errorCode(answer)
	switch {
	case isModernError(code):
		return http.StatusBadRequest
	case code == wire.CodeInvalidParams && !wire.MetaClientCapabilities.In(request.Params).Exists():
		return http.StatusBadRequest
	case code == wire.CodeMethodNotFound && r.modern: // a probing client takes this 404 as proof that the server is modern
		return http.StatusNotFound
	case answer.Error != "" && r.isProbe(request): // and this 400 as the sign to initialize
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func errorCode(m *wire.Message) int64 { return gjson.Get(m.Error, "code").Int() }

func isModernError(code int64) bool {
	return code == wire.CodeHeaderMismatch || code == wire.CodeMissingCapability || code == wire.CodeUnsupportedVersion
}

func showsModern(m *wire.Message) bool {
	return isModernError(errorCode(m)) || gjson.Get(m.Result, "resultType").Exists()
}
