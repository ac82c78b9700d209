package fuzz

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// optionalAnswerTime is how long a tool's answer is awaited when none is due.
const optionalAnswerTime = 10 * time.Millisecond

// timing says how long to wait.
type timing struct {
	timeout time.Duration // for each answer
	settle  time.Duration // at the end, for a server that dies a moment after answering
	until   time.Time     // when to stop sending, if not zero
}

func isPast(until time.Time) bool { return !until.IsZero() && !time.Now().Before(until) }

// batch is inputs that are being sent in one session.
type batch struct {
	*Fuzzer
	timing
	client *driver.Client

	sent     []string // every message so far
	inFlight []sentInput
	verdicts []verdict // of those that are no longer in flight
	over     bool      // the server died or hangs, or the session is of no more use
}

// sentInput is an input that has been sent, and has no verdict yet.
type sentInput struct {
	input
	pending      *driver.Pending // nil if it has no id to be answered by
	since        time.Time       // when it was sent, or the input before it was answered
	errorsBefore int64           // the fuzzer's errorsWithoutID when it was sent
}

// send sends inputs of one subject in order, several at a time, and then sees whether the server still answers. It stops
// early if the server dies or hangs, which also ends the session. It returns a verdict for each input that it sent.
func (f *Fuzzer) send(ctx context.Context, inputs []input, t timing) ([]verdict, error) {
	if len(inputs) == 0 {
		return nil, nil
	}
	b := &batch{Fuzzer: f, timing: t}
	header := inputs[0].subject.header
	// An input that must come before the handshake has a connection to itself.
	alone := slices.IndexFunc(inputs, func(in input) bool { return in.breakage == beforeHandshake })
	if alone >= 0 {
		inputs = inputs[:max(alone, 1)]
	}
	var err error
	if alone == 0 {
		b.client, err = f.connectWithoutHandshake(header)
	} else {
		b.client, err = f.session(ctx, header)
	}
	if err != nil {
		return nil, err
	}
	if alone == 0 {
		defer b.client.Kill()
	}
	start := f.rig.Mark()
	b.sendAll(ctx, inputs)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if !b.over {
		b.checkServerAnswers(ctx)
	}
	if b.over {
		b.closeAfterFailure()
		b.excuseHangUp(ctx, inputs)
	}
	if alone == 0 && b.over {
		// Without a handshake, nothing has shown that the server still starts at all.
		b.client.Kill()
		if _, err := f.session(ctx, header); err != nil {
			return nil, err
		}
	}
	b.judgeRefusals(ctx, inputs, start)
	b.locate(start)
	b.excuse(f.rig.Since(start).Faults)
	return b.verdicts, cmp.Or(ctx.Err(), b.expired)
}

func (b *batch) sendAll(ctx context.Context, inputs []input) {
	for _, in := range inputs {
		// An input that may be ignored travels alone, so that the answer to a ping after it shows that it was dealt with.
		b.awaitAllBut(ctx, b.Concurrency-1)
		if in.optional {
			b.awaitAllBut(ctx, 0)
		}
		if b.over || ctx.Err() != nil || len(b.verdicts) > 0 && isPast(b.until) {
			break
		}
		b.sendOne(in)
		if in.optional {
			b.awaitAllBut(ctx, 0)
		}
	}
	b.awaitAllBut(ctx, 0)
}

func (b *batch) sendOne(in input) {
	raw := b.numbered(in)
	sent := sentInput{input: in, since: time.Now(), errorsBefore: b.errorsWithoutID.Load()}
	if m := wire.Parse(raw); m.Kind == wire.Request && (m.ID.IsString() || m.ID.IsInteger()) {
		sent.pending = b.client.Expect(m.ID)
	}
	b.client.Send(raw)
	b.sent = append(b.sent, raw)
	b.inFlight = append(b.inFlight, sent)
}

// awaitAllBut gives inputs their verdicts, oldest first, until at most n are in flight.
func (b *batch) awaitAllBut(ctx context.Context, n int) {
	for len(b.inFlight) > n {
		v := b.await(ctx, b.inFlight[0])
		b.inFlight = b.inFlight[1:]
		b.verdicts = append(b.verdicts, v)
		b.over = b.over || v.fatal() || v.sessionOver
		if v.fatal() {
			continue
		}
		// A server may take one call at a time, and is not to blame for the time that the others queue.
		for i := range b.inFlight {
			b.inFlight[i].since = time.Now()
		}
	}
}

// await waits for what comes of an input.
func (b *batch) await(ctx context.Context, in sentInput) verdict {
	timeout := b.timeout
	if in.breakage == beforeHandshake {
		timeout = b.driverOptions().Timeout // the server has yet to start
	}
	deadline := in.since.Add(timeout)
	if in.isIllegal() && in.breakage == "" {
		deadline = in.since.Add(min(timeout, b.shortTimeout(in.subject))) // a server need not answer it
	}
	if in.optional {
		v := b.ping(ctx, b.client, timeout)
		if v.outcome == hung && in.waits {
			return verdict{outcome: unanswered, sessionOver: true}
		}
		if v.fatal() || v.sessionOver {
			return v
		}
		deadline = time.Now()
		if !in.subject.Method || b.settle > 0 {
			deadline = deadline.Add(max(optionalAnswerTime, b.settle))
		}
	}
	if in.pending == nil {
		return verdict{outcome: unanswered}
	}
	reply := in.pending.WaitUntil(ctx, deadline)
	mayBeRefusal := false
	switch {
	case reply.Err == nil && !in.waits:
		in.subject.slowest = max(in.subject.slowest, reply.Latency)
		b.learn(in.input, reply.Message.Result)
	case errors.Is(reply.Err, driver.ErrBusy):
		driver.NewBackoff(b.Timeout).Wait(ctx, reply.RetryAfter())
	case errors.Is(reply.Err, driver.ErrClosed):
		// Over HTTP, hanging up is a fair way to refuse a request that is too large or unreadable.
		mayBeRefusal = reply.Message.Raw != "" && (in.optional || len(in.call) > 64<<10)
	case reply.Err != nil:
		in.pending.Cancel()
		if in.optional {
			b.askedToWait = b.askedToWait || in.waits
			return verdict{outcome: unanswered}
		}
		if in.isIllegal() {
			return b.judgeSilence(ctx, in, timeout)
		}
		// A server that cannot read a request, for its size or for a number in it, has no id to refuse it by.
		mayBeRefusal = b.errorsWithoutID.Load() > in.errorsBefore
	}
	if mayBeRefusal {
		v := b.ping(ctx, b.client, timeout)
		if !v.fatal() {
			return verdict{outcome: refused}
		}
	}
	return judge(in.input, reply)
}

// judgeSilence judges an illegal request that got no answer, which is a finding only if the server answers nothing else.
func (b *batch) judgeSilence(ctx context.Context, in sentInput, timeout time.Duration) verdict {
	v := b.ping(ctx, b.client, timeout)
	switch {
	case v.fatal():
	case b.errorsWithoutID.Load() > in.errorsBefore:
		v.outcome = refused
	default:
		v.advice = ignoresIllegal
	}
	return v
}

// checkServerAnswers blames the last input if the server has stopped answering after it.
func (b *batch) checkServerAnswers(ctx context.Context) {
	if b.settle > 0 {
		select {
		case <-b.client.Done():
		case <-ctx.Done():
		case <-time.After(b.settle):
		}
	}
	v := b.ping(ctx, b.client, b.timeout)
	if v.fatal() {
		b.verdicts[len(b.verdicts)-1] = v
	}
	b.over = v.fatal() || v.sessionOver
}

// closeAfterFailure ends a session that is over. If the server died, the verdicts say how.
func (b *batch) closeAfterFailure() {
	if slices.ContainsFunc(b.verdicts, func(v verdict) bool { return v.outcome == crashed }) {
		how := "the connection ended without an answer"
		if !b.isRemote() {
			how = b.client.ExitSummary()
		}
		for i, v := range b.verdicts {
			if v.fatal() {
				b.verdicts[i] = verdict{outcome: crashed, finding: idCrash, detail: how}
			}
		}
	}
	b.killSessions()
}

// locate points the verdicts at the last input that is in the recording. Those sent after a crash may not be.
func (b *batch) locate(start rig.Mark) {
	for _, raw := range slices.Backward(b.sent) {
		if place, found := b.rig.Locate(start, "", raw); found {
			b.lastPlace = place
			break
		}
	}
	for i, v := range b.verdicts {
		b.verdicts[i].place = b.lastPlace
		if v.advice == nil || b.adviceOn(v.advice) != nil {
			continue
		}
		// Advice is not sent again alone, as the input of a finding is.
		if place, found := b.rig.Locate(start, "", b.sent[i]); found {
			b.verdicts[i].place = place
		}
	}
}

// excuse takes back the findings that one of the user's faults may have caused.
func (b *batch) excuse(faults []string) {
	for i, v := range b.verdicts {
		if len(faults) > 0 {
			b.verdicts[i].advice = nil
		}
		if v.finding != "" && slices.ContainsFunc(faults, func(name string) bool { return couldCause(name, v.finding) }) {
			b.verdicts[i].finding, b.verdicts[i].excused = "", true
		}
	}
}

// couldCause reports whether a fault could by itself bring about a finding.
func couldCause(fault, id string) bool {
	return id != idCrash || mutate.EffectsOf(fault).Has(mutate.EndsConnection)
}
