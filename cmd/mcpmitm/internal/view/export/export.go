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

// eachMessage gives an event to a history, and visits each step that is a message with that message.
func eachMessage(history *sessions.History, e *wire.Event, visit func(*sessions.Step, *wire.Message)) {
	steps := history.Add(e)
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

// clock follows the time of a recording, in which an event that was written by hand may have none.
type clock struct{ now time.Time }

func (c *clock) set(e *wire.Event) {
	if e.Time.Unix() < 0 {
		e.Time = time.Unix(0, 0).UTC()
	}
	c.now = e.Time
}
