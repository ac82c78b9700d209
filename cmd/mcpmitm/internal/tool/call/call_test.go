package call

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// script is a server with one tool, t, on the second page of its list.
type script struct {
	revision wire.Revision
	tool     string
	results  []string // for the requests after the list, in turn; "" answers nothing
	before   func(send func(string), m *wire.Message)

	heard []wire.Message // after the list
	log   strings.Builder
}

func (s *script) serve(conn proxy.Conn) {
	send := func(raw string) { _ = conn.Write([]byte(raw)) }
	defer conn.Close()
	for {
		raw, err := conn.Read()
		if err != nil {
			return
		}
		m := wire.Parse(string(raw))
		switch {
		case m.Method == "initialize", m.Method == "server/discover":
			name := wire.Quote(string(s.revision))
			send(wire.BuildResult(m.ID, `{"protocolVersion":`+name+`,"supportedVersions":[`+name+`],"capabilities":{}}`))
		case m.Method == "tools/list" && !m.Param("cursor").Exists():
			send(wire.BuildResult(m.ID, `{"tools":[{"name":"other"}],"nextCursor":"2"}`))
		case m.Method == "tools/list":
			send(wire.BuildResult(m.ID, `{"tools":[`+set(s.tool, "name", `"t"`)+`]}`))
		case m.Method != "notifications/initialized":
			s.heard = append(s.heard, m)
			s.answer(send, &m)
		}
	}
}

func (s *script) answer(send func(string), m *wire.Message) {
	if s.before != nil {
		s.before(send, m)
	}
	if m.Kind != wire.Request || len(s.results) == 0 {
		return
	}
	result := s.results[0]
	s.results = s.results[1:]
	switch {
	case gjson.Get(result, "code").Exists():
		send(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"error":` + result + `}`)
	case result != "":
		send(wire.BuildResult(m.ID, result))
	}
}

// call calls t, for a user who types the given lines, if any. It must be in a bubble.
func (s *script) call(ctx context.Context, typed io.Reader) (answer Answer, err error) {
	o := Options{Revision: s.revision, Timeout: time.Minute, Log: zerolog.New(zerolog.SyncWriter(&s.log))}
	if typed != nil {
		o.User = &Terminal{In: typed, Out: io.Discard}
	}
	dial := func() (driver.Conn, error) {
		ours, theirs := proxy.Pipe()
		go s.serve(theirs)
		return ours, nil
	}
	err = Run(ctx, dial, &Request{Method: toolsCall, Tool: "t"}, o, func(a Answer) { answer = a })
	synctest.Wait()
	return answer, err
}

func (s *script) methods() string {
	var methods []string
	for _, m := range s.heard {
		methods = append(methods, m.Method)
	}
	return strings.Join(methods, " ")
}

const (
	done = `{"content":[]}`
	form = `{"message":"Who?","requestedSchema":{"type":"object","required":["zip"],"properties":{"zip":{"type":"string"},` +
		`"age":{"type":"integer","minimum":1},"ok":{"type":"boolean","default":true},"skip":{"type":"string"},` +
		`"pet":{"type":"string","oneOf":[{"const":"p1","title":"Cat"},{"const":"p2","title":"Dog"}]},` +
		`"any":{"type":"array","items":{"type":"string","enum":["a","b"]}}}}}`
	typed  = "\n007\nx\n0\n3\n\n\ndog\n1, b\n"
	filled = `{"action":"accept","content":{"zip":"007","age":3,"ok":true,"pet":"p2","any":["a","b"]}}`
	asks   = `"inputRequests":{"a.1":{"method":"elicitation/create","params":` + form + `}}`
	page   = `{"mode":"url","message":"Sign in","url":"https://example.com/x"}`
)

func TestRoundsAreFollowed(t *testing.T) {
	for lines, want := range map[string]string{typed: filled, ":decline\n": declined, "007\n": dismissed, "": declined} {
		synctest.Test(t, func(t *testing.T) {
			s := &script{revision: wire.Jul26, results: []string{
				`{"resultType":"input_required","requestState":"s\u0031",` + asks + `}`,
				`{"resultType":"input_required","requestState":"s2"}`, done,
			}}
			var user io.Reader
			if lines != "" {
				user = strings.NewReader(lines)
			}
			answer, err := s.call(t.Context(), user)
			if err != nil || answer.Result != done {
				t.Fatalf("got %v, %v", answer, err)
			}
			second, third := s.heard[1], s.heard[2]
			if got := second.Param("inputResponses").Raw; got != `{"a.1":`+want+`}` || second.Param("requestState").Raw != `"s\u0031"` {
				t.Errorf("the second request is %s", second.Raw)
			}
			if third.Param("inputResponses").Exists() || third.Param("requestState").Str != "s2" {
				t.Errorf("the third request is %s", third.Raw)
			}
			declared := wire.MetaClientCapabilities.In(second.Params).Get("elicitation.url").Exists()
			if declared != (user != nil) || declared == strings.Contains(s.log.String(), "no terminal") {
				t.Errorf("the request is %s, and the log %s", second.Raw, &s.log)
			}
		})
	}
}

func TestTheUsersTimeDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{revision: wire.Nov25}
		s.before = func(send func(string), m *wire.Message) {
			if m.Kind == wire.Request {
				send(wire.BuildRequest(`"q"`, elicit, form))
			} else {
				send(wire.BuildResult(s.heard[0].ID, m.Result))
			}
		}
		keys, user := io.Pipe()
		go func() {
			defer user.Close()
			time.Sleep(time.Hour)
			_, _ = io.WriteString(user, typed)
		}()
		if answer, err := s.call(t.Context(), keys); err != nil || answer.Result != filled {
			t.Errorf("got %v, %v", answer, err)
		}
	})
}

func TestACallIsRepeatedOnceItsPageIsVisited(t *testing.T) {
	for lines, calls := range map[string]int{"\n": 2, "n\n": 1} {
		synctest.Test(t, func(t *testing.T) {
			s := &script{revision: wire.Nov25, results: []string{`{"code":-32042,"data":{"elicitations":[` + page + `]}}`, done}}
			if answer, err := s.call(t.Context(), strings.NewReader(lines)); err != nil || len(s.heard) != calls || answer.Failed() != (calls == 1) {
				t.Errorf("got %v, %v, after %s", answer, err, s.methods())
			}
		})
	}
}

func TestTasksAreFollowed(t *testing.T) {
	const created = `{"resultType":"task","taskId":"k","status":"working"}`
	for want, s := range map[string]*script{
		"tools/call tasks/get tasks/get tasks/result": {
			revision: wire.Nov25, tool: `{"execution":{"taskSupport":"required"}}`,
			results: []string{`{"task":{"taskId":"k","status":"working"}}`, `{"status":"working"}`, `{"status":"completed"}`, done},
		},
		"tools/call tasks/get tasks/update tasks/get tasks/get": {
			revision: wire.Jul26, results: []string{
				created, `{"status":"input_required",` + asks + `}`, "{}", `{"status":"input_required",` + asks + `}`,
				`{"status":"completed","result":` + done + `}`,
			},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			if answer, err := s.call(t.Context(), nil); err != nil || answer.Result != done || s.methods() != want {
				t.Errorf("got %v, %v, after %s; want %s", answer, err, s.methods(), want)
			}
		})
	}
}

func TestACallThatIsGivenUpIsCancelled(t *testing.T) {
	for want, results := range map[string][]string{
		"tools/call notifications/cancelled": nil,
		"tools/call tasks/cancel":            {`{"resultType":"task","taskId":"k","status":"working","pollIntervalMs":5000}`, "{}"},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &script{revision: wire.Jul26, results: results}
			ctx, interrupt := context.WithCancel(t.Context())
			time.AfterFunc(time.Second, interrupt)
			if _, err := s.call(ctx, nil); !errors.Is(err, errInterrupted) || s.methods() != want {
				t.Errorf("got %v after %s; want %s", err, s.methods(), want)
			}
		})
	}
}

func TestProgressIsShownAndRenewsTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &script{revision: wire.Jun25, before: func(send func(string), m *wire.Message) {
			if m.Kind == wire.Request {
				time.Sleep(50 * time.Second)
				send(wire.BuildNotification("notifications/progress", `{"progress":1,"total":2,"message":"half"}`))
				send(wire.BuildNotification("notifications/message", `{"level":"warning","logger":"db","data":"slow"}`))
			}
		}}
		started := time.Now()
		_, err := s.call(t.Context(), nil)
		log := s.log.String()
		if !errors.Is(err, driver.ErrTimeout) || time.Since(started) != 110*time.Second ||
			!strings.Contains(log, "progress 1/2: half") || !strings.Contains(log, "log warning db: slow") {
			t.Errorf("got %v after %v, and %s", err, time.Since(started), log)
		}
	})
}
