package verify

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// lateness is how long a request waits for an unasked message that came before it in the recording, and may have been its cause.
const lateness = time.Second

// unasked deals with what the server says of its own accord: its requests, and its news that something has changed.
type unasked struct {
	mu       sync.Mutex
	recorded []*sessions.Call // the server's requests
	asked    map[*sessions.Call]wire.Message
	extra    []wire.Message // live requests beyond the recorded ones
	owed     map[string]int // by method, how many more the recorded server had sent by now
	arrived  chan struct{}
}

func newUnasked(steps []*sessions.Step) *unasked {
	u := &unasked{asked: map[*sessions.Call]wire.Message{}, owed: map[string]int{}, arrived: make(chan struct{}, 1)}
	for _, s := range steps {
		if s.From == wire.Server && s.Message.Kind == wire.Request && s.Message.Method != "ping" {
			u.recorded = append(u.recorded, s.Call)
		}
	}
	return u
}

func isUnasked(m *wire.Message) bool {
	return m.Kind == wire.Request && m.Method != "ping" || strings.HasSuffix(m.Method, "/list_changed") ||
		m.Method == "notifications/subscriptions/acknowledged"
}

// expect is given the recorded server's messages in turn, and hear the live server's.
func (u *unasked) expect(step *sessions.Step) { u.count(step.Message, 1) }

func (u *unasked) hear(m *wire.Message) { u.count(m, -1) }

func (u *unasked) count(m *wire.Message, n int) {
	if !isUnasked(m) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.owed[m.Method] += n
	if u.owed[m.Method] == 0 {
		delete(u.owed, m.Method)
	}
	select {
	case u.arrived <- struct{}{}:
	default:
	}
}

// catchUp waits a little for the messages that are owed, and then stops expecting them.
func (u *unasked) catchUp(ctx context.Context, ended <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, lateness)
	defer cancel()
	for u.anyOwed() {
		select {
		case <-u.arrived:
		case <-ctx.Done():
			u.forgetOwed()
			return
		case <-ended:
			return
		}
	}
}

func (u *unasked) anyOwed() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, n := range u.owed {
		if n > 0 {
			return true
		}
	}
	return false
}

func (u *unasked) forgetOwed() {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.owed, func(_ string, n int) bool { return n > 0 })
}

var meta = jsondiff.Paths{{"_meta"}}

// answer replies to a request of the server as the recorded client did: to an equal request if there is one left, or else
// to the next of the same method.
func (u *unasked) answer(m *wire.Message) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	params := jsondiff.Canonical(m.Params, meta)
	var match, last *sessions.Call
	for _, call := range u.recorded {
		if call.Method != m.Method {
			continue
		}
		last = call
		if _, used := u.asked[call]; used {
			continue
		}
		if jsondiff.Canonical(call.Request.Message.Params, meta) == params {
			match = call
			break
		}
		if match == nil {
			match = call
		}
	}
	switch {
	case match != nil:
		u.asked[match] = *m
	case change.IsRoutine(m.Method):
		match = last
	default:
		u.extra = append(u.extra, *m)
	}
	if match == nil || match.Response == nil {
		return driver.Answer(m)
	}
	return wire.OneLine(transcript.Replace(match.Response.Message.Raw, "id", string(m.ID)))
}
