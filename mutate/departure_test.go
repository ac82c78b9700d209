package mutate

import "testing"

func TestAHeldMessageKnowsThatItsCallerHasCancelled(t *testing.T) {
	for _, on := range []string{"request", "response"} {
		b := newBench(t, "hold on="+on)
		for id := 1; id <= 2; id++ {
			b.client(request(id))
			if on == "response" {
				b.server(response(id))
			}
		}
		b.server(cancellation(1)) // of a request of the server's own
		b.client(cancellation(2))
		if held := b.Held(); len(held) != 2 || held[0].Caller != "" || held[1].Caller != "cancelled" {
			t.Errorf("on=%s: %+v", on, held)
		}
	}
}
