package invariant

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	badVersion = &Check{
		ID: "lifecycle.bad-version", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Nov24: "basic/lifecycle#version-negotiation"}, needs: wire.Handshake,
		Rule:   "The result of `initialize` names a revision of the protocol.",
		Except: "Any date from 2024 on; a draft.",
		Hint:   "set protocolVersion to a revision that the server follows, such as 2025-11-25; its own version goes in serverInfo",
	}
	versionAccepted = &Check{
		ID: "lifecycle.version-accepted", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		needs: wire.VersionHeaders,
		spec: headings{
			wire.Jun25: "basic/transports#protocol-version-header",
			wire.Jul26: "basic/versioning#protocol-version-negotiation",
		},
		Rule: "A server refuses a request that names an unsupported version. A version is unsupported if it is no revision or, from " +
			"2026-07-28, if `server/discover` did not list it.",
		Except: "`initialize` and `server/discover`; the agreed version; a legacy server that serves a 2026-07-28 request.",
		Hint:   "check the version of every request, and answer 400 or, from 2026-07-28, error -32022 with the supported versions",
	}
)

const maxSupported = 64

// supportedVersions is what a server last listed in answer to server/discover.
type supportedVersions struct {
	names     []wire.Revision
	seq       int64
	expiresAt time.Duration
}

// mayBeRevision reports whether a name could be that of a revision, known to this version or not.
func mayBeRevision(name wire.Revision) bool {
	if name.Known() || strings.Contains(strings.ToLower(string(name)), "draft") || strings.Contains(string(name), redacted) {
		return true
	}
	date, err := time.Parse(time.DateOnly, string(name))
	return err == nil && date.Year() >= 2024
}

// judgeVersion judges a server's result by the version that it or its request names.
func (p *peer) judgeVersion(m *message, r *request) {
	switch {
	case r.Note.method == "initialize":
		p.judgeAgreedVersion(m, r)
	case r.Note.namesRevision:
		p.judgeNamedVersion(m, r)
	}
	madeUp := r.Note.namesRevision && p.other().isFuzzer()
	if isUnknown(m.revision) && !madeUp {
		p.session.checker.noteUnknownRevision(m.revision, "this version of mcpmitm does not know that revision")
	}
}

func (c *Checker) noteUnknownRevision(name wire.Revision, why string) {
	c.noteNotTested(wire.NotTested{
		What:   "the rules of revision " + wire.Quote(string(name)),
		Why:    why + ", so only the checks that hold in every revision ran",
		Enable: "a revision from " + string(knownRevisions[0]) + " to " + string(wire.Latest()) + ", or a newer mcpmitm",
	})
}

func (p *peer) judgeAgreedVersion(m *message, r *request) {
	raw := m.result.get("protocolVersion")
	named := revisionNamed(text(raw))
	if isModern(named) {
		p.session.checker.noteUnknownRevision(named, "the peers agreed on it in a handshake, which it does not have")
	}
	if !isString(raw) || mayBeRevision(named) {
		return
	}
	offered := r.Note.revision
	if !offered.KnownToHave(wire.Handshake) {
		offered = wire.LatestWith(wire.Handshake)
	}
	// The rest of the result is still to be judged, so the message is not marked as reported.
	p.reportAt(badVersion, offered, m.place(), "initialize was answered with the version %q, which is no revision", named)
}

func (p *peer) judgeNamedVersion(m *message, r *request) {
	s, named, supported := p.session, r.Note.revision, &p.handshake.supported
	if m.result.get("resultType") == "" {
		return
	}
	if r.Note.method == "server/discover" {
		p.noteSupported(m)
		return // its result tells the supported versions, just as the error would
	}
	isCurrent := len(supported.names) > 0 && s.seenSince(supported.seq) && s.now <= supported.expiresAt
	unlisted := isCurrent && !slices.Contains(supported.names, named)
	if !named.KnownToHave(wire.Handshake) && (unlisted || !mayBeRevision(named)) && p.clearOfGaps(r) {
		m.reportIn(versionAccepted, wire.LatestWith(wire.Stateless),
			"%s got a result, though the server does not support its version %q", describe(r), named)
	}
}

func (p *peer) noteSupported(m *message) {
	supported := supportedVersions{seq: p.session.seq, expiresAt: forever}
	if p.transport == wire.HTTP { // another build of the server may take over
		ttl, _ := number(m.result.get("ttlMs"))
		supported.expiresAt = p.session.now + milliseconds(ttl)
	}
	raw := m.result.get("supportedVersions")
	if listed := members(nil).read(raw); len(listed) <= maxSupported && !strings.Contains(raw, redacted) {
		for _, element := range listed {
			supported.names = append(supported.names, revisionNamed(text(element.value)))
		}
	}
	p.handshake.supported = supported
}

// judgeVersionHeaderAccepted judges a request of a legacy session that the server accepted.
func (p *peer) judgeVersionHeaderAccepted(x *exchange) {
	s, version := p.session, x.headersOf(p).version
	if version == "" || version == p.Agreed || mayBeRevision(version) || x.method == http.MethodOptions {
		return
	}
	namesItsOwn := func(r *request) bool { return r.Note.method == "initialize" || r.Note.namesRevision }
	if !slices.ContainsFunc(x.given, namesItsOwn) && !s.mayBeOldSSE(x) && !s.mayBeOtherPath(x) && s.seenSince(s.firstSeq) {
		p.reportAt(versionAccepted, p.Agreed, s.here(),
			"a %s with %s: %s was answered %d", x.method, wire.VersionHeader, version, x.status)
	}
}
