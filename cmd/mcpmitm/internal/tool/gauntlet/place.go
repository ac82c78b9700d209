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

	run        *evidence     // a clean one, unless only a fault leads to the place
	first      *message      // in that run
	nth        int           // its number among the run's messages of the place
	nthRequest int           // the same for the request that it answers
	reached    time.Duration // from the start of a clean run to there
	pause      time.Duration // from there to the client's next sign of life
	rest       time.Duration // from there to the end of a clean run
	overlapped bool          // its request was open together with another
	resumed    bool          // it is an answer that came a second time, which no method or tool selects; nth counts all answers
	opens      bool          // it is part of the handshake, or stands in for one
}

func placeOf(m *message) place {
	p := place{on: m.Message.Kind, method: m.Message.Method, first: m, nth: 1, nthRequest: 1}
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

// choosers returns the words by which --at chooses the place.
func (p place) choosers() []string {
	if p.opens {
		return append(p.names(), "handshake")
	}
	return p.names()
}

// inSession reports whether the request of the place named a session.
func (p place) inSession() bool {
	x := p.run.byStream[p.first.call.Stream]
	return p.run.sessionStream != "" || x != nil && x.inSession
}

func (p place) String() string { return strings.Join(p.names(), " ") }

// placesOf lists the places of the clean runs, in the order in which they came.
func placesOf(clean []*evidence, judged wire.Side) []place {
	var places []place
	for _, e := range clean {
		for _, m := range e.messages {
			p := placeOf(m)
			single := p.on == wire.Request || p.on == wire.Response || p.on == wire.Notification
			if m.From != judged.Other() || p.method == "" || !single {
				continue
			}
			p.run, p.opens, p.reached = e, wire.IsHandshake(p.method), m.Time.Sub(e.started)
			i := slices.IndexFunc(places, p.same)
			if i < 0 {
				i = len(places)
				places = append(places, p)
			}
			known := &places[i]
			known.reached = min(known.reached, p.reached)
			known.pause = max(known.pause, e.silenceAfter(m.Time))
			known.rest = max(known.rest, e.ended.Sub(m.Time))
			known.overlapped = known.overlapped || m.call != nil && e.overlapped(m.call)
		}
	}
	// Where a client need not make a handshake, its first request says who it is.
	greeted := slices.ContainsFunc(places, func(p place) bool { return p.opens })
	if i := slices.IndexFunc(places, func(p place) bool { return p.on != wire.Notification }); i >= 0 && !greeted {
		places[i].opens = true
	}
	return places
}
