package invariant

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	toolInput = &Check{
		ID: "schema.tool-input", Severity: wire.Warning, Side: wire.Client,
		page:   pageTools,
		Rule:   "A call's arguments fit the `inputSchema` that the client was last given.",
		Except: "An unlisted tool; a list that has changed or whose `ttlMs` is up; `format`; an unknown dialect; a remote `$ref`, which is never fetched.",
		Hint:   "validate the arguments before calling, and list the tools again after list_changed",
	}
	toolOutput = &Check{
		ID: "schema.tool-output", Severity: wire.Error, Side: wire.Server,
		page: pageTools, needs: wire.StructuredContent,
		Rule:   "A tool with an `outputSchema` returns `structuredContent` that fits it.",
		Except: "`isError`; task and `input_required` results; the exceptions of `schema.tool-input`.",
		Hint:   "return structuredContent that fits the schema, or correct the schema",
	}
	badSchema = &Check{
		ID: "tool.bad-schema", Severity: wire.Error, Side: wire.Server,
		page: pageTools, needs: wire.DefaultDialect,
		Rule:   "A tool's schemas are valid in their dialect, which is 2020-12 unless `$schema` names another.",
		Except: "Unknown keywords and dialects; patterns that cannot be compiled.",
		Hint:   "validate the schema against its metaschema, and set $schema if it is written for draft-07",
	}
	duplicateName = &Check{
		ID: "tool.duplicate-name", Severity: wire.Warning, Side: wire.Server,
		page:   pageTools,
		Rule:   "A list names each tool once.",
		Except: "Names that differ in case; repeats across pages.",
		Hint:   "rename one of the tools, or register it once",
	}
	badName = &Check{
		ID: "tool.bad-name", Severity: wire.Warning, Side: wire.Server,
		page: pageTools, needs: wire.ToolNameRules,
		Rule:   "A tool's name is 1 to 128 of the characters `A-Z a-z 0-9 _ . -`.",
		Except: "`title`; the names of prompts.",
		Hint:   "rename the tool, and put its display name in title",
	}
)

const (
	maxTool     = 512 << 10
	maxToolText = 16 << 20 // of one peer's list, and of the cache
	toolCost    = 1 << 10  // counted for each tool beside its text

	// redacted is in every value that a recording hides, which then proves nothing.
	redacted = "REDACTED"
)

// tool is one definition, shared by all the sessions in which it is listed.
type tool struct {
	name, taskSupport string
	input, output     lazySchema
	headers           []wire.HeaderSource
	headerProblem     string
}

// lazySchema is compiled when first needed, once for each default dialect.
type lazySchema struct {
	raw      string
	compiled [2]*jsonschema.Schema
	problem  [2]error
}

func (l *lazySchema) in(dialect jsonschema.Dialect) (*jsonschema.Schema, error) {
	if l.compiled[dialect] == nil && l.problem[dialect] == nil {
		l.compiled[dialect], l.problem[dialect] = jsonschema.Compile(l.raw, dialect)
	}
	return l.compiled[dialect], l.problem[dialect]
}

// refuses returns why a value certainly breaks the schema, or nil. Before 2025-11-25 no default dialect is named.
func (l *lazySchema) refuses(value string, revision wire.Revision) (reason error) {
	for _, dialect := range [...]jsonschema.Dialect{jsonschema.Draft2020, jsonschema.Draft7} {
		if schema, err := l.in(dialect); err == nil {
			if err = schema.Validate(value); err == nil || errors.Is(err, jsonschema.ErrUndecided) || strings.Contains(value, redacted) {
				return nil
			}
			reason = cmp.Or(reason, err)
		}
		if revision.Has(wire.DefaultDialect) {
			break
		}
	}
	return reason
}

// toolCache holds definitions by their text.
type toolCache struct {
	tools map[string]*tool
	size  int
}

func (c *toolCache) read(raw string) *tool {
	if t := c.tools[raw]; t != nil {
		return t
	}
	c.size += len(raw) + toolCost
	if c.tools == nil || c.size > maxToolText {
		c.tools, c.size = map[string]*tool{}, len(raw)
	}
	raw = strings.Clone(raw)
	fields := members(nil).read(raw)
	t := &tool{name: fields.text("name"), taskSupport: text(dig(fields.get("execution"), "taskSupport"))}
	if input := fields.get("inputSchema"); isObject(input) {
		t.input.raw = input
		t.headerProblem = headerProblemOf(input)
	}
	if t.headerProblem == "" {
		headers := wire.ParamSources(raw)
		t.headers = slices.Clone(headers[:min(len(headers), maxParamHeaders)])
	}
	if output := fields.get("outputSchema"); isObject(output) {
		t.output.raw = output
	}
	c.tools[raw] = t
	return t
}

// toolList is the server's tools in one peer's view.
type toolList struct {
	tools        map[string]listing
	toolText     int
	toolsChanged int64
}

type listing struct {
	*tool   // nil if the name is ambiguous
	asked   int64
	expires time.Duration
}

// listTools enters a page of tools in the peer's view, and returns it.
func (p *peer) listTools(m *message, r *request) (page []*tool) {
	if p.tools == nil || !r.Note.continues || p.toolText > maxToolText {
		p.tools, p.toolText = map[string]listing{}, 0
	}
	expires := time.Duration(always)
	if ttl, ok := number(m.result.get("ttlMs")); ok || r.Note.revision.KnownToHave(wire.CacheHints) && p.Modern {
		expires = p.session.now + time.Duration(max(0, min(ttl, 1e12)))*time.Millisecond
	}
	for _, element := range members(nil).read(m.result.get("tools")) {
		p.toolText += len(element.value) + toolCost
		if len(element.value) > maxTool || p.toolText > maxToolText ||
			!isString(dig(element.value, "name")) {
			continue
		}
		t := p.session.toolCache.read(element.value)
		entry := listing{t, r.Note.seq, expires}
		if before, repeated := p.tools[t.name]; repeated && before.tool != t {
			entry.tool = nil
		}
		p.tools[t.name], page = entry, append(page, t)
	}
	return page
}

// tool returns a tool's definition, or nil if the peer's list lacks it or may be out of date.
func (p *peer) tool(name string) *tool {
	s, entry := p.session, p.tools[name]
	if entry.asked < p.toolsChanged || entry.asked < p.confused || s.now >= entry.expires || !s.seenSince(entry.asked) ||
		p.side == wire.Server && p.transport == wire.HTTP && entry.asked < s.anyToolsChanged {
		return nil
	}
	return entry.tool
}

func (p *peer) judgeTools(m *message, page []*tool) {
	if p.own {
		return
	}
	seen := make(map[string]bool, len(page))
	for _, t := range page {
		if seen[t.name] {
			m.blameFor(duplicateName, t.name, "the tool %q is listed twice", short(t.name))
		}
		seen[t.name] = true
		if t.name == "" || len(t.name) > 128 || strings.Trim(t.name, alphanumerics+"_.-") != "" {
			m.blame(badName, "the tool name %q is not 1 to 128 letters, digits, dots, hyphens and underscores", short(t.name))
		}
		if t.headerProblem != "" {
			m.blameFor(badHeader, t.name, "in the tool %q, %s", short(t.name), t.headerProblem)
		}
		m.judgeSchema(t, "inputSchema", &t.input)
		m.judgeSchema(t, "outputSchema", &t.output)
	}
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

func (m *message) judgeSchema(t *tool, field string, schema *lazySchema) {
	if schema.raw == "" || !badSchema.applies(m.revision) || strings.Contains(schema.raw, redacted) {
		return
	}
	if _, err := schema.in(jsonschema.Draft2020); err != nil && !errors.Is(err, jsonschema.ErrUndecided) {
		m.blameFor(badSchema, t.name, "the %s of the tool %q is invalid: %v", field, short(t.name), err)
	}
}

func (p *peer) judgeCall(m *message) {
	if m.blamed || p.own {
		return
	}
	t := p.tool(m.name)
	p.judgeTaskRequest(m, t)
	if t != nil && t.input.raw != "" {
		if err := t.input.refuses(cmp.Or(m.params.get("arguments"), "{}"), m.revision); err != nil {
			m.blameFor(toolInput, t.name, "the arguments for %s break its inputSchema: %v", short(t.name), err)
		}
	}
}

func (p *peer) judgeOutput(m *message, r *request) {
	t := p.tool(r.Note.name)
	if t == nil || t.output.raw == "" || m.blamed || p.own || !toolOutput.applies(m.revision) || m.result.get("isError") == "true" ||
		p.tools[t.name].asked > r.Note.seq {
		return
	}
	if value := m.result.get("structuredContent"); value == "" {
		m.blameFor(toolOutput, t.name, "%s has an outputSchema but returned no structuredContent", short(t.name))
	} else if err := t.output.refuses(value, m.revision); err != nil {
		m.blameFor(toolOutput, t.name, "the structuredContent of %s breaks its outputSchema: %v", short(t.name), err)
	}
}
