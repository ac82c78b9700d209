package invariant

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	schemaMessage = &Check{
		ID: "schema.message", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov24: "basic#schema"},
		Rule: "The params and result of a known method fit the revision's schema. So do tasks, `input_required` results, and the " +
			"`data` of errors -32021, -32022 and -32042.",
		Except: "Unknown fields and methods; fractions and null that only the generated JSON Schema refuses.",
		Hint: "compare the field with the revision's schema; leave an optional field out instead of writing null, and write " +
			"an empty list as []",
	}
	schemaFormat = &Check{
		ID: "schema.format", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov24: "basic#schema"},
		Rule: "Binary data is base64, and images and audio have a MIME type. A resource's `uri` and an elicitation's `url` are " +
			"URIs. A root is a `file://` URI. A task's times are ISO 8601.",
		Except: "Base64 with line breaks or without padding; characters beyond ASCII in a URI; the `uri` in a request; a time " +
			"without a zone.",
		Hint: "write the value with a library: plain base64 with no data: prefix, a URI with a scheme and with spaces as %20, " +
			"a time as 2026-01-31T12:00:00Z",
	}
	schemaMeta = &Check{
		ID: "schema.meta", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Jun25: "basic#_meta"}, needs: wire.MetaKeyRules,
		Rule: "A `_meta` key begins and ends with a letter or digit, after an optional prefix such as `com.example/`. From " +
			"2026-07-28, extension ids have this form with a prefix, and `traceparent` follows W3C Trace Context.",
		Except: "A further slash inside the name; the keys inside a value.",
		Hint:   "name the key com.example/name, under a domain of your own, and let a tracing library write traceparent",
	}
)

// shapesOf returns a method's shapes. In a revision that this version does not know, they are what all known ones ask for.
func shapesOf(revision wire.Revision, method string) schema.Method {
	if isUnknown(revision) {
		return schema.Assumed(revision, method)
	}
	return schema.Of(revision, method)
}

func (p *peer) judgeParams(m *message) {
	if !m.reported && !p.ours {
		m.judgeShape(shapesOf(m.revision, m.Method).Params, m.Method, "params", cmp.Or(m.Params, "{}"))
	}
}

func (p *peer) judgeResult(m *message, r *request) {
	revision := m.revision
	if r.Note.method == "initialize" && revision == "" {
		revision = r.Note.revision // the result names no revision, so the offer is all there is
	}
	if isUnknown(revision) && cmp.Or(m.result.text("resultType"), "complete") != "complete" {
		return
	}
	p.judgeResultAs(shapesOf(revision, r.Note.method).Result, m, r)
}

// judgeResultAs judges a result by a shape, which may be nil.
func (p *peer) judgeResultAs(shape *jsonschema.Shape, m *message, r *request) {
	if m.reported || p.ours || shape == nil || !p.clearOfGaps(r) {
		return
	}
	wrong := shape.Check(m.Result)
	if wrong == nil {
		return
	}
	repeatsOurs := wrong.Format != nil && short(wrong.Text) == r.Note.name && (p.other().ours || r.Note.faulted)
	if !repeatsOurs {
		m.reportMismatch(wrong, r.Note.method, "result")
	}
}

func (p *peer) judgeErrorData(m *message, code int) {
	if !m.reported && !p.ours {
		m.judgeShape(schema.OutcomesOf(m.revision).Errors[code], "error "+strconv.Itoa(code), "error", m.Error)
	}
}

// judgeShape judges a part of the message by a shape, which may be nil.
func (m *message) judgeShape(shape *jsonschema.Shape, subject, part, raw string) {
	if shape == nil {
		return
	}
	if wrong := shape.Check(raw); wrong != nil {
		m.reportMismatch(wrong, subject, part)
	}
}

func (m *message) reportMismatch(wrong *jsonschema.Mismatch, subject, part string) {
	check, cause := schemaMessage, subject+wrong.Path
	switch {
	case wrong.Unlisted && isUnknown(m.revision): // a new revision may add choices
		return
	case strings.Contains(wrong.Text, redacted):
		return
	case schema.IsMetaFormat(wrong.Format):
		check, cause = schemaMeta, wrong.Format.Name
	case wrong.Format != nil:
		// One value, such as a resource's URI, shows in the messages of several methods.
		check, cause = schemaFormat, wrong.Format.Name+wrong.Path[strings.LastIndex(wrong.Path, "."):]
	}
	m.reportCause(check, cause, "in %s, %s%s %s", subject, part, wrong.Path, wrong.Problem)
}
