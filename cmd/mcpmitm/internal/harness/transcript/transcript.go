// Package transcript reads a recording as conversations: who said what, and about which request. It takes one peer's view
// throughout, what that peer sent and what it was delivered, so that an answer is never paired with a request that its
// sender did not see.
package transcript

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Events is a recording that is being read.
type Events interface {
	Each(visit func(*wire.Event)) error
}

// Conversation is what passed between one client and the server.
type Conversation struct {
	Sessions []string
	Steps    []*sessions.Step // its messages, each element of a batch by itself
	Exit     *wire.Exit       // how the server's process ended, if it failed
	HasGap   bool             // some of the recording's events passed unobserved, and may have been its own
}

// Read returns the conversations of a recording as viewer saw them, in the order in which they began. If session is not
// empty, it returns only the one that the session is part of.
func Read(events Events, viewer wire.Side, session string) ([]*Conversation, error) {
	r := reader{history: sessions.History{View: viewer, Keep: true}, bySession: map[string]*Conversation{}}
	if err := events.Each(r.observe); err != nil {
		return nil, err
	}
	conversations := join(r.inOrder)
	if len(conversations) == 0 {
		return nil, errors.New("the recording holds no messages; record a client that talks to its server")
	}
	for _, c := range conversations {
		c.HasGap = r.hasGap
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
	return nil, flagerr.Errorf("session",
		"the recording has no session %q; it has %s", session, human.Clip(strings.Join(names, ", "), 200))
}

// join puts together the sessions of one client. Where a server issues no session id, the handshake and the calls after it
// may be recorded as two sessions; and a client of both eras may begin with a session that is only a failed probe.
func join(bySession []*Conversation) []*Conversation {
	var conversations []*Conversation
	var probe *Conversation   // holds only a probe, and waits for the handshake that follows it
	var opening *Conversation // holds only a handshake, and waits for the calls
	for _, c := range bySession {
		handshake, calls, modern := c.kinds()
		switch {
		case len(c.Steps) == 0:
			continue
		case handshake && probe != nil:
			c = probe.add(c)
		case !handshake && !modern && opening != nil:
			c = opening.add(c)
		default:
			conversations = append(conversations, c)
		}
		probe = nil
		if modern && !handshake && !calls {
			probe = c
		}
		if handshake && !calls {
			opening = c
		}
	}
	return conversations
}

func (c *Conversation) add(later *Conversation) *Conversation {
	c.Sessions = append(c.Sessions, later.Sessions...)
	c.Steps = append(c.Steps, later.Steps...)
	c.Exit = later.Exit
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
		} else if response := s.Call.Response; !isModern || response != nil && response.Message.Result != "" {
			return handshake, true, modern
		}
	}
	return handshake, false, modern
}
