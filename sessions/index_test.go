package sessions

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestAnIndexAgreesWithAMap(t *testing.T) {
	t.Parallel()
	type key struct {
		id    wire.ID
		scope string
	}
	// The last four have one hash, and so must be told apart by their text.
	ids := []wire.ID{"", `"a"`, "null", `"a7"`, `"a07"`, `"a007"`, `"a0007"`}
	for n := range 300 {
		ids = append(ids, wire.ID(strconv.Itoa(n)))
	}
	scopes := []string{"", "h1", "h2"}
	random := rand.New(rand.NewPCG(1, 2))
	var x index[struct{}]
	want := map[key]*Entry[struct{}]{}
	for range 20_000 {
		k := key{ids[random.IntN(len(ids))], scopes[random.IntN(len(scopes))]}
		e := x.get(k.id, k.scope)
		if e != want[k] || x.len != len(want) {
			t.Fatalf("%v: got %p of %d, want %p of %d", k, e, x.len, want[k], len(want))
		}
		if e != nil && random.IntN(2) == 0 {
			x.remove(e)
			delete(want, k)
			continue
		}
		want[k] = &Entry[struct{}]{ID: k.id, Scope: k.scope}
		if replaced := x.put(want[k]); replaced != e {
			t.Fatalf("%v: replaced %p, want %p", k, replaced, e)
		}
		if e != nil && x.twinOf(e) != want[k] {
			t.Fatalf("%v: the replaced entry does not lead to the new one", k)
		}
	}
}

func TestAPeerCannotChooseManyIDsWithOneHash(t *testing.T) {
	t.Parallel()
	const letters = "0123456789:;<=>?@ABCDEFGHIJKLMNO"
	sharing := map[uint32]int{}
	for _, a := range letters {
		for _, b := range letters {
			for _, c := range letters {
				sharing[hashOf(wire.ID(fmt.Sprintf(`"%c%c%c"`, a, b, c)), "")]++
			}
		}
	}
	if most := slices.Max(slices.Collect(maps.Values(sharing))); most > 4 {
		t.Errorf("%d ids have one hash", most)
	}
}
