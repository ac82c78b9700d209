package sessions

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The ledger must agree with a plain list that is searched by the rule in Find's comment.
func TestLedgerAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var ledger Ledger[int]
	var list []*Entry[int]
	for step := range 5000 {
		id, stream := wire.ID(fmt.Sprint(random.IntN(3))), fmt.Sprint("h", random.IntN(3))
		var want *Entry[int]
		for _, e := range list {
			if e.ID == id && (want == nil || e.rank(stream) > want.rank(stream)) {
				want = e
			}
		}
		if got := ledger.Find(id, "", stream); got != want {
			t.Fatalf("step %d: found %+v, want %+v", step, got, want)
		}
		switch action := random.IntN(5); {
		case action < 2 || want == nil:
			list = append(list, &Entry[int]{ID: id, Stream: stream, Note: step})
			ledger.Enter(list[len(list)-1])
		case action == 2:
			ledger.Cancel(want)
		default:
			if got := ledger.Take(id.Retyped(), "", stream); got != want {
				t.Fatalf("step %d: took %+v, want %+v", step, got, want)
			}
			ledger.Remove(want)
			list = slices.DeleteFunc(list, func(e *Entry[int]) bool { return e == want })
		}
		open := slices.DeleteFunc(slices.Clone(list), (*Entry[int]).IsCancelled)
		if !slices.Equal(slices.Collect(ledger.Open()), open) || ledger.Len() != len(open) {
			t.Fatalf("step %d: %d are open, want %d", step, ledger.Len(), len(open))
		}
	}
}

func TestLedgerGivesUpTheOldestAtItsLimits(t *testing.T) {
	ledger := Ledger[int]{MaxOpen: 2, MaxCancelled: 1}
	enter := func(id wire.ID) *Entry[int] {
		e := &Entry[int]{ID: id, Token: id}
		ledger.Enter(e)
		return e
	}
	ledger.Cancel(enter("1"))
	if ledger.Lost || ledger.Find("1", "", "") == nil {
		t.Error("a cancelled request is not kept for its late answer")
	}
	ledger.Cancel(enter("2"))
	for _, id := range []wire.ID{"3", "4", "5"} {
		enter(id)
	}
	for id, known := range map[wire.ID]bool{"1": false, "2": true, "3": false, "4": true, "5": true} {
		if (ledger.Find(id, "", "") != nil) != known || (ledger.FindToken(id, "") != nil) != known {
			t.Errorf("request %s: want known to be %v", id, known)
		}
	}
	if !ledger.Lost || ledger.Oldest().ID != "4" {
		t.Errorf("lost %v, oldest %s", ledger.Lost, ledger.Oldest().ID)
	}
}

func TestPairingACallAllocatesOnce(t *testing.T) {
	s := New("s1", time.Time{})
	request, response := wire.Parse(`{"id":1,"method":"ping"}`), wire.Parse(`{"id":1,"result":{}}`)
	allocations := testing.AllocsPerRun(100, func() {
		s.Observe(wire.Client, "", &request, time.Time{})
		s.Observe(wire.Server, "", &response, time.Time{})
	})
	if allocations != 1 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestManyCallersMayShareAnID(t *testing.T) {
	s := New("s1", time.Time{})
	var calls []*Call
	for i := range 3 * maxTwins {
		calls = append(calls, observe(s, wire.Client, fmt.Sprint("h", i), `{"id":1,"method":"ping"}`))
	}
	s.Abandon(calls[1])
	s.Abandon(calls[1])
	New("other", time.Time{}).Abandon(calls[0])
	if got := observe(s, wire.Server, "h0", `{"id":1,"result":{}}`); got != calls[0] || s.Open != len(calls)-2 {
		t.Errorf("the first caller's answer went to %+v, and %d are open", got, s.Open)
	}
}
