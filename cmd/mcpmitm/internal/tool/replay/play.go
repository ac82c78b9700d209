package replay

import (
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	// progressPause separates a response from the progress before it. The TypeScript SDK drops progress that it reads together with
	// the response.
	progressPause = 20 * time.Millisecond
	// How much longer than the recorded client a live one may take to answer the server, and to cancel a call.
	slowAnswer = time.Minute
	slowCancel = 2 * time.Second
)

// play is a cue being acted out for one live message.
type play struct {
	cue       *cue
	id, token wire.ID // the caller's
	batch     *batch
	quiet     bool // the recorded request asked for logs, and the live one does not

	next       int       // index in cue.steps
	recorded   time.Time // of the step before next
	live       time.Time // when that step was due
	progressed time.Time // when progress was last sent
	timer      *time.Timer
	questions  map[*sessions.Call]*question
	answered   bool
	delivered  bool // its answer went out as a step of another play
	cancelled  bool
}

// question is a request that the server has made of the client.
type question struct {
	play   *play
	id     wire.ID
	answer *wire.Message
}

func (c *Conn) start(cue *cue, m *wire.Message, b *batch) {
	p := &play{cue: cue, id: m.ID, token: transcript.Token(m), batch: b, live: time.Now(), answered: m.Kind != wire.Request}
	if cue.Step != nil {
		p.recorded = cue.Time
		p.quiet = wire.MetaLogLevel.In(cue.Message.Params).Exists() && !wire.MetaLogLevel.In(m.Params).Exists()
	}
	c.plays[p] = true
	call := cue.call()
	if call != nil {
		c.latest[call] = p
	}
	c.advance(p)
	waiting := c.expecting[call]
	delete(c.expecting, call)
	for _, other := range waiting {
		c.advance(other)
	}
}

// advance does as much of a play as can be done now. It is safe to call at any time.
func (c *Conn) advance(p *play) {
	for c.plays[p] {
		if p.next == len(p.cue.steps) {
			c.conclude(p)
			return
		}
		step := p.cue.steps[p.next]
		var done bool
		if step.From == wire.Client {
			done = c.await(p, step)
		} else {
			done = c.act(p, step)
		}
		if !done {
			if c.inputEnded && (p.answered && len(step.Faults) == 0 || p.cue.call() != nil && p.cue.Call.IsSubscription()) {
				c.finish(p)
			}
			return
		}
		p.next, p.recorded = p.next+1, step.Time
	}
}

// reached reports whether a time has come. If not, it sets a timer that advances the play then.
func (c *Conn) reached(p *play, due time.Time) bool {
	wait := time.Until(due)
	switch {
	case wait <= 0:
		return true
	case p.timer != nil:
		p.timer.Reset(wait)
	default:
		p.timer = time.AfterFunc(wait, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.advance(p)
		})
	}
	return false
}

// since returns how long after the play's previous step something happened in the recording.
func (p *play) since(t time.Time) time.Duration {
	if p.recorded.IsZero() {
		return 0
	}
	return max(t.Sub(p.recorded), 0)
}

// act sends one of the server's messages when it is due.
func (c *Conn) act(p *play, step *sessions.Step) bool {
	due := p.live
	if speed := c.server.options.Speed; speed > 0 {
		due = due.Add(time.Duration(min(float64(p.since(step.Time))/speed, 1<<62)))
	}
	answers := !p.answered && step == p.cue.Call.Response
	if !c.reached(p, due) || answers && !c.reached(p, p.progressed.Add(progressPause)) {
		return false
	}
	message, ready := c.readdress(p, step)
	if !ready {
		return false
	}
	p.live = due
	if answers {
		p.answered = true
		c.reply(p.batch, message)
	} else {
		c.send(message)
	}
	return true
}

// await waits for the client to answer or cancel, as it did at this point of the recording.
func (c *Conn) await(p *play, step *sessions.Step) bool {
	q := p.questions[step.Call]
	method := step.Call.Method
	isOver := func(patience time.Duration) bool {
		return c.inputEnded || c.reached(p, p.live.Add(p.since(step.Time)+patience))
	}
	switch {
	case q == nil: // the step is the client's cancellation
		if !p.cancelled && !isOver(slowCancel) {
			return false
		}
	case method == "roots/list":
		// Servers ask for roots of their own accord, so the call that was running may only seem to have waited.
		if q.answer == nil && !isOver(slowCancel) {
			return false
		}
	case q.answer != nil && outcome(q.answer) != outcome(step.Message):
		c.fail(p, fmt.Sprintf("the client answered %s with %s, but what follows was recorded for %s (seq %d)",
			method, outcome(q.answer), outcome(step.Message), step.Seq))
		return false
	case q.answer == nil:
		if isOver(slowAnswer) {
			c.fail(p, fmt.Sprintf("the client did not answer the server's %s, as it did at seq %d", method, step.Seq))
		}
		return false
	}
	p.live = time.Now()
	return true
}

// outcome is the part of a client's answer that decides how a server goes on. The rest, such as a model's words, varies.
func outcome(m *wire.Message) string {
	if m.Result == "" {
		return "an error"
	}
	if action := gjson.Get(m.Result, "action"); action.Exists() {
		return human.Clip(action.Raw, 40)
	}
	return "a result"
}

// conclude ends a play that has no more steps. Its request may have had no answer in the recording.
func (c *Conn) conclude(p *play) {
	call, exit := p.cue.call(), p.cue.exit
	asDelivered := c.server.options.AsDelivered
	switch {
	case !p.answered && call.Response != nil && !p.delivered && !transcript.GaveUp(call):
		// A fault held the answer until another message came, which this client may never send.
		if c.inputEnded || c.reached(p, p.live.Add(p.since(call.Response.Time)+slowCancel)) {
			c.fail(p, fmt.Sprintf("a fault held this request's answer until another message, which this client has not sent (seq %d)",
				p.cue.Seq))
		}
	case p.answered || call.Response != nil || call.IsSubscription() && !transcript.TurnedAway(call):
		c.finish(p)
	case transcript.TurnedAway(call):
		c.fail(p, fmt.Sprintf("the recorded request was refused with HTTP status %d (seq %d)", call.Status, p.cue.Seq))
	case asDelivered && exit != nil && !transcript.GaveUp(call):
		c.hangUp()
	case asDelivered && len(call.Faults) > 0:
		c.finish(p)
	case transcript.GaveUp(call):
		if c.inputEnded || c.reached(p, p.live.Add(p.since(call.Cancellation.Time)+slowCancel)) {
			c.fail(p, fmt.Sprintf("the recorded client cancelled this request (seq %d), and it has no answer", p.cue.Seq))
		}
	case exit != nil:
		c.fail(p, fmt.Sprintf("the recorded server exited with status %d without answering this request (seq %d)", exit.Code, p.cue.Seq))
	default:
		c.fail(p, fmt.Sprintf("the recording holds no answer to this request (seq %d)", p.cue.Seq))
	}
}

// fail ends a play, with an error if its request is still open.
func (c *Conn) fail(p *play, text string) {
	if !p.answered {
		p.answered = true
		c.miss(p.id, p.batch, failure{code: wire.CodeInternalError, text: text})
	}
	c.finish(p)
}

func (c *Conn) finish(p *play) {
	if p.timer != nil {
		p.timer.Stop()
	}
	if !p.answered {
		p.answered = true
		c.reply(p.batch, "")
	}
	delete(c.plays, p)
	c.changed.Broadcast()
}
