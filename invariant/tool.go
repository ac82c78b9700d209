package invariant

import (
	"cmp"
	"errors"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	toolInput = &Check{
		ID: "schema.tool-input", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule: "A call's arguments fit the `inputSchema` that the client was last given.",
		Except: "An unlisted tool; a list that has changed or whose `ttlMs` is up; `format`; an unknown dialect; a remote " +
			"`$ref`, which is never fetched.",
		Hint: "validate the arguments before calling, and list the tools again after list_changed",
	}
	toolOutput = &Check{
		ID: "schema.tool-output", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jun25: "server/tools#output-schema"}, needs: wire.StructuredContent,
		Rule:   "A tool with an `outputSchema` returns `structuredContent` that fits it.",
		Except: "`isError`; task and `input_required` results; the exceptions of `schema.tool-input`.",
		Hint:   "return structuredContent that fits the schema, or correct the schema",
	}
	badSchema = &Check{
		ID: "tool.bad-schema", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Nov25: "basic#schema-validation"}, needs: wire.DefaultDialect,
		Rule:   "A tool's schemas are valid in their dialect, which is 2020-12 unless `$schema` names another.",
		Except: "Unknown keywords and dialects; patterns that cannot be compiled.",
		Hint:   "validate the schema against its metaschema, and set $schema if it is written for draft-07",
	}
	duplicateName = &Check{
		ID: "tool.duplicate-name", Severity: wire.Warning, Basis: wire.Should, Side: wire.Server,
		spec:   specToolNames,
		Rule:   "A list names each tool once.",
		Except: "Names that differ in case; repeats across pages.",
		Hint:   "rename one of the tools, or register it once",
	}
	badName = &Check{
		ID: "tool.bad-name", Severity: wire.Warning, Basis: wire.Should, Side: wire.Server,
		spec: specToolNames, needs: wire.ToolNameRules,
		Rule:   "A tool's name is 1 to 128 of the characters `A-Z a-z 0-9 _ . -`.",
		Except: "`title`; the names of prompts.",
		Hint:   "rename the tool, and put its display name in title",
	}
)

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func (p *peer) judgeTools(m *message, page []*tool) {
	if p.ours {
		return
	}
	seen := make(map[string]bool, len(page))
	for _, t := range page {
		if seen[t.name] {
			m.reportCause(duplicateName, t.name, "the tool %q is listed twice", short(t.name))
		}
		seen[t.name] = true
		if t.name == "" || len(t.name) > 128 || strings.Trim(t.name, alphanumerics+"_.-") != "" {
			m.report(badName, "the tool name %q is not 1 to 128 letters, digits, dots, hyphens and underscores", short(t.name))
		}
		if t.headerProblem != "" {
			m.reportCause(badHeader, t.name, "in the tool %q, %s", short(t.name), t.headerProblem)
		}
		m.judgeSchema(t, "inputSchema", &t.input)
		m.judgeSchema(t, "outputSchema", &t.output)
	}
}

func (m *message) judgeSchema(t *tool, field string, schema *lazySchema) {
	if schema.raw == "" || !badSchema.applies(m.revision) || strings.Contains(schema.raw, redacted) {
		return
	}
	if _, err := schema.in(jsonschema.Draft2020); err != nil && !errors.Is(err, jsonschema.ErrUndecided) {
		m.reportCause(badSchema, t.name, "the %s of the tool %q is invalid: %v", field, short(t.name), err)
	}
}

func (p *peer) judgeCall(m *message) {
	if m.reported || p.ours {
		return
	}
	t := p.tool(m.name)
	p.judgeTaskRequest(m, t)
	if t == nil || t.input.raw == "" {
		return
	}
	if err := t.input.refuses(cmp.Or(m.params.get("arguments"), "{}"), m.revision); err != nil {
		m.reportCause(toolInput, t.name, "the arguments for %s break its inputSchema: %v", short(t.name), err)
	}
}

func (p *peer) judgeOutput(m *message, r *request) {
	t := p.tool(r.Note.name)
	if t == nil || t.output.raw == "" || m.reported || p.ours || !toolOutput.applies(m.revision) {
		return
	}
	if listedAfterCall := p.tools.byName[t.name].askedSeq > r.Note.seq; listedAfterCall || m.result.get("isError") == "true" {
		return
	}
	if value := m.result.get("structuredContent"); value == "" {
		m.reportCause(toolOutput, t.name, "%s has an outputSchema but returned no structuredContent", short(t.name))
	} else if err := t.output.refuses(value, m.revision); err != nil {
		m.reportCause(toolOutput, t.name, "the structuredContent of %s breaks its outputSchema: %v", short(t.name), err)
	}
}
