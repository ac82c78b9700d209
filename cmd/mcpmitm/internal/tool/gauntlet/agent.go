package gauntlet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// An agent is a client that the scripted model drives. What it tells the model is its output; its console is only noise.

// modelTrace is what the model's events say.
type modelTrace struct {
	uses     []*sessions.ToolUse
	turns    int // grows whenever the model hears from the agent
	ended    bool
	uncalled int
}

func (t *trace) observeModel(e *wire.Event) {
	if e.Model == nil {
		return
	}
	t.model.turns++
	t.clientActivity = append(t.clientActivity, e.Time)
	if use := t.history.ToolUse(e); use != nil && e.Type == wire.EventModelCall {
		t.model.uses = append(t.model.uses, use)
		t.model.ended = false // what had ended was another conversation, such as one for a title
	}
	if e.Type == wire.EventModelEnd {
		t.model.ended, t.model.uncalled = true, len(e.Model.Uncalled)
	}
}

// asTold returns the evidence with a line for each result that the model was told, in place of the client's output.
func (e *evidence) asTold() *evidence {
	if e.console != nil {
		return e
	}
	var lines []string
	for _, use := range e.model.uses {
		if use.Told != nil {
			lines = append(lines, use.Tool+": "+toldLine(use.Told))
		}
	}
	told := *e
	told.stdout, told.stderr, told.console = strings.Join(lines, "\n"), "", e
	return &told
}

func toldLine(result *wire.Model) string {
	parts := slices.Concat(strings.Fields(result.Told), result.Media)
	if result.Failed {
		parts = append(parts, "(marked as failed)")
	}
	return strings.Join(parts, " ")
}

// strayTold describes the first result in which the model got a stray of some firings, or is empty. A late answer or a copy may go
// to the call that it answers.
func (t *trace) strayTold(f *fault, fired firings) string {
	for _, use := range t.model.uses {
		if use.Told == nil || !strings.Contains(use.Told.Told, f.mark) {
			continue
		}
		answers := func(stray firing) bool {
			return stray.hit.call != nil && (stray.hit.call.Use == use || slices.Contains(use.Alike, stray.hit.call.Use))
		}
		if f.effects.Has(mutate.WrongID) || !slices.ContainsFunc(fired, answers) {
			return fmt.Sprintf("gave the model the stray's text as the result of %s: %q", use.Tool, excerpt(toldLine(use.Told)))
		}
	}
	return ""
}

func (ref *reference) agentRecovery(e *evidence) string {
	lostTools := e.model.uncalled > ref.clean[0].model.uncalled
	switch {
	case !e.model.ended:
		return report.Aborted
	case lostTools, invariant.AgentRunOf(wire.Header{}, e.events).NeverRecovered:
		return report.NeverRecovered
	}
	return report.WentOn
}

// lag returns how much longer than usual an agent took to reach its first fault. Hosts do much work of their own, so on a busy
// machine that shows how slow they may be to react as well.
func (ref *reference) lag(t *trace, started time.Time) time.Duration {
	if !ref.agent || !t.anyFired() {
		return 0
	}
	usual := ref.metAt(t.fired[0].hit)
	if usual.first == nil {
		return 0
	}
	return max(t.fired[0].at.Sub(started)-usual.reached, 0)
}

// isHostFinding reports whether a finding is about what an agent told its model.
func isHostFinding(f wire.Finding) bool { return strings.HasPrefix(f.ID, "host.") }

// saidByVerdict has the host's findings that say nothing more than a verdict does.
var saidByVerdict = map[string]Verdict{"host.wrong-result": Deceived, "host.aborted": Crashed}
