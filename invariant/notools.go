package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file says why a client ended up with no tools.

var (
	listFailed = &Check{
		ID: "tool.list-failed", Severity: wire.Error, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule: "A server that offers tools answers `tools/list` with a list.",
		Except: "A list that works when asked again; a later page; a server that declares no tools; a request that was " +
			"malformed, early, or refused for its revision or by HTTP.",
		Hint: "look in the server's log for the cause; one broken tool definition can fail the whole list",
	}
	noTools = &Check{
		ID: "tool.none", Severity: wire.Advice, Basis: wire.Practice, Fatal: true, Side: wire.Server,
		Rule:   "A server has something to offer. The check fires if its list of tools is empty and it serves nothing else.",
		Except: "A list that fills later; a server that lists resources or prompts, or serves any other request.",
		Hint: "register the tools before the server starts serving, and check the settings, filters and credentials that " +
			"decide which are offered",

		forUser: "check the server's settings, filters and credentials, which may decide what tools it offers",
	}
	neverListed = &Check{
		ID: "tool.never-listed", Severity: wire.Advice, Basis: wire.Practice, needs: wire.Handshake,
		Rule:   "After the handshake, a client asks for the tools. If it does not, and the server declared none, the server is blamed.",
		Except: "A session with any request besides `ping`; one that is still open.",
		Hint:   "unless this was a health check, see whether the server is turned off, untrusted or filtered in the client's settings",
	}
	pagesUnread = &Check{
		ID: "tool.pages-unread", Severity: wire.Advice, Basis: wire.Practice, Side: wire.Client,
		Rule:   "A client asks for the next page when a list of tools has a `nextCursor`.",
		Except: "A client that has read the whole list before, or may still ask.",
		Hint:   "update the client, or have the server list all its tools on one page",
	}
)

// offerState is what the server has given its client to work with.
type offerState struct {
	useful    bool  // it has listed something, or served a request
	askedMore bool  // the client has asked for more than the handshake and pings
	empty     place // its latest empty list of tools
	failed    place // its latest failure to list them, unless a list has come since
	failure   string
	unserved  bool // that failure was -32601 from a modern server that declares tools

	unfinished   place // its latest page of tools, if that has a nextCursor
	askedForPage int64 // the seq of the client's latest request with a cursor
	listedAll    bool  // it has given the last page of a list
}

// isHousekeeping reports whether a request gives a user nothing by itself.
func isHousekeeping(method string) bool {
	return wire.IsHandshake(method) || method == "ping" || method == "logging/setLevel"
}

// noteOffer is given each of the server's answers.
func (s *session) noteOffer(m *message, r *request) {
	offer, n := &s.offer, &r.Note
	switch {
	case n.method == "tools/list" && m.Result == "":
		s.noteFailedList(m, r)
	case n.method == "tools/list":
		offer.failed = place{}
		if m.result.text("nextCursor") == "" {
			offer.listedAll = true
		} else {
			offer.unfinished = place{seq: s.seq}
		}
		if tools := m.result.get("tools"); isArray(tools) && isEmpty(tools) && !isSet(m.result.get("nextCursor")) && !n.hasCursor {
			offer.empty = m.place().kept()
		} else {
			offer.useful = true
		}
	case offer.useful || m.Result == "" || isHousekeeping(n.method):
	case isList(n.method):
		offer.useful = !isEmpty(m.result.get("resources") + m.result.get("resourceTemplates") + m.result.get("prompts"))
	default:
		offer.useful = true
	}
}

func (s *session) noteFailedList(m *message, r *request) {
	n, h := &r.Note, &s.server.handshake
	code := m.code()
	inSession := isModern(n.revision) && s.server.Modern || s.server.Agreed != "" && !n.namesRevision && h.initialized
	refusedAsSent := code == wire.CodeInvalidRequest || code == wire.CodeUnsupportedVersion || code == wire.CodeMissingCapability
	withdrawn := n.cancelledSeq != 0
	mayBeClients := refusedAsSent || withdrawn || n.doubtful || n.faulted || n.hasCursor || !inSession || s.lastFault != 0 || !s.seenSince(n.seq)
	declared := h.server.has("tools") || h.discovered.has("tools")
	if !mayBeClients && !m.reported && (declared || code != wire.CodeMethodNotFound) && !s.server.serverLacks(m, "tools") {
		s.offer.failed = m.place().kept()
		s.offer.unserved = code == wire.CodeMethodNotFound && isModern(n.revision)
		s.offer.failure = strings.Clone(short(text(dig(m.Error, "message"))))
	}
}

// judgeOffer runs at the end, since a list may be asked for again.
func (s *session) judgeOffer(interrupted bool) {
	offer, revision, h := &s.offer, s.server.Revision(), &s.client.handshake
	switch {
	case !s.seenSince(s.firstSeq):
	case offer.failed.seq != 0:
		v := violation{check: listFailed, revision: revision, place: offer.failed, said: offer.failure}
		if offer.unserved {
			v.basis, v.spec = wire.Must, specListing("tools")
		}
		s.server.reportViolation(v, "the client has no tools, because the server answered tools/list with an error")
	case offer.empty.seq != 0 && !offer.useful && s.sawStartOrHandshake():
		s.server.reportAt(noTools, revision, offer.empty, "the client has no tools, because the server's list of them is empty")
	case offer.unfinished.seq != 0 && !offer.listedAll:
		s.judgeUnreadPages(interrupted)
	case offer.askedMore || !h.initialized || interrupted || s.lastFault != 0 || s.client.ours || s.process.unasked:
	case h.server.lacks("tools"):
		v := violation{check: neverListed, revision: revision, place: place{seq: h.initializeSeq},
			hint: "if the server has tools, register them before it starts serving, so that its capabilities include tools"}
		s.server.reportViolation(v, "the client never asked for tools, and the server declared no tools capability")
	default:
		s.client.reportAt(neverListed, revision, place{seq: h.initializeSeq}, "the client shook hands, but never asked for the tools")
	}
}

func (s *session) judgeUnreadPages(interrupted bool) {
	page := s.offer.unfinished
	wentOn := s.server.pairing.lastGiven > page.seq
	if s.offer.askedForPage > page.seq || s.lastFault != 0 || !wentOn && (interrupted || s.process.unasked) {
		return
	}
	s.client.reportAt(pagesUnread, s.server.Revision(), page,
		"the client has only some of the tools, because it never asked for the next page of their list")
}

// sawStartOrHandshake reports whether the session was seen from its first request on.
func (s *session) sawStartOrHandshake() bool {
	return s.sawStart || s.server.Agreed != "" || s.server.handshake.discovered.known
}
