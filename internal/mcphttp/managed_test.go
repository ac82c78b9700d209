package mcphttp_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// manage sends Managed messages one upon the other, and lets all that comes of them happen.
func (r *rig) manage(messages ...string) {
	for _, raw := range messages {
		p := r.Prepare(wire.Parse(raw))
		p.Managed = true
		r.Send(p)
	}
	time.Sleep(time.Minute)
	synctest.Wait()
}

func pingWith(id int) string { return wire.BuildRequest(wire.ID(fmt.Sprint(id)), "ping", "{}") }

func TestRequestsThatAreRefusedTogetherShareOneNewSession(t *testing.T) {
	for _, laterWelcome := range []string{welcome, `{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":"2025-03-26"}}`} {
		handshakes := 0
		play(t, func(r *http.Request, m wire.Message) *http.Response {
			switch {
			case m.Method == "initialize" && handshakes == 0:
				handshakes++
				return reply(welcome, wire.SessionHeader, "old")
			case m.Method == "initialize":
				handshakes++
				time.Sleep(time.Second)
				return reply(laterWelcome, wire.SessionHeader, "new")
			case r.Header.Get(wire.SessionHeader) != "new":
				return respond(http.StatusNotFound, "")
			}
			return reply(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{}}`)
		}, func(r *rig) {
			r.manage(initialize, pingWith(1), pingWith(2), pingWith(3))
			if laterWelcome != welcome {
				if len(r.failures) != 3 || !r.done() || r.Close() == nil {
					t.Errorf("a session in another revision went on: %q", r.told)
				}
			} else if handshakes != 2 || len(r.failures) > 0 || !slices.Contains(r.told, "2 "+pong) {
				t.Errorf("%d handshakes, and told %q", handshakes, r.told)
			}
		})
	}
}

func TestARequestIsRepeatedOnlyOnce(t *testing.T) {
	play(t, func(_ *http.Request, m wire.Message) *http.Response {
		if m.Method == "initialize" {
			return reply(welcome, wire.SessionHeader, "abc")
		}
		return respond(http.StatusNotFound, "")
	}, func(r *rig) {
		r.manage(initialize, ping)
		if len(r.requests) != 4 || len(r.failures) != 1 {
			t.Errorf("%d requests, and told %q", len(r.requests), r.told)
		}
	})
}

func TestToolsAreListedAgainWhenHeadersAreRefused(t *testing.T) {
	property := `{}`
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		if m.Method == "tools/list" {
			tool := `{"name":"echo","inputSchema":{"properties":{"text":` + property + `}}}`
			property = `{"x-mcp-header":"Text"}`
			return reply(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{"tools":[` + tool + `]}}`)
		}
		if r.Header.Get("Mcp-Param-Text") != "hi" {
			return respond(http.StatusBadRequest, wire.BuildError(m.ID, wire.CodeHeaderMismatch, "no", ""))
		}
		return reply(pong)
	}, func(r *rig) {
		r.manage(modernCall)
		r.want("1 POST /mcp 2026-07-28", "refused with 400", "1 200", "1 "+pong, "1 end server")
	})
}

func TestPendingRequestsAreBoundedAndACancellationMakesRoom(t *testing.T) {
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		if m.Kind != wire.Request {
			return respond(http.StatusAccepted, "")
		}
		<-r.Context().Done()
		return nil
	}, func(r *rig) {
		var pings []string
		for id := range 1002 {
			pings = append(pings, pingWith(id))
		}
		r.manage(pings...)
		if len(r.requests) != 1000 {
			t.Errorf("%d requests were made", len(r.requests))
		}
		r.manage(wire.BuildCancellation("0", "enough"))
		if len(r.requests) != 1002 {
			t.Errorf("after a cancellation, %d requests were made", len(r.requests))
		}
	})
}

func TestAnEmptyEventIDEndsResumption(t *testing.T) {
	play(t, func(r *http.Request, _ wire.Message) *http.Response {
		if r.Method == http.MethodGet {
			t.Errorf("resumed after %q", r.Header.Get(mcphttp.ResumeHeader))
		}
		return stream("id: 1\ndata:\n\nid:\n\n")
	}, func(r *rig) {
		r.say(ping)
		r.want("1 POST /mcp", "1 200", "1 end server", "1 failed [1]")
	})
}

func TestAnAnswerForTheOldSessionStaysOutOfTheNew(t *testing.T) {
	session, answers := "old", 0
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		switch {
		case m.Method == "initialize":
			return reply(welcome, wire.SessionHeader, session)
		case r.Header.Get(wire.SessionHeader) != session:
			return respond(http.StatusNotFound, "")
		case m.Kind == wire.Request:
			return stream("data: " + wire.BuildRequest(wire.ID(wire.Quote(session)), "ping", "{}") + "\n\ndata: " + pong + "\n\n")
		case m.ID != `"new"`:
			t.Errorf("the new session got %s", m.Raw)
		}
		answers++
		return respond(http.StatusAccepted, "")
	}, func(r *rig) {
		r.manage(initialize, ping)
		session = "new"
		r.manage(ping)
		r.manage(`{"id":"old","result":{}}`, wire.BuildCancellation("1", "late"), `{"id":"new","result":{}}`)
		if answers != 1 {
			t.Errorf("the new session got %d answers", answers)
		}
	})
}

func TestTheToolsAreKeptForAsLongAsTheServerAllows(t *testing.T) {
	// The four calls are a minute apart.
	for member, want := range map[string]int{``: 4, `"ttlMs":0,`: 4, `"ttlMs":-1,`: 4, `"ttlMs":90000,`: 2, `"ttlMs":9000000000000000,`: 1} {
		listings := 0
		play(t, func(_ *http.Request, m wire.Message) *http.Response {
			if m.Method != "tools/list" {
				return reply(pong)
			}
			listings++
			return reply(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":{` + member + `"tools":[{"name":"echo"}]}}`)
		}, func(r *rig) {
			for range 4 {
				r.manage(modernCall)
			}
		})
		if listings != want {
			t.Errorf("with %s the tools were listed %d times, want %d", member, listings, want)
		}
	}
}

// forgetful is a server that refuses all but its current session in its own way.
type forgetful struct {
	status     int
	words      string
	session    string
	handshakes int
	calls      int
	listening  *io.PipeWriter
}

func (f *forgetful) serve(r *http.Request, m wire.Message) *http.Response {
	switch {
	case m.Method == "initialize":
		f.handshakes++
		f.session = fmt.Sprint("session-", f.handshakes)
		return reply(welcome, wire.SessionHeader, f.session)
	case r.Header.Get(wire.SessionHeader) != f.session, m.Tool() == "has_own_sessions":
		return respond(f.status, wire.BuildError(m.ID, wire.CodeServerError, f.words, ""))
	case r.Method == http.MethodGet:
		resp, w := openStream(r, "id: 1\ndata: "+changed+"\n\n")
		f.listening = w
		return resp
	case m.Kind != wire.Request:
		return respond(http.StatusAccepted, "")
	case m.Method == "tools/call":
		f.calls++
	}
	return reply(wire.BuildResult(m.ID, "{}"))
}

func (f *forgetful) restart() {
	f.session = "none"
	f.listening.Close()
	time.Sleep(time.Minute)
	synctest.Wait()
}

func callOf(tool string) string { return wire.BuildRequest("1", "tools/call", `{"name":"`+tool+`"}`) }

func TestASessionIsRenewedOnlyIfTheRefusalIsPlain(t *testing.T) {
	for _, c := range []struct {
		status int
		words  string
		renews bool
	}{
		{400, "Bad Request: No valid session ID provided", true},
		{400, "Bad Request: Server not initialized", true},
		{401, "Unauthorized: Session not found", true},
		{410, "session expired", true},
		{400, "Bad Request", false},
		{401, "the token has expired", false},
		{500, "Session not found", false},
	} {
		f := &forgetful{status: c.status, words: c.words}
		play(t, f.serve, func(r *rig) {
			r.manage(initialize, callOf("has_own_sessions"))
			if f.handshakes != 1 {
				t.Errorf("%v: a session that lives was replaced", c)
			}
			f.session = "none"
			r.manage(callOf("echo"))
			if c.renews && (f.handshakes != 2 || f.calls != 1) || !c.renews && (f.handshakes != 1 || f.calls != 0) {
				t.Errorf("%v: %d handshakes and %d calls", c, f.handshakes, f.calls)
			}
		})
	}
}

func TestNotificationsResumeAfterARestartThoughTheClientIsSilent(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusBadRequest} {
		f := &forgetful{status: status, words: "No valid session ID provided"}
		play(t, f.serve, func(r *rig) {
			r.manage(initialize, initialized)
			f.restart()
			f.restart()
			if got := strings.Count(strings.Join(r.told, ""), changed); got != 3 || f.handshakes != 3 || len(r.failures) > 0 {
				t.Errorf("%d: %d notifications after %d handshakes; told %q", status, got, f.handshakes, r.told)
			}
		})
	}
}

func TestARefusedStreamRenewsNoSessionThatLivesOrIsATools(t *testing.T) {
	f := &forgetful{status: http.StatusNotFound}
	play(t, f.serve, func(r *rig) {
		r.say(initialize, initialized)
		f.restart()
		if f.handshakes != 1 {
			t.Error("a client that is not managed got a new session")
		}
	})
	f = &forgetful{}
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		if r.Method == http.MethodGet && f.listening != nil {
			return respond(http.StatusNotFound, "")
		}
		return f.serve(r, m)
	}, func(r *rig) {
		r.manage(initialize, initialized)
		f.listening.Close()
		r.manage()
		if f.handshakes != 1 || !strings.Contains(r.told[len(r.told)-1], "no longer opens its GET stream") {
			t.Errorf("%d handshakes, and told %q", f.handshakes, r.told)
		}
	})
}

func TestSessionsThatEndAtOnceAreRenewedAtIntervals(t *testing.T) {
	f := &forgetful{status: http.StatusNotFound}
	play(t, func(r *http.Request, m wire.Message) *http.Response {
		if r.Method == http.MethodGet && f.session != "none" {
			f.session = "none"
			return stream("")
		}
		return f.serve(r, m)
	}, func(r *rig) {
		r.manage(initialize, initialized)
		if f.handshakes < 3 || f.handshakes > 14 {
			t.Errorf("%d handshakes in a minute", f.handshakes)
		}
	})
}
