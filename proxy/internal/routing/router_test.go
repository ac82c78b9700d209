package routing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/proxy/internal/routing"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// script steps a router. Each step is followed by the actions that it must return, as show writes them.
type script struct {
	*testing.T
	router   *routing.Router
	revision wire.Revision
	jsonOnly bool           // the next exchanges do not accept event streams
	latest   *mutate.Origin // the server's latest message
}

func shared(t *testing.T) *script {
	return &script{T: t, router: routing.New(routing.Shared, false), revision: wire.Jul26}
}

// inSession returns a script whose handshake, in h1, is over.
func inSession(t *testing.T, revision wire.Revision, noResume bool) *script {
	s := &script{T: t, router: routing.New(routing.Session, noResume)}
	s.post("h1", `{"id":0,"method":"initialize"}`, `server {"id":0,"method":"initialize"}`)
	s.says(`{"id":0,"result":{}}`, "h1 json 200 with a session id", `h1 {"id":0,"result":{}}`, "h1 finish")
	s.closes("h1")
	s.revision = revision
	return s
}

func (s *script) exchange(name string) *routing.Exchange {
	return &routing.Exchange{Name: name, AcceptsSSE: !s.jsonOnly, Revision: s.revision}
}

// post is a POST that waits for answers.
func (s *script) post(name, raw string, want ...string) {
	s.Helper()
	pk, x := packet(raw), s.exchange(name)
	x.Request = &pk.Message
	s.want(s.router.Send(pk, x), want...)
}

// tell is a message for the server that needs no answer.
func (s *script) tell(raw string, want ...string) {
	s.Helper()
	s.want(s.router.Send(packet(raw), nil), want...)
}

func (s *script) says(raw string, want ...string) {
	s.Helper()
	s.latest = packet(raw).Origin
	s.want(s.router.Receive(s.latest), want...)
}

func (s *script) get(name, lastEventID string, want ...string) {
	s.Helper()
	s.want(s.router.Get(s.exchange(name), lastEventID), want...)
}

func (s *script) closes(name string, want ...string) {
	s.Helper()
	s.want(s.router.Closed(name), want...)
}

func (s *script) want(actions []routing.Action, want ...string) {
	s.Helper()
	var got []string
	for _, a := range actions {
		got = append(got, show(a))
	}
	if g, w := strings.Join(got, "\n"), strings.Join(want, "\n"); g != w {
		s.Fatalf("got\n%s\nwant\n%s", g, w)
	}
}

func packet(raw string) *mutate.Packet {
	m := wire.Parse(raw)
	return &mutate.Packet{Message: m, Origin: &mutate.Origin{Event: wire.Event{Message: m}}}
}

func show(a routing.Action) string {
	var message, issues string
	if a.Origin != nil {
		message = strings.TrimSpace(a.Origin.Event.EventID + " " + a.Origin.Event.Message.Raw)
	}
	if a.Packet != nil {
		message = a.Packet.Message.Raw
	}
	if a.NewSession {
		issues = " with a session id"
	}
	text := map[routing.Verb]string{
		routing.BeginSSE:     "sse" + issues,
		routing.BeginJSON:    fmt.Sprint("json ", a.Status, issues),
		routing.Deliver:      message,
		routing.Prime:        "prime " + a.Text,
		routing.Replay:       "replay " + message,
		routing.Put:          "put " + message,
		routing.Fail:         "fail " + string(wire.Parse(a.Text).ID),
		routing.Opened:       "opened",
		routing.Finish:       "finish",
		routing.Supersede:    "superseded",
		routing.NoContent:    "204",
		routing.Refuse:       "400 " + a.Text,
		routing.DeliverLater: "later " + message,
		routing.Unrouted:     "nobody",
		routing.Forward:      "server " + a.Text,
		routing.Cancel:       fmt.Sprintf("cancel %s as %s", a.ID, new(wire.Parse(a.Text)).Cancels()),
		routing.Overflow:     fmt.Sprint("overflow ", a.Count),
	}[a.Verb]
	return strings.TrimSpace(a.Exchange + " " + text)
}

func call(id string) string   { return `{"id":` + id + `,"method":"m"}` }
func answer(id string) string { return `{"id":` + id + `,"result":{}}` }

func callWith(id, meta string) string {
	return `{"id":` + id + `,"method":"m","params":{"_meta":{` + meta + `}}}`
}

func failure(id string, code int) string { return wire.BuildError(wire.ID(id), code, "no", "") }

func progress(token string) string {
	return `{"method":"notifications/progress","params":{"progressToken":` + token + `}}`
}

const (
	note    = `{"method":"vendor/note"}`
	logLine = `{"method":"notifications/message"}`
	changed = `{"method":"notifications/tools/list_changed"}`
)

func TestOnlyAHandshakeThatMaySucceedIssuesAnID(t *testing.T) {
	const initialize = `{"id":0,"method":"initialize"}`
	s := &script{T: t, router: routing.New(routing.Session, false)}
	s.post("h1", initialize, "server "+initialize)
	s.says(failure("0", -1), "h1 json 200", "h1 "+failure("0", -1), "h1 finish")

	s = &script{T: t, router: routing.New(routing.Session, false)}
	s.post("h1", initialize, "server "+initialize)
	s.says(logLine, "h1 sse with a session id", "h1 "+logLine)
	s.says(answer("0"), "h1 "+answer("0"), "h1 finish")
}

func TestAStreamIsResumedWhereItBroke(t *testing.T) {
	s := inSession(t, wire.Nov25, false)
	s.post("h2", callWith("1", `"progressToken":5`), "h2 sse", "h2 prime h2.1", "server "+callWith("1", `"progressToken":5`))
	s.says(progress("5"), "h2 h2.2 "+progress("5"))
	s.closes("h2")
	s.get("h3", "h2.1", "h3 sse", "h3 replay h2.2 "+progress("5"), "h3 opened")
	s.get("h4", "h2.2", "h3 superseded", "h4 sse", "h4 opened")
	s.closes("h3")
	s.says(progress("5"), "h4 h2.3 "+progress("5"))
	s.closes("h4")
	s.says(answer("1"), "later h2.4 "+answer("1"))
	s.get("h5", "h2.3", "h5 sse", "h5 replay h2.4 "+answer("1"), "h5 opened", "h5 finish")
	s.get("h6", "h2.4", "h6 204")
	s.get("h7", "h2.5", "h7 400 this session has no such Last-Event-Id")
	s.get("h8", "junk", "h8 400 this session has no such Last-Event-Id")
}

func TestPrimingAndEventIDs(t *testing.T) {
	s := inSession(t, wire.Jun25, false)
	s.post("h2", call("1"), "h2 sse", "server "+call("1"))
	s.says(answer("1"), "h2 h2.1 "+answer("1"), "h2 finish")

	s = inSession(t, "2099-01-01", false)
	s.get("h2", "", "h2 sse", "h2 prime get.1", "h2 opened")

	s = inSession(t, wire.Nov25, true)
	s.post("h2", call("1"), "h2 sse", "server "+call("1"))
	s.says(answer("1"), "h2 "+answer("1"), "h2 finish")
}

func TestInASessionAMessageThatNamesNoRequestTakesTheNewestStream(t *testing.T) {
	s := inSession(t, wire.Jun25, true)
	s.get("h2", "", "h2 sse", "h2 opened")
	s.says(note, "h2 "+note)
	s.post("h3", call("1"), "h3 sse", "server "+call("1"))
	s.post("h4", call("2"), "h4 sse", "server "+call("2"))
	s.jsonOnly = true
	s.post("h5", call("3"), "server "+call("3"))
	s.says(note, "h4 "+note)
	s.says(changed, "h2 "+changed)
	s.closes("h4")
	s.says(note, "h3 "+note)
	s.says(answer(`"3"`), "h5 json 200", "h5 "+answer(`"3"`), "h5 finish")
	s.says("starting up", "nobody")
	s.says("42", "nobody")
}

func TestACancelledRequestEndsItsStreamAndKeepsItsID(t *testing.T) {
	s := inSession(t, wire.Jun25, true)
	cancellation := wire.BuildCancellation("1", "")
	s.post("h2", call("1"), "h2 sse", "server "+call("1"))
	s.tell(cancellation, "h2 finish", "server "+cancellation)
	s.post("h3", call("1"), "h3 sse", "server "+call(`"mcpmitm-3"`))
	s.says(answer("1"), "nobody")
	s.says(answer(`"mcpmitm-3"`), "h3 "+answer("1"), "h3 finish")
	s.post("h4", call("1"), "h4 sse", "server "+call("1"))
}

func TestABatchEndsWithItsLastAnswer(t *testing.T) {
	s := inSession(t, wire.Mar25, true)
	batch := "[" + call("1") + "," + note + "," + call("1") + "," + call("2") + "]"
	s.post("h2", batch, "h2 sse", "server ["+call("1")+","+note+","+call(`"mcpmitm-3"`)+","+call("2")+"]")
	s.says("["+answer("1")+","+answer(`"mcpmitm-3"`)+"]", "h2 ["+answer("1")+","+answer("1")+"]")
	s.says(answer("2"), "h2 "+answer("2"), "h2 finish")

	s.jsonOnly = true
	s.post("h3", "["+call("3")+","+call("4")+"]", "server ["+call("3")+","+call("4")+"]")
	s.says(answer("3"), "h3 json 200", "h3 "+answer("3"), "h3 finish")
	s.says(answer("4"), "nobody")
}

func TestWhatWaitsForTheGetStreamIsWhatTheFaultsLeft(t *testing.T) {
	s := inSession(t, wire.Jun25, false)
	s.says(note, "later get.1 "+note) // dropped
	s.latest.Event.Faults = []string{"drop"}
	s.says(note, "later get.2 "+note)
	s.latest.Event.Faults = []string{"set"}
	edited := &mutate.Packet{Message: wire.Parse(logLine), Origin: s.latest, Faults: []string{"set"}}
	s.says(changed, "later get.3 "+changed)
	if !s.router.Keep(edited) || !s.router.Keep(&mutate.Packet{Origin: s.latest}) || s.router.Keep(packet(note)) {
		t.Fatal("exactly the server's own messages should be kept")
	}
	s.get("h2", "", "h2 sse", "h2 put "+logLine, "h2 replay get.3 "+changed, "h2 opened")
	s.get("h3", "", "h2 superseded", "h3 sse", "h3 opened")
}

func TestTheHistoryIsBounded(t *testing.T) {
	s := inSession(t, wire.Jun25, false)
	s.post("h2", call("1"), "h2 sse", "server "+call("1"))
	s.says(note, "h2 h2.1 "+note)
	s.says(answer("1"), "h2 h2.2 "+answer("1"), "h2 finish")
	for n := 3; n <= 1002; n++ {
		s.says(note, fmt.Sprintf("later get.%d %s", n, note))
	}
	s.get("h3", "h2.1", "h3 400 that stream has ended, and its events are no longer kept")
	s.says(note, "overflow 1000", "later get.1003 "+note)

	s = inSession(t, wire.Jun25, false)
	large := `{"method":"m","params":"` + strings.Repeat("x", 1<<20) + `"}`
	s.says(note, "later get.1 "+note)
	s.says(large, "overflow 1", "later get.2 "+large)
	s.get("h2", "", "h2 sse", "h2 replay get.2 "+large, "h2 opened")
}

func TestSharedCallersKeepTheirOwnIDsAndTokens(t *testing.T) {
	s := shared(t)
	same := callWith("1", `"progressToken":"t"`)
	s.post("h1", same, "server "+same)
	s.post("h2", same, "server "+callWith(`"mcpmitm-2"`, `"progressToken":"mcpmitm-2"`))
	s.post("h3", call(`"1"`), "server "+call(`"mcpmitm-3"`))
	s.says(progress(`"mcpmitm-2"`), "h2 sse", "h2 "+progress(`"t"`))
	s.says(answer(`"mcpmitm-2"`), "h2 "+answer("1"), "h2 finish")
	s.says(progress(`"mcpmitm-2"`), "nobody")
	s.closes("h2")
	s.closes("h3", `h3 cancel "1" as "mcpmitm-3"`)
	s.says(answer("1"), "h1 json 200", "h1 "+answer("1"), "h1 finish")
	s.says(answer(`"mcpmitm-3"`), "nobody")
}

func TestAMessageThatMayBeAnotherCallersGoesToNobody(t *testing.T) {
	s := shared(t)
	logs := wire.MetaLogLevel.Member(`"info"`)
	s.post("h1", callWith("1", logs), "server "+callWith("1", logs))
	s.says(note, "h1 sse", "h1 "+note)
	s.says(changed, "nobody")
	s.says(answer("9"), "nobody")
	s.post("h2", call("2"), "server "+call("2"))
	s.says(note, "nobody")
	s.says(logLine, "h1 "+logLine)
	s.closes("h1", "h1 cancel 1 as 1")
	s.says(note, "nobody")
	s.says(answer("1"), "nobody")
	s.says(note, "h2 sse", "h2 "+note)
}

func TestOnlyAFaultCancelsByMessageOnASharedServer(t *testing.T) {
	s := shared(t)
	s.post("h1", call("1"), "server "+call("1"))
	s.post("h2", call("1"), "server "+call(`"mcpmitm-2"`))
	s.tell(wire.BuildCancellation("1", ""))
	madeUp := &mutate.Packet{Message: wire.Parse(wire.BuildCancellation("1", "")), Call: &sessions.Call{Stream: "h2"}}
	s.want(s.router.Send(madeUp, nil), "server "+wire.BuildCancellation(`"mcpmitm-2"`, ""))
}

func TestASubscriptionLastsUntilTheServerEndsIt(t *testing.T) {
	s := shared(t)
	update := func(id string) string {
		return `{"method":"notifications/tools/list_changed","params":{"_meta":{` + wire.MetaSubscriptionID.Member(id) + `}}}`
	}
	s.post("h1", call("1"), "server "+call("1"))
	s.post("h2", call("1"), "server "+call(`"mcpmitm-2"`))
	s.says(update(`"mcpmitm-2"`), "h2 sse", "h2 "+update("1"))
	s.says(wire.BuildCancellation(`"mcpmitm-2"`, ""), "h2 "+wire.BuildCancellation("1", ""), "h2 finish")
	s.says(update(`"mcpmitm-2"`), "nobody")
	s.closes("h2")
}

func TestErrorsGetTheStatusOfAModernServer(t *testing.T) {
	s := shared(t)
	complete := callWith("1", wire.MetaClientCapabilities.Member("{}"))
	for _, c := range []struct {
		request      string
		code, status int
		modern       bool
	}{
		{complete, wire.CodeMethodNotFound, 200, false},
		{complete, wire.CodeInvalidParams, 200, false},
		{call("1"), wire.CodeInvalidParams, 400, false},
		{complete, wire.CodeUnsupportedVersion, 400, true},
		{complete, wire.CodeMethodNotFound, 404, true},
	} {
		s.post("h1", c.request, "server "+c.request)
		s.says(failure("1", c.code), fmt.Sprint("h1 json ", c.status), "h1 "+failure("1", c.code), "h1 finish")
		s.closes("h1")
		if s.router.NeedsHandshake() == c.modern {
			t.Errorf("after error %d, NeedsHandshake is %v", c.code, c.modern)
		}
	}
}

func TestHowOpenRequestsEnd(t *testing.T) {
	threeOpen := func() *script {
		s := inSession(t, wire.Jun25, true)
		s.post("h2", call("1"), "h2 sse", "server "+call("1"))
		s.post("h3", call("2"), "h3 sse", "server "+call("2"))
		s.closes("h3")
		s.tell(call("9"), "server "+call("9")) // as a fault would
		s.jsonOnly = true
		s.post("h4", call("1"), "server "+call(`"mcpmitm-5"`))
		return s
	}
	s := threeOpen()
	s.want(s.router.ServerEnded("gone"), "h2 fail 1")

	s = threeOpen()
	s.want(s.router.FailAll("lost"), "h2 fail 1", "h2 finish", "h4 sse", "h4 fail 1", "h4 finish")
	s.says(answer("2"), "nobody")

	s = threeOpen()
	s.want(s.router.CancelAll("deleted"),
		"h2 cancel 1 as 1", "h2 finish", "h3 cancel 2 as 2", `h4 cancel 1 as "mcpmitm-5"`, "h4 sse", "h4 finish")
	s.want(s.router.CancelAll("again"))
}

func TestOldSSEHasOneStreamAndRenamesNothing(t *testing.T) {
	s := &script{T: t, router: routing.New(routing.OldSSE, false)}
	s.want(s.router.Listen(s.exchange("h1")), "h1 sse", "h1 opened")
	s.tell(call("1"), "server "+call("1"))
	s.tell(call("1"), "server "+call("1"))
	s.says(answer("1"), "h1 "+answer("1"))
	s.says(answer("7"), "h1 "+answer("7"))
}

func TestActionsSurviveTheNextStep(t *testing.T) {
	s := shared(t)
	first := s.router.Send(packet(note), nil)
	s.tell(logLine, "server "+logLine)
	s.want(first, "server "+note)
}

func TestAnIllegalIDStaysIllegalAndGetsItsRefusal(t *testing.T) {
	const refusal = `{"id":null,"error":{"code":-32600}}`
	s := shared(t)
	s.post("h1", `{"id":1,"method":"a"}`, `server {"id":1,"method":"a"}`)
	s.post("h2", `{"id":1.5,"method":"b"}`, `server {"id":1.5,"method":"b"}`)
	s.post("h3", `{"id":1.5,"method":"c"}`, `server {"id":-3.5,"method":"c"}`)
	s.says(refusal, "h2 json 200", "h2 "+refusal, "h2 finish")
	s.says(refusal, "h3 json 200", "h3 "+refusal, "h3 finish")
}
