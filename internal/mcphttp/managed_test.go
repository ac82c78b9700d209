package mcphttp_test

import (
	"fmt"
	"net/http"
	"slices"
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
