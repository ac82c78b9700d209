package invariant

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file has the requests for which the specification prescribes the kind of answer.

var (
	badPing = &Check{
		ID: "lifecycle.bad-ping", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov24: "basic/utilities/ping#behavior-requirements"}, needs: wire.Handshake,
		Rule:   "`ping` is answered with an empty result.",
		Except: "`_meta` and `resultType`; errors other than -32601; a request that HTTP refused.",
		Hint:   `answer ping with "result":{}; a peer that gets anything else may take the connection for dead`,
	}
	notServed = &Check{
		ID: "capability.not-served", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specListing("resources"), needs: wire.Stateless,
		Rule:   "A server that declares prompts or resources lists them when asked. For tools, see `tool.list-failed`.",
		Except: "An empty list; errors other than -32601; `resources/templates/list`.",
		Hint:   "answer with a list, even an empty one, or take the capability out of the result of server/discover",
	}
	metaAccepted = &Check{
		ID: "lifecycle.meta-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: specMeta, needs: wire.Stateless,
		Rule:   "A server refuses a request without the required `_meta` fields, with error -32602 and on HTTP with status 400.",
		Except: "A possibly legacy request; a legacy server; a refusal because of the version, headers or method.",
		Hint:   "check io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities before any handler runs",
	}
)

// specListing is where a server that declares tools, prompts or resources is told to list them.
func specListing(feature string) headings {
	return headings{wire.Jul26: "server/" + feature + "#capabilities"}
}

// isIntact reports whether a request reached the peer well formed, and as it was sent.
func isIntact(r *request) bool { return !r.Note.flawed && !r.Note.faulted }

// refusedBeforeReading reports whether an error came with an HTTP status that says nothing of the request's content.
func (m *message) refusedBeforeReading() bool {
	x := m.exchange
	return m.fromServer() && x != nil && x.refused() && x.status != http.StatusBadRequest
}

func (p *peer) judgePong(m *message, r *request) {
	if r.Note.method != "ping" || m.reported || !isIntact(r) || !p.clearOfGaps(r) {
		return
	}
	if m.code() == wire.CodeMethodNotFound && !m.refusedBeforeReading() {
		m.reportCause(badPing, "error", "the %s does not know ping", p.side)
	}
	for _, field := range m.result {
		if field.key != "_meta" && field.key != "resultType" {
			m.report(badPing, "the result of ping has %q", short(field.key))
			return
		}
	}
}

// judgeUnknownMethod judges a modern server's -32601.
func (p *peer) judgeUnknownMethod(m *message, r *request) {
	switch method := r.Note.method; method {
	case "server/discover":
		m.report(noDiscover, "a server that follows %s does not know server/discover", m.revision)
	case "prompts/list", "resources/list":
		need := capabilityFor(method, m.revision)
		if p.handshake.discovered.has(need) && isIntact(r) && p.session.seenSince(p.session.firstSeq) {
			v := violation{check: notServed, cause: need, spec: specListing(need)}
			m.reportViolation(v, "the server declared %s, but does not know %s", need, method)
		}
	}
}

// lacksMeta reports whether a request that the server was given is surely a modern one, and lacks a required field.
func (p *peer) lacksMeta(m *message) bool {
	hasCapabilities := m.metaValue(wire.MetaClientCapabilities) != ""
	if m.metaValue(wire.MetaVersion) != "" {
		return isModern(m.named) && !hasCapabilities
	}
	if p.Offered != "" || m.Method == "initialize" || m.Method == "ping" || !p.session.seenSince(p.session.firstSeq) {
		return false
	}
	return hasCapabilities || m.exchange != nil && p.transport == wire.HTTP && isModern(m.exchange.headersOf(p).version)
}

func (p *peer) judgeMetaAccepted(m *message, r *request) {
	if !r.Note.lacksMeta || !p.Modern || m.reported || r.Note.flawed || !p.clearOfGaps(r) {
		return
	}
	revision, code := wire.LatestWith(wire.Stateless), m.code()
	x := m.exchange
	switch {
	case m.result.get("resultType") != "":
		m.reportIn(metaAccepted, revision, "%s got a result, though its _meta lacks a required field", describe(r))
	case code == 0 || isModernCode(code) || code == wire.CodeMethodNotFound || m.refusedBeforeReading():
	case code != wire.CodeInvalidParams:
		m.reportIn(metaAccepted, revision, "%s, whose _meta lacks a required field, got error %d, not -32602", describe(r), code)
	case m.ownStream() != "" && x.status == http.StatusOK:
		m.reportIn(metaAccepted, revision, "%s, whose _meta lacks a required field, got status 200, not 400", describe(r))
	}
}
