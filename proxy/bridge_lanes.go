package proxy

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// What a session keeps for clients that resume. The newest event is kept whatever its size.
	keptEvents = 1000
	keptBytes  = 1 << 20
	// A stream whose reader is this far behind, and stays so for this long, is broken off.
	maxBacklog  = 4 << 20
	backlogWait = 5 * time.Second
)

// lane is a stream as the client thinks of it: it outlives its exchange, if the client can resume it in another.
type lane struct {
	name   string
	x      *exchange // nil while the client is away
	open   int       // requests to be answered on it
	routes []*route
}

type keptEvent struct {
	number  int
	lane    *lane
	origin  *mutate.Origin
	unsent  bool
	faulted []mutate.Packet // what faults made of it while it was unsent
}

// history is what a bridge remembers of its streams. Event ids are a lane's name, a dot and a number.
type history struct {
	standalone lane // the GET stream
	lanes      map[string]*lane
	kept       []keptEvent
	keptSize   int
	numbered   int
	forgotten  int // the number of the last event that is no longer kept
}

func (b *bridge) resumable() bool { return b.session.ID != "" }

// openLane begins the stream for an exchange's requests. In a session it opens at once, so that it can be resumed.
func (b *bridge) openLane(x *exchange) *lane {
	ln := &lane{name: x.stream, x: x}
	x.lane = ln
	if !b.resumable() || !accepts(x.r, sseType) {
		return ln
	}
	if b.lanes == nil {
		b.lanes = map[string]*lane{}
	}
	b.lanes[ln.name] = ln
	b.setHead(x, http.StatusOK, sseType)
	b.prime(x)
	return ln
}

func (b *bridge) prime(x *exchange) {
	if b.session.Revision >= wire.Nov25 && !b.p.opts.NoResume {
		b.putEvent(x, wire.SSE{ID: b.nextID(x.lane)})
	}
}

func (b *bridge) nextID(ln *lane) string {
	b.numbered++
	return ln.name + "." + strconv.Itoa(b.numbered)
}

// frame makes a message of the server's an event of its lane.
func (b *bridge) frame(o *mutate.Origin, ln *lane) {
	e := &o.Event
	e.Name = "message"
	if b.resumable() && (ln == &b.standalone || b.lanes[ln.name] != nil) {
		if id := b.nextID(ln); !b.p.opts.NoResume {
			e.EventID = id
		}
		b.kept = append(b.kept, keptEvent{number: b.numbered, lane: ln, origin: o, unsent: ln.x == nil})
		b.keptSize += len(e.Message.Raw)
		for len(b.kept) > keptEvents || b.keptSize > keptBytes && len(b.kept) > 1 {
			if b.kept[0].unsent {
				b.p.noticeOnce(b.session, "messages for a stream that the client does not have open are being dropped: over %d were waiting", len(b.kept)-1)
			}
			b.keptSize -= len(b.kept[0].origin.Event.Message.Raw)
			b.forgotten, b.kept[0] = b.kept[0].number, keptEvent{}
			b.kept = b.kept[1:]
		}
	}
	o.Frame = ""
}

// keeps takes a packet that has no stream, and reports whether it waits for its client to come for it.
func (b *bridge) keeps(pk *mutate.Packet) bool {
	if len(pk.Faults) == 0 {
		return len(b.kept) > 0 && b.kept[len(b.kept)-1].origin == pk.Origin
	}
	i := slices.IndexFunc(b.kept, func(k keptEvent) bool { return k.origin == pk.Origin && k.unsent && k.lane == &b.standalone })
	if i >= 0 {
		b.kept[i].faulted = append(b.kept[i].faulted, *pk)
	}
	return i >= 0
}

func (b *bridge) finishIfAnswered(ln *lane) {
	if ln.open > 0 || ln == &b.standalone {
		return
	}
	delete(b.lanes, ln.name)
	for _, r := range ln.routes {
		b.retire(r)
	}
	if x := ln.x; x != nil {
		if x.head == nil {
			b.setHead(x, http.StatusOK, sseType)
		}
		x.served, ln.x = true, nil
		x.touch()
	}
}

// listen makes an exchange the session's GET stream, in place of any earlier one.
func (b *bridge) listen(x *exchange) {
	b.takeOver(&b.standalone, x)
	b.p.apply(b.p.engine.StreamOpened(&b.session.Link, x.stream, time.Now()), nil)
}

func (b *bridge) takeOver(ln *lane, x *exchange) {
	if old := ln.x; old != nil {
		old.served, old.withheld, old.lane = true, nil, nil
		old.touch()
	}
	ln.x, x.lane = x, ln
	b.setHead(x, http.StatusOK, sseType)
}

// resume serves a GET: with what its lane had after the Last-Event-ID, or else with what the GET stream has missed.
func (b *bridge) resume(x *exchange) {
	ln, after := &b.standalone, -1
	if id := x.r.Header.Get(resumeHeader); id != "" {
		name, number, _ := strings.Cut(id, ".")
		var err error
		after, err = strconv.Atoi(number)
		if err != nil || after > b.numbered {
			x.refuse(&refusal{status: http.StatusBadRequest, text: "this session has no such " + resumeHeader})
			return
		}
		ln = b.laneCalled(name)
		if b.spent(ln, after) {
			x.respond(http.StatusNoContent, http.Header{}, "", nil) // how SSE tells a client to stop reconnecting
			return
		}
		if ln == nil {
			x.refuse(&refusal{status: http.StatusBadRequest, text: "that stream has ended, and its events are no longer kept"})
			return
		}
	}
	b.takeOver(ln, x)
	replayed := false
	for i := range b.kept {
		k := &b.kept[i]
		if k.lane != ln || after < 0 && !k.unsent || k.number <= after {
			continue
		}
		e := &k.origin.Event
		if k.unsent && ln == &b.standalone && len(e.Faults) > 0 { // its first sending is the faults' to decide
			for _, pk := range k.faulted {
				x.put(&pk)
			}
			k.unsent, k.faulted = false, nil
			continue
		}
		k.unsent, replayed = false, true
		x.pending = append(x.pending, pendingWrite{raw: wire.SSE{Name: e.Name, ID: e.EventID, Data: wire.OneLine(e.Message.Raw)}.String()})
		if len(e.Faults) > 0 {
			b.p.emitAbout(b.session, &wire.Event{Type: wire.EventDelivery, To: wire.Client, Stream: x.stream, Message: e.Message, EventID: e.EventID}, e)
		}
	}
	if after < 0 && !replayed {
		b.prime(x)
	}
	b.p.apply(b.p.engine.StreamOpened(&b.session.Link, x.stream, time.Now()), nil)
	b.finishIfAnswered(ln)
}

// spent reports whether a lane has ended with the event of that number, as that of a cancelled request does.
func (b *bridge) spent(ln *lane, number int) bool {
	if ln == nil {
		return number >= b.forgotten
	}
	return ln != &b.standalone && ln.open <= 0 &&
		!slices.ContainsFunc(b.kept, func(k keptEvent) bool { return k.lane == ln && k.number > number })
}

func (b *bridge) laneCalled(name string) *lane {
	if name == b.standalone.name {
		return &b.standalone
	}
	if i := slices.IndexFunc(b.kept, func(k keptEvent) bool { return k.lane.name == name }); i >= 0 {
		return b.kept[i].lane
	}
	return b.lanes[name]
}

// detach takes note that an exchange is over. Without a session, closing the response is how a client cancels.
func (b *bridge) detach(x *exchange) {
	ln := x.lane
	if ln == nil || ln.x != x {
		return
	}
	ln.x = nil
	if b.shared {
		for _, r := range ln.routes {
			b.cancel(r, "the client closed the response")
		}
	}
}

// waitForReaders slows the server down to the pace of its clients, and breaks off a stream that nobody is reading.
func (b *bridge) waitForReaders() {
	for _, stream := range slices.Clone(b.session.Streams) {
		x := b.session.exchanges[stream]
		if x == nil || x.ended || x.out.backlog <= maxBacklog {
			continue
		}
		if !waitFor(&x.out.changed, backlogWait, func() bool { return x.out.backlog <= maxBacklog }) && !x.ended {
			b.p.notice(b.session, "stream %s was broken off, because its client does not read it", x.stream)
			x.stall(0)
			x.cutOff(true, nil)
		}
	}
}
