// Package verify is the client of a recording. It sends a server what the recorded server was sent, each message only
// after the answers that came before it, and reports where the new answers differ.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/change"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/pause"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Options says what to repeat, and what counts as a difference.
type Options struct {
	Session  string
	Ignore   []string
	Shape    bool
	Breaking bool          // list changes by their meaning, and fail only on those that break a client
	Timeout  time.Duration // for an answer, beyond what the slowest recorded one took
	Secrets  *secret.Set   // may be nil
}

// Verifier holds a recording that is ready to be repeated.
type Verifier struct {
	options       Options
	ignore        change.Ignore
	recordings    *transcript.Recordings
	conversations []*transcript.Conversation
}

// Load reads whole recordings.
func Load(recordings *transcript.Recordings, o Options) (*Verifier, error) {
	ignore, err := change.ParseIgnore(o.Ignore)
	if err != nil {
		return nil, err
	}
	conversations, err := transcript.Read(recordings, wire.Server, o.Session)
	if err != nil {
		return nil, err
	}
	conversations = slices.DeleteFunc(conversations, func(c *transcript.Conversation) bool {
		return !slices.ContainsFunc(c.Steps, func(s *sessions.Step) bool {
			return s.From == wire.Server && s.Call != nil && s.Call.Response == s && !transcript.TurnedAway(s.Call)
		})
	})
	if len(conversations) == 0 {
		return nil, errors.New("the recording holds no answer of the server's, so there is nothing to compare; record a longer run")
	}
	return &Verifier{o, ignore, recordings, conversations}, nil
}

// Notes returns what a reader of the report must know of the recording.
func (v *Verifier) Notes() []string {
	if v.conversations[0].HasGap {
		return []string{"the recording has a gap, so some of its client's requests may not have been repeated"}
	}
	return nil
}

// Run repeats each conversation in turn, on a connection of its own.
func (v *Verifier) Run(ctx context.Context, dial func() (driver.Conn, error)) (*report.Verification, error) {
	result := &report.Verification{Differences: []report.Difference{}}
	for _, c := range v.conversations {
		conn, err := dial()
		if err != nil {
			return nil, err
		}
		calls := change.Calls(c, wire.Client)
		r := &run{
			Verifier: v, result: result, steps: c.Steps, unasked: newUnasked(c.Steps),
			sent: map[*sessions.Call]*request{}, used: map[wire.ID]bool{},
			comparer: change.New(calls, change.Options{Ignore: v.ignore, Shape: v.options.Shape, Exact: !v.options.Breaking}),
			listings: change.Listings(calls), pages: map[*sessions.Call]*wire.Message{},
		}
		r.timeout = v.options.Timeout + slowest(c.Steps)
		r.client = driver.New(conn, driver.Options{Timeout: r.timeout, OnMessage: r.unasked.hear, Answer: r.unasked.answer})
		err = r.repeat(ctx)
		r.client.Close()
		if ctx.Err() != nil {
			return nil, errors.New("interrupted before every answer was compared")
		}
		if err != nil {
			return nil, err
		}
		if r.stopped == "" {
			r.compareServerRequests()
		}
	}
	return result, nil
}

func pollInterval(task *wire.Message) time.Duration {
	ms := max(gjson.Get(task.Result, "pollInterval").Int(), gjson.Get(task.Result, "pollIntervalMs").Int())
	return time.Duration(min(max(ms, 50), 5000)) * time.Millisecond
}

func slowest(steps []*sessions.Step) time.Duration {
	var most time.Duration
	for _, s := range steps {
		if call := s.Call; call != nil && call.Request == s && call.Response != nil && !call.IsSubscription() {
			most = max(most, call.Response.Time.Sub(s.Time))
		}
	}
	return most
}

// run is one conversation being repeated.
type run struct {
	*Verifier
	result   *report.Verification
	steps    []*sessions.Step
	client   *driver.Client
	timeout  time.Duration
	unasked  *unasked
	sent     map[*sessions.Call]*request
	used     map[wire.ID]bool
	comparer *change.Comparer
	listings map[*sessions.Call][]*sessions.Call
	pages    map[*sessions.Call]*wire.Message // the later pages of lists that were read whole at their first
	answered bool                             // the server has answered something
	stopped  string                           // why no more is sent
}

// request is a recorded request that has been sent again.
type request struct {
	raw     string
	pending *driver.Pending
}

func (r *run) repeat(ctx context.Context) error {
	handshake := slices.IndexFunc(r.steps, func(s *sessions.Step) bool { return s.Message.Method == "initialize" })
	for i, step := range r.steps {
		call, m := step.Call, step.Message
		switch {
		case ctx.Err() != nil:
			return nil
		case step.From == wire.Server && (call == nil || call.Response != step):
			r.unasked.expect(step)
		case step.From == wire.Server:
			if err := r.check(ctx, call); err != nil {
				return err
			}
		case m.Kind == wire.Request:
			failedProbe := i < handshake && m.Revision() != "" && (call.Response == nil || call.Response.Message.Result == "")
			if !failedProbe && !transcript.TurnedAway(call) && !change.IsEarlyPoll(call) {
				r.request(ctx, call)
			}
		case m.Kind != wire.Notification || r.stopped != "":
		case call == nil:
			r.client.Send(wire.OneLine(m.Raw))
		case m.Cancels() != "" && r.sent[call] != nil:
			r.client.Send(wire.OneLine(transcript.Replace(m.Raw, transcript.CancelledID, string(r.sent[call].pending.ID))))
		}
	}
	return nil
}

func (r *run) request(ctx context.Context, call *sessions.Call) {
	if r.stopped != "" {
		r.skip(call, "not sent, because "+r.stopped)
		return
	}
	if r.pages[call] != nil {
		return
	}
	r.unasked.catchUp(ctx, r.client.Done())
	r.sent[call] = r.send(r.comparer.Carry(call.Request.Message.Raw), call.ID)
	if !change.HasFirmAnswer(call) && !call.IsSubscription() {
		r.skip(call, "sent but not compared, because it was cancelled or has no recorded answer")
	}
}

// send keeps a request's recorded id if it can. On HTTP an id may have belonged to one POST, and been used again.
func (r *run) send(raw string, id wire.ID) *request {
	for r.used[id.Key()] {
		id = r.client.NextID()
	}
	r.used[id.Key()] = true
	sent := &request{raw: raw, pending: r.client.Expect(id)}
	r.client.Send(wire.OneLine(transcript.Replace(raw, "id", string(id))))
	return sent
}

// check waits for the live answer to a request, at the point where the recorded one came.
func (r *run) check(ctx context.Context, call *sessions.Call) error {
	sent := r.sent[call]
	if page := r.pages[call]; page != nil && sent == nil {
		r.compare(call, page)
	}
	if sent == nil || !change.HasFirmAnswer(call) {
		return nil
	}
	reply := sent.pending.Wait(ctx)
	deadline := time.Now().Add(r.timeout + r.span())
	for change.StillWorking(call, &reply.Message) && time.Now().Before(deadline) {
		pause.For(pollInterval(&reply.Message), ctx.Done())
		reply = r.send(sent.raw, sent.pending.ID).pending.Wait(ctx)
	}
	switch {
	case errors.Is(reply.Err, driver.ErrClosed) && !r.answered:
		return fmt.Errorf("the server never answered: %s", r.loss(reply.Err))
	case errors.Is(reply.Err, driver.ErrClosed):
		r.unanswered(call, r.loss(reply.Err))
	case errors.Is(reply.Err, driver.ErrBusy):
		r.unanswered(call, reply.Err.Error())
	case reply.Err != nil:
		r.unanswered(call, fmt.Sprintf("no answer in %v", r.timeout.Round(100*time.Millisecond)))
	default:
		r.answered = true
		r.compare(call, r.readList(ctx, call, &reply.Message))
	}
	if call.Method == "initialize" && call.Response.Message.Result != "" && reply.Message.Result == "" {
		r.stopped = "the handshake failed"
	}
	return nil
}

// loss says why a request's connection ended. On HTTP, later requests can still be made.
func (r *run) loss(err error) string {
	if errors.Is(err, driver.ErrUnreachable) || errors.Is(err, driver.ErrDropped) {
		return err.Error()
	}
	r.stopped = "the connection ended"
	return r.client.ExitSummary()
}

// span returns how long the recorded conversation took, which bounds how long any of its tasks did.
func (r *run) span() time.Duration { return r.steps[len(r.steps)-1].Time.Sub(r.steps[0].Time) }
