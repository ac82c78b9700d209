// Package export writes the traffic of recordings for other tools: as HAR for a browser's network panel, and as OTLP for a
// tracing backend. It writes as it reads, so its memory does not grow with a recording.
package export

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Recording is a file to export, with the findings that were made in it.
type Recording struct {
	Path     string
	Findings []wire.Finding
}

// list writes the items of a JSON array, one at a time.
type list struct {
	w     io.Writer
	begun bool
	err   error
}

func (l *list) add(item any) {
	if l.begun {
		fmt.Fprint(l.w, ",")
	}
	l.begun = true
	text, err := json.Marshal(item)
	if err == nil {
		_, err = l.w.Write(text)
	}
	if l.err == nil {
		l.err = err
	}
}

// calls follows a recording's calls. A history ends a call before it returns the step that answers it, so the calls that have
// ended wait here until their messages have been visited.
type calls struct {
	history sessions.History
	ended   []*sessions.Call
	now     time.Time
}

func newCalls(view wire.Side) *calls {
	c := &calls{}
	c.history = sessions.History{View: view, OnEnd: func(call *sessions.Call) { c.ended = append(c.ended, call) }}
	return c
}

// add takes the next event, and visits each step that is a message with that message.
func (c *calls) add(e *wire.Event, visit func(*sessions.Step, *wire.Message)) {
	if e.Time.Unix() < 0 { // an event that was written by hand may have no time
		e.Time = time.Unix(0, 0).UTC()
	}
	c.now = e.Time
	steps := c.history.Add(e)
	if e.Type != wire.EventMessage && e.Type != wire.EventDelivery {
		return
	}
	for i, step := range steps {
		message := &e.Message
		if len(message.Items) > 0 {
			message = &message.Items[i]
		}
		visit(step, message)
	}
}

// takeEnded visits and forgets the calls that have ended, but for the latest keep.
func (c *calls) takeEnded(keep int, visit func(*sessions.Call)) {
	for len(c.ended) > keep {
		visit(c.ended[0])
		c.ended = c.ended[1:]
	}
}
