package replay

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// cue is a request or a notification of the recorded client, with all that followed from it.
type cue struct {
	*sessions.Step
	conversation int
	steps        []*sessions.Step // the server's messages, and between them those of the client that the server waited for
	exit         *wire.Exit       // set if the server failed with this request open
	asked        *sessions.Call   // while the script is written: the server's latest request within the cue
}

// call returns the request that the cue is, or nil for a notification.
func (c *cue) call() *sessions.Call {
	if c.Step == nil || c.Message.Kind != wire.Request {
		return nil
	}
	return c.Call
}

// script shares out a conversation's messages among its cues.
type script struct {
	cues           []*cue // the first has no message: it holds what the server said unprompted
	of             map[*sessions.Call]*cue
	byStream       map[string]*cue
	running        []*cue // requests that have yet to get their answer
	latest         *cue   // the one that last began or ended
	lastFromClient *cue   // the one that holds the latest message of the client

	unanswered *cue // the latest request that never gets its answer
}

func writeScript(c *transcript.Conversation, asDelivered bool) []*cue {
	s := script{cues: []*cue{{}}, of: map[*sessions.Call]*cue{}, byStream: map[string]*cue{}}
	s.latest, s.lastFromClient = s.cues[0], s.cues[0]
	for _, step := range c.Steps {
		owner := s.of[step.Call]
		switch m := step.Message; {
		case step.From == wire.Server && m.Kind == wire.Response && step.Call == nil && !asDelivered:
			// Unless it is a call's answer under a wrong id, its request is missing, and a live call may have the same id.
			if s.unanswered != nil {
				s.unanswered.steps, s.unanswered = append(s.unanswered.steps, step), nil
			}
		case step.From == wire.Server:
			s.fromServer(step)
		case m.Kind == wire.Request || m.Kind == wire.Notification && step.Call == nil:
			s.begin(&cue{Step: step, exit: c.Exit})
		case owner == nil:
		case m.Kind == wire.Response && step.Call.Response == step && step.Call.Method != "ping",
			m.Cancels() != "" && asDelivered && len(step.Call.Faults) > 0:
			owner.steps, s.lastFromClient = append(owner.steps, step), owner
		}
	}
	return s.cues
}

func (s *script) begin(c *cue) {
	s.cues, s.lastFromClient = append(s.cues, c), c
	call := c.call()
	s.latest = c
	if call == nil {
		return
	}
	s.of[call] = c
	if c.Stream != "" {
		s.byStream[c.Stream] = c
	}
	if call.Response != nil && !call.IsSubscription() {
		s.running = append(s.running, c)
	} else if !call.IsSubscription() && !transcript.TurnedAway(call) && !transcript.GaveUp(call) {
		s.unanswered = c
	}
}

func (s *script) fromServer(step *sessions.Step) {
	owner := s.of[step.Call]
	if slices.ContainsFunc(step.Faults, waitsForTraffic) {
		owner = s.lastFromClient
	}
	if owner == nil {
		owner = s.byStream[step.Stream]
	}
	// News that a subscription only carries belongs with the call that caused it.
	if owner == nil || owner.call() != nil && owner.Call.IsSubscription() && isNews(step) && (len(s.running) > 0 || s.latest != owner) {
		owner = s.likeliestCause(step)
	}
	owner.steps = append(owner.steps, step)
	switch {
	case step.Message.Kind == wire.Request:
		s.of[step.Call], owner.asked = owner, step.Call
	case step.Call != nil && step.Call.Response == step:
		s.latest = owner
		if len(s.running) > 0 && s.running[0].Call == step.Call {
			s.running = s.running[1:]
		} else if i := slices.Index(s.running, s.of[step.Call]); i >= 0 {
			s.running = slices.Delete(s.running, i, i+1)
		}
	}
}

func isNews(step *sessions.Step) bool {
	return step.Message.Kind == wire.Notification && step.Message.Cancels() == "" &&
		step.Message.Method != "notifications/subscriptions/acknowledged"
}

func waitsForTraffic(fault string) bool { return mutate.EffectsOf(fault).Has(mutate.WaitsForTraffic) }

// likeliestCause finds the cue for a message that names no request and came on no request's stream. Among the calls that
// were running, the recording holds only hints.
func (s *script) likeliestCause(step *sessions.Step) *cue {
	const considered = 64
	best, most := s.latest, -1
	for _, c := range s.running[:min(len(s.running), considered)] {
		answeredLater := step.Kind == wire.Request && step.Call.Response != nil && step.Call.Response.Seq > c.Call.Response.Seq
		if answeredLater && len(s.running) > 1 {
			continue // it ended without waiting for the client's answer
		}
		score := 0
		if len(s.running) > 1 {
			score = hints(c, step)
		}
		if cmp.Or(cmp.Compare(score, most), cmp.Compare(best.answerSeq(), c.answerSeq())) > 0 {
			best, most = c, score
		}
	}
	return best
}

// hints weighs the signs that a call caused a message: the message repeats its arguments, it is a call that runs the
// server's own code, and it is not already waiting for the client.
func hints(c *cue, step *sessions.Step) int {
	score := 0
	c.Message.Param("arguments").ForEach(func(_, value gjson.Result) bool {
		if len(value.Str) >= 3 && strings.Contains(step.Message.Params, strings.Trim(value.Raw, `"`)) {
			score += 4
		}
		return true
	})
	if slices.Contains([]string{"tools/call", "prompts/get", "resources/read", "tasks/result"}, c.Message.Method) {
		score += 2
	}
	if c.asked == nil || c.asked.Response != nil && c.asked.Response.Seq < step.Seq {
		score++
	}
	return score
}

func (c *cue) answerSeq() int64 {
	if call := c.call(); call != nil && call.Response != nil {
		return call.Response.Seq
	}
	return 0
}
