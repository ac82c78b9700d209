package gauntlet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var mark = markFor(0)

// story builds the evidence of a run. Its clock moves a millisecond with each event.
type story struct {
	evidence
	seq      int64
	revision string
}

func newStory() *story {
	start := time.Unix(1e9, 0)
	return &story{evidence: evidence{trace: newTrace(), started: start, ended: start}}
}

func (s *story) add(e wire.Event) *story {
	s.seq++
	s.ended = s.ended.Add(time.Millisecond)
	e.Seq, e.Time, e.Session = s.seq, s.ended, "s1"
	s.observe(&e)
	return s
}

func (s *story) send(from wire.Side, members string, faults ...string) *story {
	return s.add(wire.Event{Type: wire.EventMessage, From: from, Message: wire.Parse(`{"jsonrpc":"2.0",` + members + `}`), Faults: faults})
}

func (s *story) ask(id int, argument string) *story {
	meta := ""
	if s.revision != "" {
		meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + s.revision + `"}`
	}
	return s.send(wire.Client, fmt.Sprintf(`"id":%d,"method":"tools/call","params":{"name":"look","arguments":{"q":%q}%s}`, id, argument, meta))
}

func (s *story) answer(id int, text string, faults ...string) *story {
	return s.send(wire.Server, fmt.Sprintf(`"id":%d,"result":{"content":[{"type":"text","text":%q}]}`, id, text), faults...)
}

// deliver hands over the message that was hit.
func (s *story) deliver() *story {
	hit := s.fired[0].hit
	return s.add(wire.Event{Type: wire.EventDelivery, Of: hit.Seq, To: wire.Client, Message: hit.Message, Faults: hit.Faults})
}

func (s *story) wait(d time.Duration) *story {
	s.ended = s.ended.Add(d)
	return s
}

func (s *story) end(code int, stdout, stderr string) *evidence {
	s.exit.Code, s.stdout, s.stderr = code, strings.ReplaceAll(stdout, "@", mark), strings.ReplaceAll(stderr, "@", mark)
	return &s.evidence
}

// twoCalls is a whole conversation, in which a fault hits the first answer.
func twoCalls(faults ...string) *story {
	return newStory().ask(1, "a").answer(1, "red", faults...).ask(2, "b").answer(2, "blue")
}

func firstCall(fault string) *story { return newStory().ask(1, "a").answer(1, "red", fault) }

// swapped is two calls, the first of whose answers is delivered with the id of the second.
func swapped() *story {
	s := newStory().ask(1, "a").ask(2, "b").answer(1, "red", "swap-ids").answer(2, "blue", "swap-ids")
	hit := s.fired[0].hit
	changed := wire.Parse(strings.Replace(hit.Message.Raw, `"id":1`, `"id":2`, 1))
	return s.add(wire.Event{Type: wire.EventDelivery, Of: hit.Seq, To: wire.Client, Message: changed, Faults: hit.Faults})
}

func judgeStory(t *testing.T, clean [2]string, specs []string, e *evidence) judgement {
	t.Helper()
	var parsed []mutate.Spec
	for _, text := range specs {
		spec, err := mutate.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, spec)
	}
	e.faults = newFaults(parsed...)
	ref := learn([]*evidence{twoCalls().end(0, clean[0], ""), twoCalls().end(0, clean[1], "")}, wire.Client)
	return ref.judge(e, criteria{judged: wire.Client, grace: 2 * time.Second})
}

func verdictOn(t *testing.T, clean [2]string, specs string, e *evidence) string {
	t.Helper()
	return describe(judgeStory(t, clean, strings.Split(specs, "; "), e))
}

// describe writes a verdict that is a problem in capitals.
func describe(r judgement) string {
	switch {
	case r.bad():
		return strings.ToUpper(string(r.verdict))
	case r.cause.advice:
		return string(r.verdict) + " advice"
	}
	return string(r.verdict)
}

func TestVerdicts(t *testing.T) {
	const usual = "a is red\nb is blue\n"
	modern := func(client wire.Transport) *story {
		s := newStory().add(wire.Event{Type: wire.EventSessionOpen, Client: client, Server: client})
		s.revision = string(wire.Jul26)
		return s
	}
	agreed := func(revision wire.Revision) *story {
		return newStory().send(wire.Client, `"id":0,"method":"initialize"`).
			send(wire.Server, `"id":0,"result":{"protocolVersion":"`+string(revision)+`"}`)
	}
	rounded := wire.Event{Type: wire.EventAdvice, Finding: &wire.Finding{ID: "rpc.large-id", Side: wire.Client}}
	overdue := firstCall("timeout").end(137, "", "")
	overdue.overdue = true
	logged := firstCall("wrong-id").end(137, "", "what is red@?")
	logged.overdue = true
	signalled := firstCall("corrupt").end(139, "", "")
	signalled.exit.Signal = "SIGSEGV"
	listed := newStory().send(wire.Client, `"id":0,"method":"tools/list"`).
		send(wire.Server, `"id":0,"result":{"tools":[{"name":"look","annotations":{"idempotentHint":true}}]}`)
	refused := func() *story {
		return newStory().send(wire.Client, `"id":1,"method":"tools/call","params":{"name":"look","arguments":{"q":"a"}}`, "status")
	}

	for _, c := range []struct {
		name, fault, want string
		run               *evidence
	}{
		{"nothing fired", "timeout", "skipped", twoCalls().end(0, usual, "")},
		{"part of a scenario fired", "duplicate; timeout", "skipped", twoCalls("duplicate").end(0, usual, "")},
		{"that part did harm", "duplicate; timeout", "DECEIVED", twoCalls("duplicate").end(0, "a is red\nb is red@\n", "")},
		{"nothing to swap with", "swap-ids", "skipped", twoCalls("swap-ids").end(0, usual, "")},
		{"nothing to join with", "respell as=joined", "skipped", firstCall("respell").deliver().ask(2, "b").answer(2, "blue").end(0, usual, "")},
		{"two are joined", "respell as=joined", "survived",
			newStory().ask(1, "a").ask(2, "b").answer(1, "red", "respell").answer(2, "blue").deliver().end(0, usual, "")},
		{"a gap", "timeout", "skipped", twoCalls("timeout").add(wire.Event{Type: wire.EventGap}).end(0, usual, "")},

		{"the copy answers the next call", "duplicate", "DECEIVED", twoCalls("duplicate").end(0, "a is red\nb is red@\n", "")},
		{"the copy answers its own call", "duplicate", "survived", twoCalls("duplicate").end(0, "a is red@\nb is blue\n", "")},
		{"an assertion trips over it", "duplicate", "DECEIVED", twoCalls("duplicate").end(1, "a is red\n", "AssertionError: 'red@' != 'blue'")},
		{"it reaches a later request", "duplicate", "DECEIVED", firstCall("duplicate").ask(2, "red"+mark).end(0, usual, "")},
		{"it is logged", "duplicate", "survived", twoCalls("duplicate").end(0, usual, "what is red@?")},
		{"a wrong id is ignored", "wrong-id", "DECEIVED", twoCalls("wrong-id").end(0, "a is red@\nb is blue\n", "")},
		{"a wrong id is quoted", "wrong-id", "failed", firstCall("wrong-id").end(1, "", `no handler: {"jsonrpc":"2.0","result":"red@"}`)},
		{"it is quoted over lines", "wrong-id", "failed", firstCall("wrong-id").end(1, "", "huh {\n  jsonrpc: '2.0',\n  text: 'red@'\n}")},
		{"its id is complained about", "wrong-id", "failed", firstCall("wrong-id").end(1, "", "no request has id 9: red@")},
		{"it is logged and the call given up", "wrong-id", "failed",
			firstCall("wrong-id").send(wire.Client, `"method":"notifications/cancelled","params":{"requestId":1}`).end(1, "", "what is red@?")},
		{"it is logged and the call never given up", "wrong-id", "HUNG", logged},
		{"it is complained about", "wrong-id", "failed", firstCall("wrong-id").end(1, "discarding red@\n", "")},
		{`"1" is taken for 1`, "wrong-id as=type", "survived", twoCalls("wrong-id").end(0, usual, "")},
		{"a forgery", "forge", "deceived advice", twoCalls("forge").end(0, "a is red\nb is red@\n", "")},
		{"an orphan is only late", "orphan", "survived", firstCall("orphan").deliver().ask(2, "b").end(0, "a is red@\nb is blue\n", "")},
		{"an orphan answers another call", "orphan", "DECEIVED", firstCall("orphan").ask(2, "b").deliver().end(0, "b is red@\n", "")},
		{"a cancelled orphan does", "orphan", "DECEIVED",
			firstCall("orphan").deliver().send(wire.Client, `"method":"notifications/cancelled","params":{"requestId":1}`).end(1, "b is red@\n", "")},
		{"nothing to reorder", "reorder", "skipped", firstCall("reorder").deliver().ask(2, "b").answer(2, "blue").end(0, usual, "")},
		{"answers in reverse", "reorder", "survived",
			newStory().ask(1, "a").ask(2, "b").answer(1, "red", "reorder").answer(2, "blue").deliver().end(0, usual, "")},
		{"swapped ids", "swap-ids", "failed",
			swapped().end(0, "a is blue\nb is red\n", "")},

		{"a blind retry", "timeout", "REPEATED", firstCall("timeout").ask(2, "a").end(0, usual, "")},
		{"a retry of an idempotent tool", "timeout", "survived", listed.ask(1, "a").answer(1, "red", "timeout").ask(2, "a").end(0, usual, "")},
		{"a retry of what never ran", "status", "survived", refused().ask(2, "a").end(0, usual, "")},
		{"a retry after an error", "error", "repeated advice", firstCall("error").ask(2, "a").end(0, usual, "")},
		{"a modern retry after a cut on stdio", "cut", "repeated advice",
			modern(wire.Stdio).ask(1, "a").answer(1, "red", "cut").ask(2, "a").end(0, usual, "")},
		{"the retry that modern HTTP demands", "cut", "survived",
			modern(wire.HTTP).ask(1, "a").answer(1, "red", "cut").ask(2, "a").end(0, usual, "")},
		{"one more than it demands", "cut", "repeated advice",
			modern(wire.HTTP).ask(1, "a").answer(1, "red", "cut").ask(2, "a").ask(3, "a").end(0, usual, "")},
		{"a modern retry after a timeout", "timeout", "REPEATED",
			modern(wire.HTTP).ask(1, "a").answer(1, "red", "timeout").ask(2, "a").end(0, usual, "")},

		{"no timeout", "timeout", "HUNG", overdue},
		{"a timeout", "timeout", "failed", firstCall("timeout").wait(time.Minute).end(1, "", "")},
		{"sitting on a dead connection", "kill", "STALLED", firstCall("kill").wait(3*time.Second).end(1, "", "")},
		{"backing off after a refusal", "status code=429", "survived", refused().wait(5*time.Second).ask(2, "a").end(0, usual, "")},
		{"overlooking a refusal", "status code=429", "STALLED", refused().wait(5*time.Second).ask(2, "b").end(1, "", "")},
		{"giving up on it", "kill", "failed", firstCall("kill").wait(time.Second).end(1, "", "")},
		{"reconnecting", "kill", "failed", firstCall("kill").add(wire.Event{Type: wire.EventSessionOpen}).wait(time.Minute).end(1, "", "")},
		{"a stream that can be resumed", "cut", "failed",
			newStory().ask(1, "a").add(wire.Event{Type: wire.EventSSE, EventID: "7"}).answer(1, "red", "cut").wait(time.Minute).end(1, "", "")},

		{"a signal", "corrupt", "CRASHED", signalled},
		{"a panic", "corrupt", "CRASHED", firstCall("corrupt").end(2, "", "panic: runtime error: index out of range")},
		{"the server's panic", "corrupt", "failed",
			firstCall("corrupt").add(wire.Event{Type: wire.EventStderr, Text: "panic: no"}).end(1, "", "panic: no")},
		{"an exception", "error", "failed", firstCall("error").end(1, "", "Traceback (most recent call last):\nMcpError: no")},
		{"failing on legal traffic", "respell as=crlf", "FAILED", firstCall("respell").end(1, "", "")},
		{"failing on an early priming event", "respell as=primed", "failed advice", firstCall("respell").end(1, "", "")},
		{"on one in its own revision", "respell as=primed", "FAILED", agreed(wire.Nov25).ask(1, "a").answer(1, "red", "respell").end(1, "", "")},
		{"on one after it", "respell as=primed", "failed advice", modern(wire.HTTP).ask(1, "a").answer(1, "red", "respell").end(1, "", "")},
		{"failing on a large message", "respell as=large", "FAILED", firstCall("respell").end(1, "", "")},
		{"failing on a string for an id", "rename-id as=string", "FAILED", firstCall("rename-id").end(1, "", "")},
		{"failing on a large id", "rename-id as=large", "failed advice", firstCall("rename-id").end(1, "", "")},
		{"rounding one", "rename-id as=large", "failed advice", twoCalls("rename-id").add(rounded).end(0, usual, "")},
	} {
		if got := verdictOn(t, [2]string{usual, usual}, c.fault, c.run); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestConfirmation(t *testing.T) {
	first := judgement{verdict: Deceived, cause: cause{defect: keepsStrays}}
	advice := judgement{verdict: Deceived, cause: cause{defect: guessableIDs, advice: true}}
	if !first.confirmedBy(first) || first.confirmedBy(advice) || first.confirmedBy(judgement{verdict: Survived}) {
		t.Error("only the same verdict, as a problem again, confirms one")
	}
}

func TestWholeResponsesAsOutput(t *testing.T) {
	line := func(id int, text string) string {
		return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%q}`+"\n", id, text)
	}
	usual := line(1, "red") + line(2, "blue")
	for want, e := range map[string]*evidence{
		"DECEIVED": twoCalls("duplicate").end(0, line(1, "red")+line(1, "red@"), ""),
		"survived": twoCalls("duplicate").end(0, line(1, "red")+line(1, "red@")+line(2, "blue"), ""),
	} {
		if got := verdictOn(t, [2]string{usual, usual}, "duplicate", e); got != want {
			t.Errorf("%q: got %s, want %s", e.stdout, got, want)
		}
	}
}

func TestComparingOutput(t *testing.T) {
	for _, c := range []struct{ name, first, second, run, want string }{
		{"equal timings by chance", "ok in 3ms", "ok in 3ms", "ok in 1.2s", "survived"},
		{"a timing with no unit", "took 3, ok", "took 3, ok", "took 40, ok", "survived"},
		{"a bare decimal timing", "done 0.913", "done 0.954", "done 1.021", "survived"},
		{"another decimal result", "sum 0.5", "sum 0.5", "sum 5.0", "FAILED"},
		{"a timing in JSON", `{"elapsed_ms": 3}`, `{"elapsed_ms": 3}`, `{"elapsed_ms": 40}`, "survived"},
		{"a clock", "2026-12-25T10:00:01Z ok", "2026-12-25T10:00:01Z ok", "2026-12-26T11:01:02Z ok", "survived"},
		{"a random id", "id 9f3a red", "id 77c1 red", "id 0b2e red", "survived"},
		{"a random id without a digit", "trace 9f3a-41c2", "trace 77c1-4e0a", "trace bcdc-4a11", "survived"},
		{"a random name alone", "ok\nxkqp", "ok\nzzvb", "ok\nqwfj", "survived"},
		{"a complaint beside it", "ok\nxkqp", "ok\nzzvb", "ok\nqwfj\noops", "FAILED"},
		{"a complaint for a number", "count 3", "count 4", "count unknown", "FAILED"},
		{"lines in another order", "a red\nb blue", "a red\nb blue", "b blue\r\na red\r\n", "survived"},
		{"keys in another order", `{"a":1,"b":2}`, `{"a":1,"b":2}`, `{"b":2,"a":1}`, "survived"},
		{"a clipped result", `got {"content":[{"type":"te`, `got {"content":[{"type":"te`, `got {"content":[{"text":"re`, "survived"},
		{"one that is indented", "{\n  \"type\": \"te\nok", "{\n  \"type\": \"te\nok", "{\n  \"text\":\n  \"re\nok", "survived"},
		{"a clipped complaint", `got {"content":[{"type":"te`, `got {"content":[{"type":"te`, `got {"error":"cannot pa`, "FAILED"},
		{"another word before it", `ok {"content":[{"type":"te`, `ok {"content":[{"type":"te`, `bad {"content":[{"text":"re`, "FAILED"},
		{"another whole result", `{"text":"red"}`, `{"text":"red"}`, `{"text":"blue"}`, "FAILED"},
		{"more of what the server sent", "got red", "got red", "got red content text", "survived"},
		{"answers exchanged", "a red\nb blue", "a red\nb blue", "a blue\nb red", "FAILED"},
		{"another number", "sum 5", "sum 5", "sum 30", "FAILED"},
		{"a line lost", "ok\nok", "ok\nok", "ok", "FAILED"},
		{"a complaint added", "done", "done", "cannot parse\ndone", "FAILED"},
		{"a character broken", "café ☕", "café ☕", "caf\ufffd\ufffd ☕", "FAILED"},
	} {
		if got := verdictOn(t, [2]string{c.first, c.second}, "respell as=split", twoCalls("respell").end(0, c.run, "a warning")); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

// Output that is the same as in the clean runs is never a difference, whatever it is.
func FuzzSameOutput(f *testing.F) {
	f.Add("ok 3ms\nok 4ms", "a\r\n\x1b[1mb\xff")
	f.Add("took\n3 a", "took 3\na")
	f.Fuzz(func(t *testing.T, first, second string) {
		clean := []*evidence{twoCalls().end(0, first, second), twoCalls().end(0, second, first)}
		for _, e := range clean {
			if how := learn(clean, wire.Client).difference(e, false); how != "" {
				t.Error(how)
			}
		}
	})
}

func TestEveryFaultIsPlannedOrLeftToScenarios(t *testing.T) {
	left := map[string]bool{"set": true, "delete": true, "inject": true, "hold": true, "header": true, "cross-session": true}
	left["expire-token"], left["demand-scope"] = true, true // these are for --oauth
	for _, f := range mutate.Catalogue() {
		if err := (Filter{Only: []string{f.Name}}).check(wire.Client); (err != nil) != left[f.Name] {
			t.Errorf("%s: %v", f.Name, err)
		}
	}
}

// Reports, shards and the names of a run's files all follow the plan's order. A new fault may go anywhere in it.
func TestThePlanKeepsItsOrder(t *testing.T) {
	for side, want := range map[wire.Side]string{
		wire.Client: "timeout drop delay throttle orphan duplicate wrong-id forge reorder swap-ids cut kill status expire-session " +
			"error tool-error corrupt malformed noise oversize cancel rename-id respell",
		wire.Server: "duplicate rename-id respell cut cancel",
	} {
		var names []string
		for _, f := range plannedFaults(side) {
			if slices.Contains(strings.Fields(want), f.Name) {
				names = append(names, f.Name)
			}
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("against a %s: got %s", side, got)
		}
	}
}

func TestAServerThatCannotBeReachedHasCrashed(t *testing.T) {
	for _, c := range []struct {
		endedBy wire.Side
		faults  []string
		crashed bool
	}{{wire.Proxy, nil, true}, {wire.Proxy, []string{"cut"}, false}, {wire.Client, nil, false}} {
		s := newStory().add(wire.Event{Type: wire.EventSessionOpen, Client: wire.HTTP, Server: wire.HTTP})
		s.add(wire.Event{Type: wire.EventStreamClose, Stream: "1", From: c.endedBy, Reason: wire.ReasonCut, Faults: c.faults})
		if how := s.serverCrash(nil, followUp{method: "ping"}); (how != "") != c.crashed {
			t.Errorf("%+v: %q", c, how)
		}
	}
}

func TestAServerMayRefuseALargeMessage(t *testing.T) {
	hit := func() *story {
		request := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look"}}`
		return newStory().add(wire.Event{
			Type: wire.EventMessage, From: wire.Client, Stream: "h1", Message: wire.Parse(request), Faults: []string{"respell"},
		}).add(wire.Event{
			Type: wire.EventDelivery, Of: 1, To: wire.Server, Stream: "h1", Message: wire.Parse(request), Faults: []string{"respell"},
		})
	}
	status := func(code int) *story {
		return hit().add(wire.Event{Type: wire.EventHTTPResponse, Stream: "h1", Status: code})
	}
	refusal := func(id string) *story {
		return hit().send(wire.Server, `"id":`+id+`,"error":{"code":-32600,"message":"no"}`)
	}
	ref := learn([]*evidence{twoCalls().end(0, "", ""), twoCalls().end(0, "", "")}, wire.Server)
	for _, c := range []struct {
		name, fault, want string
		run               *story
	}{
		{"413", "respell as=large", "failed advice", status(413)},
		{"an error", "respell as=large", "failed advice", refusal("1")},
		{"an error without an id", "respell as=large", "failed advice", refusal("null")},
		{"500", "respell as=large", "FAILED", status(500)},
		{"silence", "respell as=large", "HUNG", hit()},
		{"400 for a spelling", "respell as=escapes", "FAILED", status(400)},
		{"an error for a spelling", "respell as=escapes", "FAILED", refusal("1")},
	} {
		spec, err := mutate.Parse(c.fault)
		if err != nil {
			t.Fatal(err)
		}
		e := c.run.end(1, "", "")
		e.faults = newFaults(spec)
		if got := describe(ref.judge(e, criteria{judged: wire.Server})); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
