package proxy

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// slowProxy returns a proxy whose first check takes so long, and the count of each type of event that it records.
func slowProxy(t *testing.T, takes time.Duration, checkEverything bool) (*Proxy, map[wire.EventType]int) {
	recorded := map[wire.EventType]int{}
	p, err := New(Options{
		Target: Target{Command: []string{"true"}}, CheckEverything: checkEverything,
		OnEvent: func(e *Event) { recorded[e.Type]++ },
	})
	if err != nil {
		t.Fatal(err)
	}
	p.observer.judge = func(e *wire.Event) []Finding {
		if e.Seq == 1 {
			time.Sleep(takes)
		}
		return p.observer.checker.Observe(e)
	}
	p.note(nil, &wire.Event{Type: wire.EventSessionOpen, Session: "s1"})
	return p, recorded
}

func say(p *Proxy, from wire.Side, raw string) {
	p.note(nil, &wire.Event{Type: wire.EventMessage, Session: "s1", From: from, Message: wire.Parse(raw)})
}

func TestASlowCheckCostsNoMessage(t *testing.T) {
	const lines = 100
	filler := strings.Repeat(" ", 2*backlogLimit/lines)
	for _, checkEverything := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, recorded := slowProxy(t, checkLimit/2, checkEverything)
			start := time.Now()
			say(p, wire.Client, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
			for range lines {
				p.note(nil, &wire.Event{Type: wire.EventStderr, Session: "s1", Text: filler})
			}
			say(p, wire.Server, `{"jsonrpc":"2.0","id":1,"result":{}}`)
			say(p, wire.Server, "noise")
			if held := time.Since(start); held > checkPatience {
				t.Errorf("the sender was held for %v", held)
			}
			p.Sync()
			found := p.Findings()
			summary := p.Close()
			if recorded[wire.EventStderr] != lines || recorded[wire.EventMessage] != 3 || recorded[wire.EventGap] != 0 {
				t.Errorf("recorded %v", recorded)
			}
			if checkEverything && (len(found) != 1 || found[0].ID != "stdio.noise" || len(summary.Unseen) != 0) {
				t.Errorf("Sync gave %v; unseen %q", found, summary.Unseen)
			}
			if !checkEverything && (len(summary.Findings) != 0 || len(summary.Unseen) != 1 || recorded[wire.EventNotice] != 1) {
				t.Errorf("summary %+v; recorded %v", summary, recorded)
			}
		})
	}
}

func TestChecksWorkAgainAfterABacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := slowProxy(t, checkLimit/2, false)
		filler := strings.Repeat(" ", backlogLimit/8)
		for range 10 {
			p.note(nil, &wire.Event{Type: wire.EventStderr, Session: "s1", Text: filler})
		}
		p.Sync()
		say(p, wire.Client, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
		say(p, wire.Server, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		say(p, wire.Client, `{"jsonrpc":"2.0","id":2,"method":"ping"}`)
		p.note(nil, &wire.Event{Type: wire.EventSessionClose, Session: "s1", Reason: wire.ReasonEnd})
		if s := p.Close(); len(s.Unseen) != 1 || len(s.Findings) != 1 || s.Findings[0].ID != "rpc.unanswered" {
			t.Errorf("summary %+v", s)
		}
	})
}

func TestNobodyWaitsForAnEndlessCheck(t *testing.T) {
	for _, c := range []struct {
		checkEverything bool
		syncs           int
	}{{false, 0}, {false, 3}, {true, 0}, {true, 3}} {
		synctest.Test(t, func(t *testing.T) {
			p, recorded := slowProxy(t, time.Hour, c.checkEverything)
			start := time.Now()
			say(p, wire.Server, "noise")
			for range c.syncs {
				p.Sync()
			}
			summary := p.Close()
			if waited := time.Since(start); waited > p.observer.checkLimit()+time.Second {
				t.Errorf("%+v: waited for %v", c, waited)
			}
			saysSo := slices.ContainsFunc(summary.Unseen, func(s string) bool { return strings.Contains(s, "a check was slow") })
			if !saysSo || summary.Messages != 1 || recorded[wire.EventEnd] != 1 {
				t.Errorf("%+v: summary %+v; recorded %v", c, summary, recorded)
			}
			time.Sleep(time.Hour)
		})
	}
}

// suspendingLock holds up the first timer that fires, as if the process had been stopped just then.
type suspendingLock struct {
	sync.Mutex
	suspend sync.Once
}

func (l *suspendingLock) Lock() {
	l.suspend.Do(func() { time.Sleep(time.Hour) })
	l.Mutex.Lock()
}

func TestSuspensionIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q eventQueue
		lock := new(suspendingLock)
		q.init()
		q.consumed.L = lock
		lock.Mutex.Lock()
		start := time.Now()
		q.waitUntil(func() bool { return false })
		if awake := time.Since(start) - time.Hour - stallLimit/waitSlices; !q.stalled || awake < stallLimit/2 {
			t.Errorf("after waking, the observer was given %v; stalled: %v", awake, q.stalled)
		}
	})
}

func TestASuspensionIsRecordedAndAccusesNobody(t *testing.T) {
	for _, suspended := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			p, recorded := slowProxy(t, 0, false)
			say(p, wire.Client, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
			if suspended {
				p.awake.heartbeat.Stop()
			}
			time.Sleep(time.Minute)
			say(p, wire.Client, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1,"reason":"timeout"}}`)
			accused := slices.ContainsFunc(p.Close().Findings, func(f Finding) bool { return f.ID == "rpc.timed-out" })
			if noticed := recorded[wire.EventNotice] == 1; noticed != suspended || accused == suspended {
				t.Errorf("suspended: %v, noticed: %v, accused: %v", suspended, noticed, accused)
			}
		})
	}
}

func TestEveryFiringIsCounted(t *testing.T) {
	p, _ := slowProxy(t, 0, false)
	faults := slices.Repeat([]string{"delay"}, 1000)
	for range maxFirings/len(faults) + 1 {
		p.note(nil, &wire.Event{Type: wire.EventFault, Session: "s1", Faults: faults})
	}
	if s := p.Close(); s.Fired != maxFirings+1000 || len(s.Faults) != maxFirings {
		t.Errorf("%d fired, and %d are listed", s.Fired, len(s.Faults))
	}
}

func TestTheHeartbeatSlowsOnlyWhileNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, recorded := slowProxy(t, 0, false)
		s := func() *session {
			p.lock()
			defer p.unlock()
			return p.openSession(wire.Stdio, false)
		}()
		pass := func(from wire.Side, raw string) {
			p.lock()
			defer p.unlock()
			p.recordOnly(s, p.identify(s, newOrigin(from, raw, "")), true)
		}
		want := func(after, every time.Duration) {
			t.Helper()
			time.Sleep(after)
			p.lock()
			defer p.unlock()
			if p.awake.every != every {
				t.Errorf("it beats every %v, want %v", p.awake.every, every)
			}
		}
		want(time.Hour, restingBeat)
		pass(wire.Client, `{"jsonrpc":"2.0","id":1,"method":"tools/call"}`)
		want(0, heartbeatEvery)
		want(restingBeat+time.Second, heartbeatEvery)
		pass(wire.Server, `{"jsonrpc":"2.0","id":1,"result":{}}`)
		want(time.Hour, restingBeat)
		p.Close()
		if recorded[wire.EventNotice] > 0 {
			t.Error("rest was taken for a suspension")
		}
	})
}
