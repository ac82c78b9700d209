package invariant

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/internal/portability"
	"github.com/mcpmitm/mcpmitm/internal/toolheader"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxTool     = 512 << 10
	maxToolText = 16 << 20 // of one peer's list, and of the cache
	toolCost    = 1 << 10  // counted for each tool beside its text
)

// tool is one definition, shared by all the sessions in which it is listed.
type tool struct {
	name, taskSupport string
	input, output     lazySchema
	headers           []wire.HeaderSource
	headerProblem     string
	raw               string
	portable          *portability.Tool // nil until it is examined
}

func readTool(raw string) *tool {
	fields := members(nil).read(raw)
	t := &tool{raw: raw, name: fields.text("name"), taskSupport: text(dig(fields.get("execution"), "taskSupport"))}
	if input := fields.get("inputSchema"); isObject(input) {
		t.input.raw = input
		t.headerProblem = toolheader.Problem(input)
	}
	if t.headerProblem == "" {
		headers := wire.ParamSources(raw)
		t.headers = slices.Clone(headers[:min(len(headers), maxParamHeaders)])
	}
	if output := fields.get("outputSchema"); isObject(output) {
		t.output.raw = output
	}
	return t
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

// dialectsOf returns the dialects in which a schema that names none may be meant.
func dialectsOf(revision wire.Revision) []jsonschema.Dialect {
	if revision.Has(wire.DefaultDialect) {
		return []jsonschema.Dialect{jsonschema.Draft2020}
	}
	return []jsonschema.Dialect{jsonschema.Draft2020, jsonschema.Draft7}
}

// refuses returns why a text, which may not be JSON, certainly breaks the schema, or nil. In a revision without a default
// dialect, it must break the schema in both.
func (l *lazySchema) refuses(text string, revision wire.Revision) error {
	return l.refusesBy((*jsonschema.Schema).Validate, text, revision)
}

// refusesPart is refuses for a part of a message, which wire.Parse has found to be JSON.
func (l *lazySchema) refusesPart(raw string, revision wire.Revision) error {
	return l.refusesBy((*jsonschema.Schema).ValidatePart, raw, revision)
}

func (l *lazySchema) refusesBy(validate func(*jsonschema.Schema, string) error, value string, revision wire.Revision) (reason error) {
	for _, dialect := range dialectsOf(revision) {
		compiled, err := l.in(dialect)
		if err != nil {
			continue
		}
		err = validate(compiled, value)
		if err == nil || errors.Is(err, jsonschema.ErrUndecided) || strings.Contains(value, redacted) {
			return nil
		}
		reason = cmp.Or(reason, err)
	}
	return reason
}

// sharedTools is what all sessions share about tools.
type sharedTools struct {
	byText     map[string]*tool
	size       int
	changedSeq int64 // of the latest list_changed that a server sent in any session
}

// read returns the definition that raw holds, and reads it only if no session has done so.
func (c *sharedTools) read(raw string) *tool {
	if t := c.byText[raw]; t != nil {
		return t
	}
	c.size += len(raw) + toolCost
	if c.byText == nil || c.size > maxToolText {
		c.byText, c.size = map[string]*tool{}, len(raw)
	}
	raw = strings.Clone(raw)
	t := readTool(raw)
	c.byText[raw] = t
	return t
}

// toolList is the server's tools in one peer's view.
type toolList struct {
	byName     map[string]listing
	size       int
	changedSeq int64 // of the latest list_changed

	// Of the pages so far, for advice.
	listed   int
	examined []*portability.Tool
}

type listing struct {
	*tool     // nil if two definitions have the name
	askedSeq  int64
	expiresAt time.Duration
}

// definition is one element of a page of tools. Its tool is nil if it has no name, or is too large to keep.
type definition struct {
	*tool
	index int
	raw   string
}

// noteTools enters a page of tools in the peer's view, and returns it.
func (p *peer) noteTools(m *message, r *request) (page []definition) {
	list := &p.tools
	if list.byName == nil || !r.Note.hasCursor || list.size > maxToolText {
		list.byName, list.size = map[string]listing{}, 0
	}
	expiresAt := time.Duration(forever)
	if ttl, stated := number(m.result.get("ttlMs")); stated || p.Modern && r.Note.revision.KnownToHave(wire.CacheHints) {
		expiresAt = p.session.wallClock() + milliseconds(ttl)
	}
	if !isArray(m.result.get("tools")) {
		return nil
	}
	for i, element := range members(nil).read(m.result.get("tools")) {
		page = append(page, definition{index: i, raw: element.value})
		list.size += len(element.value) + toolCost
		if len(element.value) > maxTool || list.size > maxToolText || !isString(dig(element.value, "name")) {
			continue
		}
		t := p.session.checker.tools.read(element.value)
		entry := listing{t, r.Note.seq, expiresAt}
		if before, repeated := list.byName[t.name]; repeated && before.tool != t {
			entry.tool = nil
		}
		list.byName[t.name] = entry
		page[i].tool = t
	}
	return page
}

// tool returns a tool's definition, or nil if the peer's list lacks it or may be out of date.
func (p *peer) tool(name string) *tool {
	s, entry := p.session, p.tools.byName[name]
	changedSeq := max(p.tools.changedSeq, p.pairing.lastUnclear)
	if p.side == wire.Server && p.transport == wire.HTTP {
		changedSeq = max(changedSeq, s.checker.tools.changedSeq) // one server has all the sessions
	}
	if entry.askedSeq < changedSeq || s.wallClock() >= entry.expiresAt || !s.seenSince(entry.askedSeq) {
		return nil
	}
	return entry.tool
}
