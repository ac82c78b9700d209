package diagram

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (s *script) partTitles(seq int64) string {
	var titles []string
	for _, part := range s.Detail(seq).Parts {
		if part.Current {
			part.Title += "*"
		}
		titles = append(titles, part.Title)
	}
	return strings.Join(titles, ", ")
}

func TestTheModelsRowsGoWithTheirCall(t *testing.T) {
	var s script
	add := func(kind wire.EventType, m wire.Model) int64 { return s.add(wire.Event{Type: kind, Model: &m}) }
	offered := add(wire.EventModelOffer, wire.Model{Tools: []wire.OfferedTool{{Name: "x_a", Tool: "a", Schema: "{REDACTED"}}})
	add(wire.EventModelCall, wire.Model{Call: "1", Tool: "a", As: "x_a", Arguments: "{}"})
	ignored := add(wire.EventModelCall, wire.Model{Call: "2", Tool: "b", As: "x_b", Arguments: "{}"})
	s.send(wire.Client, call(1, "a"))
	s.send(wire.Server, `{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":"no"}}`)
	retry := s.send(wire.Client, call(2, "a"))
	s.send(wire.Server, answer(2, "yes"))
	told := add(wire.EventModelResult, wire.Model{Call: "1", Tool: "a", Told: strings.Repeat("long ", 99) + "Needle", Media: []string{"image/png"}})
	add(wire.EventModelResult, wire.Model{Call: "2", Tool: "b", Told: "unknown tool", Failed: true})
	stray := add(wire.EventModelResult, wire.Model{Call: "3"})

	s.want(t, Filter{Tool: "b"}, "b() -> : |", "<- b() [error] : |")
	s.want(t, Filter{Text: "needle"}, "<- a() [image/png] : |")
	s.want(t, Filter{Session: "s2"}, "<- offers 1 tool : |", "b() -> : |", "<- b() [error] : |", "<- tools/call : |")
	for seq, want := range map[int64]string{
		offered: "Offered to the model*",
		ignored: "Asked by the model*, Told to the model",
		retry:   "Asked by the model, Request*, Response, Told to the model, Offered to the model",
		told:    "Asked by the model, Request, Response, Told to the model*, Offered to the model",
		stray:   "Told to the model*",
	} {
		if got := s.partTitles(seq); got != want {
			t.Errorf("event %d is shown with %s, want %s", seq, got, want)
		}
	}
	if got := s.Detail(offered).Parts[0].Body.Text; got != `[{"name":"x_a","schema":"{REDACTED"}]` {
		t.Errorf("the offer is %s", got)
	}
}
