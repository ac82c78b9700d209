package gauntlet

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// place is a kind of message that the judged side receives. A fault is tried on the first message of each.
type place struct {
	on           wire.Kind
	method, tool string

	first      *message      // in a clean run
	nth        int           // its number there among the messages of its kind and method
	rest       time.Duration // from there to the end of a clean run
	overlapped bool          // its request was open together with another
}

func placeOf(m *message) place {
	p := place{on: m.Message.Kind, method: m.Message.Method, first: m}
	if m.call != nil && p.on != wire.Notification {
		p.method, p.tool = m.call.Method, m.call.Tool
	}
	return p
}

func (p place) same(q place) bool { return p.on == q.on && p.method == q.method && p.tool == q.tool }

// names returns the words by which a user knows the place.
func (p place) names() []string {
	switch {
	case p.method == "ping" && p.on == wire.Request: // either side may ping, so the response can be a place too
		return []string{"ping", "request"}
	case p.tool != "":
		return []string{p.method, p.tool}
	}
	return []string{p.method}
}

func (p place) String() string { return strings.Join(p.names(), " ") }

// placesOf lists the places of the clean runs, in the order in which they came.
func placesOf(clean []*evidence, judged wire.Side) []place {
	var places []place
	for _, e := range clean {
		counts := map[string]int{}
		for _, m := range e.messages {
			p := placeOf(m)
			single := p.on == wire.Request || p.on == wire.Response || p.on == wire.Notification
			if m.From != judged.Other() || p.method == "" || !single {
				continue
			}
			counts[p.on.String()+p.method]++
			p.nth = counts[p.on.String()+p.method]
			i := slices.IndexFunc(places, p.same)
			if i < 0 {
				i = len(places)
				places = append(places, p)
			}
			known := &places[i]
			known.rest = max(known.rest, e.ended.Sub(m.Time))
			known.overlapped = known.overlapped || m.call != nil && e.overlapped(m.call)
		}
	}
	return places
}
