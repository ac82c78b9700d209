package proxy

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// resends picks out what belongs to the user's calls from all that a session's server sends. A session has none until the
// first such call. Its methods need the proxy's lock.
type resends struct {
	p          *Proxy
	session    *session
	prefix     string // begins the id of every call, so that even a late answer is known
	made       int
	unanswered map[wire.ID]*resend // also those that were given up, on which the server may still be working
	asked      map[wire.ID]bool    // the server's requests that the proxy has answered, and the client must not see cancelled
}

func (p *Proxy) resendsOf(s *session) *resends {
	if s.resends != nil {
		return s.resends
	}
	s.resends = &resends{p: p, session: s, unanswered: map[wire.ID]*resend{}, asked: map[wire.ID]bool{}}
	s.resends.prefix = `"mcpmitm-` + rand.Text()[:12] + "-"
	forClient := s.receive
	s.receive = func(o *mutate.Origin) {
		taken := o.Event.From != wire.Client && s.resends.take(&o.Event.Message)
		if !taken {
			forClient(o)
		}
	}
	return s.resends
}

// pending reports whether the server owes an answer to a call of the user's. A message must then be read whole before any of
// it is passed on.
func (r *resends) pending() bool { return r != nil && len(r.unanswered) > 0 }

// take is given a message on its way to the client. If that belongs to a call of the user's, it deals with it and returns true.
func (r *resends) take(m *wire.Message) bool {
	if r == nil {
		return false
	}
	var call *resend
	switch {
	case m.Method == "" && r.isOurs(m.ID):
		call = r.unanswered[m.ID.Key()]
	case m.Method == "notifications/progress" && r.isOurs(wire.ID(m.Param("progressToken").Raw)):
	case r.isOurs(m.Cancels()) || r.asked[m.Cancels().Key()]:
	case m.Kind == wire.Request:
		delete(r.asked, m.ID.Key()) // the id now means this request
		call = r.onlyPossibleCause(m)
		if call == nil {
			return false
		}
	case m.Error != "" && m.ID == "null": // the server could not read a request
		call = r.onlyPossibleCause(m)
		if call == nil || !call.sharesConnection() {
			return false
		}
	default:
		return false
	}
	if call != nil {
		call.receive(m)
	} else {
		r.recordReceived(m)
	}
	return true
}

func (r *resends) isOurs(id wire.ID) bool { return strings.HasPrefix(string(id.Key()), r.prefix) }

// onlyPossibleCause returns a call of the user's for which the server may have sent a message, or nil if the message could
// be meant for the client. On a connection that the two share, nothing else tells whose it is.
func (r *resends) onlyPossibleCause(m *wire.Message) *resend {
	if m.Method == "ping" || wire.MetaRelatedTask.In(m.Params).Exists() {
		return nil
	}
	clientWaits := func(c *sessions.Call) bool { return c.From == wire.Client && !c.Cancelled && !c.IsSubscription() }
	for _, call := range r.unanswered {
		if !call.settled() && !slices.ContainsFunc(r.session.Calls(), clientWaits) {
			return call
		}
	}
	return nil
}

// receive deals with a message that is known to belong to the call.
func (c *resend) receive(m *wire.Message) {
	c.recordReceived(m)
	switch {
	case m.Kind == wire.Request:
		c.asked[m.ID.Key()] = true
		c.send(refusalOf(m))
	case m.Kind == wire.Response || m.Method == "" && m.ID != "":
		delete(c.unanswered, c.id)
		if !c.settled() {
			c.answer = m.Raw
			c.session.changed.Broadcast()
		}
	}
}

// refusalOf answers a request of the server's as a client does that has neither a user nor a model.
func refusalOf(request *wire.Message) string {
	switch request.Method {
	case "ping":
		return wire.BuildResult(request.ID, "{}")
	case "elicitation/create":
		return wire.BuildResult(request.ID, `{"action":"decline"}`)
	}
	return wire.BuildError(request.ID, wire.CodeInternalError, "mcpmitm made this call in the client's place, and cannot answer", "")
}

func (r *resends) recordReceived(m *wire.Message) {
	r.record(&wire.Event{Type: wire.EventResend, From: wire.Server, To: wire.Proxy, Message: *m})
}

// record leaves out the name of a session that the recording has closed.
func (r *resends) record(e *wire.Event) { r.p.emit(r.p.sessions[r.session.Name], e) }
