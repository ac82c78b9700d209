package invariant

import (
	"cmp"
	"math/bits"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	notOffered = &Check{
		ID: "capability.not-offered", Severity: wire.Error, Basis: wire.Must,
		spec: specOperation, needs: wire.Handshake, errorNeeds: wire.StrictCapabilities,
		Rule:   "A request is made only if its receiver declared the capability for it.",
		Except: "Completion in 2024-11-05; `includeContext`; 2026-07-28 clients, which need not probe first.",
		Hint:   "look at the other side's capabilities before using a feature",
	}
	notDeclared = &Check{
		ID: "capability.not-declared", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec:   headings{wire.Nov24: "server/tools#capabilities"},
		Rule:   "A server that serves tools, prompts, resources or completions, or sends logs, declares that capability.",
		Except: "Errors and empty lists; completion in 2024-11-05; logs before the handshake ends; a caller that has not probed.",
		Hint:   "add the capability to the result of initialize or server/discover",
	}
	listChanged = &Check{
		ID: "capability.list-changed", Severity: wire.Error, Basis: wire.Must,
		spec: specOperation, needs: wire.Handshake, errorNeeds: wire.StrictCapabilities,
		Rule:   "A `list_changed` notification comes only from a side that declared `listChanged`.",
		Except: "One sent before the handshake ends.",
		Hint:   `declare "listChanged":true in that capability, or do not send the notification`,
	}
	undeclaredMode = &Check{
		ID: "capability.mode", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Nov25: "client/elicitation#capabilities"}, needs: wire.ElicitationModes,
		Rule: "A server uses only the elicitation modes that the client declared. It offers tools in sampling only if the client " +
			"declared `sampling.tools`.",
		Except: "Form mode under `\"elicitation\":{}`.",
		Hint:   "check elicitation.form, elicitation.url or sampling.tools in the client's capabilities, and fall back without it",
	}
	logUnrequested = &Check{
		ID: "capability.log-unrequested", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "server/utilities/logging#per-request-log-level"}, needs: wire.Stateless,
		Rule:   "A server logs only for a request whose `_meta` sets a log level.",
		Except: "On stdio, a log while any request that set a level is open or was just cancelled.",
		Hint:   "send notifications/message only while serving a request with io.modelcontextprotocol/logLevel",
	}
)

// capabilities is a set of the paths in capabilityPaths.
type capabilities uint32

const (
	tasksExtension = "extensions." + wire.TasksExtension
	otherExtension = "extensions.*"
)

var capabilityPaths = [...]string{
	"tools", "tools.listChanged", "prompts", "prompts.listChanged", "resources", "resources.listChanged", "resources.subscribe",
	"logging", "completions", "roots", "roots.listChanged", "sampling", "sampling.tools", "elicitation", "elicitation.form",
	"elicitation.url", "tasks", "tasks.list", "tasks.cancel", "tasks.requests.tools.call", tasksExtension, otherExtension,
	"tasks.requests.sampling.createMessage", "tasks.requests.elicitation.create",
}

const allCapabilities capabilities = 1<<len(capabilityPaths) - 1

func capabilitiesOf(raw string) capabilities {
	set := capabilitiesUnder("", raw, 1)
	if set.has("elicitation") && !set.has("elicitation.url") {
		set |= capability("elicitation.form")
	}
	return set
}

func capabilitiesUnder(prefix, raw string, depth int) (set capabilities) {
	for _, m := range members(nil).read(raw) {
		if !isSet(m.value) || m.value == "false" {
			continue
		}
		path := prefix + m.key
		if prefix == "extensions." && path != tasksExtension {
			path = otherExtension
		}
		set |= capability(path)
		if depth < 4 && isObject(m.value) && path != "experimental" {
			set |= capabilitiesUnder(path+".", m.value, depth+1)
		}
	}
	return set
}

// capability returns the set with one path in it, or the empty set if no check asks about that path.
func capability(path string) capabilities {
	for i, known := range &capabilityPaths {
		if known == path {
			return 1 << i
		}
	}
	return 0
}

func (c capabilities) has(path string) bool {
	for rest := uint32(c); rest != 0; rest &= rest - 1 {
		if capabilityPaths[bits.TrailingZeros32(rest)] == path {
			return true
		}
	}
	return false
}

// declaration is the capabilities of one side, if they are known.
type declaration struct {
	capabilities
	known bool
}

func declarationOf(raw string) declaration { return declaration{capabilitiesOf(raw), isObject(raw)} }

// lacks reports whether the side is known not to have a capability.
func (d declaration) lacks(path string) bool { return d.known && !d.has(path) }

// declaredBy returns what a side declared in the handshake.
func (h *handshakeState) declaredBy(side wire.Side) declaration {
	if side == wire.Client {
		return h.client
	}
	return h.server
}

// capabilityCache reads the capabilities that come with each modern request, which are nearly always those of the one before.
type capabilityCache struct {
	raw string
	set capabilities
}

func (c *capabilityCache) read(raw string) capabilities {
	if !isObject(raw) {
		return allCapabilities // the client's mistake, which allows the server anything
	}
	if raw != c.raw {
		c.raw, c.set = strings.Clone(raw), capabilitiesOf(raw)
	}
	return c.set
}

// capabilityFor returns the capability that a request's receiver must have, or "".
func capabilityFor(method string, revision wire.Revision) string {
	switch method {
	case "tools/list", "tools/call", "prompts/list", "prompts/get", "resources/list", "resources/templates/list", "resources/read",
		"roots/list", "sampling/createMessage", "elicitation/create", "logging/setLevel", "tasks/get", "tasks/result":
		return method[:strings.IndexByte(method, '/')]
	case "resources/subscribe", "resources/unsubscribe":
		return "resources.subscribe"
	case "tasks/list", "tasks/cancel":
		return strings.Replace(method, "/", ".", 1)
	case "completion/complete":
		if !revision.Known() || revision.Has(wire.CompletionsCapability) {
			return "completions"
		}
	}
	return ""
}

// judgeCapability judges a request against what its receiver declared.
func (p *peer) judgeCapability(m *message) {
	theirs := p.handshake.declaredBy(p.side.Other())
	need := capabilityFor(m.Method, m.revision)
	switch {
	case m.reported || !theirs.known || need == "" || m.revision != p.Agreed || !p.session.seenSince(p.handshake.initializeSeq):
	case p.session.lastGap > 0 && p.session.client.transport == wire.HTTP && p.session.http.sessionID == "":
		// Clients without a session id can share this session, and a gap may hide the handshake of another.
	case theirs.has(need):
		m.judgeMode(m.Method, m.Params, theirs.capabilities)
	case !strings.HasPrefix(need, "tasks") || m.revision.KnownToHave(wire.CoreTasks):
		m.reportCause(notOffered, need, "%s needs the %s capability, which the %s did not declare", m.Method, need, p.side.Other())
	}
}

// modeCapability returns the capability that a server's request needs beside that of its method, or "".
func modeCapability(method, params string) string {
	var need string
	switch method {
	case "elicitation/create":
		need = "elicitation." + cmp.Or(text(dig(params, "mode")), "form")
	case "sampling/createMessage":
		if tools := dig(params, "tools"); isSet(tools) && !isEmpty(tools) {
			need = "sampling.tools"
		}
	}
	if need == "" || capability(need) == 0 {
		return ""
	}
	return need
}

// judgeMode judges a server's request, or one of the inputs that it requires.
func (m *message) judgeMode(method, params string, client capabilities) {
	if need := modeCapability(method, params); need != "" && !client.has(need) {
		v := violation{check: undeclaredMode, cause: need}
		if need == "sampling.tools" {
			v.spec = headings{wire.Nov25: "client/sampling#tools-in-sampling"}
		}
		m.reportViolation(v, "%s needs the %s capability, which the client did not declare", method, need)
	}
}

// serverLacks reports whether the server is known not to have declared a capability.
func (p *peer) serverLacks(m *message, path string) bool {
	h := &p.handshake
	if isModern(m.revision) {
		return h.discovered.lacks(path)
	}
	return m.revision == p.Agreed && h.server.lacks(path) && p.session.seenSince(h.initializeSeq)
}

func (p *peer) judgeServing(m *message, r *request) {
	need := capabilityFor(r.Note.method, m.revision)
	isOffering := need == "tools" || need == "prompts" || need == "resources" || need == "completions"
	if !isOffering || !p.serverLacks(m, need) || m.result.get("isError") == "true" {
		return
	}
	served := cmp.Or(m.result.get(need), m.result.get("resourceTemplates"), m.result.get("content"), m.result.get("contents"),
		m.result.get("messages"), dig(m.result.get("completion"), "values"))
	if isArray(served) && !isEmpty(served) {
		m.reportViolation(undeclared(need), "the server served %s without declaring the %s capability", r.Note.method, need)
	}
}

// undeclared is the violation of a server that lacks a capability. Each feature's own page has the rule.
func undeclared(capability string) violation {
	spec := map[string]headings{
		"prompts":     {wire.Nov24: "server/prompts#capabilities"},
		"resources":   {wire.Nov24: "server/resources#capabilities"},
		"completions": {wire.Mar25: "server/utilities/completion#capabilities"},
		"logging":     {wire.Nov24: "server/utilities/logging#capabilities"},
	}
	return violation{check: notDeclared, cause: capability, spec: spec[capability]}
}

func (p *peer) judgeLog(m *message) {
	switch {
	case m.reported || p.side != wire.Server:
	case isModern(m.revision) && !p.mayLog(m):
		m.report(logUnrequested, "the server sent a log that no request had asked for")
	case (p.handshake.initialized || isModern(m.revision)) && p.serverLacks(m, "logging"):
		m.reportViolation(undeclared("logging"), "the server sent a log without declaring the logging capability")
	}
}

func (p *peer) mayLog(m *message) bool {
	if m.ownStream() != "" {
		return len(m.exchange.given) == 0 || m.exchange.given[0].Note.setsLogLevel
	}
	for r := range p.Given.Open() {
		if r.Note.setsLogLevel {
			return true
		}
	}
	// Logs for a cancelled request are left to cancel.ignored.
	return !p.session.seenWhole() || p.session.http.idsPerPost || p.pairing.gotMalformed || p.cancels.ofLoggingRequest
}

func (p *peer) judgeListChanged(m *message) {
	h := &p.handshake
	need := strings.TrimSuffix(strings.TrimPrefix(m.Method, "notifications/"), "/list_changed") + ".listChanged"
	if m.reported || !h.initialized || capability(need) == 0 || !p.session.seenSince(h.initializeSeq) {
		return
	}
	if h.declaredBy(p.side).lacks(need) {
		m.reportCause(listChanged, need, "%s was sent without declaring %s", m.Method, need)
	}
}
