package torture

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	errNotHTTP       = skipped("it is about HTTP; give the server's address with --url")
	errNotStreamable = skipped("the server speaks the old HTTP+SSE transport; give a Streamable HTTP address with --url")
	errBusy          = skipped("the server is busy (429 or 503); lower --concurrency")
)

var errNoSessions = skipped(fmt.Sprintf("the server issues no session ids; they need a --revision from %s to %s and a stateful server",
	wire.RevisionsWith(wire.Sessions)[0], wire.LatestWith(wire.Sessions)))

// session is a Streamable HTTP session that a probe conducts by hand. It is for one goroutine at a time.
type session struct {
	*probeRun
	revision wire.Revision
	id       string
	extra    http.Header
	once     bool // a busy server is not tried again
	deleted  bool
}

// header returns the headers of a request in the session. They name its revision only if that revision asks for it.
func (s *session) header(method string) http.Header {
	stated := mcphttp.Session{ID: s.id}
	if s.revision.Has(wire.VersionHeaders) {
		stated.Revision = s.revision
	}
	h := http.Header{}
	stated.SetHeaders(h, method)
	maps.Copy(h, s.extra)
	return h
}

// exchange makes a request, waiting as asked while the server is busy.
func (s *session) exchange(ctx context.Context, method string, header http.Header, body string) *exchange {
	retry := driver.NewBackoff(s.Timeout)
	for {
		x := s.send(ctx, method, header.Clone(), body)
		if !x.busy() || s.once {
			return x
		}
		x.drop()
		again := retry.Wait(ctx, x.header.Get("Retry-After"))
		if !again {
			return x
		}
	}
}

func (s *session) post(body string) *exchange { return s.postUntil(s.ctx, body) }

func (s *session) postUntil(ctx context.Context, body string) *exchange {
	h := s.header(http.MethodPost)
	if s.revision.Has(wire.MirroredHeaders) {
		m := wire.Parse(body)
		wire.Mirror(h, &m, s.listing(m.Tool()))
	}
	return s.exchange(ctx, http.MethodPost, h, body)
}

func (s *session) listing(tool string) string {
	for _, t := range s.tools {
		if t.Name == tool {
			return t.Raw
		}
	}
	return ""
}

func (s *session) nextID() wire.ID { return wire.ID(fmt.Sprint(s.lastID.Add(1))) }

// request writes a request whose id, unique in the run, is also its progress token.
func (s *session) request(j *job) string {
	id := s.nextID()
	params := j.params
	if j.tool != "" {
		params = driver.WithToken(params, id)
	}
	return driver.Request(s.revision, id, j.methodIn(s.revision), params)
}

// ping returns the finished exchange of a ping.
func (s *session) ping() *exchange {
	x := s.post(s.request(&job{method: "ping"}))
	x.finish()
	return x
}

// listen opens a GET stream, which resumes after an event if one is named.
func (s *session) listen(lastEvent string) *exchange {
	h := s.header(http.MethodGet)
	if lastEvent != "" {
		h.Set(mcphttp.ResumeHeader, lastEvent)
	}
	return s.exchange(s.ctx, http.MethodGet, h, "")
}

// delete works even after the probe's deadline, so that no sessions are left on the server.
func (s *session) delete() *exchange {
	ctx, stop := context.WithTimeout(s.closing, s.Timeout)
	defer stop()
	h := s.header(http.MethodDelete)
	h.Set("Accept", mcphttp.AcceptBoth) // so that no server has cause to refuse it
	x := s.exchange(ctx, http.MethodDelete, h, "")
	x.finish()
	s.deleted = true
	return x
}

// initialize returns the finished exchange of the session's first request.
func (s *session) initialize() *exchange {
	x := s.post(driver.Request(s.revision, s.nextID(), "initialize", driver.InitializeParams(s.revision)))
	response := x.finish()
	if agreed := wire.Revision(gjson.Get(response.Result, "protocolVersion").Str); agreed.Known() {
		s.revision = agreed
	}
	if x.ok() {
		s.id = x.header.Get(wire.SessionHeader)
	}
	s.atEnd(func() {
		if s.id != "" && !s.deleted && !s.down.Load() {
			s.delete()
		}
	})
	return x
}

// notStreamable reports whether an initialize was refused as the address of an HTTP+SSE stream refuses it.
func (x *exchange) notStreamable() bool { return mcphttp.MayBeOldSSE(x.status) }

// openSession makes the handshake, if the revision has one.
func (t *probeRun) openSession(revision wire.Revision) (*session, error) {
	s := &session{probeRun: t, revision: revision}
	if revision.Has(wire.Stateless) {
		return s, nil
	}
	x := s.initialize()
	if x.notStreamable() {
		return nil, errNotStreamable
	}
	if x.ok() {
		x = s.post(driver.Initialized)
		x.finish()
	}
	if !x.ok() {
		return nil, x.failure("opening a session")
	}
	return s, nil
}

// openStateful opens a session that has an id, in the newest revision that has sessions.
func (t *probeRun) openStateful() (*session, error) {
	if t.URL == "" {
		return nil, errNotHTTP
	}
	c, err := t.connectLegacy(wire.Sessions)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, errNoSessions
	}
	s, err := t.openSession(c.Revision)
	if err == nil && s.id == "" {
		return nil, errNoSessions
	}
	if err == nil {
		err = t.buildWorkload(c)
	}
	c.Close()
	return s, err
}

// pendingCall starts a call that is to be in flight for about as long as wanted, and returns its exchange through a
// channel, because a server may send no head before its answer.
func (s *session) pendingCall(ctx context.Context, wanted time.Duration) <-chan *exchange {
	request := s.request(s.jobLasting(wanted))
	head := make(chan *exchange, 1)
	s.readers.Go(func() { head <- s.postUntil(ctx, request) })
	return head
}
