package invariant

import (
	"cmp"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	notInitialized = &Check{
		ID: "lifecycle.not-initialized", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specInitialization, needs: wire.Handshake,
		Rule:   "A client's first request is `initialize`.",
		Except: "`ping`; a probe or other 2026-07-28 request; HTTP without sessions; a recording that starts mid-session.",
		Hint:   "complete the initialize handshake on every new connection before any other request",
	}
	earlyRequest = &Check{
		ID: "lifecycle.early-request", Severity: wire.Warning, Basis: wire.Should,
		spec: specInitialization, needs: wire.Handshake,
		Rule:   "A client waits for the result of `initialize`, and a server for `notifications/initialized`, before making requests.",
		Except: "`ping`; notifications; on HTTP, an `initialized` that may be in flight.",
		Hint:   "hold requests back until the handshake is complete",
	}
	initializedMissing = &Check{
		ID: "lifecycle.initialized-missing", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specInitialization, needs: wire.Handshake,
		Rule:   "A client that goes on after `initialize` sends `notifications/initialized`.",
		Except: "A client that only pings, or leaves because of the version; a failed handshake.",
		Hint:   "send notifications/initialized as soon as the result of initialize arrives",
	}
	reinitialized = &Check{
		ID: "lifecycle.reinitialized", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Client,
		needs:  wire.Handshake,
		Rule:   "A session is initialized once.",
		Except: "A retry after an error; a new process or session.",
		Hint:   "initialize once for each connection, and open a new one to start again",
	}
	wrongMethod = &Check{
		ID: "lifecycle.wrong-method", Severity: wire.Warning, Basis: wire.Should,
		spec: specOperation, errorIn: wire.Handshake | wire.StrictCapabilities,
		Rule:   "A peer sends a core method only if the revision in use allows that side to.",
		Except: "Probes; unknown, experimental and extension methods.",
		Hint:   "choose methods by the revision in use",
	}
	missingMeta = &Check{
		ID: "lifecycle.missing-meta", Severity: wire.Error, Basis: wire.Must, Side: wire.Client,
		spec: specMeta, needs: wire.Stateless,
		Rule:   "Every request names its protocol version and the client's capabilities in `params._meta`.",
		Except: "No `clientInfo`; notifications; `initialize` and its session.",
		Hint:   "put io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities in every request's _meta",
	}
	noDiscover = &Check{
		ID: "lifecycle.no-discover", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "basic/versioning#protocol-version-negotiation"}, needs: wire.Stateless,
		Rule:   "A server implements `server/discover`.",
		Except: "A legacy server failing the probe.",
		Hint:   "answer server/discover with supportedVersions and capabilities",
	}
)

// handshakeState is how far initialization has come in one peer's view, and what each side has declared.
type handshakeState struct {
	initializeSeq int64 // of the latest initialize
	agreedAt      time.Duration
	resultFaulted bool // a fault changed the result of initialize
	initialized   bool
	firstAfter    place         // the client's first request after initialize
	firstBefore   place         // its first request before any initialize, if the recording may have started late
	modernInUse   wire.Revision // the client has made modern requests in it, and no answer has shown a legacy server

	client, server declaration // in initialize and its result
	discovered     declaration // in the result of server/discover
	supported      supportedVersions
}

// noteClientRequest notes, in either view, what a request shows about the handshake.
func (p *peer) noteClientRequest(m *message) {
	if m.fromServer() {
		return
	}
	switch h := &p.handshake; {
	case m.Method == "initialize":
		h.initializeSeq = p.session.seq
		h.firstAfter = place{}
		h.client = declarationOf(m.params.get("capabilities"))
	case isModern(m.named):
		h.modernInUse = m.named
	case m.named != "":
		h.modernInUse = ""
	case h.firstAfter.seq == 0 && h.initializeSeq != 0 && m.Method != "ping":
		h.firstAfter = m.place().kept()
	}
}

// noteServerResult notes, in either view, what a result shows about the handshake.
func (p *peer) noteServerResult(m *message, r *request) {
	switch h := &p.handshake; r.Note.method {
	case "initialize":
		h.agreedAt = p.session.now
		h.resultFaulted = p.side == wire.Client && !allLegal(m.event.Faults)
		h.server = declarationOf(m.result.get("capabilities"))
	case "server/discover":
		h.discovered = declarationOf(m.result.get("capabilities"))
	}
}

func (p *peer) judgeMeta(m *message) {
	if m.reported || m.Method == "initialize" {
		return
	}
	switch {
	case m.metaValue(wire.MetaVersion) == "" && p.meansModern(m):
		m.reportIn(missingMeta, p.modernRevision(m), "%s has no %s in its _meta", m.Method, wire.MetaVersion)
	case isModern(m.named) && m.metaValue(wire.MetaClientCapabilities) == "":
		m.report(missingMeta, "%s has no %s in its _meta", m.Method, wire.MetaClientCapabilities)
	}
}

// meansModern reports whether a request that names no revision is surely meant as a modern one.
func (p *peer) meansModern(m *message) bool {
	if p.Offered != "" || m.Method == "ping" {
		return false
	}
	hasCapabilities := m.metaValue(wire.MetaClientCapabilities) != ""
	if m.exchange != nil && p.transport == wire.HTTP {
		// Other clients, of either era, may share the session, so only this request counts.
		version := m.exchange.headersOf(p).version
		return isModern(version) || version == "" && hasCapabilities
	}
	return hasCapabilities || m.Method == "subscriptions/listen" || isRetry(m) ||
		p.handshake.modernInUse != "" && p.session.seenSince(p.session.firstSeq)
}

func (p *peer) judgeMethod(m *message) {
	method := &m.coreMethod
	if !m.isCore() || m.reported {
		return
	}
	// Where a server makes no requests, a client has nothing to report progress on.
	needlessProgress := m.Method == "notifications/progress" && p.side == wire.Client && m.revision.KnownToHave(wire.RoundTrips)
	switch {
	case method.From == p.side.Other(), needlessProgress:
		m.reportCause(wrongMethod, m.Method, "the %s sent %s, which only a %s may send", p.side, m.Method, p.side.Other())
	case !method.In(m.revision) && m.revision.Known() && !wire.IsHandshake(m.Method) && !strings.Contains(m.Method, "tasks"):
		m.reportCause(wrongMethod, m.Method, "%s does not exist in %s", m.Method, m.revision)
	}
}

// judgeOrder judges a request's place in the handshake.
func (p *peer) judgeOrder(m *message) {
	s, h := p.session, &p.handshake
	needsNoHandshake := m.named != "" || m.Method == "ping" || m.Method == "server/discover" || m.scope != ""
	if m.reported || needsNoHandshake || !s.seenSince(s.firstSeq) {
		return
	}
	switch {
	case p.side == wire.Server:
		mayBeInFlight := m.ownStream() != "" && p.Agreed != "" && (s.now-h.agreedAt < s.grace || s.client.handshake.initialized)
		if h.initializeSeq != 0 && !h.initialized && h.firstAfter.seq == 0 && !mayBeInFlight {
			m.reportIn(earlyRequest, p.legacyRevision(), "%s was sent before notifications/initialized", m.Method)
		}
	case m.Method == "initialize":
		p.judgeInitialize(m)
	case h.initializeSeq == 0 && s.sawOpen && s.sawStart:
		m.reportIn(notInitialized, wire.LatestWith(wire.Handshake), "%s was sent before initialize", m.Method)
	case h.initializeSeq == 0:
		if h.firstBefore.seq == 0 && p.transport != wire.HTTP {
			h.firstBefore = m.place().kept()
		}
	case p.Agreed == "" && p.awaitsInitialize():
		m.reportIn(earlyRequest, p.legacyRevision(), "%s was sent before the result of initialize", m.Method)
	}
}

func (p *peer) judgeInitialize(m *message) {
	s, h := p.session, &p.handshake
	if h.firstBefore.seq != 0 {
		p.reportAt(notInitialized, p.legacyRevision(), h.firstBefore, "a request was sent before initialize")
		h.firstBefore = place{}
	}
	opensSession := m.exchange != nil && p.transport == wire.HTTP && !s.http.oldSSE && m.exchange.headersOf(p).sessionID == ""
	if p.Agreed != "" && !h.resultFaulted && !s.http.ended && !opensSession {
		m.reportIn(reinitialized, p.Agreed, "initialize was sent again in an initialized session")
	}
}

func (p *peer) awaitsInitialize() bool {
	for r := range p.Asked.Open() {
		if r.Note.method == "initialize" && p.surelyAwaits(r) {
			return true
		}
	}
	return false
}

// legacyRevision returns the best guess at the revision of a session that is known to be a legacy one.
func (p *peer) legacyRevision() wire.Revision {
	return cmp.Or(p.Agreed, p.Offered, wire.LatestWith(wire.Handshake))
}

// modernRevision returns the best guess at the revision of a request that is known to be a modern one.
func (p *peer) modernRevision(m *message) wire.Revision {
	if m.exchange != nil && isModern(m.exchange.headersOf(p).version) {
		return m.exchange.headersOf(p).version
	}
	return cmp.Or(p.handshake.modernInUse, wire.LatestWith(wire.Stateless))
}

// judgeInitialized runs at the end. If the session was interrupted, the notification may have been about to come, unless
// the server has already answered a later request.
func (p *peer) judgeInitialized(interrupted bool) {
	first := p.handshake.firstAfter
	overdue := !interrupted || p.other().pairing.newestAnswered >= first.seq
	if first.seq != 0 && !p.handshake.initialized && p.session.seenWhole() && overdue {
		p.reportAt(initializedMissing, p.Agreed, first, "the client went on without ever sending notifications/initialized")
	}
}
