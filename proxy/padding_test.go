package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestPaddingIsWrittenButNotKept(t *testing.T) {
	frame := "{" + strings.Repeat(" ", 3*maxJoin+5) + `"a": 1}` + "\n"
	for _, style := range []mutate.Style{{Padded: true}, {Padded: true, Split: true}, {Padded: true, Rate: 20 * 100_000}} {
		var got strings.Builder
		p := &Proxy{}
		p.lock()
		q := p.newWriteQueue(&got, nil)
		q.addStyled(frame, style)
		kept := 0
		for _, op := range q.ops {
			kept += len(op.data)
		}
		q.waitEmpty()
		p.unlock()
		if kept > 100 || got.String() != frame || p.backlog != 0 {
			t.Errorf("%+v: kept %d bytes, wrote %d of %d, and left a backlog of %d", style, kept, got.Len(), len(frame), p.backlog)
		}
	}
}

func TestDeferredSpacesAreAddedForEveryReceiver(t *testing.T) {
	const spaces = 2*maxJoin + 5
	op := withoutPadding("{"+strings.Repeat(" ", 64)+"}", mutate.Style{Padded: true, Spaces: spaces})
	want := "{" + strings.Repeat(" ", 64+spaces) + "}"
	var request http.Request
	op.setAsBody(&request)
	body, err := io.ReadAll(request.Body)
	if err != nil || op.data != "{}" || string(op.bytes()) != want || string(body) != want || request.ContentLength != int64(len(want)) {
		t.Errorf("kept %d bytes, and gave %d and %d of %d: %v", len(op.data), len(op.bytes()), len(body), len(want), err)
	}
}

func TestPaddingHoldsUpNoSender(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := new(eventQueue)
		q.init()
		q.push(&wire.Event{Type: wire.EventDelivery}, nil)
		q.padLast(queueLimit)
		start := time.Now()
		q.waitForRoom(nil)
		if time.Since(start) > 0 || q.unrecordedPadding() != queueLimit {
			t.Errorf("a sender waited for %v, and the fault is told of %d bytes", time.Since(start), q.unrecordedPadding())
		}
		time.Sleep(2 * stallLimit)
		if q.unrecordedPadding() != 0 {
			t.Error("the fault waits for an observer that is stuck")
		}
	})
}

func TestALargeMessageHoldsUpOnlyItsOwnSession(t *testing.T) {
	p, sender, other := &Proxy{}, &session{}, &session{}
	sender.Session, other.Session = sessions.New("s1", time.Now()), sessions.New("s2", time.Now())
	p.awake.seenAt = time.Now().Add(time.Hour)
	q := &p.events
	p.initCond(&q.consumed)
	q.init()
	text := strings.Repeat("x", queueLimit)
	want := func(forSender, forOther bool) {
		t.Helper()
		if q.hasRoom(sender) != forSender || q.hasRoom(other) != forOther || q.hasRoom(nil) != forOther {
			t.Errorf("with %d bytes queued, the sender has room: %v, and the other: %v", q.bytes, q.hasRoom(sender), q.hasRoom(other))
		}
	}
	p.emit(sender, &wire.Event{Text: text})
	want(false, true)
	for range largeLimit / queueLimit {
		p.emit(nil, &wire.Event{Text: text})
	}
	want(false, false)
	q.consume(nil, func([]queuedEvent, int) {})
	want(true, true)
	for range queueLimit / eventSize * 2 {
		p.emit(sender, &wire.Event{})
	}
	want(false, false)
}

func TestEverySliceOfAPaddedWriteHasItsBytes(t *testing.T) {
	op := writeOp{data: "{é}\n", padding: padding{1, 4}}
	whole := string(op.bytes())
	for to := range len(whole) + 1 {
		for from := range to + 1 {
			if part := op.slice(from, to); string(part.bytes()) != whole[from:to] {
				t.Errorf("from %d to %d: %q", from, to, part.bytes())
			}
		}
	}
	if at := splitPoint(&op); at != strings.Index(whole, "é")+1 {
		t.Errorf("it is split at %d", at)
	}
}
