package proxy

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/record"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxFirings = 100_000

// observer is the queue's one consumer: it numbers, masks, checks and records events. Whatever goes wrong in it costs a
// warning, and never the connection.
type observer struct {
	p       *Proxy
	log     *zerolog.Logger
	checker *invariant.Checker
	checks  bool           // false once a check has panicked
	writer  *record.Writer // nil if nothing is being recorded
	seq     int64
	current wire.Event // a copy, because the path may still be reading the original
	summary Summary
	found   atomic.Pointer[[]Finding] // as of the last batch, for other goroutines
	done    chan struct{}
}

func newObserver(p *Proxy) (*observer, error) {
	opts, target := &p.opts, &p.opts.Target
	header := wire.Header{
		Format: wire.Format, Version: opts.Version, Time: time.Now().UTC(), Name: opts.Name, Command: opts.Command,
		Target: wire.Target{Command: target.Command, URL: target.URL, Intercept: target.Intercept},
		Seed:   opts.Seed, Faults: p.specs(), GraceMS: opts.Grace.Milliseconds(), Isolated: opts.Isolated, Allow: opts.Allow,
		SkipUnanswered: opts.SkipUnanswered,
	}
	o := &observer{p: p, log: &opts.Log, checker: invariant.New(header), checks: true, done: make(chan struct{})}
	var redactor *record.Redactor
	if len(opts.Redact) > 0 {
		var err error
		redactor, err = record.NewRedactor(opts.Redact)
		if err != nil {
			return nil, err
		}
	}
	if opts.Record != nil {
		o.writer = record.NewWriter(opts.Record, secret.Masked(opts.Secrets, header), redactor)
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
	o.check(o.checker.Finish)
	o.flush()
	o.summary.Findings, o.summary.Silenced = o.checker.Findings(), o.checker.Silenced()
}

// wait returns the summary, unless the observer is stuck, as on a disk that does not answer.
func (o *observer) wait() Summary {
	for {
		before := o.p.events.progress.Load()
		select {
		case <-o.done:
			return o.summary
		case <-time.After(10 * stallLimit):
		}
		if o.p.events.progress.Load() == before {
			return Summary{Unseen: []string{"the recording could not be finished, and findings are missing: writing it is stuck"}}
		}
	}
}

func (o *observer) observeBatch(batch []queuedEvent) {
	for _, en := range batch {
		o.seq++
		en.event.Seq = o.seq
		o.current = *en.event
		if en.of != nil {
			o.current.Of = en.of.Seq
		}
		o.observe(&o.current)
		o.p.events.progress.Add(1)
	}
	o.current = wire.Event{}
	o.flush()
	o.found.Store(new(o.checker.Findings()))
}

// Findings returns the findings so far, with their counts, in the order in which they were found. Call Sync first to be sure
// of the latest. Those that only the end of the traffic decides are in the Summary alone.
func (p *Proxy) Findings() []Finding {
	if found := p.observer.found.Load(); found != nil {
		return slices.Clone(*found)
	}
	return nil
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
		o.unseen("%d events passed unobserved, because recording or checking was stuck", e.Size)
	}
	for _, f := range e.Firings() {
		o.log.Debug().Str("fault", f.Fault).Str("session", f.Session).Int64("seq", f.Seq).
			Msgf("fault %s fired on #%d in %s", f.Fault, f.Seq, f.Session)
		if len(o.summary.Faults) < maxFirings {
			o.summary.Faults = append(o.summary.Faults, f)
		}
	}
	o.check(func() []Finding { return o.checker.Observe(e) })
}

func (o *observer) check(judge func() []Finding) {
	if !o.checks {
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			o.checks = false
			o.unseen("nothing after event %d was checked, because a check failed: %v", o.seq, cause)
		}
	}()
	for _, f := range judge() {
		o.seq++
		level := zerolog.WarnLevel
		if f.Severity == wire.Error {
			level = zerolog.ErrorLevel
		}
		o.log.WithLevel(level).Str("id", f.ID).Str("side", string(f.Side)).Str("session", f.Session).Int64("seq", f.Seq).
			Str("hint", f.Hint).Msgf("%s %s (%s, %s #%d): %s", f.Severity, f.ID, f.Side, f.Session, f.Seq, f.Message)
		o.publish(&wire.Event{Seq: o.seq, Time: time.Now(), Type: wire.EventFinding, Session: f.Session, Finding: &f})
	}
}

func (o *observer) publish(e *wire.Event) {
	if o.writer != nil {
		o.stopOn(o.writer.Write(e))
	}
	if o.p.opts.OnEvent != nil {
		o.p.opts.OnEvent(e)
	}
}

func (o *observer) flush() {
	if o.writer != nil {
		o.stopOn(o.writer.Flush())
	}
}

func (o *observer) stopOn(err error) {
	if err != nil {
		o.writer = nil
		o.unseen("recording stopped: %v", err)
	}
}

func (o *observer) unseen(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	o.log.Warn().Msg(text)
	if len(o.summary.Unseen) < 10 {
		o.summary.Unseen = append(o.summary.Unseen, text)
	}
}
