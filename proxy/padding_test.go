package proxy

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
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
		q.waitForRoom()
		if time.Since(start) > 0 || q.unrecordedPadding() != queueLimit {
			t.Errorf("a sender waited for %v, and the fault is told of %d bytes", time.Since(start), q.unrecordedPadding())
		}
		time.Sleep(2 * stallLimit)
		if q.unrecordedPadding() != 0 {
			t.Error("the fault waits for an observer that is stuck")
		}
	})
}
