package demo

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxWaiting = 10_000                 // slow requests in one session
	drainTime  = 500 * time.Millisecond // how long slow requests may go on after the end of input
)

// session is one connection. Quick requests are answered in order, by the caller of receive; a slow one gets a goroutine.
type session struct {
	server *Server
	send   func(message string)
	ctx    context.Context
	stop   context.CancelFunc
	slow   sync.WaitGroup

	// Only the caller of receive uses these.
	revision     wire.Revision // agreed in the handshake
	sawStateless bool          // the client has sent a request of a revision without a handshake

	// Only bugs use these.
	wedged  atomic.Bool
	called  atomic.Bool
	running atomic.Int64

	mu      sync.Mutex
	waiting map[wire.ID][]*call // the slow calls, by id
	tokens  map[wire.ID]*call   // the same, by progress token
	values  map[string]string   // from session_set
}

func (s *Server) newSession(ctx context.Context, send func(string)) *session {
	ctx, stop := context.WithCancel(ctx)
	return &session{
		server: s, send: send, ctx: ctx, stop: stop,
		waiting: map[wire.ID][]*call{}, tokens: map[wire.ID]*call{}, values: map[string]string{},
	}
}

func (s *session) receive(raw string) {
	m := wire.Parse(raw)
	if m.Kind == wire.Batch && len(m.Items) > 0 {
		s.receiveBatch(m.Items)
		return
	}
	s.handle(&m, func(response string) {
		if response != "" {
			s.send(response)
		}
	})
}

// receiveBatch answers with one array, or where the revision has no batches refuses each request by itself.
func (s *session) receiveBatch(items []wire.Message) {
	if s.revision == "" || s.revision.Has(wire.BatchesBanned) {
		for _, m := range items {
			if m.Kind == wire.Request && validID(m.ID) {
				s.send(errorResponse(m.ID, invalidRequest("batches need revision "+string(wire.LatestWith(wire.Batches)))))
			}
		}
		return
	}
	responses := make([]string, len(items))
	var done atomic.Int64
	for i := range items {
		reply := func(response string) {
			responses[i] = response
			finished := int(done.Add(1))
			if finished < len(items) {
				return
			}
			responses = slices.DeleteFunc(responses, func(r string) bool { return r == "" })
			if s.server.has("batch-drop") && len(responses) > 1 {
				responses = responses[:len(responses)-1]
			}
			if len(responses) > 0 {
				s.send("[" + strings.Join(responses, ",") + "]")
			}
		}
		if m := &items[i]; m.Kind == wire.Request && validID(m.ID) && m.Revision().Has(wire.BatchesBanned) {
			s.send(errorResponse(m.ID, invalidRequest("this request's revision has no batches")))
			reply("")
		} else {
			s.handle(m, reply)
		}
	}
}

// handle calls reply exactly once, perhaps later, with the response or with "" if there is none.
func (s *session) handle(m *wire.Message, reply func(string)) {
	switch {
	case m.Kind == wire.Blank || m.Kind == wire.Response:
		reply("")
	case m.Kind == wire.Notification:
		s.cancel(m.Cancels())
		reply("")
	case m.Kind == wire.Invalid:
		reply(errorResponse("null", &rpcError{code: wire.CodeParseError, message: "not one UTF-8 JSON value"}))
	case m.Kind == wire.Unread && m.Method != "" && validID(m.ID):
		reply(errorResponse(m.ID, invalidRequest("nested too deeply")))
	case m.Kind != wire.Request || !validID(m.ID):
		reply(errorResponse("null", invalidRequest("a request has a method, and an id that is a string or an integer")))
	default:
		s.request(m, reply)
	}
}

func validID(id wire.ID) bool {
	return (id.IsString() || id.IsInteger()) && wire.Scan(string(id), nil) == nil
}

func (s *session) request(m *wire.Message, reply func(string)) {
	c := &call{session: s, id: m.ID, method: m.Method, params: members(m.Params), reply: reply}
	if err := c.admit(m); err != nil {
		reply(errorResponse(m.ID, err))
		return
	}
	// Progress under a token that two requests share could be taken for either's, so neither gets any.
	if token := wire.ID(members(c.params["_meta"])[string(wire.MetaProgressToken)]); validID(token) {
		s.mu.Lock()
		if other := s.tokens[token.Key()]; other != nil {
			other.muted = true
		} else {
			c.token = token
		}
		s.mu.Unlock()
	}
	c.dispatch()
}

// answerLater answers c from a goroutine. The context of work ends when c is cancelled or the session is over.
func (s *session) answerLater(c *call, work func(context.Context) (string, *rpcError)) {
	key := c.id.Key()
	s.mu.Lock()
	if len(s.waiting) >= maxWaiting {
		s.mu.Unlock()
		c.answer("", &rpcError{code: wire.CodeServerError, message: "too many requests are waiting"})
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	c.stop = stop
	s.waiting[key] = append(s.waiting[key], c)
	if c.token != "" {
		s.tokens[c.token.Key()] = c
	}
	s.mu.Unlock()
	s.slow.Go(func() {
		defer stop()
		fields, err := work(ctx)
		s.mu.Lock()
		s.waiting[key] = slices.DeleteFunc(s.waiting[key], func(o *call) bool { return o == c })
		if len(s.waiting[key]) == 0 {
			delete(s.waiting, key)
		}
		delete(s.tokens, c.token.Key())
		cancelled := c.cancelled
		s.mu.Unlock()
		if cancelled {
			c.reply("")
		} else {
			c.answer(fields, err)
		}
	})
}

func (s *session) cancel(id wire.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// With an id in use twice there is no telling which request is meant, and both are answered.
	if calls := s.waiting[id.Key()]; len(calls) == 1 && !s.server.has("ignores-cancel") {
		s.wedged.Store(s.server.has("cancel-wedge"))
		calls[0].cancelled = true
		calls[0].muted = true
		calls[0].stop()
	}
}

// finish ends the session once every open request has an answer, which takes at most drainTime.
func (s *session) finish() {
	timer := time.AfterFunc(drainTime, s.stop)
	s.slow.Wait()
	timer.Stop()
	s.stop()
	if s.server.has("stale-state") && len(s.values) > 0 {
		s.server.bugState.lastValues.Store(&s.values)
	}
}
