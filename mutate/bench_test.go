package mutate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// bench steps an engine as the proxy does, with a clock of its own, and checks the rules that every fault must keep.
type bench struct {
	*Engine
	bearer Bearer
	t      testing.TB
	link   *Link
	clock  time.Time
}

func newBench(t testing.TB, specs ...string) *bench { return seededBench(t, 1, false, specs...) }

func seededBench(t testing.TB, seed uint64, shared bool, specs ...string) *bench {
	t.Helper()
	b := &bench{Engine: NewEngine(seed, shared), t: t, clock: time.Unix(1000, 0)}
	for _, text := range specs {
		spec, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		b.Add(spec, b.clock)
	}
	b.link = b.newLink()
	return b
}

func (b *bench) newLink() *Link {
	return &Link{Session: sessions.New("s", b.clock), Client: wire.Stdio, Server: wire.Stdio}
}

func (b *bench) sendOn(from wire.Side, stream, raw string) []Action {
	b.t.Helper()
	m := wire.Parse(raw)
	p := Packet{Message: m, From: from, Link: b.link, Stream: stream, Origin: &Origin{Event: wire.Event{Message: m}}}
	if from == wire.Client {
		p.Bearer = b.bearer
	}
	p.Call = b.link.Observe(from, stream, &m, b.clock)
	return b.checked(b.Message(p, b.clock), p.Origin)
}

func (b *bench) client(raw string) []Action { b.t.Helper(); return b.sendOn(wire.Client, "", raw) }
func (b *bench) server(raw string) []Action { b.t.Helper(); return b.sendOn(wire.Server, "", raw) }

// call sends a tools/call and its result, and returns what was done about the result.
func (b *bench) call(id int) []Action {
	b.t.Helper()
	b.client(request(id))
	return b.server(response(id))
}

func (b *bench) wait(d time.Duration) []Action {
	b.t.Helper()
	b.clock = b.clock.Add(d)
	return b.checked(b.Tick(b.clock), nil)
}

func (b *bench) checked(actions []Action, current *Origin) []Action {
	b.t.Helper()
	for _, a := range actions {
		p := a.Packet
		if len(p.Faults) == 0 && (a.Verb != Deliver || p.Origin == nil || p.Origin != current || p.Message.Raw != current.Event.Message.Raw) {
			b.t.Fatalf("a fault acted without naming itself: %+v", a)
		}
	}
	return slices.Clone(actions)
}

func (b *bench) want(actions []Action, want ...string) {
	b.t.Helper()
	if got := delivered(actions); !slices.Equal(got, want) {
		b.t.Fatalf("delivered:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func deliveries(actions []Action) (packets []Packet) {
	for _, a := range actions {
		if a.Verb == Deliver {
			packets = append(packets, a.Packet)
		}
	}
	return packets
}

func delivered(actions []Action) (raws []string) {
	for _, p := range deliveries(actions) {
		raws = append(raws, p.Message.Raw)
	}
	return raws
}

func request(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":"search","arguments":{"q":"a"}}}`, id)
}

func response(id any) string { return answer(id, fmt.Sprint("r", strings.Trim(fmt.Sprint(id), `"`))) }

func answer(id any, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":{"content":[{"type":"text","text":"%s"}]}}`, id, text)
}

func cancellation(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v}}`, id)
}
