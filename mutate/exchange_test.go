package mutate

import (
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (b *bench) get(l *Link) Action {
	actions := b.Exchange(Exchange{Link: l, Request: &wire.Event{Type: wire.EventHTTPRequest, Method: "GET", Stream: "h9"}}, b.clock)
	return actions[len(actions)-1]
}

func TestOnlyAnExpiredSessionRefusesExchanges(t *testing.T) {
	b := newBench(t, "expire-session times=1")
	b.link.ID = "session"
	if b.get(b.link).Verb != Deliver || b.Expired(b.link) {
		t.Error("the session expired before the fault fired")
	}
	b.want(b.client(request(1)))
	got := b.get(b.link)
	if got.Verb != Answer || got.Status != 404 || got.Packet.Stream != "h9" || !slices.Equal(got.Packet.Faults, []string{"expire-session"}) {
		t.Errorf("got %+v", got)
	}
	if !b.Expired(b.link) {
		t.Error("Expired disagrees with Exchange")
	}
	if b.get(b.newLink()).Verb != Deliver || b.get(nil).Verb != Deliver {
		t.Error("an exchange outside the session was refused")
	}
	b.Remove(1, b.clock)
	if b.get(b.link).Verb != Deliver {
		t.Error("the session stayed expired without the fault")
	}
}

func TestAFaultKeepsStateAcrossExchangesWithoutASession(t *testing.T) {
	second := &Fault{Name: "second", behaviour: behaviour{exchange: func(s *faultState, _ Exchange, p Packet) bool {
		s.counter.matches++
		if s.counter.matches == 2 {
			s.act(Action{Verb: Answer, Packet: p, Status: 401})
		}
		return s.counter.matches == 2
	}}}
	b := newBench(t)
	b.Add(Spec{fault: second}, b.clock)
	for _, want := range []Verb{Deliver, Answer, Deliver} {
		if got := b.get(nil); got.Verb != want || got.Packet.Link != nil {
			t.Errorf("got %+v, want verb %d", got, want)
		}
	}
}
