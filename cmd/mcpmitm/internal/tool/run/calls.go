package run

import (
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/rig"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/view/report"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// keptOfText is how much of a call's arguments, and of what the model was told, goes into the report.
const keptOfText = 500

// modelCalls follows each call of the scripted model.
type modelCalls struct {
	history sessions.History
	uses    []*sessions.ToolUse
	briefs  map[*sessions.ToolUse]*report.ModelCall
	// redactor is nil without rules. A report is shared as often as a recording, and must not repeat what that hides.
	redactor *secret.Redactor
}

func (m *modelCalls) watch(options *proxy.Options) {
	m.briefs = map[*sessions.ToolUse]*report.ModelCall{}
	if len(options.Redact) > 0 {
		m.redactor, _ = secret.NewRedactor(options.Redact) // the proxy refuses a bad rule
	}
	rig.AlsoOnEvent(options, m.observe)
}

func (m *modelCalls) observe(e *wire.Event) {
	m.history.Add(e)
	use := m.history.ToolUse(e)
	if m.redactor != nil {
		e = m.redactor.Event(e)
	}
	switch {
	case use == nil:
	case e.Type == wire.EventModelCall:
		m.uses = append(m.uses, use)
		m.briefs[use] = &report.ModelCall{Tool: e.Model.Tool, Arguments: human.Clip(e.Model.Arguments, keptOfText), Seq: e.Seq}
	default:
		brief := m.briefs[use]
		brief.Told = new(human.Clip(e.Model.Told, keptOfText))
		brief.ToldMedia = e.Model.Media
		brief.ToldAsError = e.Model.Failed
	}
}

// list may be called once the proxy is closed.
func (m *modelCalls) list() []report.ModelCall {
	var calls []report.ModelCall
	for _, use := range m.uses {
		brief := *m.briefs[use]
		brief.Requests = len(use.Calls)
		brief.Outcome = report.NotSent
		if last := use.Last(); last != nil {
			brief.Outcome = last.Outcome.String()
		}
		calls = append(calls, brief)
	}
	return calls
}
