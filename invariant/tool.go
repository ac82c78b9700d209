package invariant

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/internal/schema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	toolInput = &Check{
		ID: "schema.tool-input", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		Rule:   "A call's arguments fit the `inputSchema` that the client was last given.",
		Except: "An unlisted tool; a stale list; `format`; an unknown dialect; a remote `$ref`, which is never fetched.",
		Hint:   "validate the arguments before calling, and list the tools again after list_changed",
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
		spec: headings{wire.Nov25: "basic#schema-validation"}, errorNeeds: wire.DefaultDialect,
		Rule: "A tool's schemas are valid JSON Schema 2020-12, unless `$schema` names another dialect. Before 2025-11-25, draft-07 " +
			"is accepted too.",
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

func (p *peer) judgeTools(m *message, page []definition) {
	if p.ours {
		return
	}
	brokenEnvelope := m.reported
	seen := make(map[string]bool, len(page))
	for _, d := range page {
		if d.tool == nil {
			m.judgeDefinition(d, brokenEnvelope)
			continue
		}
		if seen[d.name] {
			m.reportTool(duplicateName, d, "%s is listed twice", d)
		}
		seen[d.name] = true
		if d.name == "" || len(d.name) > 128 || strings.Trim(d.name, alphanumerics+"_.-") != "" {
			m.report(badName, "the tool name %q is not 1 to 128 letters, digits, dots, hyphens and underscores", short(d.name))
		}
		if d.headerProblem != "" {
			m.reportTool(badHeader, d, "in %s, %s", d, d.headerProblem)
		}
		badInput := m.judgeSchema(d, "inputSchema", &d.input)
		badOutput := m.judgeSchema(d, "outputSchema", &d.output)
		m.judgeDefinition(d, brokenEnvelope || badInput || badOutput)
	}
}

// String names a tool by its index too, which is all that the errors of model APIs give.
func (d definition) String() string {
	if name := text(dig(d.raw, "name")); name != "" {
		return fmt.Sprintf("the tool %q (index %d)", short(name), d.index)
	}
	return fmt.Sprintf("the tool at index %d", d.index)
}

// reportTool reports one tool of a list, and quotes that tool instead of the start of the list.
func (m *message) reportTool(check *Check, d definition, format string, args ...any) {
	v := violation{check: check, revision: m.revision, place: place{m.place().seq, d.raw}, cause: text(dig(d.raw, "name"))}
	if check == schemaMessage {
		v.hint = "correct this tool's definition, since many clients drop all of a server's tools over one that is bad"
	}
	m.reported = m.peer.reportViolation(v, format, args...) || m.reported
}

// judgeDefinition holds a tool against the protocol's schema, unless another finding has explained what is wrong with it.
func (m *message) judgeDefinition(d definition, explained bool) {
	list := schema.Of(m.revision, "tools/list").Result
	if explained || list == nil {
		return
	}
	i := slices.IndexFunc(list.Fields, func(f jsonschema.Field) bool { return f.Name == "tools" })
	if wrong := list.Fields[i].Shape.Rest.Check(d.raw); wrong != nil {
		m.reportTool(schemaMessage, d, "in %s of tools/list, result.tools[]%s %s", d, wrong.Path, wrong.Problem)
	}
}

// judgeSchema reports a schema that is invalid in each dialect that it may be written in.
func (m *message) judgeSchema(d definition, field string, written *lazySchema) (reported bool) {
	if written.raw == "" || strings.Contains(written.raw, redacted) {
		return false
	}
	var problem error
	for _, dialect := range dialectsOf(m.revision) {
		_, err := written.in(dialect)
		if err == nil || errors.Is(err, jsonschema.ErrUndecided) {
			return false
		}
		problem = cmp.Or(problem, err)
	}
	m.reportTool(badSchema, d, "the %s of %s is invalid: %v", field, d, problem)
	return true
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
	if err := t.input.refusesPart(cmp.Or(m.params.get("arguments"), "{}"), m.revision); err != nil {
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
	} else if err := t.output.refusesPart(value, m.revision); err != nil {
		m.reportCause(toolOutput, t.name, "the structuredContent of %s breaks its outputSchema: %v", short(t.name), err)
	}
}
