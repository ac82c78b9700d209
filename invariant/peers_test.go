package invariant_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// soundPeer keeps every rule whatever it is given. It is the common part of a client and a server.
type soundPeer struct {
	conn proxy.Conn
	work sync.WaitGroup
	gone chan struct{}

	mu                sync.Mutex
	asked, complaints int
	waiting           map[wire.ID]chan wire.Message
	running           map[wire.ID]chan struct{} // closed by a cancellation
}

func newSoundPeer(conn proxy.Conn) *soundPeer {
	return &soundPeer{conn: conn, gone: make(chan struct{}), waiting: map[wire.ID]chan wire.Message{}, running: map[wire.ID]chan struct{}{}}
}

func (p *soundPeer) send(format string, args ...any) {
	_ = p.conn.Write([]byte(fmt.Sprintf(shorthand.Replace(format), args...))) // a fault may have closed the connection
}

// serve reads until the end. It refuses what is malformed, drops strays, and gives requests to handle.
func (p *soundPeer) serve(handle func(m wire.Message, cancelled <-chan struct{})) {
	defer p.work.Wait()
	defer close(p.gone)
	for {
		raw, err := p.conn.Read()
		if err != nil {
			return
		}
		m := wire.Parse(string(raw))
		p.mu.Lock()
		switch id := m.ID.Key(); {
		case m.Kind == wire.Invalid || m.Kind == wire.Request && !id.IsString() && !id.IsInteger():
			p.complaints++
			if p.complaints < 20 { // or two peers could trade mangled complaints for ever
				p.work.Go(func() { p.send(`{@"id":null,"error":{"code":-32700,"message":"unreadable"}}`) })
			}
		case m.Kind == wire.Request:
			cancelled := make(chan struct{})
			p.running[id] = cancelled
			p.work.Go(func() { handle(m, cancelled) })
		case m.Kind == wire.Response && p.waiting[id] != nil:
			p.waiting[id] <- m
			delete(p.waiting, id)
		case p.running[m.Cancels().Key()] != nil:
			close(p.running[m.Cancels().Key()])
			delete(p.running, m.Cancels().Key())
		}
		p.mu.Unlock()
	}
}

// ask makes a request, in whose params %[1]s is its id. It returns the result, or "" after an error or a timeout.
func (p *soundPeer) ask(method, params string, patience time.Duration, reason string) string {
	reply := make(chan wire.Message, 1)
	p.mu.Lock()
	p.asked++
	id := wire.ID(fmt.Sprint(p.asked))
	p.waiting[id] = reply
	p.mu.Unlock()
	p.send(`{@"id":%[1]s,"method":%[2]q,"params":{`+params+`}}`, id, method)
	select {
	case m := <-reply:
		return m.Result
	case <-p.gone:
	case <-time.After(patience):
		if method != "initialize" {
			p.send(`{@$N/cancelled","params":{"requestId":%s,"reason":%q}}`, id, reason)
		}
	}
	return ""
}

func soundServer(conn proxy.Conn) {
	defer conn.Close()
	p := newSoundPeer(conn)
	p.serve(func(m wire.Message, cancelled <-chan struct{}) {
		done, modern := "", m.Revision() == wire.Jul26
		if modern {
			done = "$CACHE,"
		}
		switch m.Method {
		case "initialize":
			p.send(`{@"id":%s,"result":{"protocolVersion":%s,"capabilities":%s,"serverInfo":{"name":"s","version":"1"}}}`,
				m.ID, m.Param("protocolVersion").Raw, allCapabilities)
		case "tools/list":
			p.send(`{@"id":%s,"result":{`+done+`"tools":[{"name":"a",$OBJECT},"outputSchema":{"type":"object","required":["n"]}}]}}`, m.ID)
		case "subscriptions/listen":
			p.send(`{@$N/subscriptions/acknowledged","params":{"notifications":{},"_meta":{$SUB:%s}}}`, m.ID)
			if m.Param("notifications.toolsListChanged").Type == gjson.True {
				p.send(`{@$N/tools/list_changed","params":{"_meta":{$SUB:%s}}}`, m.ID)
			}
		case "tools/call":
			for step := range 2 {
				select {
				case <-cancelled:
					return
				case <-time.After(time.Duration(m.Param("arguments.ms").Int()%200) * time.Millisecond):
				}
				if token := wire.ID(m.Param("_meta.progressToken").Raw); token.IsInteger() || token.IsString() {
					p.send(`{@$N/progress","params":{"progressToken":%s,"progress":%d}}`, token, step)
				}
			}
			asks := m.Param("arguments.ask").Bool()
			if asks && modern && !m.Param("requestState").Exists() {
				p.send(`{@"id":%s,"result":{"resultType":"input_required","requestState":"s"}}`, m.ID)
				return
			} else if asks && m.Param("arguments.legacy").Bool() && !modern {
				p.ask("roots/list", `"_meta":{"progressToken":%[1]s}`, 10*time.Second, "timeout")
			}
			p.send(`{@"id":%s,"result":{`+done+`"content":[{"type":"text","text":"t"}],"structuredContent":{"n":1}}}`, m.ID)
		default:
			p.send(`{@"id":%s,"error":{"code":-32602,"message":"no"}}`, m.ID)
		}
	})
}

// soundClient holds a conversation that the seed chooses.
func soundClient(conn proxy.Conn, revision wire.Revision, random *rand.Rand) {
	const patience = 5 * time.Second
	p, meta := newSoundPeer(conn), `"_meta":{"progressToken":%[1]s}`
	var reader, calls sync.WaitGroup
	defer reader.Wait()
	defer conn.Close()
	reader.Go(func() {
		p.serve(func(m wire.Message, _ <-chan struct{}) {
			if m.Method == "roots/list" {
				p.send(`{@"id":%s,"result":{"roots":[]}}`, m.ID)
			} else {
				p.send(`{@"id":%s,"error":{"code":-32601,"message":"no"}}`, m.ID)
			}
		})
	})
	if revision == wire.Jul26 {
		meta = `"_meta":{$META,"progressToken":%[1]s}`
		calls.Go(func() {
			p.ask("subscriptions/listen", `"notifications":{"toolsListChanged":true},`+meta, time.Second, "done")
		})
	} else {
		hello := fmt.Sprintf(`"protocolVersion":%q,"capabilities":{"roots":{}},"clientInfo":{"name":"c","version":"1"}`, revision)
		if p.ask("initialize", hello, patience, "") == "" {
			return
		}
		p.send(`{@$N/initialized"}`)
	}
	p.ask("tools/list", meta, patience, "timeout")
	for range 3 + random.IntN(6) {
		wait, reason := patience, "timeout"
		if random.IntN(4) == 0 {
			wait, reason = time.Duration(random.IntN(200))*time.Millisecond, "the user left"
		}
		params := fmt.Sprintf(`"name":"a","arguments":{"ms":%d,"ask":%v,"legacy":%v},`, random.IntN(200), random.IntN(3) == 0, revision != wire.Jul26) + meta
		calls.Go(func() {
			result := gjson.Parse(p.ask("tools/call", params, wait, reason))
			if state := result.Get("requestState"); result.Get("resultType").Str == "input_required" && state.Type == gjson.String {
				p.ask("tools/call", `"requestState":`+state.Raw+","+params, patience, "timeout")
			}
		})
		time.Sleep(time.Duration(random.IntN(150)) * time.Millisecond)
	}
	calls.Wait()
	time.Sleep(time.Duration(random.IntN(4)) * time.Second)
}
