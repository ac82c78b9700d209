package mutate

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEditsKeepEveryOtherByte(t *testing.T) {
	const before = ` { "id" : 9007199254740993, "result": {"content": [ {"text":"a"},{"data":""}, {"text":"<b>"} ], "n": 1.0} }` + "\r"
	for _, c := range []struct{ spec, old, new string }{
		{"wrong-id as=next", "993", "994"},
		{"wrong-id as=type", "9007199254740993", `"9007199254740993"`},
		{"wrong-id as=null", "9007199254740993", "null"},
		{"wrong-id as=missing", ` "id" : 9007199254740993,`, ""},
		{`wrong-id as=next mark='"!'`, `993, "result": {"content": [ {"text":"a"},{"data":""}, {"text":"<b>"`, `994, "result": {"content": [ {"text":"a\"!"},{"data":""}, {"text":"<b>\"!"`},
		{"set path=result.n value=2e0", "1.0", "2e0"},
		{"set path=result.n value='a <b>'", "1.0", `"a <b>"`},
		{"set path=extra value=null", "1.0} }", `1.0} ,"extra":null}`},
		{"delete path=result.n", `, "n": 1.0`, ""},
	} {
		for _, wrap := range []func(string) string{func(s string) string { return s }, func(s string) string { return `[{"method":"n"} ,` + s + "]" }} {
			b := newBench(t, c.spec)
			b.want(b.server(wrap(before)), wrap(strings.Replace(before, c.old, c.new, 1)))
		}
	}
}

func TestNextID(t *testing.T) {
	for id, want := range map[string]string{`9`: `10`, `-1`: `0`, `"9"`: `"10"`, `"req-009"`: `"req-010"`, `"abc"`: `"mcpmitm-1010000001"`, `1.5`: `1010000001`} {
		b := newBench(t, "wrong-id as=next")
		b.want(b.server(answer(id, "x")), answer(want, "x"))
	}
}

func TestOrphanWaitsForItsAskerToGiveUp(t *testing.T) {
	b := newBench(t, "orphan by=5s mark=!")
	b.want(b.call(1))
	b.want(b.client(cancellation(9)), cancellation(9))
	b.want(b.client(cancellation(1)), answer(1, "r1!"), cancellation(1))
	b.want(b.call(2))
	b.want(b.call(3), answer(2, "r2!"))
	b.want(b.wait(5*time.Second), answer(3, "r3!"))
	b.client(request(4))
	b.client(cancellation(4))
	b.want(b.server(response(4)), answer(4, "r4!"))
}

func TestOrphanWaitsForAStream(t *testing.T) {
	b := newBench(t, "orphan")
	var readable []string
	b.link.Client, b.link.Readable, b.link.Revision = wire.HTTP, func() []string { return readable }, wire.Jul26
	b.sendOn(wire.Client, "h1", request(1))
	b.want(b.sendOn(wire.Server, "h1", response(1)))
	b.want(b.StreamClosed(b.link, "h1", b.clock))
	readable = []string{"h2"}
	b.want(b.StreamOpened(b.link, "h2", b.clock), response(1))
}

func TestReorder(t *testing.T) {
	b := newBench(t, "reorder window=3")
	b.want(b.call(1))
	b.want(b.call(2))
	b.want(b.call(3), response(3), response(2), response(1))
	b.call(4)
	b.call(5)
	b.want(b.wait(time.Second), response(5), response(4))

	b.link.Client = wire.HTTP
	b.call(6)
	b.call(7)
	b.want(b.call(8), response(8))
	b.want(b.wait(orderingGap), response(7))
	b.want(b.wait(orderingGap), response(6))
}

func TestSwapIDsAloneChangesNothing(t *testing.T) {
	b := newBench(t, "swap-ids")
	b.want(b.call(1))
	b.want(b.wait(time.Second), response(1))
}

func TestForgeUsesAnIDThatIsNotInFlight(t *testing.T) {
	b := newBench(t, "forge mark=!")
	b.client(request(10))
	b.client(request(9))
	b.want(b.server(response(10)), answer(11, "r10!"), response(10))
	b.want(b.server(response(9)), answer(11, "r9!"), response(9))
	b.want(b.call(1), answer(2, "r1!"), response(1))

	late := newBench(t)
	late.client(request(1))
	late.client(request(2))
	late.Add(b.active[0].Spec, late.clock)
	late.want(late.server(response(1)), answer(3, "r1!"), response(1))
}

func TestDuplicatedRequestIsInvisibleToItsSender(t *testing.T) {
	b := newBench(t, "timeout nth=1", "duplicate on=request")
	sent := deliveries(b.client(`{"id":1,"method":"tools/call","params":{"_meta":{"progressToken":1}}}`))
	if len(sent) != 2 || sent[1].Message.ID == "1" || strings.Contains(sent[1].Message.Raw, "progressToken") {
		t.Fatalf("sent %+v", sent)
	}
	b.want(b.server(response(sent[1].Message.ID)))
	b.want(b.server(response(1))) // the first that timeout counts
}

func TestRenameID(t *testing.T) {
	b := newBench(t, "rename-id as=large", "delay by=1s tool=search")
	id := deliveries(b.client(request(1)))[0].Message.ID
	b.want(b.client(cancellation(1)), cancellation(id))
	b.want(b.server(answer(id, "x")))
	b.want(b.wait(time.Second), answer(1, "x"))
	if b.link.Open != 0 {
		t.Error("the request is still open")
	}

	b = newBench(t, "rename-id as=string")
	b.want(b.sendOn(wire.Client, "h1", request(1)), request(`"1"`))
	id = deliveries(b.sendOn(wire.Client, "h2", request(1)))[0].Message.ID
	b.want(b.sendOn(wire.Server, "h1", answer(`"1"`, "x")), answer(1, "x"))
	b.want(b.sendOn(wire.Server, "h2", answer(id, "y")), answer(1, "y"))

	b = newBench(t, "rename-id as=zero")
	b.want(b.client(request(1)), request(0))
	b.want(b.client(request(2)), request(2))
	b.link = b.newLink()
	b.client(`{"id":0,"method":"initialize"}`)
	b.want(b.client(request(1)), request(1))
}

func TestAnAnswerInTheServersPlaceIsTreatedLikeItsOwn(t *testing.T) {
	const refusal = `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"Internal error"}}`
	for _, first := range []string{"rename-id as=large", "duplicate on=request"} {
		b := newBench(t, first, "error on=request", "delay by=1s tool=search")
		b.want(b.client(request(1)))
		b.want(b.wait(time.Second), refusal)
	}
}

func TestLateCancellation(t *testing.T) {
	b := newBench(t, "cancel as=late")
	b.want(b.client(request(1)), request(1))
	got := deliveries(b.server(response(1)))
	if len(got) != 2 || got[0].From != wire.Client || got[0].Message.Cancels() != "1" || got[1].Message.Raw != response(1) {
		t.Fatalf("got %+v", got)
	}
}

func TestMalformedIsNeverJSON(t *testing.T) {
	for _, form := range malformed.Forms {
		got := deliveries(newBench(t, "malformed as="+form.Name).call(1))
		if len(got) != 1 || got[0].Message.Kind != wire.Invalid {
			t.Errorf("%s: got %+v", form.Name, got)
		}
	}
}

func TestCorruptFollowsTheToolsSchema(t *testing.T) {
	const (
		schema = `{"type":"object","required":["a.b","absent"],"$defs":{"n":{"type":"integer","minimum":1,"exclusiveMaximum":9}},"properties":{` +
			`"a.b":{"type":["string","null"],"maxLength":2},"7":{"$ref":"#/$defs/n"},"any":{"anyOf":[{"type":"string"},{}]},` +
			`"list":{"minItems":1,"items":{"enum":[true]}},"loop":{"$ref":"#/properties/loop"}}}`
		value = `{"a.b":"x","7":5,"any":"","list":[true],"loop":1}`
	)
	edit := func(old, with string) string { return strings.Replace(value, old, with, 1) }
	for form, want := range map[string][]string{
		"missing":  {edit(`"a.b":"x",`, "")},
		"type":     {edit(`"x"`, "42"), edit("5", `"5"`), wire.Quote(human.Clip(value, 40))},
		"boundary": {edit(`"x"`, `"xxx"`), edit("5", "0"), edit("5", "9"), edit("[true]", "[]"), edit("true", `"none-of-these"`)},
	} {
		b := newBench(t, "corrupt on=request tool=t as="+form, "corrupt tool=t as="+form)
		b.client(`{"id":0,"method":"tools/list"}`)
		b.server(`{"id":0,"result":{"tools":[{"name":"t","inputSchema":` + schema + `,"outputSchema":` + schema + `}]}}`)
		var arguments, results []string
		for range 40 {
			sent := deliveries(b.client(`{"id":1,"method":"tools/call","params":{"name":"t","arguments":` + value + `}}`))[0].Message
			got := deliveries(b.server(`{"id":1,"result":{"structuredContent":` + value + `}}`))[0].Message
			arguments = append(arguments, sent.Param("arguments").Raw)
			results = append(results, strings.TrimSuffix(strings.TrimPrefix(got.Result, `{"structuredContent":`), "}"))
		}
		slices.Sort(want)
		for _, got := range [][]string{arguments, results} {
			slices.Sort(got)
			if !slices.Equal(slices.Compact(slices.Clone(got)), want) {
				t.Errorf("%s gave\n%q, want\n%q", form, slices.Compact(got), want)
			}
		}
	}
}

// These are what the first release drew, so that a saved seed still gives the same run.
func TestCorruptDrawsTheSameFromASeed(t *testing.T) {
	const (
		content = `[{"type":"text","text":"a"},{"type":"text","text":"b"}]`
		sound   = `{"jsonrpc":"2.0","id":1,"result":{"content":` + content + `,"isError":false,"structuredContent":{"a":1},"_meta":{}}}`
	)
	// A call that is sent before the handshake is answered has no revision.
	for _, revision := range append([]wire.Revision{"", "2099-01-01"}, wire.Revisions()...) {
		b := newBench(t, "corrupt method=tools/call")
		b.link.Revision = revision
		for _, edit := range []struct{ old, new string }{
			{`"type":"text","text":"b"`, `"text":"b"`},
			{`"content":` + content + ",", ""},
			{content, wire.Quote(human.Clip(content, 40))},
			{`"type":"text","text":"a"`, `"text":"a"`},
			{`"b"`, "42"},
		} {
			b.client(request(1))
			b.want(b.server(sound), strings.Replace(sound, edit.old, edit.new, 1))
		}
	}
}
