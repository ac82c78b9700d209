package invariant_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// generated writes the transcript of a session, step by step.
type generated struct {
	*rand.Rand
	text      strings.Builder
	revision  wire.Revision
	onHTTP    bool
	replayed  bool   // mcpmitm plays the server
	sessionID string // the header, once the server has issued one
	id        int    // of the latest request, and of its stream
}

func pick[T any](g *generated, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generated) line(format string, args ...any) { fmt.Fprintf(&g.text, format+"\n", args...) }

func (g *generated) isModern() bool { return g.revision.Has(wire.Stateless) }

// post begins a message of the client's.
func (g *generated) post(method string) (arrow string) {
	g.id++
	if !g.onHTTP {
		return ">"
	}
	headers := "$POST $V=" + string(g.revision) + " " + g.sessionID
	if g.isModern() {
		headers = "$MODERN=" + method
	}
	if g.isModern() && method == "tools/call" {
		headers += " Mcp-Name=a"
	}
	g.line("request p%d %s", g.id, headers)
	return fmt.Sprint(">p", g.id)
}

func (g *generated) ask(method, params string) {
	arrow := g.post(method)
	if g.isModern() {
		params = strings.TrimPrefix(params+`,"_meta":{$META}`, ",")
	}
	g.line(`%s {@"id":%d,"method":%q,"params":{%s}}`, arrow, g.id, method, params)
}

func (g *generated) notify(name, params string) {
	g.line(`%s {@$N/%s","params":{%s}}`, g.post("notifications/"+name), name, params)
	if g.onHTTP {
		g.line("response p%d 202\nend server p%[1]d", g.id)
	}
}

func (g *generated) answer(body string) {
	if g.onHTTP {
		g.line("response p%d %s %s\n<p%[1]d {@\"id\":%[1]d,%[4]s}\nend server p%[1]d", g.id, pick(g, "$JSON", "$SSE"), g.sessionID, body)
	} else {
		g.line(`< {@"id":%d,%s}`, g.id, body)
	}
}

func (g *generated) result(members string) {
	if g.isModern() {
		members += ",$CACHE"
	}
	g.answer(`"result":{` + members + "}")
}

func (g *generated) refuse(head string) { g.line("response p%d %s\nend server p%[1]d", g.id, head) }

func (g *generated) open() {
	transport, own := "stdio", ""
	if g.onHTTP {
		transport = "http"
	}
	if g.replayed {
		own = "server"
	}
	g.line("open %s %[1]s %s", transport, own)
}

func (g *generated) askHandshake() {
	if g.isModern() {
		g.ask("server/discover", "")
		return
	}
	g.ask("initialize", fmt.Sprintf(`"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"c","version":"1"}`, g.revision))
}

func (g *generated) handshake() {
	if !g.onHTTP && !g.isModern() && g.IntN(2) == 0 {
		g.line(`> {@"id":"d","method":"server/discover","params":{"_meta":{$META}}}`)
		g.line(`< {@"id":"d","error":{"code":-32601,"message":"Method not found"}}`)
	}
	g.askHandshake()
	if g.isModern() {
		g.result(`"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}`)
		return
	}
	if g.onHTTP {
		g.sessionID = "$S=$ID"
	}
	g.result(fmt.Sprintf(`"protocolVersion":%q,"capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}`, g.revision))
	g.notify("initialized", "")
}

func (g *generated) list(tools string) {
	g.ask("tools/list", "")
	g.result(`"tools":[` + tools + "]")
}

func (g *generated) call() { g.ask("tools/call", `"name":"a"`) }

// work is a healthy session without its end, in which calls may be slow.
func (g *generated) work(calls int) {
	g.handshake()
	g.list(`{"name":"a",$OBJECT}}`)
	for range calls {
		g.call()
		g.line("wait %s", pick(g, "1ms", "3s", "20s", "90s"))
		g.result(`"content":[]`)
	}
}

func (g *generated) workAndCall() {
	g.work(g.IntN(4))
	g.call()
}

// leave ends the session in one of the ways in which a client does.
func (g *generated) leave() {
	if g.onHTTP {
		g.line("close shutdown")
	} else {
		g.line("end client\nend server\nexit 0\nclose end")
	}
}

func (g *generated) die() {
	g.line("%s\nend server\nexit %s\nclose end", pick(g, "", "stderr Error: boom"), pick(g, "0", "1", "127", "139 SIGSEGV"))
}

func (g *generated) cut(side wire.Side, text string) {
	g.line(`event {"type":"stream.close","stream":"p%d","from":%q,"reason":"cut","text":%q}`, g.id, side, text)
}

func (g *generated) drop() {
	g.line("wait %s", pick(g, "61s", "5m"))
	if g.onHTTP {
		g.line("end client p%d", g.id)
	}
}

// breakage is one way in which a session does not work.
type breakage struct {
	fits func(*generated) bool
	play func(*generated)
	dies bool // it ends with the server, and not by the client's leaving
}

func anywhere(*generated) bool      { return true }
func onStdio(g *generated) bool     { return !g.onHTTP }
func onHTTP(g *generated) bool      { return g.onHTTP }
func withSession(g *generated) bool { return g.onHTTP && !g.isModern() }

var breakages = map[string]breakage{
	"the server cannot be started": {fits: onStdio, play: func(g *generated) {
		g.line(`event {"type":"start.failed","text":"not found"}`)
	}},
	"the server ends before the handshake": {fits: onStdio, dies: true, play: (*generated).askHandshake},
	"the server ends during a call":        {fits: onStdio, dies: true, play: (*generated).workAndCall},
	"the connection is cut during a call": {fits: onHTTP, play: func(g *generated) {
		g.workAndCall()
		g.cut(wire.Server, "unexpected EOF")
	}},
	"the server cannot be reached": {fits: onHTTP, play: func(g *generated) {
		g.askHandshake()
		g.cut(wire.Proxy, pick(g, "connection refused", "lookup a.invalid: no such host", "tls: failed to verify certificate"))
	}},
	"something else answers": {fits: onHTTP, play: func(g *generated) {
		g.askHandshake()
		g.refuse(pick(g, "404", "405", "407", "502", "200 Content-Type=text/html"))
	}},
	"the handshake is refused": {fits: anywhere, play: func(g *generated) {
		g.askHandshake()
		code := wire.CodeInvalidParams
		if g.isModern() {
			code = wire.CodeUnsupportedVersion // any other marks an older server, to which a client may fall back in a new process
		}
		g.answer(fmt.Sprintf(`"error":{"code":%d,"message":"no","data":{"supported":["2099-01-01"],"requested":%q}}`, code, g.revision))
	}},
	"the start hangs": {fits: anywhere, play: func(g *generated) {
		g.askHandshake()
		g.drop()
	}},
	"a call hangs": {fits: anywhere, play: func(g *generated) {
		g.workAndCall()
		g.drop()
	}},
	"a call times out": {fits: func(g *generated) bool { return onStdio(g) || withSession(g) }, play: func(g *generated) {
		g.workAndCall()
		g.line("wait %s", pick(g, "5s", "60s"))
		g.notify("cancelled", fmt.Sprintf(`"requestId":%d,"reason":"Request timed out"`, g.id))
	}},
	"the server loses the session": {fits: withSession, play: func(g *generated) {
		g.workAndCall()
		g.refuse("404")
	}},
	"the list of tools is empty": {fits: anywhere, play: func(g *generated) {
		g.handshake()
		g.list("")
	}},
	"the list of tools fails": {fits: anywhere, play: func(g *generated) {
		g.handshake()
		g.ask("tools/list", "")
		g.answer(`"error":{"code":-32603,"message":"boom"}`)
	}},
	"the list of tools is never asked for": {fits: anywhere, play: (*generated).handshake},
	"a tool has a bad definition": {fits: anywhere, play: func(g *generated) {
		g.handshake()
		g.list(`{"name":"a",$OBJECT}},{"name":"b","inputSchema":{"type":"string"}}`)
	}},
	"a replay misses": {fits: func(g *generated) bool { return g.replayed }, play: func(g *generated) {
		g.workAndCall()
		g.answer(`"error":{"code":-32603,"message":"mcpmitm replay: no match","data":{"miss":true}}`)
	}},
}

func generate(seed uint64) *generated {
	g := &generated{Rand: rand.New(rand.NewPCG(seed, 0))}
	g.revision = pick(g, wire.Nov24, wire.Mar25, wire.Jun25, wire.Nov25, wire.Jul26)
	g.onHTTP = g.revision != wire.Nov24 && g.IntN(2) == 0
	return g
}

const generatedSeeds = 40

func TestGeneratedHealthySessionsAreSilent(t *testing.T) {
	for seed := range uint64(generatedSeeds) {
		g := generate(seed)
		g.open()
		g.work(1 + g.IntN(4))
		g.leave()
		tr := parseTranscript(t, "healthy", g.text.String())
		checker := judge(tr.header, tr.events)
		accounts, remarks := checker.Accounts(), append(checker.Findings(), checker.Advice()...)
		if len(remarks) > 0 || len(accounts) != 1 || accounts[0].Outcome != wire.OutcomeWorked {
			t.Fatalf("seed %d: %s\n%+v\n%s", seed, accounts, remarks, &g.text)
		}
	}
}

func TestGeneratedBrokenSessionsAreNeverSaidToWork(t *testing.T) {
	for name, b := range breakages {
		t.Run(name, func(t *testing.T) {
			played := 0
			for seed := range uint64(generatedSeeds) {
				g := generate(seed)
				g.replayed = name == "a replay misses"
				if !b.fits(g) {
					continue
				}
				played++
				g.open()
				b.play(g)
				if b.dies {
					g.die()
				} else {
					g.leave()
				}
				tr := parseTranscript(t, name, g.text.String())
				checker := judge(tr.header, tr.events)
				account := checker.Accounts()[0]
				if !tellsOfBreakage(name, account, len(checker.Findings())+len(checker.Advice())) {
					t.Fatalf("seed %d: %s\n%+v\n%s", seed, account, checker.Findings(), &g.text)
				}
			}
			if played < 5 {
				t.Errorf("only %d sessions were broken in this way", played)
			}
		})
	}
}

// tellsOfBreakage demands that a check explains it, and an outcome for which no summary says "no findings".
func tellsOfBreakage(name string, account wire.Account, remarks int) bool {
	switch name {
	case "the list of tools is never asked for": // a health check looks the same
		return account.Outcome == wire.OutcomeUnused
	case "a tool has a bad definition": // some clients put up with it
		return account.Outcome == wire.OutcomeFlawed && remarks > 0
	}
	return account.Outcome == wire.OutcomeFailed && account.Check != "" && remarks > 0
}
