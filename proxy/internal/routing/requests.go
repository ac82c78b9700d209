package routing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxOpen      = 100_000
	maxCancelled = 4096 // are remembered, so that a late answer cannot reach the next caller with the same id
)

// request is a request that the server has been given and has not answered.
type request = sessions.Entry[route]

// route is the way back to a request's caller. If an id or a progress token is in use already, the later request travels
// under another.
type route struct {
	stream                *stream // nil if nobody waits: the request was cancelled, or a fault made it up
	serverID              wire.ID // spelt as the server got it
	callerID, callerToken wire.ID // empty unless the server knows them by other names
	wantsLogs             bool
	number                int // among the requests given to the server
}

func isAwaited(req *request) bool { return req.IsOpen() && req.Note.stream != nil }

func idForCaller(req *request) wire.ID { return cmp.Or(req.Note.callerID, req.Note.serverID) }

// awaited returns the requests for which somebody waits, oldest first.
func (r *Router) awaited() []*request {
	return slices.DeleteFunc(slices.Collect(r.requests.Open()), func(req *request) bool { return !isAwaited(req) })
}

// Send steps the router with a packet for the server. If a POST waits for answers to it, that is x; otherwise x is nil.
// The last action is Forward, unless the server must not get the packet.
func (r *Router) Send(pk *mutate.Packet, x *Exchange) []Action {
	var st *stream
	if x != nil {
		st = r.openStream(x)
	}
	m := &pk.Message
	cancelled := m.Cancels()
	switch {
	case r.mode == OldSSE:
		r.noteOldSSE(m)
		r.do(Action{Verb: Forward, Text: m.Raw})
	case cancelled != "" && r.mode == Shared:
		r.forwardFaultsCancellation(pk)
	default:
		if req := r.requests.Find(cancelled.Key(), "", ""); req != nil {
			r.stopAwaiting(req)
		}
		r.do(Action{Verb: Forward, Text: r.enterRequests(m, st)})
	}
	return r.endStep()
}

// enterRequests notes the requests in a message, and returns the message as the server should get it.
func (r *Router) enterRequests(m *wire.Message, st *stream) string {
	raw := m.Raw
	for i, part := range m.Parts() {
		if part.Kind != wire.Request {
			continue
		}
		r.sent++
		token := wire.ID(strings.Clone(wire.MetaProgressToken.In(part.Params).Raw))
		way := route{stream: st, number: r.sent, serverID: part.ID, wantsLogs: wire.MetaLogLevel.In(part.Params).Exists()}
		if r.idInUse(part.ID) {
			way.callerID, way.serverID = part.ID, r.spareID(part.ID)
			raw = setID(raw, pathIn(m, i, "id"), way.serverID)
		}
		if r.mode == Shared && r.requests.FindToken(token.Key(), "") != nil {
			way.callerToken = token
			token = r.spareName()
			raw = setID(raw, pathIn(m, i, "params."+wire.MetaProgressToken.Path()), token)
		}
		req := &request{ID: way.serverID.Key(), Token: token.Key(), Note: way}
		r.requests.Enter(req)
		if st != nil {
			st.due++
			st.requests = append(st.requests, req)
		}
	}
	return raw
}

// noteOldSSE notes which requests an HTTP+SSE client waits for. They need no routing, but may have to be failed.
func (r *Router) noteOldSSE(m *wire.Message) {
	for _, part := range m.Parts() {
		if part.Kind == wire.Request {
			r.requests.Enter(&request{ID: part.ID.Key(), Note: route{stream: &r.getStream, serverID: part.ID}})
		} else if req := r.requests.Find(part.Cancels().Key(), "", ""); req != nil {
			r.requests.Remove(req)
		}
	}
}

// idInUse counts "7" as taken by another caller's 7, since some servers answer the one with the other.
func (r *Router) idInUse(id wire.ID) bool {
	return r.requests.Find(id.Key(), "", "") != nil || r.mode == Shared && r.requests.Find(id.Retyped(), "", "") != nil
}

func isLegal(id wire.ID) bool { return id.IsString() || id.IsInteger() }

// spareID replaces an illegal id with another illegal one, or the server would accept a request that it should refuse.
func (r *Router) spareID(id wire.ID) wire.ID {
	if isLegal(id) {
		return r.spareName()
	}
	return wire.ID("-" + strconv.Itoa(r.sent) + ".5")
}

// spareName returns an id or a token for the latest request.
func (r *Router) spareName() wire.ID { return wire.ID(`"mcpmitm-` + strconv.Itoa(r.sent) + `"`) }

// forwardFaultsCancellation lets a cancellation through to a shared server only if a fault made it up. A fault says whose
// request it means. A caller's notification could hit another caller's request, so callers cancel by closing the response.
func (r *Router) forwardFaultsCancellation(pk *mutate.Packet) {
	if pk.Origin != nil || pk.Call == nil {
		return
	}
	st := r.byExchange[pk.Call.Stream]
	if st != nil && len(st.requests) == 1 {
		r.do(Action{Verb: Forward, Text: setID(pk.Message.Raw, "params.requestId", st.requests[0].Note.serverID)})
	}
}

// CancelAll steps the router with the end of the session, while the server still runs.
func (r *Router) CancelAll(reason string) []Action {
	if r.mode == OldSSE {
		return nil // that transport ends a session without a word
	}
	for _, req := range r.awaited() {
		r.cancel(req, reason)
	}
	return r.endStep()
}

// FailAll steps the router with the loss of a message that may have been the answer to any request.
func (r *Router) FailAll(text string) []Action {
	for _, req := range r.awaited() {
		if x := req.Note.stream.exchange; x != nil {
			r.ensureBegun(x)
			r.fail(req, x, text)
		}
		r.stopAwaiting(req)
	}
	return r.endStep()
}

// ServerEnded steps the router with the server's end. Only a response that has begun needs an error as a message; any other
// can still be given an HTTP status.
func (r *Router) ServerEnded(text string) []Action {
	for _, req := range r.awaited() {
		if x := req.Note.stream.exchange; x != nil && x.Begun {
			r.fail(req, x, text)
		}
	}
	return r.endStep()
}

func (r *Router) fail(req *request, x *Exchange, text string) {
	r.do(Action{Verb: Fail, Exchange: x.Name, Text: wire.BuildError(idForCaller(req), wire.CodeInternalError, text, "")})
}

// cancel tells the server that nobody waits for a request any longer.
func (r *Router) cancel(req *request, reason string) {
	if !isAwaited(req) {
		return
	}
	text := wire.BuildCancellation(req.Note.serverID, reason)
	r.do(Action{Verb: Cancel, Exchange: req.Note.stream.name, ID: idForCaller(req), Text: text})
	r.stopAwaiting(req)
}

// stopAwaiting gives up a request, and ends its stream if nothing else is due there.
func (r *Router) stopAwaiting(req *request) {
	if !isAwaited(req) {
		return
	}
	st := req.Note.stream
	r.markCancelled(req)
	st.due--
	r.finishIfAnswered(st)
}

func (r *Router) markCancelled(req *request) {
	req.Note.stream = nil
	r.requests.Cancel(req)
}

// pathIn returns the path to a member of the i-th part of a message.
func pathIn(m *wire.Message, i int, path string) string {
	if m.Kind == wire.Batch {
		return strconv.Itoa(i) + "." + path
	}
	return path
}

func setID(raw, path string, id wire.ID) string {
	edited, err := sjson.SetRaw(raw, path, string(id))
	if err != nil {
		return raw
	}
	return edited
}
