package stage

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The statuses with which a shell, env or docker says that it could not run the program that it was given.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

// shellRefusal matches the last line with which a shell says that it could not run a program, or could not get as far as one.
// Its report that a program was killed is not among them.
var shellRefusal = lazy.Regexp(`^(\S*/)?(ba|da|a|k|z)?sh: .*` +
	`(not found|No such file|Permission denied|Is a directory|cannot (execute|open|create)|cd: |(?i:syntax error)|-c: line \d)`)

// launches follows the starts of the server. Behind a shell, a missing program shows only in how they end. The shell's status
// is not enough: that of a pipeline or a list is its last command's.
type launches struct {
	refusedByStatus bool
	complaint       string // the latest line on stderr, if it is a refusal; a server that ran and failed would have spoken after it
	answered        bool
}

func (l *launches) observe(e *wire.Event) {
	switch {
	case e.Type == wire.EventExit && e.Exit != nil && len(e.Faults) == 0:
		l.refusedByStatus = l.refusedByStatus || e.Exit.Code == statusNotExecutable || e.Exit.Code == statusNotFound
	case l.answered:
	case e.Type == wire.EventStderr:
		l.complaint = ""
		if shellRefusal().MatchString(e.Text) {
			l.complaint = human.Clip(strings.TrimSpace(e.Text), 300)
		}
	case e.Type == wire.EventMessage && e.From == wire.Server && e.Message.Kind == wire.Response:
		l.answered = true
	}
}

// WhyNoServer returns "" unless the server never answered, and its command could not run a program that it names. It is given
// the accounts that Close returned.
func (s *Stage) WhyNoServer(accounts []wire.Account) string {
	l := &s.launches
	failed := slices.ContainsFunc(accounts, func(a wire.Account) bool { return a.Outcome == wire.OutcomeFailed && a.Side == wire.Server })
	switch {
	case l.answered:
		return ""
	case l.refusedByStatus:
		return "the server could not be started"
	case l.complaint != "" && failed:
		// It may have been another command of the line that the shell could not run, so this claims no more.
		return "the server never answered, and its shell said: " + l.complaint
	}
	return ""
}
