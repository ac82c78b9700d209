package invariant_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	listed = `> {@"id":"l","method":"tools/list"}
< {@"id":"l","result":{"tools":[{"name":"a",$OBJECT,"properties":{"x":{"type":"integer"},"note":{"type":"string"}},"required":["x"]}}]}}`
	called = `> {@"id":NUMBER,$CALL,"arguments":{"x":1,"note":"k9q2z7-NUMBER"},"_meta":{"progressToken":NUMBER}}}
< {@"id":NUMBER,"result":{"content":[{"type":"text","text":"The sum of one and two is three."}]}}`
)

// repeater plays a transcript again and again, each time with another NUMBER in its messages, sessions and headers.
type repeater struct {
	checker *invariant.Checker
	seq     int64
}

func (r *repeater) play(events []wire.Event, n int) {
	number := strconv.Itoa(n)
	for _, e := range events {
		r.seq++
		e.Seq, e.Session, e.Stream = r.seq, strings.ReplaceAll(e.Session, "NUMBER", number), strings.ReplaceAll(e.Stream, "NUMBER", number)
		if strings.Contains(e.Message.Raw, "NUMBER") {
			e.Message = wire.Parse(strings.ReplaceAll(e.Message.Raw, "NUMBER", number))
		}
		if id := e.Header.Get("Mcp-Session-Id"); id != "" {
			e.Header = e.Header.Clone()
			e.Header.Set("Mcp-Session-Id", fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15))
		}
		r.checker.Observe(&e)
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

var full = flag.Bool("full", false, "run the memory test with a million calls and 100,000 sessions")

func TestMemoryIsFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("this is too slow under the race detector")
	}
	for _, c := range []struct {
		name, once, repeated string
		usual, most          int // repeats; a third of them fills every table that the case uses
	}{
		{"calls", "handshake 2025-11-25\n" + listed, called, 30_000, 1e6},
		{"cancelled calls", "handshake 2025-11-25", `> {@"id":NUMBER,"method":"ping"}` + "\n" + `> {@$N/cancelled","params":{"requestId":NUMBER}}`, 30_000, 1e6},
		{"unanswered calls", "handshake 2025-11-25", `> {@"id":NUMBER,"method":"ping"}`, 66_000, 1e6},
		{"sessions", "", "session sNUMBER\nopen stdio stdio\nhandshake 2025-11-25\n" + listed + "\nclose end", 6_000, 1e5},
		{"traced values", `header {"isolated":true}` + "\nhandshake 2025-11-25", called, 0, 1e6},
		{"HTTP sessions", "", "session sNUMBER\nconnect 2025-11-25 - - $ID\nrequest d DELETE $KNOWN\nresponse d 200\nclose deleted", 0, 1e5},
	} {
		repeats := c.usual
		if *full {
			repeats = c.most
		}
		once, repeated := parseTranscript(t, c.name, c.once), parseTranscript(t, c.name, c.repeated)
		r, start := repeater{checker: invariant.New(once.header)}, heap()
		r.play(once.events, 0)
		var warm int64
		for n := range repeats {
			r.play(repeated.events, n+1)
			if n == repeats/3 {
				warm = heap()
			}
		}
		// Tables forget half of their entries at a time, which is worth a few megabytes.
		end, slack := heap(), int64(4<<20)
		if c.usual == 0 {
			slack = 8 << 20
		}
		t.Logf("%s: %d of them leave %.1f MB", c.name, repeats, float64(end-start)/1e6)
		if repeats > 0 && end > warm+slack {
			t.Errorf("%s: the heap grew from %d to %d", c.name, warm, end)
		}
		if found := r.checker.Findings(); len(found) > 0 {
			t.Errorf("%s: %+v", c.name, found)
		}
	}
}

func TestNoMessageIsKept(t *testing.T) {
	var checkers []*invariant.Checker
	payloads := map[string]weak.Pointer[byte]{}
	for _, tr := range transcripts(t) {
		checker := invariant.New(tr.header)
		for _, e := range tr.events {
			if len(e.Message.Raw) > 16 { // smaller allocations share their memory with others
				e.Message = wire.Parse(strings.Clone(e.Message.Raw))
				payloads[fmt.Sprint(tr.name, " at ", e.Seq)] = weak.Make(unsafe.StringData(e.Message.Raw))
			}
			checker.Observe(&e)
		}
		checkers = append(checkers, checker)
	}
	runtime.GC()
	for name, payload := range payloads {
		if payload.Value() != nil {
			t.Errorf("%s is kept", name)
		}
	}
	runtime.KeepAlive(checkers)
}

func BenchmarkObserve(b *testing.B) {
	modern := strings.NewReplacer(`"_meta":{`, `"_meta":{$META,"io/clientInfo":{"name":"c","version":"1"},`, `"result":{`, `"result":{$CACHE,`,
		`"tools/list"`, `"tools/list","params":{"_meta":{$META}}`).Replace
	for name, c := range map[string][2]string{
		"legacy": {"handshake 2025-11-25\n" + listed, called},
		"modern": {modern(listed), modern(called)},
		"64 KiB": {"handshake 2025-11-25\n" + listed, strings.Replace(called, "The sum", strings.Repeat("Some long text. ", 4096), 1)},
	} {
		b.Run(name, func(b *testing.B) {
			var events []wire.Event
			size, pair := 0, parseTranscript(b, name, c[1]).events
			for n := 0; n < 10_000 && size < 32<<20; n++ {
				for _, e := range pair {
					e.Seq, e.Message = 0, wire.Parse(strings.ReplaceAll(e.Message.Raw, "NUMBER", strconv.Itoa(n)))
					events, size = append(events, e), size+len(e.Message.Raw)
				}
			}
			b.SetBytes(int64(size / len(events)))
			b.ReportAllocs()
			var checker *invariant.Checker
			for i := 0; b.Loop(); i++ {
				if i%len(events) == 0 {
					checker = judge(wire.Header{}, parseTranscript(b, name, c[0]).events)
				}
				if found := checker.Observe(&events[i%len(events)]); found != nil {
					b.Fatal(found)
				}
			}
		})
	}
}

// No order of events, whatever is in them, may make the checker fail or differ from one run to the next.
func FuzzObserve(f *testing.F) {
	var pool []wire.Event
	for _, tr := range transcripts(f) {
		pool = append(pool, tr.events...)
	}
	seeds := uint64(100)
	if testing.Short() {
		seeds = 10
	}
	for seed := range seeds {
		f.Add(seed, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":[1]}`)
	}
	f.Fuzz(func(t *testing.T, seed uint64, raw string) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := make([]wire.Event, 150)
		for i, at := 0, 0; i < len(events); i, at = i+1, at+1 {
			if i == 0 || random.IntN(4) == 0 {
				at = random.IntN(len(pool))
			}
			e := &events[i]
			*e = pool[at%len(pool)]
			e.Seq = int64(i + 1)
			switch random.IntN(20) {
			case 0:
				e.Message = wire.Parse(raw)
			case 1:
				e.Stream = pool[random.IntN(len(pool))].Stream
			case 2:
				e.From = []wire.Side{wire.Client, wire.Server, wire.Proxy, ""}[random.IntN(4)]
			case 3:
				e.Session = []string{"s2", ""}[random.IntN(2)]
			case 4:
				e.Message = wire.Parse("[" + e.Message.Raw + ",1]")
			}
		}
		if a, b := judge(wire.Header{}, events).Findings(), judge(wire.Header{}, events).Findings(); !reflect.DeepEqual(a, b) {
			t.Errorf("one run found\n%+v\nand the next\n%+v", a, b)
		}
	})
}
