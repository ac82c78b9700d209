package sessions

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var shorthands = map[string]string{
	"ask":    `{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"name":"t","_meta":{"progressToken":"p"}}}`,
	"modern": `{"jsonrpc":"2.0","id":%s,"method":"tools/call","params":{"_meta":{` + wire.MetaVersion.Member(`"2026-07-28"`) + `}}}`,
	"ok":     `{"jsonrpc":"2.0","id":%s,"result":{}}`,
	"sorry":  `{"jsonrpc":"2.0","id":%s,"result":{"isError":true}}`,
	"error":  `{"jsonrpc":"2.0","id":%s,"error":{"code":1}}`,
	"broken": `{"jsonrpc":"2.0","id":%s,"resu`,
	"cancel": `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%s}}`,
	"news":   `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s}}`,
}

// script writes events, which are parted by semicolons, a second apart. Each begins with who acts: c, s, p>c, p>s, or N>c and N>s
// for a delivery of event N. Then come messages such as ask:1 (several are a batch), a @stream, a !fault, a status, or a word.
func script(text string) []*wire.Event {
	sides := map[string]wire.Side{"c": wire.Client, "s": wire.Server, "p": wire.Proxy}
	var events []*wire.Event
	for line := range strings.SplitSeq(text, ";") {
		words := strings.Fields(line)
		seq := int64(len(events) + 1)
		from, to, _ := strings.Cut(words[0], ">")
		e := &wire.Event{Seq: seq, Time: time.Unix(seq, 0), Type: wire.EventMessage, Session: "s1", From: sides[from], To: sides[to]}
		if of, err := strconv.ParseInt(from, 10, 64); err == nil {
			e.Type, e.Of = wire.EventDelivery, of
		}
		var raws []string
		for _, word := range words[1:] {
			status, _ := strconv.Atoi(word)
			name, id, isMessage := strings.Cut(word, ":")
			switch {
			case isMessage:
				raws = append(raws, fmt.Sprintf(shorthands[name], id))
			case word[0] == '@':
				e.Stream = word[1:]
			case word[0] == '!':
				e.Faults = append(e.Faults, word[1:])
			case status > 0:
				e.Type, e.Status = wire.EventHTTPResponse, status
			case word == "undeliverable":
				e.Undeliverable = true
			case word == "endpoint":
				e.Type, e.Name = wire.EventSSE, word
			case word == "stdio":
				e.Type, e.Client = wire.EventSessionOpen, wire.Stdio
			default:
				e.Type = wire.EventType(word)
			}
		}
		raw := strings.Join(raws, ",")
		if len(raws) > 1 {
			raw = "[" + raw + "]"
		}
		e.Message = wire.Parse(raw)
		events = append(events, e)
	}
	return events
}

// calls returns what OnEnd is given for each call, in the order of the requests.
func calls(view wire.Side, events []*wire.Event) string {
	var lines []string
	h := History{View: view, OnEnd: func(c *Call) {
		line := fmt.Sprintf("%d: %s %v", c.Seq, c.Outcome, c.Waited())
		if c.Response != nil {
			line += fmt.Sprint(" response=", c.Response.Seq)
		}
		if c.Arrival() == nil {
			line += " unsent"
		}
		if c.Status >= 300 {
			line += fmt.Sprint(" ", c.Status)
		}
		for _, name := range c.Faults {
			line += " !" + name
		}
		lines = append(lines, line)
	}}
	for _, e := range events {
		h.Add(e)
	}
	h.Finish()
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

var recordings = []struct{ name, events, want string }{
	{"plain", `c ask:1; s news:"p"; s ok:1`, "1: succeeded 2s response=3"},
	{"errors", `c ask:1; c ask:2; s sorry:2; s error:1`, "1: failed 3s response=4; 2: failed 1s response=3"},
	{"each side has its own ids", `c ask:1; s ask:1; c ok:1`, "1: waiting 0s; 2: succeeded 1s response=3"},
	{"a cancellation after the answer", `c ask:1; s ok:1; c cancel:1`, "1: succeeded 1s response=2"},
	{"an answer after the cancellation", `c ask:1; c cancel:1; s ok:1`, "1: cancelled 1s"},
	{"a broken answer of the server's", `c ask:1; s broken:1; c cancel:1`, "1: cancelled 2s response=2"},

	{"tool-error on=request", `c ask:1 !f; p>c sorry:1 !f; 2>c sorry:1 !f`, "1: failed 2s unsent !f"},
	{"error on=request on HTTP", `c ask:1 @a !f; p>c error:1 !f; 2>c error:1 @a !f; p 200 @a !f; p stream.close @a`, "1: failed 2s unsent !f"},
	{"error", `c ask:1; s ok:1 !f; 2>c error:1 !f`, "1: failed 2s response=2 !f"},
	{"status, and a second attempt", `c ask:1 @a !f; p 503 @a !f; p stream.close @a; c ask:1 @b; s ok:1 @b`,
		"1: refused 1s unsent 503 !f; 4: succeeded 1s response=5"},
	{"status on=response", `c ask:1 @a; s 200 @a; s ok:1 @a !f; p 504 @a !f; p stream.close @a`, "1: refused 3s response=3 504 !f"},
	{"a refusal recorded before its request", `p 404 @a; c ask:1 @a undeliverable; p stream.close @a`, "2: refused 0s unsent 404"},
	{"a refusal with a response", `c ask:1 @a; s 400 @a; s error:1 @a; s stream.close @a`, "1: failed 2s response=3 400"},
	{"a refusal with another id", `c ask:1 @a; s 400 @a; s error:null @a; s stream.close @a`, "1: refused 1s response=3 400"},
	{"a bridge's error", `c stdio; c ask:1 @a; s 503 @a; p>c error:1 @a; s stream.close @a`, "2: failed 2s 503"},
	{"a bridge that tries again", `c stdio; c ask:1 @a; s 405 @a; s stream.close @a; s ok:1 @b`, "2: succeeded 3s response=5 405"},

	{"wrong-id", `c ask:1; s ok:1 !f; 2>c ok:99 !f; c cancel:1`, "1: cancelled 3s response=2 !f"},
	{"wrong-id on=request", `c ask:1 !f; 1>s ask:99 !f; s ok:99; c cancel:1`, "1: cancelled 3s response=3 !f"},
	{"wrong-id as=type, accepted", `c ask:1; s ok:1 !f; 2>c ok:"1" !f`, "1: succeeded 2s response=2 !f"},
	{"wrong-id as=type, ignored", `c ask:1; s ok:1 !f; 2>c ok:"1" !f; c cancel:1`, "1: cancelled 3s response=2 !f"},
	{"malformed", `c ask:1; s ok:1 !f; 2>c broken:1 !f; c cancel:1`, "1: cancelled 3s response=2 !f"},
	{"malformed on=request", `c ask:1 !f; 1>s broken:1 !f; s error:null; c cancel:1`, "1: cancelled 3s unsent !f"},
	{"delay", `c ask:1; s ok:1 !f; c ask:2; 2>c ok:1 !f`, "1: succeeded 3s response=2 !f; 3: waiting 0s"},
	{"orphan", `c ask:1; s ok:1 !f; c cancel:1; 2>c ok:1 !f`, "1: cancelled 2s response=2 !f"},
	{"an orphan taken for a later call", `c modern:1; s ok:1 !f; c cancel:1; c modern:1; 2>c ok:1 !f`,
		"1: cancelled 2s response=2 !f; 4: succeeded 1s !f"},
	{"drop", `c ask:1; s ok:1 !f`, "1: waiting 0s response=2 !f"},
	{"duplicate", `c ask:1; s ok:1 !f; 2>c ok:1 !f; 2>c ok:1 !f`, "1: succeeded 2s response=2 !f"},
	{"duplicate on=request", `c ask:1 !f; 1>s ask:1 !f; 1>s ask:99 !f; s ok:99 !f; s ok:1`, "1: succeeded 4s response=4 !f"},
	{"swap-ids", `c ask:1; c ask:2; s ok:1 !f; s error:2 !f; 3>c ok:2 !f; 4>c error:1 !f`,
		"1: failed 5s response=3 !f; 2: succeeded 3s response=4 !f"},
	{"forge", `c ask:1; c ask:2; p>c error:2 !f; 3>c error:2 !f; s ok:2`, "1: waiting 0s; 2: failed 2s !f"},
	{"rename-id", `c ask:1 !f; 1>s ask:99 !f; s ok:99 !f; 3>c ok:1 !f`, "1: succeeded 3s response=3 !f"},
	{"a fault that fires later", `c ask:1; s ok:1 !f; 2>c fault !g`, "1: waiting 0s response=2 !f !g"},
	{"a cancellation that a fault made up", `c ask:1; p>s cancel:1 !f; 2>s cancel:1 !f; s ok:1`, "1: succeeded 3s response=4"},
	{"a request that a fault made up", `p>c ask:9 !f; 1>c ask:9 !f; c ok:9 !f`, "1: succeeded 2s response=3 !f"},
	{"cut", `c ask:1; s ok:1 !f; 2>c broken:1 !f; p session.close`, "1: lost 3s response=2 !f"},
	{"kill", `c ask:1 !f; s exit; p session.close`, "1: lost 2s unsent !f"},
	{"batches", `c ask:1 ask:2 ask:3; s ok:2 ok:1 !f; 2>c error:2 ok:1 !f; c cancel:3`,
		"1: cancelled 3s; 1: failed 2s response=2 !f; 1: succeeded 2s response=2 !f"},
	{"a broken batch", `c ask:1 ask:2; s ok:1 ok:2 !f; 2>c broken:1 !f`, "1: waiting 0s response=2 !f; 1: waiting 0s response=2 !f"},

	{"closing cancels in a modern revision", `c modern:1 @a; s ok:1 @a !f; c stream.close @a`, "1: cancelled 2s response=2 !f"},
	{"closing loses the answer in a legacy one", `c ask:1 @a; c stream.close @a`, "1: lost 1s"},
	{"a resumed stream", `c ask:1 @a; s stream.close @a; s ok:1 @b`, "1: succeeded 2s response=3"},
	{"a cancellation after the stream ended", `c ask:1 @a; s ok:99 @a; s stream.close @a; c cancel:1 @b`, "1: cancelled 3s response=2"},
	{"callers with one id", `c modern:1 @a; c modern:1 @b; s error:1 @b; s ok:1 @a`, "1: succeeded 3s response=4; 2: failed 1s response=3"},
	{"HTTP+SSE", `s endpoint @g; c ask:1 @a; s 200 @a; s stream.close @a`, "2: waiting 0s"},
}

func TestCallsOfRecordings(t *testing.T) {
	for _, r := range recordings {
		if got := calls("", script(r.events)); got != r.want {
			t.Errorf("%s:\n got %s\nwant %s", r.name, got, r.want)
		}
	}
}

func TestEachPeerHasItsOwnView(t *testing.T) {
	for _, c := range []struct{ events, client, server string }{
		{`c ask:1 !f; p>c error:1 !f; 2>c error:1 !f`, "1: failed 2s response=3 !f", ""},
		{`c ask:1; s ok:1 !f; c cancel:1`, "1: cancelled 2s !f", "1: succeeded 1s response=2 !f"},
		{`c ask:1 !f; 1>s ask:1 !f; 1>s ask:99 !f; s ok:1; s error:99 !f`,
			"1: succeeded 3s response=4 !f", "2: succeeded 2s response=4 !f; 3: failed 2s response=5 !f"},
		{`c ask:1 @a; s ok:1 @a !f; p 504 @a !f`, "1: refused 2s 504 !f", "1: succeeded 1s response=2 !f"},
	} {
		for view, want := range map[wire.Side]string{wire.Client: c.client, wire.Server: c.server} {
			if got := calls(view, script(c.events)); got != want {
				t.Errorf("%s, for the %s:\n got %s\nwant %s", c.events, view, got, want)
			}
		}
	}
}

func TestStepsKnowTheirCallsAndDeliveries(t *testing.T) {
	h := History{Keep: true}
	var steps []*Step
	for _, e := range script(`c ask:1; c ask:2; s news:"p"; s ok:1 !f; 4>c ok:2 !f; s ok:1`) {
		steps = append(steps, h.Add(e)...)
	}
	first, second := steps[0].Call, steps[1].Call
	news, response, delivery, repeat := steps[2], steps[3], steps[4], steps[5]
	if news.Role != RoleNews || news.Call != second || repeat.Call != first || repeat.Message.ID != "1" {
		t.Errorf("progress is %+v, and a second response %+v", news, repeat)
	}
	if delivery.Of != response || !slices.Equal(response.Deliveries, []*Step{delivery}) || delivery.Call != first || delivery.Answers != second {
		t.Errorf("the delivery is %+v", delivery)
	}
}

func TestObserveReturnsTheRequestOfASentMessage(t *testing.T) {
	var h History
	var got []int64
	for _, e := range script(`c ask:1; s news:"p"; c cancel:1; s ok:1 !f; 4>c ok:1 !f; s ok:1; c ask:2`) {
		if call := h.Observe(e); call != nil {
			got = append(got, e.Seq, call.Seq)
		}
	}
	if s := h.Session("s1"); !slices.Equal(got, []int64{1, 1, 3, 1, 4, 1, 7, 7}) || s.Open != 1 || s.FromClient != 3 {
		t.Errorf("got %v in %+v", got, s.Snapshot())
	}
}

func TestEndedCallsAndAllTextAreLetGo(t *testing.T) {
	var h History
	var first weak.Pointer[Step]
	for i := range int64(2 * maxDelivered) {
		for _, e := range script(fmt.Sprintf(`c ask:%d @a; s ok:%[1]d @a !f; %d>c ok:%[1]d @a !f; s stream.close @a`, i, 4*i+2)) {
			e.Seq += 4 * i
			for _, step := range h.Add(e) {
				if step.Message != nil {
					t.Fatal("a message was kept")
				}
				if e.Seq == 1 {
					first = weak.Make(step)
				}
			}
		}
	}
	runtime.GC()
	if s := h.sessions["s1"]; first.Value() != nil || s.Open+len(s.exchanges) != 0 {
		t.Errorf("the first request is still held, or %d calls and %d exchanges are", s.Open, len(s.exchanges))
	}
}

// An edited recording may have its events in any order.
func TestEveryCallEndsOnceWhateverTheEvents(t *testing.T) {
	var pool []*wire.Event
	for _, r := range recordings {
		pool = append(pool, script(r.events)...)
	}
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 1500 {
		ends := map[*Call][]Outcome{}
		h := History{View: []wire.Side{"", wire.Client, wire.Server}[round%3], OnEnd: func(c *Call) { ends[c] = append(ends[c], c.Outcome) }}
		var made []*Call
		for seq := range int64(20) {
			e := *pool[random.IntN(len(pool))]
			e.Seq = seq + 1
			for _, step := range h.Add(&e) {
				if step.Call != nil && step.Call.Request == step {
					made = append(made, step.Call)
				}
			}
		}
		h.Finish()
		for _, c := range made {
			if !slices.Equal(ends[c], []Outcome{c.Outcome}) || (c.End == nil) != (c.Outcome == Waiting) {
				t.Fatalf("round %d: %+v ended as %v", round, c, ends[c])
			}
		}
	}
}
