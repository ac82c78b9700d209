package replay

import (
	"fmt"
	"strconv"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// readdress returns a recorded message with the live ids and tokens in place of the recorded ones, or "" if this caller
// should not get it. It is not ready while the message is about a request that the live client has yet to make.
func (c *Conn) readdress(p *play, step *sessions.Step) (message string, ready bool) {
	m, about := step.Message, step.Call
	switch {
	case m.Kind == wire.Request:
		return replaceID(m, c.ask(p, about)), true
	case m.Method == "notifications/message" && p.quiet:
		return "", true
	case about == nil:
		return m.Raw, true
	case about.From == wire.Server:
		if q := p.questions[about]; q != nil {
			return transcript.Replace(m.Raw, transcript.CancelledID, string(q.id)), true
		}
		return "", true
	}
	caller := p
	if about != p.cue.call() {
		caller = c.latest[about]
		if about.IsSubscription() && (caller == nil || caller.cancelled) {
			return "", true
		}
		if caller == nil {
			c.expecting[about] = append(c.expecting[about], p)
			return "", c.inputEnded
		}
	}
	switch m.Method {
	case "":
		if caller != p && step == about.Response {
			caller.delivered = true
		}
		message = replaceID(m, responseID(m.ID, about.ID, caller.id))
		if about.IsSubscription() {
			message = transcript.Replace(message, "result."+wire.MetaSubscriptionID.Path(), string(caller.id))
		}
		return message, true
	case "notifications/progress":
		if caller.token == "" {
			return "", true
		}
		caller.progressed = time.Now()
		return transcript.Replace(m.Raw, transcript.ProgressToken, string(caller.token)), true
	case "notifications/cancelled":
		message = transcript.Replace(m.Raw, transcript.CancelledID, string(caller.id))
		return transcript.Replace(message, transcript.SubscriptionID, string(caller.id)), true
	}
	return transcript.Replace(m.Raw, transcript.SubscriptionID, string(caller.id)), true
}

// ask notes a request of the server's, and returns its id: the recorded one, unless this client has seen that already.
func (c *Conn) ask(p *play, call *sessions.Call) wire.ID {
	q := &question{play: p, id: call.ID}
	for n := len(c.usedIDs); c.usedIDs[q.id.Key()]; n++ {
		q.id = wire.ID(strconv.Itoa(n))
		if call.ID.IsString() {
			q.id = wire.ID(fmt.Sprintf(`"replay-%d"`, n))
		}
	}
	if p.questions == nil {
		p.questions = map[*sessions.Call]*question{}
	}
	p.questions[call] = q
	c.usedIDs[q.id.Key()] = true
	c.questions.Enter(&sessions.Entry[*question]{ID: q.id.Key(), Note: q})
	return q.id
}

// responseID returns the id for a response. Where the recorded response got its request's id wrong, so does the live one.
func responseID(answered, asked, live wire.ID) wire.ID {
	switch {
	case answered.Key() == asked.Key():
		return live
	case answered.Key() == asked.Retyped() && live.Retyped() != "":
		return live.Retyped()
	case answered.Key() == asked.Retyped():
		return live
	}
	return answered
}

func replaceID(m *wire.Message, id wire.ID) string {
	if id == m.ID {
		return m.Raw
	}
	return transcript.Replace(m.Raw, "id", string(id))
}
