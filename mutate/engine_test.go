package mutate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// dropped makes n calls, a second apart, and returns the numbers of those whose results did not arrive.
func (b *bench) dropped(n int) (lost []int) {
	for id := 1; id <= n; id++ {
		if len(delivered(b.call(id))) == 0 {
			lost = append(lost, id)
		}
		b.wait(time.Second)
	}
	return lost
}

func TestSelectors(t *testing.T) {
	all := []int{1, 2, 3, 4, 5}
	for selectors, want := range map[string][]int{
		"":                             all,
		"nth=3":                        {3},
		"every=2":                      {2, 4},
		"every=2 times=1":              {2},
		"after=3s":                     {4, 5},
		"after=2 nth=1":                {3},
		"chance=0":                     nil,
		"chance=100%":                  all,
		"method=*call tool=s*r*h":      all,
		"method=tools":                 nil,
		"tool=search*h":                nil,
		"from=client":                  nil,
		"on=notification":              nil,
		"where=id==4":                  {4},
		"where=id==4.0":                {4},
		"where=id==4 where=jsonrpc==1": nil,
		`where='result.content.#(type=="text").text==r2'`:      {2},
		`where='result.content.0.text=="r2"'`:                  {2},
		`where=result.content==[{"type":"text", "text":"r5"}]`: {5},
	} {
		if got := newBench(t, "drop "+selectors).dropped(5); !slices.Equal(got, want) {
			t.Errorf("drop %s: lost %v, want %v", selectors, got, want)
		}
	}
}

func TestHandshakeIsSparedUnlessNamed(t *testing.T) {
	for spec, want := range map[string]int{"drop": 1, "drop method=*": 1, "drop method=init*": 1, "drop method=initialize": 0} {
		b := newBench(t, spec)
		b.client(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`)
		if got := delivered(b.server(response(0))); len(got) != want {
			t.Errorf("%s delivered %q", spec, got)
		}
	}
}

func TestCountersAndTimesAcrossSessions(t *testing.T) {
	for _, c := range []struct {
		spec   string
		shared bool
		want   string
	}{{"drop nth=2", false, "[2] [2]"}, {"drop nth=2 times=1", false, "[2] []"}, {"drop nth=4", true, "[] [1]"}} {
		b := seededBench(t, 1, c.shared, c.spec)
		first := b.dropped(3)
		b.End(b.link, b.clock)
		b.link = b.newLink()
		if got := fmt.Sprint(first, b.dropped(3)); got != c.want {
			t.Errorf("%+v: lost %s", c, got)
		}
	}
}

func TestSeedAloneDecides(t *testing.T) {
	alone := seededBench(t, 7, false, "drop chance=0.3 tool=search").dropped(200)
	if len(alone) < 40 || len(alone) > 80 {
		t.Errorf("chance=0.3 dropped %d of 200", len(alone))
	}
	if slices.Equal(alone, seededBench(t, 8, false, "drop chance=0.3 tool=search").dropped(200)) {
		t.Error("another seed gave the same faults")
	}
	b := seededBench(t, 7, false, "drop tool=search chance=0.3")
	mine, other := b.newLink(), b.link
	var crowded []int
	for id := 1; id <= 200; id++ {
		b.link = other
		b.dropped(id % 3)
		b.link = mine
		if len(delivered(b.call(id))) == 0 {
			crowded = append(crowded, id)
		}
	}
	if !slices.Equal(alone, crowded) {
		t.Errorf("alone it lost %v, and beside another session %v", alone, crowded)
	}
}

func TestFaultsComposeInOrder(t *testing.T) {
	b := newBench(t, "duplicate", "wrong-id as=next nth=2", "delay by=1s nth=1")
	b.want(b.call(1), answer(2, "r1"))
	late := b.wait(time.Second)
	b.want(late, response(1))
	if got := deliveries(late)[0].Faults; !slices.Equal(got, []string{"duplicate", "delay"}) {
		t.Errorf("faults: %v", got)
	}

	b = newBench(t, "malformed as=comma", "set path=a value=1", "delay by=1s tool=search")
	b.want(b.call(1))
	b.want(b.wait(time.Second), strings.TrimSuffix(response(1), "}")+",}")
}

func TestDrainKeepsDelaysAndReleasesTheRest(t *testing.T) {
	b := newBench(t, "delay by=1s nth=1", "hold")
	b.call(1)
	b.call(2)
	b.want(b.Drain(b.link, wire.Client, b.clock))
	b.want(b.Drain(b.link, wire.Server, b.clock), response(2))
	if at, ok := b.Next(); !ok || at.Sub(b.clock) != time.Second || !b.Holding(b.link, wire.Server, "") {
		t.Fatal("the delay lost its timer")
	}
	b.want(b.wait(time.Second), response(1))
}

func TestRemoveReleasesAndKeepsItsPromises(t *testing.T) {
	b := newBench(t, "rename-id", "hold")
	b.client(request(1))
	b.client(request(2))
	b.want(b.server(response(`"1"`)))
	actions, _ := b.Remove(2, b.clock)
	b.want(actions, response(1))
	if _, ok := b.Remove(1, b.clock); !ok || len(b.Faults()) != 0 || b.Idle() {
		t.Fatal("a removed fault must be hidden, and busy until its requests are answered")
	}
	b.want(b.server(response(`"2"`)), response(2))
	if _, ok := b.Remove(1, b.clock); ok || !b.Idle() {
		t.Fatal("the fault is still there")
	}
}

func TestRelease(t *testing.T) {
	b := newBench(t, "hold", "wrong-id as=null")
	b.call(1)
	b.call(2)
	if _, err := b.Release(1, "{", false, b.clock); err == nil || len(b.Held()) != 2 {
		t.Fatal("a broken edit must leave the message held")
	}
	actions, _ := b.Release(1, answer(1, "edited")+"\n", false, b.clock)
	b.want(actions, answer("null", "edited"))
	actions, _ = b.Release(2, "", true, b.clock)
	b.want(actions)
	if _, err := b.Release(2, "", false, b.clock); err == nil {
		t.Fatal("a message was released twice")
	}
}

func TestWhatIsHeldIsBounded(t *testing.T) {
	b := newBench(t, "hold on=notification")
	note := func(i int) string { return fmt.Sprintf(`{"method":"n%d"}`, i) }
	for i := range maxHeld {
		b.want(b.server(note(i)))
	}
	b.want(b.server(note(maxHeld)), note(0))
	b.heldBytes += maxHeldBytes
	b.link = b.newLink()
	b.want(b.server(note(1)), note(1))
	if got := b.Faults()[0].Early; got != 2 {
		t.Errorf("%d early releases are reported, want 2", got)
	}
}

func TestUnfired(t *testing.T) {
	b := newBench(t, "drop tool=serach", "drop nth=9", "delete path=nothing", "drop")
	b.call(1)
	const seen = "; methods seen: tools/call; tools seen: search"
	want := []string{
		`fault "drop tool=serach" never fired: no response from the server matched` + seen,
		`fault "drop nth=9" never fired: 1 message matched, and none was chosen` + seen,
		`fault "delete path=nothing" never fired: it could not act on the 1 message that it chose (see mcpmitm explain delete)` + seen,
	}
	if got := b.Unfired(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHoldingFaultsLoseNothing(t *testing.T) {
	specs := rapid.SampledFrom([]string{"delay by=1s jitter=1s", "orphan", "orphan by=1s", "reorder window=3", "hold", "swap-ids", "respell as=joined"})
	rapid.Check(t, func(r *rapid.T) {
		var chain []string
		for _, spec := range rapid.SliceOfN(specs, 1, 4).Draw(r, "faults") {
			chain = append(chain, spec+" chance=0.6")
		}
		b := seededBench(t, rapid.Uint64().Draw(r, "seed"), false, chain...)
		b.link.Client = rapid.SampledFrom([]wire.Transport{wire.Stdio, wire.HTTP}).Draw(r, "client")
		var got []string
		calls := rapid.IntRange(1, 12).Draw(r, "calls")
		for id := range calls {
			got = append(got, delivered(b.call(id))...)
			got = append(got, delivered(b.wait(time.Duration(rapid.IntRange(0, 700).Draw(r, "ms"))*time.Millisecond))...)
		}
		if rapid.Bool().Draw(r, "drain") {
			got = append(got, delivered(b.Drain(b.link, wire.Server, b.clock))...)
			for _, ok := b.Next(); ok; _, ok = b.Next() {
				got = append(got, delivered(b.wait(time.Second))...)
			}
		} else {
			got = append(got, delivered(b.End(b.link, b.clock))...)
		}
		for id := range calls {
			if n := strings.Count(strings.Join(got, ""), fmt.Sprintf(`"r%d"`, id)); n != 1 {
				r.Fatalf("result %d arrived %d times", id, n)
			}
		}
		if b.heldBytes != 0 || len(b.Held()) != 0 || len(b.timers) != 0 {
			r.Fatal("something is still held")
		}
	})
}
