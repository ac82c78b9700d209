package mutate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestABurstIsPaddedOverSeveralSteps(t *testing.T) {
	const burst, size = 8, maxStepBytes / 2
	for _, first := range []string{"delay by=1s", "reorder window=100"} {
		b := newBench(t, first, fmt.Sprint("oversize size=", size))
		var want, got []wire.ID
		for id := range burst {
			b.want(b.call(id))
			want = append(want, wire.ID(fmt.Sprint(id)))
		}
		for range burst / 2 {
			step := deliveries(b.wait(time.Second))
			if len(step) != 2 {
				t.Fatalf("after %s, one step delivered %d messages", first, len(step))
			}
			for _, p := range step {
				got = append(got, p.Message.ID)
				if len(p.Message.Raw) != size {
					t.Errorf("after %s, a message has %d bytes", first, len(p.Message.Raw))
				}
			}
		}
		if strings.HasPrefix(first, "reorder") {
			slices.Reverse(want)
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %s, the order is %v", first, got)
		}
	}
}

func TestCopiesAreBounded(t *testing.T) {
	b := newBench(t, "duplicate copies=1000")
	if n := len(deliveries(b.server(answer(1, strings.Repeat("x", 1<<20))))); n != 1 || b.Faults()[0].Fired != 0 {
		t.Errorf("a large message was delivered %d times", n)
	}
}

func TestAStreamIsFreedWithItsLastMessage(t *testing.T) {
	b := newBench(t, "delay by=2s")
	b.sendOn(wire.Server, "a", response(1))
	b.wait(time.Second)
	b.sendOn(wire.Server, "a", response(2))
	for _, want := range [][]string{nil, {"a"}, nil} {
		b.wait(time.Second)
		var freed []string
		for _, stream := range b.Freed {
			freed = append(freed, stream)
		}
		if !slices.Equal(freed, want) {
			t.Errorf("freed %v, want %v", freed, want)
		}
	}
	if b.Holding(b.link, "", "") {
		t.Error("something is still held")
	}
}

// costSpecs has every fault, and the forms that do work of their own.
func costSpecs() []string {
	specs := []string{
		"reorder window=1000", "duplicate mark=M", "respell as=key-order", "respell as=escapes", "respell as=meta", "respell as=joined",
	}
	for _, f := range catalogue {
		specs = append(specs, strings.Replace(f.Example, "size=32MiB", "size=512KiB", 1))
	}
	for i, spec := range specs {
		words := slices.DeleteFunc(strings.Fields(spec), func(word string) bool {
			key, _, _ := strings.Cut(word, "=")
			return slices.Contains([]string{"tool", "method", "nth", "every", "times"}, key)
		})
		specs[i] = strings.Join(words, " ")
	}
	return specs
}

// BenchmarkCost runs each fault at a usual load and at ten times that. A linear fault takes about ten times as long.
func BenchmarkCost(b *testing.B) {
	for _, spec := range costSpecs() {
		for _, n := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/texts=%d", spec, n), func(b *testing.B) { benchmarkLargeMessage(b, spec, n) })
			b.Run(fmt.Sprintf("%s/calls=%d", spec, n), func(b *testing.B) { benchmarkManyCalls(b, spec, n) })
		}
	}
}

func benchmarkLargeMessage(b *testing.B, spec string, texts int) {
	list := strings.Join(slices.Repeat([]string{`{"type":"text","text":"a few words"}`}, texts), ",")
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"q":[` + list + `]}}}`
	result := `{"jsonrpc":"2.0","id":1,"result":{"content":[` + list + `]}}`
	for b.Loop() {
		e := newBench(b, spec)
		e.client(call)
		e.server(result)
		e.End(e.link, e.clock)
	}
}

func benchmarkManyCalls(b *testing.B, spec string, calls int) {
	for b.Loop() {
		e := newBench(b, spec)
		for id := range calls {
			e.sendOn(wire.Client, fmt.Sprint(id), request(id))
		}
		for id := range calls {
			e.client(cancellation(id))
			e.sendOn(wire.Server, fmt.Sprint(id), response(id))
			e.Holding(e.link, "", fmt.Sprint(id))
		}
		e.wait(time.Hour)
		e.End(e.link, e.clock)
	}
}

func TestDeferredPaddingWaitsForTheCaller(t *testing.T) {
	const size = 1 << 20
	b := newBench(t, fmt.Sprint("oversize size=", size), "delay by=1s after=3s")
	unfinished := 0
	b.DeferPadding(func() int { return unfinished })
	wantPadded := func(actions []Action, deferred bool, ids ...int) {
		t.Helper()
		got := deliveries(actions)
		if len(got) != len(ids) {
			t.Fatalf("%d messages were delivered, want %v", len(got), ids)
		}
		for i, p := range got {
			if p.Whole().Message.Raw != padded(response(ids[i]), size) || (len(p.Message.Raw) < 1000) != deferred {
				t.Errorf("message %d has %d bytes and lacks %d", ids[i], len(p.Message.Raw), p.Style.Spaces)
			}
		}
	}
	wantPadded(b.call(1), true, 1)
	unfinished = maxStepBytes
	b.want(b.call(2))
	b.want(b.wait(time.Second))
	unfinished = 0
	b.want(b.call(3))
	b.want(b.wait(0))
	wantPadded(b.wait(time.Second), true, 2, 3)
	b.want(b.wait(time.Second))
	b.want(b.call(4))
	wantPadded(b.wait(time.Second), false, 4) // a later fault gets it whole
}

func TestPaddingStaysDeferredWhenAMessageIsPaced(t *testing.T) {
	const pad = "oversize size=1MiB"
	for _, specs := range [][]string{{"throttle", pad}, {pad, "throttle"}, {"respell as=split", pad}} {
		b := newBench(t, specs...)
		b.DeferPadding(func() int { return 0 })
		got := deliveries(b.call(1))
		if len(got) != 1 || len(got[0].Faults) != 2 || len(got[0].Message.Raw) > 1000 || len(got[0].Whole().Message.Raw) != 1<<20 {
			t.Errorf("%q: the padding was made in the step, or not at all", specs)
		}
	}
}
