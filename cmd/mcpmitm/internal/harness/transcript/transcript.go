// Package transcript reads a recording as conversations: who said what, and about which request. It takes one peer's view
// throughout, what that peer sent and what it was delivered, so that an answer is never paired with a request that its
// sender did not see.
package transcript

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Events is a recording that is being read.
type Events interface {
	Each(visit func(*wire.Event)) error
}

// Step is one message, or one element of a batch.
type Step struct {
	Seq     int64
	Time    time.Time
	From    wire.Side
	Stream  string
	Message wire.Message
	Faults  []string // those that shaped it on its way to the viewer
	// About is the request that the message is, answers, cancels, reports progress on or is subscribed under.
	About *Call
}

// Call is a request and what became of it.
type Call struct {
	Request   *Step
	Answer    *Step     // the first response, or nil
	Cancelled time.Time // when its sender gave up, if that was before the answer
	Status    int       // of its HTTP exchange, or 0
	Faulted   bool      // a fault touched the request or its response
}

// Refused reports whether HTTP turned the request away, so that it never ran.
func (c *Call) Refused() bool {
	return c.Status == 401 || c.Status == 403 || c.Status == 429 ||
		c.Status >= 400 && (c.Answer == nil || c.Answer.Message.ID.Key() != c.Request.Message.ID.Key())
}

// Conversation is what passed between one client and the server.
type Conversation struct {
	Sessions []string
	Steps    []*Step
	Exit     *wire.Exit // how the server's process ended, if it failed
	HasGap   bool       // some of the recording's events passed unobserved, and may have been its own
}

// Read returns the conversations of a recording as viewer saw them, in the order in which they began. If session is not
// empty, it returns only the one that the session is part of.
func Read(events Events, viewer wire.Side, session string) ([]*Conversation, error) {
	r := reader{viewer: viewer, threads: map[string]*thread{}}
	gap := false
	if err := events.Each(func(e *wire.Event) {
		r.observe(e)
		gap = gap || e.Type == wire.EventGap
	}); err != nil {
		return nil, err
	}
	conversations := join(r.order)
	if len(conversations) == 0 {
		return nil, errors.New("the recording holds no messages; record a client that talks to its server")
	}
	for _, c := range conversations {
		c.HasGap = gap
	}
	if session == "" {
		return conversations, nil
	}
	var names []string
	for _, c := range conversations {
		if slices.Contains(c.Sessions, session) {
			return []*Conversation{c}, nil
		}
		names = append(names, c.Sessions...)
	}
	return nil, fmt.Errorf("the recording has no session %q; it has %s", session, human.Clip(strings.Join(names, ", "), 200))
}

// join puts together the sessions of one client. Where a server issues no session id, the handshake and the calls after it
// may be recorded as two sessions; and a client of both eras may begin with a session that is only a failed probe.
func join(threads []*thread) []*Conversation {
	var conversations []*Conversation
	var probe *Conversation   // waits for the handshake that follows it
	var greeted *Conversation // ends with its handshake
	for _, t := range threads {
		c := &t.Conversation
		handshake, calls, modern := c.kinds()
		switch {
		case len(c.Steps) == 0:
			continue
		case handshake && probe != nil:
			c = probe.add(c)
		case !handshake && !modern && greeted != nil:
			c = greeted.add(c)
		default:
			conversations = append(conversations, c)
		}
		probe = nil
		if modern && !handshake && !calls {
			probe = c
		}
		if handshake && !calls {
			greeted = c
		}
	}
	return conversations
}

func (c *Conversation) add(later *Conversation) *Conversation {
	c.Sessions, c.Steps, c.Exit = append(c.Sessions, later.Sessions...), append(c.Steps, later.Steps...), later.Exit
	return c
}

// kinds reports whether the client sent initialize, any other request that was served, and any modern request.
func (c *Conversation) kinds() (handshake, calls, modern bool) {
	for _, s := range c.Steps {
		if s.From != wire.Client || s.Message.Kind != wire.Request {
			continue
		}
		isModern := s.Message.Revision() != ""
		modern = modern || isModern
		if s.Message.Method == "initialize" {
			handshake = true
		} else if answer := s.About.Answer; !isModern || answer != nil && answer.Message.Result != "" {
			return handshake, true, modern
		}
	}
	return handshake, false, modern
}
