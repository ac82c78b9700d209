package proxy

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// checkPatience is how long the recording of a batch keeps step with its checks, before it goes on without them.
	checkPatience = 100 * time.Millisecond
	// backlogLimit is how many bytes of recorded events may wait to be checked. Those beyond it are skipped.
	backlogLimit = 32 << 20
	// checkLimit is how long Sync waits for the checks of one event, and Close for all that are behind.
	checkLimit = 10 * time.Second
	// thoroughCheckLimit takes its place with CheckEverything, where Close too allows it for each event.
	thoroughCheckLimit = time.Minute
)

// liveChecks is the state of the goroutine that checks. As a rule that goroutine records each event and then checks it, so
// that a finding follows its cause and the same traffic gets the same numbers. When it is slow, the observer records the
// events itself, and leaves them in the backlog.
type liveChecks struct {
	checker *invariant.Checker          // belongs to the goroutine that checks
	judge   func(*wire.Event) []Finding // checker.Observe, unless a test wants a slow check
	ticker  ticker

	// Guarded by the observer's mu.
	idle         chan struct{} // closed when the goroutine ends; nil if there is none
	backlog      []*wire.Event
	backlogBytes int
	handedSeq    int64 // of the last event that was given to the checks
	checkedAt    int64 // checkedSeq when the last batch ended
	skipped      int64
	off          bool // a check has panicked, or Close has stopped waiting

	closing    atomic.Bool  // Close is waiting for the checks, which it does for a limited time
	stuckSeq   atomic.Int64 // checkedSeq+1, as it was when Sync last gave up
	checkedSeq atomic.Int64
	awaitedSeq atomic.Int64              // handedSeq when the last batch ended
	found      atomic.Pointer[[]Finding] // as of the last batch, for other goroutines
}

// startChecks returns a channel that is closed when the checks have caught up, or nil if they are still busy with the event
// that held up the last batch.
func (o *observer) startChecks() <-chan struct{} {
	if o.idle == nil {
		o.idle = make(chan struct{})
		go o.checkAll()
	} else if o.checkedSeq.Load() == o.checkedAt {
		return nil
	}
	return o.idle
}

func (o *observer) checkAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	var current wire.Event
	for len(o.backlog) > 0 || len(o.unrecorded) > 0 {
		e := &current
		if len(o.backlog) > 0 {
			e = o.takeFromBacklog()
		} else {
			o.addAccountToEnd()
			o.recordNext(e)
		}
		o.check(func() []Finding { return o.judge(e) })
		if e.Seq <= o.awaitedSeq.Load() { // its batch is over, so nobody else will do this
			o.found.Store(new(o.checker.Findings()))
			o.flush()
		}
		o.checkedSeq.Store(e.Seq)
	}
	o.found.Store(new(o.checker.Findings()))
	o.ticker.set(o.p, o.checker.Due())
	close(o.idle)
	o.idle = nil
}

// addAccountToEnd saves whoever lists recordings from judging them. It needs the checks to have seen all earlier events.
func (o *observer) addAccountToEnd() {
	if next := o.unrecorded[0].event; next != nil && next.Type == wire.EventEnd && !o.off && o.skipped == 0 {
		next.Account = &o.checker.Accounts()[0]
	}
}

func (o *observer) takeFromBacklog() *wire.Event {
	e := o.backlog[0]
	o.backlog[0] = nil
	o.backlog = o.backlog[1:]
	o.backlogBytes -= sizeOf(e)
	return e
}

// recordAhead records the next event without waiting for its checks. If the backlog is full, the checker is told that it
// was skipped, so that it blames nobody for what it did not see.
func (o *observer) recordAhead() {
	skip := o.backlogBytes >= backlogLimit && (!o.p.opts.CheckEverything || o.isStuck())
	if skip && o.skipped == 0 {
		const text = "a check is slow, so some traffic passes unchecked"
		o.log.Warn().Msg(text)
		o.seq++
		o.publish(&wire.Event{Seq: o.seq, Time: time.Now(), Type: wire.EventNotice, Text: text})
	}
	e := new(wire.Event)
	o.recordNext(e)
	if skip {
		o.skipped++
		if last := o.backlog[len(o.backlog)-1]; last.Type == wire.EventGap {
			last.Seq = e.Seq
			return
		}
		e = &wire.Event{Seq: e.Seq, Type: wire.EventGap}
	}
	o.backlog = append(o.backlog, e)
	o.backlogBytes += sizeOf(e)
}

// check publishes what judge finds. It releases mu while judge runs.
func (o *observer) check(judge func() []Finding) {
	if o.off {
		return
	}
	found, failure := o.judgeUnlocked(judge)
	if o.off {
		return
	}
	if failure != nil {
		o.off = true
		o.unseen("nothing after event %d was checked, because a check failed: %v", o.checkedSeq.Load(), failure)
	}
	for _, f := range found {
		o.seq++
		eventType := wire.EventFinding
		if f.Severity == wire.Advice {
			eventType = wire.EventAdvice
		}
		if unlogged := o.p.opts.Unlogged; unlogged == nil || !unlogged(f) {
			o.logFinding(&f)
		}
		o.publish(&wire.Event{Seq: o.seq, Time: time.Now(), Type: eventType, Session: f.Session, Finding: &f})
	}
}

func (o *observer) logFinding(f *Finding) {
	level, idKey := zerolog.WarnLevel, "id"
	switch f.Severity {
	case wire.Error:
		level = zerolog.ErrorLevel
	case wire.Advice:
		level, idKey = zerolog.InfoLevel, "advice" // programs know a finding's line by its id
	}
	if f.ID == "server.not-started" {
		level = zerolog.DebugLevel // whoever asked for the server gets the same words as an error
	}
	text := f.Message
	if f.Said != "" && o.mayQuote() {
		text += "; it said: " + f.Said
	}
	place := strings.TrimSpace(fmt.Sprintf("%s #%d", f.Session, f.Seq))
	o.log.WithLevel(level).Str(idKey, f.ID).Str("side", string(f.Side)).Str("session", f.Session).Int64("seq", f.Seq).
		Str("hint", f.Hint).Msgf("%s %s (%s, %s): %s", f.Severity, f.ID, f.Side, place, text)
}

func (o *observer) judgeUnlocked(judge func() []Finding) (found []Finding, failure any) {
	o.mu.Unlock()
	defer func() {
		failure = recover()
		o.mu.Lock()
	}()
	found = judge()
	return append(found, o.checker.TakeAdvice()...), nil
}

// finishChecks waits for the checks that are behind, and puts the findings in the summary. It releases mu meanwhile.
func (o *observer) finishChecks() {
	o.waitIdle()
	if o.idle == nil {
		o.idle = make(chan struct{})
		go o.checkEnd()
		o.waitIdle()
	}
	if o.skipped > 0 {
		o.unseen("a slow check left %s unchecked; mcpmitm check judges all of a recording",
			human.Count(o.skipped, "event"))
	}
	if o.idle != nil {
		o.off = true
		o.unseen("nothing after event %d was checked, because a check was slow; mcpmitm check judges all of a recording",
			o.checkedSeq.Load())
		o.summary.Findings = o.p.Findings()
		return
	}
	o.summary.Findings, o.summary.Silenced = o.checker.Findings(), o.checker.Silenced()
	o.summary.Advice, o.summary.NotTested = o.checker.Advice(), o.checker.NotTested()
	if !o.off {
		o.summary.Accounts = o.checker.Accounts()
	}
	if !o.mayQuote() {
		for i := range o.summary.Accounts {
			o.summary.Accounts[i].Said = ""
		}
	}
}

// mayQuote reports whether a peer's own words may be printed. The checks see them unredacted, and clients keep stderr in a log.
func (o *observer) mayQuote() bool { return len(o.p.opts.Redact) == 0 }

// checkEnd runs the checks that only the end of the traffic decides.
func (o *observer) checkEnd() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.check(o.checker.Finish)
	o.ticker.set(o.p, time.Time{})
	close(o.idle)
	o.idle = nil
}

// waitIdle gives the goroutine that checks a limited time to end. It releases mu meanwhile.
func (o *observer) waitIdle() {
	idle, before := o.idle, o.checkedSeq.Load()
	if idle == nil || o.isStuck() {
		return
	}
	o.closing.Store(true)
	o.mu.Unlock()
	waitWhileAwake(idle, o.checkLimit(), func() bool {
		now := o.checkedSeq.Load()
		moved := now != before
		before = now
		return moved && o.p.opts.CheckEverything
	})
	o.closing.Store(false)
	o.mu.Lock()
}

func (o *observer) checkLimit() time.Duration {
	if o.p.opts.CheckEverything {
		return thoroughCheckLimit
	}
	return checkLimit
}

// isStuck reports whether the checks are still at the event on which Sync gave up. Nobody waits for that one again.
func (o *observer) isStuck() bool { return o.stuckSeq.Load() > o.checkedSeq.Load() }

// waitChecked waits until the batches that have been recorded have also been checked, or one event has taken too long.
func (o *observer) waitChecked() {
	goal := o.awaitedSeq.Load()
	var quiet time.Duration
	for o.checkedSeq.Load() < goal && !o.isStuck() {
		before := o.checkedSeq.Load()
		select {
		case <-o.done:
			return
		case <-time.After(batchDelay):
		}
		quiet += batchDelay
		if o.checkedSeq.Load() != before {
			quiet = 0
		}
		if quiet >= o.checkLimit() {
			o.log.Warn().Msgf("a check has run for %v; going on without its findings", quiet)
			o.stuckSeq.Store(before + 1)
		}
	}
}

// Findings returns the findings so far, with their counts, in the order in which they were found. Call Sync first to be sure
// of the latest. Those that only the end of the traffic decides are in the Summary alone.
func (p *Proxy) Findings() []Finding {
	if found := p.observer.found.Load(); found != nil {
		return slices.Clone(*found)
	}
	return nil
}
