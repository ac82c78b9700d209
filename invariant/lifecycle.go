package invariant

import (
	"cmp"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	notInitialized = &Check{
		ID: "lifecycle.not-initialized", Severity: wire.Error, Side: wire.Client,
		page: pageLifecycle, needs: wire.Handshake,
		Rule:   "A client's first request is `initialize`.",
		Except: "`ping`; a probe or other 2026-07-28 request; HTTP without sessions; a recording that starts later.",
		Hint:   "complete the initialize handshake on every new connection before any other request",
	}
	earlyRequest = &Check{
		ID: "lifecycle.early-request", Severity: wire.Warning,
		page: pageLifecycle, needs: wire.Handshake,
		Rule:   "A client waits for the result of `initialize`, and a server for `notifications/initialized`, before making requests.",
		Except: "`ping`; notifications; on HTTP, an `initialized` that may be in flight.",
		Hint:   "hold requests back until the handshake is complete",
	}
	initializedMissing = &Check{
		ID: "lifecycle.initialized-missing", Severity: wire.Error, Side: wire.Client,
		page: pageLifecycle, needs: wire.Handshake,
		Rule:   "A client that goes on after `initialize` sends `notifications/initialized`.",
		Except: "Only pings; a failed handshake; leaving over the version.",
		Hint:   "send notifications/initialized as soon as the result of initialize arrives",
	}
	reinitialized = &Check{
		ID: "lifecycle.reinitialized", Severity: wire.Warning, Side: wire.Client,
		page: pageLifecycle, needs: wire.Handshake,
		Rule:   "A session is initialized once.",
		Except: "A retry after an error; a new process or session.",
		Hint:   "initialize once for each connection, and open a new one to start again",
	}
	wrongMethod = &Check{
		ID: "lifecycle.wrong-method", Severity: wire.Warning,
		page:   pageSchema,
		Rule:   "A core method is sent only by the side it belongs to, and only in a revision that has it.",
		Except: "Probes; unknown, experimental and extension methods.",
		Hint:   "choose methods by the revision in use",
	}
	missingMeta = &Check{
		ID: "lifecycle.missing-meta", Severity: wire.Error, Side: wire.Client,
		page: pageBase, needs: wire.Stateless,
		Rule:   "Every request names its protocol version and the client's capabilities in `params._meta`.",
		Except: "No `clientInfo`; notifications; `initialize` and its session.",
		Hint:   "put io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities in every request's _meta",
	}
	noDiscover = &Check{
		ID: "lifecycle.no-discover", Severity: wire.Error, Side: wire.Server,
		page: page{"server/discover", ""}, needs: wire.Stateless,
		Rule:   "A server implements `server/discover`.",
		Except: "A legacy server failing the probe.",
		Hint:   "answer server/discover with supportedVersions and capabilities",
	}
)

// handshake is how far initialization has come in one peer's view.
type handshake struct {
	greeted     int64 // the seq of the latest initialize
	agreedAt    time.Duration
	initialized bool
	spokeModern wire.Revision // the client has made modern requests in it, and no answer has shown a legacy server
	misled      bool          // a fault changed the result of initialize
	wentOn      place         // the client's first request after initialize
	premature   place         // its first request before any initialize, if the recording may have started late
	declared
}

// noteGreeting notes a request of the client, in either view.
func (p *peer) noteGreeting(m *message) {
	if m.fromServer() {
		return
	}
	switch {
	case m.Method == "initialize":
		p.greeted, p.wentOn = p.session.seq, place{}
		p.client, p.clientKnown = capabilitiesOf(m.params.get("capabilities")), isObject(m.params.get("capabilities"))
	case isModern(m.own):
		p.spokeModern = m.own
	case m.own != "":
		p.spokeModern = ""
	case p.wentOn.seq == 0 && p.greeted != 0 && m.Method != "ping":
		p.wentOn = m.place().kept()
	}
}

// noteHandshake notes a result of the server, in either view.
func (p *peer) noteHandshake(m *message, r *request) {
	switch offered := m.result.get("capabilities"); r.Note.method {
	case "initialize":
		p.agreedAt, p.misled = p.session.now, p.side == wire.Client && !harmless(m.event.Faults)
		p.server, p.serverKnown = capabilitiesOf(offered), isObject(offered)
	case "server/discover":
		p.discovered, p.discoveredKnown = capabilitiesOf(offered), isObject(offered)
	}
}

func (p *peer) judgeMeta(m *message) {
	version, offers := m.meta.get(metaPrefix+"protocolVersion"), m.meta.get(metaPrefix+"clientCapabilities")
	if m.blamed || m.Method == "initialize" || version != "" && (offers != "" || !isModern(m.own)) {
		return
	}
	missing := "protocolVersion"
	switch {
	case version != "":
		missing = "clientCapabilities"
	case p.Offered != "" || m.Method == "ping":
		return
	case m.x != nil && p.transport == wire.HTTP:
		if named := m.x.headOf(p).version; !isModern(named) && (named != "" || offers == "") {
			return // other clients, of either era, may share the session
		}
	case offers == "" && m.Method != "subscriptions/listen" && !isRetry(m) && (p.spokeModern == "" || !p.session.seenSince(p.session.first)):
		return
	}
	m.charge(charge{check: missingMeta, revision: p.modernRevision(m)}, "%s has no %s%s in its _meta", m.Method, metaPrefix, missing)
}

func (p *peer) judgeMethod(m *message) {
	method, known := wire.LookupMethod(m.Method)
	switch {
	case !known || m.blamed:
	case method.From == p.side.Other(), m.Method == "notifications/progress" && p.side == wire.Client && m.revision.KnownToHave(wire.RoundTrips):
		m.blameFor(wrongMethod, m.Method, "the %s sent %s, which only a %s may send", p.side, m.Method, p.side.Other())
	case m.revision.Known() && !method.In(m.revision) && !wire.IsHandshake(m.Method) && !strings.Contains(m.Method, "tasks"):
		m.blameFor(wrongMethod, m.Method, "%s does not exist in %s", m.Method, m.revision)
	}
}

// judgeOrder judges a request's place in the handshake.
func (p *peer) judgeOrder(m *message) {
	s := p.session
	if m.blamed || m.own != "" || m.Method == "ping" || m.Method == "server/discover" || m.scope != "" || !s.seenSince(s.first) {
		return
	}
	switch {
	case p.side == wire.Server:
		inFlight := m.lane() != "" && p.Agreed != "" && (s.now-p.agreedAt < s.grace || s.client.initialized)
		if p.greeted != 0 && !p.initialized && p.wentOn.seq == 0 && !inFlight {
			m.charge(charge{check: earlyRequest, revision: p.legacyRevision()}, "%s was sent before notifications/initialized", m.Method)
		}
	case m.Method == "initialize":
		if p.premature.seq != 0 {
			p.blameAt(notInitialized, p.legacyRevision(), p.premature, "a request was sent before initialize")
			p.premature = place{}
		}
		newSession := m.x != nil && p.transport == wire.HTTP && !s.sse && m.x.headOf(p).id == ""
		if p.Agreed != "" && !p.misled && !s.ended && !newSession {
			m.charge(charge{check: reinitialized, revision: p.Agreed}, "initialize was sent again in an initialized session")
		}
	case p.greeted == 0 && s.opened && s.started:
		m.charge(charge{check: notInitialized, revision: wire.LatestWith(wire.Handshake)}, "%s was sent before initialize", m.Method)
	case p.greeted == 0:
		if p.premature.seq == 0 && p.transport != wire.HTTP {
			p.premature = m.place().kept()
		}
	case p.Agreed == "":
		for r := range p.Asked.Open() {
			if r.Note.method == "initialize" && p.trusts(r) {
				m.charge(charge{check: earlyRequest, revision: p.legacyRevision()}, "%s was sent before the result of initialize", m.Method)
				return
			}
		}
	}
}

// legacyRevision returns the best guess at the revision of a session that is known to be a legacy one.
func (p *peer) legacyRevision() wire.Revision {
	switch {
	case p.Agreed != "":
		return p.Agreed
	case p.Offered != "":
		return p.Offered
	}
	return wire.LatestWith(wire.Handshake)
}

// modernRevision returns the best guess at the revision of a request that is known to be a modern one.
func (p *peer) modernRevision(m *message) wire.Revision {
	if isModern(m.revision) {
		return m.revision
	}
	if m.x != nil && isModern(m.x.headOf(p).version) {
		return m.x.headOf(p).version
	}
	return cmp.Or(p.spokeModern, wire.LatestWith(wire.Stateless))
}

// judgeInitialized runs at the end. If that came early, the notification is overdue only once a later request was answered.
func (p *peer) judgeInitialized(interrupted bool) {
	if p.wentOn.seq != 0 && !p.initialized && p.session.whole() && (!interrupted || p.other().lastAnswered >= p.wentOn.seq) {
		p.blameAt(initializedMissing, p.Agreed, p.wentOn, "the client went on without ever sending notifications/initialized")
	}
}
