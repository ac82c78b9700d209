package run

import "github.com/mcpmitm/mcpmitm/sessions/wire"

// The statuses with which a shell, env or docker says that it could not run the program that it was given.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

// launches follows the starts of the server. Behind a shell, a missing program shows only in how they end.
type launches struct {
	refused, answered bool
}

func (l *launches) observe(e *wire.Event) {
	switch {
	case e.Type == wire.EventExit && e.Exit != nil && len(e.Faults) == 0:
		l.refused = l.refused || e.Exit.Code == statusNotExecutable || e.Exit.Code == statusNotFound
	case e.Type == wire.EventMessage && e.From == wire.Server && e.Message.Kind == wire.Response:
		l.answered = true
	}
}

func (l *launches) neverStarted() bool { return l.refused && !l.answered }
