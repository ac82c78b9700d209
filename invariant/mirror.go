package invariant

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	headerMismatch = &Check{
		ID: "http.header-mismatch", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: headings{wire.Jul26: "basic/transports/streamable-http#request-metadata"}, needs: wire.MirroredHeaders,
		Rule: "`MCP-Protocol-Version`, `Mcp-Method`, `Mcp-Name` and `Mcp-Param-*` say the same as the body. An argument that " +
			"is null or absent has no header.",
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
		Rule: "A request after the handshake has `MCP-Protocol-Version`. From 2026-07-28 it also has `Mcp-Method`, and any " +
			"`Mcp-Name` and `Mcp-Param-*` that apply.",
		Except: "`initialize`; 2026-07-28 notifications; OAuth and OPTIONS requests; a null or absent argument; an unlisted " +
			"tool or a stale list.",
		Hint: "add the header to every request to the MCP endpoint, GET and DELETE included",
	}
	headerEncoding = &Check{
		ID: "http.header-encoding", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: headings{wire.Jul26: "basic/transports/streamable-http#value-encoding"}, needs: wire.MirroredHeaders,
		Rule:   "A value in `Mcp-Name` or `Mcp-Param-*` is printable ASCII, or else base64. An integer there is below 2^53.",
		Except: "Spaces and tabs inside a value; base64 where it is not needed; a string of digits.",
		Hint:   "write such a value as =?base64?…?=, and give a larger number as a string",
	}
	droppedToolCalled = &Check{
		ID: "http.dropped-tool-called", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		needs: wire.MirroredHeaders,
		Rule: "An HTTP client drops a tool that has a bad `x-mcp-header`. Calling the tool suggests that it did not, though a " +
			"program may call unlisted tools.",
		Except: "A client on stdio; a stale list.",
		Hint:   "check each tool's x-mcp-header annotations when listing, and drop the tool with a warning if one is invalid",
	}
	mismatchAccepted = &Check{
		ID: "http.mismatch-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specValidation, needs: wire.MirroredHeaders,
		Rule:   "A server answers error -32020 if a request's headers are missing, badly encoded or contradict its body.",
		Except: "A legacy request; a refusal that may have another reason.",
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

// index returns the place of a header in mcp, or -1.
func (h *requestHeaders) index(name string) int {
	return slices.IndexFunc(h.mcp, func(got member) bool { return strings.EqualFold(got.key, name) })
}

// compare returns the first header that is missing or differs, the check for that, and a description.
func (h *requestHeaders) compare(due []member) (name string, check *Check, problem string) {
	for _, want := range due {
		i := h.index(want.key)
		if i < 0 {
			return want.key, missingHeader, "no " + want.key + " header"
		}
		got := h.mcp[i].value
		if !wire.IsPlainHeaderValue(got) {
			return want.key, headerEncoding, fmt.Sprintf("the header %s: %s, which is not printable ASCII", want.key, short(got))
		}
		if !repeats(got, want.value) && !strings.Contains(got+want.value, redacted) {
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
	t := p.tool(m.name)
	name, check, problem := m.exchange.sent.compare(dueHeaders(m, t))
	switch {
	case check != nil:
		m.reportCause(check, name, "%s has %s", m.Method, problem)
	case t == nil || m.Method != "tools/call":
	case t.headerProblem != "":
		m.reportCause(droppedToolCalled, t.name, "the client called %s, whose x-mcp-header is invalid", m.name)
	default:
		for _, source := range t.headers {
			m.judgeParamHeader(source)
		}
	}
}

const maxSafeInteger = 1<<53 - 1

// judgeParamHeader judges a header that the called tool asks for, beyond its agreement with a value.
func (m *message) judgeParamHeader(source wire.HeaderSource) {
	if m.exchange.sent.index(source.Header) < 0 {
		return
	}
	raw := dig(m.Params, source.Path...)
	if n, _ := number(raw); math.Abs(n) > maxSafeInteger {
		v := violation{check: headerEncoding, cause: source.Header}
		v.spec = headings{wire.Jul26: "basic/transports/streamable-http#schema-extension"}
		m.reportViolation(v, "%s has the header %s for %s, which is beyond 2^53", m.Method, source.Header, short(raw))
	} else if !isSet(raw) && !strings.Contains(m.Params, redacted) {
		m.reportCause(headerMismatch, source.Header, "%s has the header %s, but no value for it in its body", m.Method, source.Header)
	}
}

// judgeMirrorsRefused judges the code of an error. A server may check a request's parts in any order, so each code that
// tells of another fault in it is left alone.
func (p *peer) judgeMirrorsRefused(m *message, r *request, code int) {
	x := m.exchange
	if m.reported || m.ownStream() == "" || x.delivered == nil || x.name != r.Stream || !p.session.seenSince(x.seq) {
		return
	}
	hasOtherFault := !isIntact(r) || r.Note.lacksMeta || isModernCode(code) || code == wire.CodeMethodNotFound
	if code == 0 || hasOtherFault || m.refusedBeforeReading() || code == wire.CodeInvalidParams && x.refused() {
		return
	}
	if name, check, problem := x.delivered.compare(x.dueHeaders); check != nil {
		m.reportCause(mismatchAccepted, name, "%s got error %d, not -32020, though it had %s", describe(r), code, problem)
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
