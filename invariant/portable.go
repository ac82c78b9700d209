package invariant

import (
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var unportable = &Check{
	ID: "tool.unportable", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Server,
	Rule: "Tools, results and instructions keep to what model APIs and hosts accept. One legal schema can make every model " +
		"request fail, and long texts are silently cut.",
	Except: "SDK defaults, lossless changes, and the limits of strict modes. Only `mcpmitm tools` shows those.",
	Hint:   "run mcpmitm tools on the server or the recording, which says who refuses what and how to mend it",
}

var liveScope = portability.Scope{Live: true}

// examined returns what hosts make of the tool. Sessions share the answer, as they share the tool.
func (t *tool) examined() *portability.Tool {
	if t.portable == nil {
		t.portable = liveScope.Tool(t.raw)
	}
	return t.portable
}

// adviseOnTools is given a page of tools that noteTools has entered.
func (p *peer) adviseOnTools(m *message, r *request, page []definition) {
	if p.ours || p.side != wire.Server {
		return
	}
	list := &p.tools
	if !r.Note.hasCursor || list.listed > maxToolText/toolCost {
		list.listed, list.examined = 0, nil
	}
	var cases []portability.Case
	for _, d := range page {
		if d.tool == nil && len(d.raw) > maxTool || d.tool != nil && d.examined().Partial {
			p.session.checker.noteNotTested(wire.NotTested{What: "all of " + d.String(), Why: "it is too large or too deep"})
		}
		if d.tool != nil {
			list.examined = append(list.examined, d.examined())
			cases = append(cases, d.examined().Cases(list.listed+d.index)...)
		}
	}
	first := list.listed
	list.listed += len(page)
	if !isSet(m.result.get("nextCursor")) {
		cases = append(cases, portability.About("the list", liveScope.List(list.examined))...)
		list.examined = nil
	}
	for _, line := range portability.Lines(cases) {
		at := m.place()
		if line.Subject == "" {
			at.raw = page[line.Index-first].raw
		}
		m.advise(line, at)
	}
}

// adviseOnResult looks at the size of a result, and of the instructions in it.
func (p *peer) adviseOnResult(m *message, r *request) {
	method := r.Note.method
	if wire.IsHandshake(method) {
		m.adviseOn("the server", liveScope.Instructions(m.result.text("instructions")))
	}
	// A large answer to a fault, or to a command that tries large input, is provoked.
	command := p.session.checker.command
	if len(m.Result) <= portability.SafeResult || r.Note.faulted || command == "fuzz" || command == "torture" {
		return
	}
	var called *portability.Tool
	var name string
	if method == "tools/call" {
		called, name = &portability.Tool{}, r.Note.name
		if listed := p.tools.byName[name].tool; listed != nil {
			called = listed.examined()
		}
	}
	onStdio := p.transport == wire.Stdio || p.other().transport == wire.Stdio
	m.adviseOn(portability.ResultOf(method, name), liveScope.Result(called, m.Result, onStdio))
}

func (m *message) adviseOn(subject string, problems []portability.Problem) {
	for _, line := range portability.Lines(portability.About(subject, problems)) {
		m.advise(line, m.place())
	}
}

// advise leaves the message unreported, since it is legal and other checks must still see it.
func (m *message) advise(line portability.Line, at place) {
	cause := line.Rule.Name + " " + line.Subject + line.Tool
	v := violation{check: unportable, revision: m.revision, place: at, cause: cause, hint: line.Hint()}
	m.peer.reportViolation(v, "%s", line.Message)
}
