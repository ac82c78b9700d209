package diagram

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// script adds events that are 10 ms apart, in session s1 unless they name another.
type script struct{ Diagram }

func (s *script) add(e wire.Event) int64 {
	e.Seq = int64(len(s.entries) + 1)
	e.Time = time.Unix(0, 0).Add(time.Duration(e.Seq) * 10 * time.Millisecond)
	if e.Session == "" {
		e.Session = "s1"
	}
	s.Add(&e)
	return e.Seq
}

func (s *script) send(from wire.Side, raw string, faults ...string) int64 {
	return s.add(wire.Event{Type: wire.EventMessage, From: from, Message: wire.Parse(raw), Faults: faults})
}

func (s *script) deliver(of int64, raw string) int64 {
	return s.add(wire.Event{Type: wire.EventDelivery, Of: of, To: s.find(of).From.Other(), Message: wire.Parse(raw), Faults: s.find(of).faults()})
}

func call(id int, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%s,"arguments":{}}}`, id, wire.Quote(tool))
}

func answer(id int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":%q}]}}`, id, text)
}

// sketch writes a row as a picture: its two spans on either side of the proxy's lane.
func sketch(r Row) string {
	span := func(s Span) string {
		words := []string{s.Title, s.ID}
		for _, tag := range s.Tags {
			words = append(words, "["+tag.Text+"]")
		}
		switch {
		case strings.Contains(s.Class, "to-left"):
			words = slices.Insert(words, 0, "<-")
		case strings.Contains(s.Class, "to-right"):
			words = append(words, "->")
		}
		return strings.Join(words, " ")
	}
	lane := "|"
	if strings.Contains(r.Class, "held") {
		lane = "‖"
	}
	if strings.Contains(r.Class, "lost") {
		lane = "x"
	}
	model := ""
	if r.Model != nil {
		model = span(*r.Model) + " : "
	}
	return strings.Join(strings.Fields(model+span(r.Left)+" "+lane+" "+span(r.Right)+" "+r.Took.Text), " ")
}

func (s *script) want(t *testing.T, f Filter, want ...string) {
	t.Helper()
	var got []string
	for _, row := range s.Rows(f, Window{Limit: 100}).Rows {
		got = append(got, sketch(row))
	}
	if !slices.Equal(got, want) {
		t.Errorf("with %+v the rows are\n%s\nwant\n%s", f, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestFaultsCanBeSeen(t *testing.T) {
	var s script
	s.send(wire.Client, call(1, "slow"))
	late := s.send(wire.Server, answer(1, "a"), "delay")
	s.send(wire.Client, call(2, "twice"))
	s.deliver(late, answer(1, "a"))
	twice := s.send(wire.Server, answer(2, "b"), "duplicate")
	s.deliver(twice, answer(2, "b"))
	s.deliver(twice, answer(2, "b"))
	s.send(wire.Client, call(3, "gone"), "drop")
	s.send(wire.Client, call(4, "mixed"))
	s.deliver(s.send(wire.Server, answer(4, "c"), "swap-ids"), answer(5, "c"))
	s.add(wire.Event{Type: wire.EventMessage, From: wire.Proxy, To: wire.Server, Message: wire.Parse(`{"jsonrpc":"2.0","method":"made/up"}`)})
	s.want(t, Filter{},
		"slow() #1 | ->",
		"[delay] ‖ <- slow() #1",
		"twice() #2 ‖ ->",
		"<- slow() #1 ‖ [20 ms late] 30 ms",
		"[duplicate] ‖ <- twice() #2",
		"<- twice() #2 ‖ [10 ms late] 30 ms",
		"<- twice() #2 ‖ [copy 2] [20 ms late]",
		"gone() #3 -> x [drop] [not delivered]",
		"mixed() #4 | ->",
		"[swap-ids] ‖ <- mixed() #4",
		"<- mixed() [#4 → #5] ‖ [10 ms late] [id changed]",
		"[from the proxy] | made/up ->",
	)
	parts := s.Detail(11).Parts
	if len(parts) != 2 || parts[1].Body.Text != answer(4, "c") || parts[1].Deliveries[0].Body.Text != answer(5, "c") || !parts[1].Current {
		t.Errorf("a changed message is shown as %+v", parts)
	}
	if delivery := s.Detail(late).Parts[1].Deliveries[0]; delivery.Body != nil {
		t.Errorf("a message that was only late is shown twice: %+v", delivery)
	}
}

func TestLongIDsCanBeToldApart(t *testing.T) {
	var s script
	s.deliver(s.send(wire.Server, answer(9007199254740992, ""), "wrong-id"), answer(9007199254740993, ""))
	s.want(t, Filter{}, "[wrong-id] ‖ <- response #90071…40992", "<- response [#90071…40992 → #90071…40993] ‖ [10 ms late] [id changed]")
}

func TestWaterfallAndEffectsTellWhatBecameOfCalls(t *testing.T) {
	var s script
	s.send(wire.Client, call(1, "a"))
	s.deliver(s.send(wire.Server, answer(1, ""), "delay"), answer(1, ""))
	s.send(wire.Client, call(2, "b"))
	s.send(wire.Server, answer(2, ""), "timeout")
	s.send(wire.Client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}`)
	s.send(wire.Client, call(3, "c"))
	s.send(wire.Server, `{"jsonrpc":"2.0","id":3,"error":{"code":-1,"message":"no"}}`)
	s.send(wire.Client, call(4, "d"), "drop")

	var got []string
	for _, c := range s.Calls(Filter{}, Window{Limit: 10}).Rows {
		line := fmt.Sprint(c.Label.Title, " ", c.Start)
		for _, bar := range c.Bars {
			line += " " + bar.Class
			if bar.End != nil {
				line += fmt.Sprint(" ", *bar.End)
			}
		}
		got = append(got, line+": "+c.Took.Text)
	}
	for _, effect := range s.Effects() {
		got = append(got, effect.Text)
	}
	want := []string{
		"a() 0 served 10 held 20: 20 ms", "b() 30 served 40 waiting 50: 20 ms, cancelled", "c() 60 failed 70: 10 ms", "d() 80 waiting: no answer",
		"The request did not reach the server. No cancellation from the client was seen.",
		"The response did not reach the client. The client cancelled the call after 20 ms.",
		"The response reached the client: 10 ms late.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWaterfallShowsWhatTheCallerGot(t *testing.T) {
	const cancel = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	const failure = `{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"no"}}`
	unusable := func(raw string) func(*script) {
		return func(s *script) {
			s.send(wire.Client, call(1, "a"))
			s.deliver(s.send(wire.Server, answer(1, ""), "f"), raw)
			s.send(wire.Client, cancel)
		}
	}
	for _, c := range []struct {
		play func(*script)
		want string
	}{
		{unusable(answer(99, "")), "a() #1 [f] served waiting: 30 ms, cancelled. cancelled the call after 30 ms."},
		{unusable(answer(1, "")[:30]), "a() #1 [f] served waiting: 30 ms, cancelled. cancelled the call after 30 ms."},
		{func(s *script) {
			request := s.send(wire.Client, call(1, "a"), "f")
			s.deliver(request, call(1, "a"))
			s.send(wire.Server, answer(1, ""))
		}, "a() #1 [f] held served: 20 ms. 10 ms late."},
		{func(s *script) {
			s.send(wire.Client, call(1, "a"), "f")
			made := wire.Event{Type: wire.EventMessage, From: wire.Proxy, To: wire.Client, Message: wire.Parse(failure), Faults: []string{"f"}}
			of := s.add(made)
			made.Type, made.Of = wire.EventDelivery, of
			s.add(made)
		}, "a() #1 [f] failed: 20 ms. answered in the server's place."},
		{func(s *script) {
			s.add(wire.Event{Type: wire.EventMessage, From: wire.Client, Stream: "1", Message: wire.Parse(call(1, "a")), Faults: []string{"f"}})
			s.add(wire.Event{Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: "1", Status: 503, Faults: []string{"f"}})
		}, "a() #1 [f] [HTTP 503] failed: 10 ms. got HTTP status 503."},
		{func(s *script) {
			s.send(wire.Client, "["+call(1, "a")+","+call(2, "b")+"]")
			s.deliver(s.send(wire.Server, "["+answer(1, "")+"]", "f"), "["+failure+"]")
			s.add(wire.Event{Type: wire.EventSessionClose})
		}, "a() #1 [f] failed held: 20 ms. b() #2 waiting: 30 ms, lost. changed."},
	} {
		var s script
		c.play(&s)
		got := ""
		for _, row := range s.Calls(Filter{}, Window{Limit: 10}).Rows {
			got += row.Label.Title + " " + row.Label.ID
			for _, tag := range row.Label.Tags {
				got += " [" + tag.Text + "]"
			}
			for _, bar := range row.Bars {
				got += " " + bar.Class
			}
			got += ": " + row.Took.Text + ". "
		}
		effect, shown := strings.CutPrefix(c.want, got)
		if !shown || !strings.HasSuffix(s.Effects()[0].Text, effect) {
			t.Errorf("got %s%s\nwant %s", got, s.Effects()[0].Text, c.want)
		}
	}
}

func TestTheMessagesOfACallKeepTheirOrder(t *testing.T) {
	var s script
	request := s.send(wire.Client, call(1, "a"))
	s.add(wire.Event{Type: wire.EventMessage, From: wire.Proxy, To: wire.Client, Message: wire.Parse(answer(1, "")), Faults: []string{"f"}})
	s.send(wire.Client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	response := s.send(wire.Server, answer(1, ""))
	s.send(wire.Server, "["+answer(1, "")+","+answer(1, "")+"]")

	detail := s.Detail(request)
	var seqs []int64
	for _, part := range detail.Parts {
		seqs = append(seqs, part.Seq)
	}
	if !slices.Equal(seqs, []int64{1, 2, 3, 4, 5}) || detail.Partner != response {
		t.Errorf("the call has the messages %v, and the response %d", seqs, detail.Partner)
	}
}

func TestFiltersKeepCallsWhole(t *testing.T) {
	var s script
	s.send(wire.Client, call(1, "a"))
	s.send(wire.Server, answer(1, "Needle"))
	s.send(wire.Client, call(2, "b"))
	s.send(wire.Server, answer(2, ""), "timeout")
	origin := s.add(wire.Event{Type: wire.EventMessage, Session: "s2", From: wire.Client, Message: wire.Parse(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)})
	s.Mark([]wire.Finding{{ID: "leak.x", Severity: wire.Error, Seq: 2, Origin: &wire.Place{Seq: origin}}})

	a, ping := []string{"a() #1 | ->", "<- [leak.x] | a() #1 10 ms"}, "ping #1 | ->"
	s.want(t, Filter{Tool: "a"}, a...)
	s.want(t, Filter{Findings: true}, a[0], a[1], ping)
	s.want(t, Filter{Faults: true}, "b() #2 | ->", "[timeout] [not delivered] x <- b() #2")
	s.want(t, Filter{Session: "s2"}, ping)
	s.want(t, Filter{Method: "ping"}, ping)
	s.want(t, Filter{Text: "nEEDLE"}, a[1])
	s.send(wire.Server, `{"jsonrpc":"2.0","method":"needle"}`)
	s.want(t, Filter{Text: "needle"}, a[1], "<- | needle")
	if calls := s.Calls(Filter{Text: "needle"}, Window{Limit: 10}); calls.Total != 1 || calls.Rows[0].Seq != 1 {
		t.Errorf("a search of the waterfall gives %+v", calls)
	}
	var ends []int64
	for _, end := range s.Findings()[0].Ends {
		ends = append(ends, end.Seq)
	}
	if !slices.Equal(ends, []int64{origin, 1, 2}) {
		t.Errorf("the finding links to %v", ends)
	}
}

func TestHTTPAndStderrComeWithTheirMessage(t *testing.T) {
	var s script
	s.add(wire.Event{Type: wire.EventHTTPRequest, From: wire.Client, Stream: "1", Method: "POST", URL: "/mcp", Header: http.Header{"Accept": {"a", "b"}}})
	request := s.add(wire.Event{Type: wire.EventMessage, From: wire.Client, Stream: "1", Message: wire.Parse(call(1, "a"))})
	s.add(wire.Event{Type: wire.EventStderr, Text: "working"})
	head := s.add(wire.Event{Type: wire.EventHTTPResponse, From: wire.Server, Stream: "1", Status: 200})
	response := s.add(wire.Event{Type: wire.EventMessage, From: wire.Server, Stream: "1", Message: wire.Parse(answer(1, ""))})
	s.add(wire.Event{Type: wire.EventStderr, Session: "s2", Text: "of another process"})

	d := s.Detail(request)
	got := fmt.Sprint(d.Partner, s.Detail(response).Partner, d.Parts[0].Heads, d.Parts[1].Heads, d.Stderr)
	if want := "5 2 [{POST /mcp [Accept: a Accept: b]}] [{200 OK []}] [working]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s.want(t, Filter{Tool: "a"}, "a() #1 | ->", "<- | a() #1 30 ms")
	s.want(t, Filter{Tool: "a", HTTP: true}, "POST /mcp |", "a() #1 | ->", "| 200 OK", "<- | a() #1 30 ms")
	s.Mark([]wire.Finding{{ID: "http.x", Seq: head}})
	s.want(t, Filter{Tool: "a"}, "a() #1 | ->", "[http.x] | 200 OK", "<- | a() #1 30 ms")
}

func TestTheStepsOfASignInAreNamed(t *testing.T) {
	for step, body := range map[string]string{
		"registration": `{"redirect_uris":[]}`, "code exchange": "grant_type=authorization_code", "refresh": "grant_type=refresh_token",
	} {
		var s script
		s.add(wire.Event{Type: wire.EventHTTPRequest, From: wire.Client, Stream: "1", Method: "POST", URL: "/oauth"})
		s.add(wire.Event{Type: wire.EventHTTPBody, From: wire.Client, Stream: "1", Text: body})
		s.add(wire.Event{Type: wire.EventHTTPResponse, From: wire.Server, Stream: "1", Status: 400})
		reply := s.add(wire.Event{Type: wire.EventHTTPBody, From: wire.Server, Stream: "1", Text: `{"error":"no"}`})
		s.want(t, Filter{}, step+" [sign-in] | ->", "<- | "+step+" [HTTP 400]")
		s.want(t, Filter{HTTP: true}, "POST /oauth |", step+" [sign-in] | ->", "| "+step+": 400 Bad Request", "<- | "+step+" [HTTP 400]")
		if got := s.partTitles(reply); got != "Request, Reply*" {
			t.Errorf("%s: the reply is shown with %s", step, got)
		}
		if got := s.brief(s.find(reply)).gist; got != "error=no" {
			t.Errorf("%s: the reply's fields are %q", step, got)
		}
	}
}

func TestATokenIsShownWithItsClaims(t *testing.T) {
	var s script
	s.add(wire.Event{Type: wire.EventHTTPBody, From: wire.Client, Stream: "1", Text: "grant_type=refresh_token"})
	reply := s.add(wire.Event{Type: wire.EventHTTPBody, From: wire.Server, Stream: "1", Text: "{}", Token: &wire.Token{Scope: "notes"}})
	if got := fmt.Sprint(s.Detail(reply).Parts[1].Heads); !strings.Contains(got, `"notes"`) {
		t.Errorf("the reply is shown with %s", got)
	}
}

func TestAFaultInASignInIsDrawnFromTheProxy(t *testing.T) {
	var s script
	s.add(wire.Event{Type: wire.EventHTTPRequest, From: wire.Client, Stream: "1", Method: "GET", URL: "/.well-known/oauth-protected-resource"})
	s.add(wire.Event{Type: wire.EventHTTPResponse, From: wire.Proxy, Stream: "1", Status: 503, Faults: []string{"status"}})
	s.want(t, Filter{Faults: true}, "resource metadata [sign-in] | ->", "<- resource metadata [HTTP 503] | [status]")
}

func TestLikeIsASelectorWhateverTheName(t *testing.T) {
	for _, name := range []string{"plain", "two words", `it's "x" times=9`, "{", `back\slash`} {
		var s script
		spec, err := mutate.Parse("timeout " + s.Detail(s.send(wire.Client, call(1, name))).Like.Selector)
		want, _ := mutate.Parse("timeout " + human.ShellJoin("tool="+name))
		if err != nil || spec.String() != want.String() {
			t.Errorf("%s gives %v, %v", name, spec, err)
		}
	}
}

func TestWindowsAndExcerptsOfALongRecording(t *testing.T) {
	var s script
	for id := range 500 {
		s.send(wire.Client, call(id, "a"))
		s.send(wire.Server, answer(id, ""))
	}
	for window, first := range map[Window]int64{{Limit: 10}: 1, {Offset: 5000, Limit: 10}: 991, {Offset: -10, Limit: 10}: 991, {Around: 500, Limit: 10}: 495} {
		if p := s.Rows(Filter{}, window); p.Total != 1000 || len(p.Rows) != 10 || p.Rows[0].Seq != first || p.Offset != int(first-1) {
			t.Errorf("%+v gives %d of %d rows from seq %d", window, len(p.Rows), p.Total, p.Rows[0].Seq)
		}
	}
	s.Mark([]wire.Finding{{ID: "x", Seq: 900}})
	var got []int
	for _, passage := range s.Excerpt(30) {
		got = append(got, passage.Skipped, len(passage.Rows))
	}
	if want := []int{0, 20, 874, 10, 96, 0}; !slices.Equal(got, want) {
		t.Errorf("rows left out and kept: %v, want %v", got, want)
	}
}

// FuzzAnyEvents gives the diagram events in an order and of a kind that no proxy writes, as an edited file may.
func FuzzAnyEvents(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x00\x11\x01\x01\x01\x12\x02\x05\x03\x00\x24\x00\x00\x35\x01\x01\x04\x90"))
	f.Add([]byte("the quick brown fox jumps over the lazy dog, and then over the 0123456789 other ones"))
	types := []wire.EventType{wire.EventMessage, wire.EventDelivery, wire.EventFault, wire.EventMessage, wire.EventHTTPRequest, wire.EventStreamClose, wire.EventExit, wire.EventSessionClose,
		wire.EventHTTPResponse, wire.EventHTTPBody, wire.EventHTTPBody, wire.EventResend, wire.EventModelOffer, wire.EventModelCall, wire.EventModelResult, wire.EventModelEnd}
	raws := []string{call(1, "a"), answer(1, ""), "[" + call(2, "b") + "," + call(1, "c") + "]", "[" + answer(1, "") + "]", "[]", "\xff", "",
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`}
	sides := []wire.Side{wire.Client, wire.Server, wire.Proxy, `"odd"`}
	f.Fuzz(func(t *testing.T, data []byte) {
		var d Diagram
		for b := range slices.Chunk(data[:min(len(data)/3*3, 90)], 3) {
			d.Add(&wire.Event{
				Seq: int64(b[0] >> 6), Type: types[b[0]&15], Message: wire.Parse(raws[b[1]&7]), From: sides[b[1]>>4&3], To: sides[b[1]>>6],
				Of: int64(b[2] & 7), Faults: []string{"f"}[:b[2]>>4&1], Stream: "1"[:b[2]>>5&1], Undeliverable: b[2]>>7 == 1,
				Text: "grant_type=refresh_token", Model: &wire.Model{Call: "12"[b[2]&1:], Tool: "a"},
			})
		}
		d.Mark([]wire.Finding{{Seq: 2, Origin: &wire.Place{Seq: 99}}})
		d.Calls(Filter{Text: "a"}, Window{Limit: 100})
		d.Effects()
		d.Excerpt(5)
		d.RowsOverview(Filter{Session: "s1"})
		d.CallsOverview(Filter{}, Window{Slowest: true})
		for _, row := range d.Rows(Filter{HTTP: true}, Window{Limit: 100}).Rows {
			if d.Detail(row.Seq) == nil || strings.Contains(row.Class+row.Left.Class+row.Right.Class, "odd") {
				t.Errorf("row %+v has no detail, or a class from the recording", row)
			}
		}
	})
}
