package faulttest

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// edited is the result for the tool "a", with one text replaced.
func edited(old, with string) string { return strings.Replace(result(1, "a"), old, with, 1) }

// answeredWithOneOf is answeredWith for a fault that draws among several outcomes.
func answeredWithOneOf(choices ...string) script {
	return func(r *rig, c *client) {
		c.run(call(1, "a"))
		got := r.next(c.got)
		if !strings.Contains("\n"+strings.Join(choices, "\n")+"\n", "\n"+got+"\n") {
			r.t.Fatalf("the client got %s", got)
		}
		c.works()
	}
}

func notRun(want string) script {
	return func(_ *rig, c *client) {
		c.send(call(1, "a"))
		c.gets(want)
		c.works()
	}
}

const (
	contentOfA = `[{"type":"text","text":"a"}]`
	refused    = `{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"Internal error"}}`
	ping       = `{"jsonrpc":"2.0","id":"mine","method":"ping"}`
)

var contents = map[string]script{
	"set tool=a path=result.content.0.text value=longer": answeredWith(result(1, "longer")),
	"set on=request tool=a path=params.name value=other": arrivesAs(call(1, "other"), result(1, "other")),
	"set tool=zipped path=result.content.0.text value=unzipped": func(_ *rig, c *client) {
		c.run(call(1, "zipped"))
		c.gets(result(1, "unzipped"))
	},
	"delete tool=a path=result.content":   answeredWith(edited(`"content":`+contentOfA, "")),
	"error tool=a code=-32000":            answeredWith(refused),
	"error on=request tool=a code=-32000": notRun(refused),
	"tool-error tool=a text=a":            answeredWith(edited("]", `],"isError":true`)),
	"tool-error on=request tool=a text=a": notRun(edited("]", `],"isError":true`)),
	"corrupt tool=a as=missing":           answeredWithOneOf(edited(`"content":`+contentOfA, ""), edited(`"type":"text",`, "")),
	"corrupt tool=a as=boundary":          answeredWith(edited(`"text",`, `"none-of-these",`)),
	"corrupt tool=a as=type": answeredWithOneOf(edited(contentOfA, wire.Quote(contentOfA)), edited(`"text",`, "42,"), edited(`"a"`, "42"),
		edited(strings.Trim(contentOfA, "[]"), wire.Quote(strings.Trim(contentOfA, "[]")))),
	"malformed tool=a":           answeredWith(result(1, "a")[:37]),
	"malformed tool=a as=comma":  answeredWith(edited("}}", "},}")),
	"malformed tool=a as=quotes": answeredWith(strings.ReplaceAll(result(1, "a"), `"`, "'")),
	"malformed tool=a as=utf8":   answeredWith(edited(`"a"`, "\"a\xff\"")),
	"malformed on=request tool=a as=quotes": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.serverGets(strings.ReplaceAll(call(1, "a"), `"`, "'"))
	},
	"noise tool=a text=hello": answeredWith("hello", result(1, "a")),
	"noise on=request tool=a text=hello": func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.expectCrossing(r.server.got, r.Server == wire.HTTP, "hello", call(1, "a"))
		c.gets(result(1, "a"))
	},
	"oversize tool=a size=200000": answeredWith(edited("{", "{"+strings.Repeat(" ", 200000-len(result(1, "a"))))),
	"oversize on=request tool=a size=200000": arrivesAs(
		"{"+strings.Repeat(" ", 200000-len(call(1, "a")))+call(1, "a")[1:], result(1, "a")),
	"inject tool=a value=" + logLine:          answeredWith(logLine, result(1, "a")),
	"inject tool=a as=after value=" + logLine: answeredWith(result(1, "a"), logLine),
	"inject on=request tool=a value=" + ping: func(r *rig, c *client) {
		c.send(call(1, "a"))
		r.expectCrossing(r.server.got, r.Server == wire.HTTP, ping, call(1, "a"))
		c.gets(result(1, "a"))
		c.works()
	},
}

// written is the script of a result that arrives whole, in a write that holds the texts.
func written(texts ...string) script {
	return func(r *rig, c *client) {
		answeredWith(result(1, "a"))(r, c)
		if !r.wroteAtOnce(texts...) {
			r.t.Errorf("no write held %q: %q", texts, r.noted(&r.writes))
		}
	}
}

var spellings = map[string]script{
	"respell tool=a as=key-order": answeredWith(`{"result":{"content":[{"text":"a","type":"text"}]},"id":1,"jsonrpc":"2.0"}`),
	"respell on=request tool=a as=escapes": arrivesAs(
		`{"\u006asonrpc":"\u0032.0","\u0069d":1,"\u006dethod":"\u0074ools\/call","\u0070arams":{"\u006eame":"\u0061"}}`, result(1, "a")),
	"respell tool=a as=meta":  answeredWith(edited("]", `],"_meta":{"com.example/unknown":true}`)),
	"respell tool=a as=large": answeredWith(edited("{", "{"+strings.Repeat(" ", 70000-len(result(1, "a"))))),
	"respell on=notification as=split": func(r *rig, c *client) {
		c.run(call(1, "log"))
		c.gets(logLine, result(1, "log"))
		if r.wroteAtOnce("é") {
			r.t.Error("the character was not split")
		}
	},
	"respell on=request tool=a as=split": answeredWith(result(1, "a")),
	"respell on=notification as=joined": func(r *rig, c *client) {
		// A busy machine may take longer over the second message than the first one waits.
		for id := 1; !r.wroteAtOnce(logLine, `"result"`); id++ {
			c.run(call(id, "log"))
			c.gets(logLine, result(id, "log"))
			if id == 50 {
				r.t.Fatal("they never came in one write")
			}
		}
	},
	"respell tool=a as=crlf":            written(result(1, "a") + "\r\n"),
	"respell on=request tool=a as=crlf": arrivesAs(call(1, "a")+"\r", result(1, "a")),
	"respell tool=a as=stream":          written("data: " + result(1, "a") + "\n\n"),
	"respell tool=a as=comment":         written(": comment\n\n", result(1, "a")),
	"respell tool=a as=primed":          written("-primed\ndata:\n\n", result(1, "a")),
	"respell tool=a as=multiline":       written("data: {\ndata: "),
	"respell tool=a as=unnamed": func(r *rig, c *client) {
		written("data: "+result(1, "a"))(r, c)
		if r.wroteAtOnce("event:", result(1, "a")) {
			r.t.Error("the event has a name")
		}
	},
}
