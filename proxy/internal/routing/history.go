package routing

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// What a session keeps for clients that resume. The newest event is kept whatever its size.
const (
	keptEvents = 1000
	keptBytes  = 1 << 20
)

// history holds the latest events of a session's streams. An event's id is its stream's name, a dot and a number, and the
// numbers run through all streams.
type history struct {
	events    []keptEvent
	size      int // bytes in events
	latest    int // the number that was given out last
	forgotten int // the number of the last event that is no longer kept
}

type keptEvent struct {
	number  int
	stream  *stream
	origin  *mutate.Origin
	unsent  bool
	faulted []mutate.Packet // what faults made of it while it was unsent
}

func (h *history) nextID(st *stream) string {
	h.latest++
	return st.name + "." + strconv.Itoa(h.latest)
}

func (h *history) overfull() bool {
	return len(h.events) > keptEvents || h.size > keptBytes && len(h.events) > 1
}

func (h *history) forgetOldest() {
	oldest := &h.events[0]
	h.size -= len(oldest.origin.Event.Message.Raw)
	h.forgotten = oldest.number
	*oldest = keptEvent{}
	h.events = h.events[1:]
}

// makeEvent makes a message an event of its stream, and keeps it if that stream can be resumed.
func (r *Router) makeEvent(o *mutate.Origin, st *stream) {
	o.Event.Name, o.Frame = "message", ""
	if !r.hasID || st != &r.getStream && r.unfinished[st.name] == nil {
		return
	}
	h := &r.history
	id := h.nextID(st)
	if !r.noResume {
		o.Event.EventID = id
	}
	h.events = append(h.events, keptEvent{number: h.latest, stream: st, origin: o, unsent: st.exchange == nil})
	h.size += len(o.Event.Message.Raw)
	for h.overfull() {
		if h.events[0].unsent {
			r.do(Action{Verb: Overflow, Count: len(h.events) - 1})
		}
		h.forgetOldest()
	}
}

// Keep steps the router with a packet that no exchange could take. It reports whether the client can still come for it.
func (r *Router) Keep(pk *mutate.Packet) bool {
	events := r.history.events
	if len(pk.Faults) == 0 { // it was not held up, so it is the message just received
		return len(events) > 0 && events[len(events)-1].origin == pk.Origin
	}
	for i := range events {
		if e := &events[i]; e.origin == pk.Origin && e.unsent && e.stream == &r.getStream {
			e.faulted = append(e.faulted, *pk)
			return true
		}
	}
	return false
}

// Get steps the router with a GET in a session. With a Last-Event-ID it resumes the stream that this names; without one, it
// becomes the GET stream, and begins with what waited for that.
func (r *Router) Get(x *Exchange, lastEventID string) []Action {
	if lastEventID == "" {
		r.resume(x, &r.getStream, -1)
		return r.endStep()
	}
	name, number, _ := strings.Cut(lastEventID, ".")
	after, err := strconv.Atoi(number)
	st := r.streamCalled(name)
	switch {
	case err != nil || after > r.history.latest:
		r.do(Action{Verb: Refuse, Exchange: x.Name, Text: "this session has no such Last-Event-Id"})
	case r.endedWith(st, after):
		r.do(Action{Verb: NoContent, Exchange: x.Name})
	case st == nil:
		r.do(Action{Verb: Refuse, Exchange: x.Name, Text: "that stream has ended, and its events are no longer kept"})
	default:
		r.resume(x, st, after)
	}
	return r.endStep()
}

// resume sends a stream's events that come after a number or, if that is negative, those that were never sent.
func (r *Router) resume(x *Exchange, st *stream, after int) {
	r.moveTo(x, st)
	replayed := false
	for i := range r.history.events {
		e := &r.history.events[i]
		if e.stream != st || e.number <= after || after < 0 && !e.unsent {
			continue
		}
		if e.unsent && st == &r.getStream && len(e.origin.Event.Faults) > 0 {
			// This is its first sending, so the client gets what the faults made of it, which may be nothing.
			for j := range e.faulted {
				r.do(Action{Verb: Put, Exchange: x.Name, Packet: &e.faulted[j]})
			}
			e.faulted = nil
		} else {
			replayed = true
			r.do(Action{Verb: Replay, Exchange: x.Name, Origin: e.origin})
		}
		e.unsent = false
	}
	if after < 0 && !replayed {
		r.prime(st)
	}
	r.do(Action{Verb: Opened, Exchange: x.Name})
	r.finishIfAnswered(st)
}

// streamCalled returns nil for a stream that has finished and has no events left.
func (r *Router) streamCalled(name string) *stream {
	if name == r.getStream.name {
		return &r.getStream
	}
	for _, e := range r.history.events {
		if e.stream.name == name {
			return e.stream
		}
	}
	return r.unfinished[name]
}

// endedWith reports whether a stream is over and had no event after that number, as when its request was cancelled.
func (r *Router) endedWith(st *stream, number int) bool {
	if st == nil {
		return number >= r.history.forgotten
	}
	later := func(e keptEvent) bool { return e.stream == st && e.number > number }
	return st != &r.getStream && st.due <= 0 && !slices.ContainsFunc(r.history.events, later)
}
