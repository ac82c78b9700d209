package mutate

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// This file counts held messages by where they are, so that asking about a session or a stream never searches them.

// heldPlace is a part of a session. An empty side or stream stands for any.
type heldPlace struct {
	link   *Link
	from   wire.Side
	stream string
}

func (e *Engine) countHeld(p *Packet, change int) {
	for _, from := range [...]wire.Side{"", p.From} {
		e.countAt(heldPlace{p.Link, from, ""}, change)
		if p.Stream != "" {
			e.countAt(heldPlace{p.Link, from, p.Stream}, change)
		}
	}
}

func (e *Engine) countAt(place heldPlace, change int) {
	e.heldAt[place] += change
	if e.heldAt[place] > 0 {
		return
	}
	delete(e.heldAt, place)
	if place.from == "" && place.stream != "" {
		e.freed = append(e.freed, place)
	}
}

// Holding reports whether a message of a session is held. An empty side or stream stands for any.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) Holding(l *Link, from wire.Side, stream string) bool {
	return len(e.heldAt) > 0 && e.heldAt[heldPlace{l, from, stream}] > 0
}

// Freed yields the streams whose last held message the latest step let go or dropped.
//
// Deprecated: Only mcpmitm's own packages need this.
func (e *Engine) Freed(yield func(l *Link, stream string) bool) {
	for _, place := range e.freed {
		more := yield(place.link, place.stream)
		if !more {
			return
		}
	}
}
