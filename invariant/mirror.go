package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	headerMismatch = &Check{
		ID: "http.header-mismatch", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: headings{wire.Jul26: "basic/transports/streamable-http#request-metadata"}, needs: wire.MirroredHeaders,
		Rule:   "`MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` say the same as the body.",
		Except: "Values that are equal once base64 is decoded; `42.0` and `42`; unknown params; a stale tool list.",
		Hint:   "derive the headers from the body, after any change to it",
	}
	missingHeader = &Check{
		ID: "http.missing-header", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		needs: wire.VersionHeaders,
		spec: headings{
			wire.Jun25: "basic/transports#protocol-version-header",
			wire.Jul26: "basic/transports/streamable-http#request-metadata",
		},
		Rule: "A request after the handshake has `MCP-Protocol-Version`. From 2026-07-28 it also has `Mcp-Method`, and `Mcp-Name` " +
			"and `Mcp-Param-*` where they are due.",
		Except: "`initialize`; 2026-07-28 notifications; OAuth and OPTIONS requests; a null or absent argument; an unlisted " +
			"tool or a stale list.",
		Hint: "add the header to every request to the MCP endpoint, GET and DELETE included",
	}
	mismatchAccepted = &Check{
		ID: "http.mismatch-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specValidation, needs: wire.MirroredHeaders,
		Rule:   "A server refuses a request whose headers are missing or differ from its body.",
		Except: "A legacy request; any refusal.",
		Hint:   "compare the headers with the body, and answer 400 with error -32020: gateways route and authorize by the headers",
	}
)

// dueHeaders returns the headers that a modern request must have, each with the raw JSON that it must equal. The tool may be nil.
func dueHeaders(m *message, t *tool) []member {
	due := make([]member, 0, 3)
	if m.named.Has(wire.VersionHeaders) {
		due = append(due, member{wire.VersionHeader, wire.Quote(string(m.named))})
	}
	if !m.named.Has(wire.MirroredHeaders) {
		return due
	}
	due = append(due, member{wire.MethodHeader, wire.Quote(m.Method)})
	if source, named := wire.NameSource(m.Method); named {
		due = appendDue(due, m, source)
	}
	if t != nil && m.Method == "tools/call" {
		for _, source := range t.headers {
			due = appendDue(due, m, source)
		}
	}
	return due
}

func appendDue(due []member, m *message, source wire.HeaderSource) []member {
	raw := dig(m.params.get(source.Path[0]), source.Path[1:]...)
	if !isSet(raw) || isObject(raw) || isArray(raw) {
		return due
	}
	return append(due, member{source.Header, strings.Clone(raw)})
}

// compare returns the first header that is missing or differs, the check for that, and a description.
func (h *requestHeaders) compare(due []member) (name string, check *Check, problem string) {
	for _, want := range due {
		i := slices.IndexFunc(h.mcp, func(got member) bool { return strings.EqualFold(got.key, want.key) })
		if i < 0 {
			return want.key, missingHeader, "no " + want.key + " header"
		}
		if got := h.mcp[i].value; !repeats(got, want.value) && !strings.Contains(got+want.value, redacted) {
			return want.key, headerMismatch, fmt.Sprintf("the header %s: %s for %s in its body", want.key, short(got), short(want.value))
		}
	}
	return "", nil, ""
}

// repeats reports whether a header's value says what the raw JSON does. Base64 with the wrong padding still says it.
func repeats(value, raw string) bool {
	decoded, err := wire.DecodeHeaderValue(value)
	for padding := 0; err != nil && padding <= 2; padding++ {
		unpadded := strings.TrimRight(strings.TrimSuffix(value, "?="), "=")
		decoded, err = wire.DecodeHeaderValue(unpadded + strings.Repeat("=", padding) + "?=")
	}
	return err == nil && wire.Mirrored{Value: gjson.Parse(raw)}.Is(decoded)
}

func (p *peer) judgeMirrors(m *message) {
	if name, check, problem := m.exchange.sent.compare(dueHeaders(m, p.tool(m.name))); check != nil {
		m.reportCause(check, name, "%s has %s", m.Method, problem)
	}
}

func (p *peer) judgeMirrorsAccepted(m *message, r *request) {
	x := m.exchange
	if m.ownStream() == "" || x.delivered == nil || x.name != r.Stream || !mismatchAccepted.applies(m.revision) {
		return
	}
	if name, check, problem := x.delivered.compare(x.dueHeaders); check != nil {
		m.reportCause(mismatchAccepted, name, "%s got a result, though it had %s", describe(r), problem)
	}
}
