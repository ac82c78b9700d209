package invariant

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	badHeader = &Check{
		ID: "tool.bad-header", Severity: wire.Error, Side: wire.Server,
		page: pageTools, needs: wire.MirroredHeaders,
		Rule: "An `x-mcp-header` is an HTTP token, unique in any letter case, on a string, integer or boolean that is reached " +
			"through `properties` alone.",
		Except: "Nested `properties`; a nullable type; that key inside a default or an example.",
		Hint:   "correct or remove the annotation: HTTP clients drop the whole tool",
	}
	headerMismatch = &Check{
		ID: "http.header-mismatch", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.MirroredHeaders,
		Rule:   "`MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` say the same as the body.",
		Except: "Values that are equal once base64 is decoded; `42.0` and `42`; unknown params; a stale tool list.",
		Hint:   "derive the headers from the body, after any change to it",
	}
	missingHeader = &Check{
		ID: "http.missing-header", Severity: wire.Error, Side: wire.Client,
		page: pageTransports, needs: wire.VersionHeaders,
		Rule: "A request after the handshake has `MCP-Protocol-Version`. From 2026-07-28 it also has `Mcp-Method`, and `Mcp-Name` " +
			"and `Mcp-Param-*` where they are due.",
		Except: "`initialize`; 2026-07-28 notifications; OAuth and OPTIONS requests; a null or absent argument; an unlisted tool or a stale list.",
		Hint:   "add the header to every request to the MCP endpoint, GET and DELETE included",
	}
	mismatchAccepted = &Check{
		ID: "http.mismatch-accepted", Severity: wire.Error, Side: wire.Server,
		page: pageTransports, needs: wire.MirroredHeaders,
		Rule:   "A server refuses a request whose headers are missing or differ from its body.",
		Except: "A legacy request; any refusal.",
		Hint:   "compare the headers with the body, and answer 400 with error -32020: gateways route and authorize by the headers",
	}
)

const (
	versionHeader = "Mcp-Protocol-Version"
	maxWalk       = 64 // levels of a schema that are searched for x-mcp-header
)

// paramHeader is an argument that a tool wants copied into a header.
type paramHeader struct {
	name string
	path []string
}

// paramHeadersOf returns the headers that an input schema asks for, or else what is wrong with one of them.
func paramHeadersOf(schema string) ([]paramHeader, string) {
	var w headerWalk
	w.visit(schema, nil, true, 0)
	if w.problem != "" {
		return nil, w.problem
	}
	return w.headers, ""
}

type headerWalk struct {
	headers []paramHeader
	problem string
}

func (w *headerWalk) visit(schema string, path []string, direct bool, depth int) {
	if depth > maxWalk || w.problem != "" || !strings.Contains(schema, `"x-mcp-header"`) {
		return
	}
	keywords := members(nil).read(schema)
	for _, k := range keywords {
		switch k.key {
		case "x-mcp-header":
			w.annotation(k.value, keywords.get("type"), path, direct)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for _, child := range members(nil).read(k.value) {
				w.visit(child.value, append(slices.Clip(path), child.key), direct && k.key == "properties", depth+1)
			}
		case "", "items", "prefixItems", "contains", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else": // "" is an element of one of these
			w.visit(k.value, path, false, depth+1)
		}
	}
}

func (w *headerWalk) annotation(value, kinds string, path []string, direct bool) {
	name, problem := text(value), ""
	switch {
	case name == "" || strings.Trim(name, alphanumerics+"!#$%&'*+-.^_`|~") != "":
		problem = "is not an HTTP token"
	case !direct || len(path) == 0:
		problem = "is not reached through properties alone"
	case strings.Contains(kinds, `"number"`) || strings.Contains(kinds, `"object"`) || strings.Contains(kinds, `"array"`):
		problem = "is on the type " + short(kinds)
	case slices.ContainsFunc(w.headers, func(h paramHeader) bool { return strings.EqualFold(h.name, "Mcp-Param-"+name) }):
		problem = "is used twice"
	}
	if problem != "" {
		w.problem = "x-mcp-header " + short(value) + " " + problem
	} else if len(w.headers) < maxSuspects {
		w.headers = append(w.headers, paramHeader{"Mcp-Param-" + name, path})
	}
}

// mirrorsOf returns the headers that a modern request must have, each with the raw JSON that it must equal.
func mirrorsOf(m *message, t *tool) []member {
	mirrors := append(make([]member, 0, 3), member{versionHeader, wire.Quote(string(m.own))}, member{"Mcp-Method", wire.Quote(m.Method)})
	add := func(name, raw string) {
		if isSet(raw) && !isObject(raw) && !isArray(raw) {
			mirrors = append(mirrors, member{name, strings.Clone(raw)})
		}
	}
	switch m.Method {
	case "tools/call", "prompts/get":
		add("Mcp-Name", m.params.get("name"))
	case "resources/read":
		add("Mcp-Name", m.params.get("uri"))
	case "tasks/get", "tasks/update", "tasks/cancel":
		add("Mcp-Name", m.params.get("taskId"))
	}
	if t != nil && m.Method == "tools/call" {
		for _, h := range t.headers {
			add(h.name, dig(m.params.get("arguments"), h.path...))
		}
	}
	return mirrors
}

// compare returns the first header that is missing from the head or differs, the check for that, and a description.
func (h *head) compare(mirrors []member) (name string, check *Check, problem string) {
	for _, want := range mirrors {
		i := slices.IndexFunc(h.mcp, func(got member) bool { return strings.EqualFold(got.key, want.key) })
		if i < 0 {
			return want.key, missingHeader, "no " + want.key + " header"
		}
		if got := h.mcp[i].value; !mirrored(got, want.value) && !strings.Contains(got+want.value, redacted) {
			return want.key, headerMismatch, fmt.Sprintf("the header %s: %s for %s in its body", want.key, short(got), short(want.value))
		}
	}
	return "", nil, ""
}

func mirrored(header, raw string) bool {
	if inner, ok := strings.CutPrefix(header, "=?base64?"); ok && strings.HasSuffix(inner, "?=") {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSuffix(inner, "?="), "="))
		header = string(decoded)
		if err != nil {
			return false
		}
	}
	if isString(raw) {
		return header == text(raw)
	}
	return wire.ID(raw).Key() == wire.ID(header).Key()
}

func (p *peer) judgeMirrors(m *message) {
	if name, check, problem := m.x.sent.compare(mirrorsOf(m, p.tool(m.name))); check != nil {
		m.blameFor(check, name, "%s has %s", m.Method, problem)
	}
}

func (p *peer) judgeMirrorsAccepted(m *message, r *request) {
	if m.lane() == "" || m.x.got == nil || m.x.name != r.Stream || !mismatchAccepted.applies(m.revision) {
		return
	}
	if name, check, problem := m.x.got.compare(m.x.mirrors); check != nil {
		m.blameFor(mismatchAccepted, name, "%s got a result, though it had %s", describe(r), problem)
	}
}
