package proxy

import (
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxFirings = 100_000
	// stuckLimit is how long Close waits for an observer that makes no progress.
	stuckLimit = 10 * stallLimit
)

// observer is the queue's one consumer: it numbers, masks and records events, and has them checked (live_checks.go).
// Whatever goes wrong in it costs a warning, and never the connection.
type observer struct {
	p    *Proxy
	log  *zerolog.Logger
	done chan struct{}
	liveChecks

	// Guarded by mu, which is never held during a check.
	mu         sync.Mutex
	unrecorded []queuedEvent    // the rest of the current batch
	recorder   *record.Recorder // nil if nothing is being recorded
	seq        int64
	summary    Summary
}

func newObserver(p *Proxy) (*observer, error) {
	opts, target := &p.opts, &p.opts.Target
	header := wire.Header{
		Format: wire.Format, Version: opts.Version, Time: time.Now().UTC(), Name: opts.Name, Command: opts.Command,
		Target: wire.Target{Command: target.Command, URL: target.URL, Intercept: target.Intercept},
		Seed:   opts.Seed, Faults: p.specs(), GraceMS: opts.Grace.Milliseconds(), Isolated: opts.Isolated, Allow: opts.Allow,
		SkipUnanswered: opts.SkipUnanswered,
	}
	o := &observer{p: p, log: &opts.Log, done: make(chan struct{})}
	o.checker = invariant.New(header)
	o.judge = o.checker.Observe
	var redactor *record.Redactor
	if len(opts.Redact) > 0 {
		var err error
		redactor, err = record.NewRedactor(opts.Redact)
		if err != nil {
			return nil, err
		}
	}
	if opts.Record != nil {
		o.recorder = record.NewRecorder(opts.Record, secret.Masked(opts.Secrets, header), redactor, o.unseen)
	}
	return o, nil
}

func (o *observer) run() {
	defer close(o.done)
	o.flush()
	var batch []queuedEvent
	for more := true; more; {
		batch, more = o.p.events.consume(batch, o.observeBatch)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.finishChecks()
	o.flush()
	o.recorder = nil // a check that was given up on may still return
}

// wait returns the summary, unless the observer is stuck, as on a disk that does not answer.
func (o *observer) wait() Summary {
	var before int64
	progressed := func() bool {
		now := o.p.events.progress.Load() + o.checkedSeq.Load()
		moved := now != before
		before = now
		return moved || o.closing.Load()
	}
	if !waitWhileAwake(o.done, stuckLimit, progressed) {
		return Summary{Unseen: []string{"the recording could not be finished, and findings are missing: writing it is stuck"}}
	}
	return o.summary
}

// waitWhileAwake reports whether done is closed before the process has run for limit. Whenever extend returns true, the
// time starts again.
func waitWhileAwake(done <-chan struct{}, limit time.Duration, extend func() bool) bool {
	for quiet := 0; quiet < waitSlices; quiet++ {
		select {
		case <-done:
			return true
		case <-time.After(limit / waitSlices):
		}
		if extend() {
			quiet = -1
		}
	}
	return false
}

// observeBatch returns when the batch has been recorded. Its checks may take longer.
func (o *observer) observeBatch(batch []queuedEvent, size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.recorder != nil {
		o.recorder.Maintain()
	}
	o.unrecorded = batch
	if caughtUp := o.startChecks(); caughtUp != nil {
		o.mu.Unlock()
		select {
		case <-caughtUp:
		case <-time.After(scaledTo(size, checkPatience)):
		}
		o.mu.Lock()
	}
	for len(o.unrecorded) > 0 {
		o.recordAhead()
	}
	o.flush()
	o.checkedAt = o.checkedSeq.Load()
	o.awaitedSeq.Store(o.handedSeq)
}

// recordNext records the batch's next event, of which it leaves a copy in e.
func (o *observer) recordNext(e *wire.Event) {
	o.seq++
	o.unrecorded[0].copyTo(e, o.seq)
	o.unrecorded = o.unrecorded[1:]
	o.handedSeq = e.Seq
	o.observe(e)
	o.p.events.progress.Add(1)
}

func (o *observer) observe(e *wire.Event) {
	o.p.masker.Mask(e)
	o.publish(e)
	switch e.Type {
	case wire.EventMessage:
		o.summary.Messages++
	case wire.EventNotice:
		o.log.Warn().Str("session", e.Session).Msg(e.Text)
	case wire.EventGap:
		o.unseen("%d events passed unobserved, because recording was stuck", e.Size)
	}
	for _, f := range e.Firings() {
		o.log.Debug().Str("fault", f.Fault).Str("session", f.Session).Int64("seq", f.Seq).
			Msgf("fault %s fired on #%d in %s", f.Fault, f.Seq, f.Session)
		o.summary.Fired++
		if len(o.summary.Faults) < maxFirings {
			o.summary.Faults = append(o.summary.Faults, f)
		}
	}
}

func (o *observer) publish(e *wire.Event) {
	if o.recorder != nil {
		o.recorder.Write(e)
	}
	if o.p.opts.OnEvent != nil {
		o.p.opts.OnEvent(e)
	}
}

func (o *observer) flush() {
	if o.recorder != nil {
		o.recorder.Flush()
	}
}

func (o *observer) unseen(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	o.log.Warn().Msg(text)
	if len(o.summary.Unseen) < 10 {
		o.summary.Unseen = append(o.summary.Unseen, text)
	}
}
