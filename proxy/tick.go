package proxy

import (
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// ticker gives the checker, which has no clock, an event at the time for which it waits. The event is recorded, so that check
// comes to the same finding at the same place. It belongs to the goroutine that checks.
type ticker struct {
	due   time.Time
	timer *time.Timer
}

// set replaces the time of the next tick. The zero time means none.
func (t *ticker) set(p *Proxy, due time.Time) {
	if due.Equal(t.due) {
		return
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	t.due = due
	if !due.IsZero() {
		t.timer = time.AfterFunc(time.Until(due)+time.Millisecond, func() { p.note(nil, &wire.Event{Type: wire.EventTick}) })
	}
}
