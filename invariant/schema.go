package invariant

import (
	"cmp"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var schemaMessage = &Check{
	ID: "schema.message", Severity: wire.Error, Basis: wire.Must,
	spec: headings{wire.Nov24: "basic#schema"},
	Rule: "The params and the result of a known method have the fields, types and values that the revision's schema requires.",
	Except: "Unknown fields and methods; task and `input_required` results; fractions and null that only the generated " +
		"JSON Schema refuses.",
	Hint: "compare the field with the revision's schema; leave an optional field out instead of writing null, and write " +
		"an empty list as []",
}

func (p *peer) judgeParams(m *message) {
	if m.reported || p.ours {
		return
	}
	if shapes := schema.Of(m.revision, m.Method); shapes.Params != nil && !shapes.Extension {
		m.judgeShape(shapes.Params, m.Method, "params", cmp.Or(m.Params, "{}"))
	}
}

func (p *peer) judgeResult(m *message, r *request) {
	if m.reported || p.ours || !p.clearOfGaps(r) {
		return
	}
	revision := m.revision
	if r.Note.method == "initialize" && revision == "" {
		revision = r.Note.revision // the result names no revision, so the offer is all there is
	}
	if shapes := schema.Of(revision, r.Note.method); shapes.Result != nil && !shapes.Extension {
		m.judgeShape(shapes.Result, r.Note.method, "result", m.Result)
	}
}

func (m *message) judgeShape(shape *jsonschema.Shape, method, part, raw string) {
	if wrong := shape.Check(raw); wrong != nil {
		m.reportCause(schemaMessage, method+wrong.Path, "in %s, %s%s %s", method, part, wrong.Path, wrong.Problem)
	}
}
