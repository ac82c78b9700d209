package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	paginationCycle = &Check{
		ID: "pagination.cycle", Severity: wire.Warning, Basis: wire.Practice, Side: wire.Server,
		Rule:   "Following `nextCursor` never leads back to an earlier page.",
		Except: "Starting the list again; a page fetched again; one empty cursor.",
		Hint:   "advance the cursor with each page, and leave nextCursor out on the last",
	}
	unknownCursor = &Check{
		ID: "pagination.unknown-cursor", Severity: wire.Error, Basis: wire.Must,
		spec: headings{wire.Nov24: "server/utilities/pagination#implementation-guidelines"}, needs: wire.Handshake,
		Rule:   "A cursor is sent back unchanged, and in the session that issued it.",
		Except: "An empty cursor; a recording that starts mid-session; 2026-07-28, where a cursor may outlive its connection.",
		Hint:   "send nextCursor back unchanged, and start each session without a cursor",
	}
	missingHints = &Check{
		ID: "cache.missing-hints", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "server/utilities/caching#cacheable-results"}, needs: wire.CacheHints,
		Rule:   "A complete discover, list or read result has a `ttlMs` of zero or more, and a `cacheScope` of `public` or `private`.",
		Except: "`input_required` results; other methods.",
		Hint:   `add both; "ttlMs":0,"cacheScope":"private" is always safe`,
	}
	scopeChanged = &Check{
		ID: "cache.scope-changed", Severity: wire.Error, Basis: wire.Must, Side: wire.Server,
		spec: headings{wire.Jul26: "server/utilities/caching#interaction-with-pagination"}, needs: wire.CacheHints,
		Rule:   "All pages of a list have the same `cacheScope`.",
		Except: "Different `ttlMs`; starting the list again.",
		Hint:   "choose the scope for the whole list, and make it private if any page is",
	}
)

const maxCursors = 1024

// listPage is a page's place in a walk: a list request without a cursor, and the requests that follow its cursors.
type listPage struct {
	walk        int64 // the seq of the walk's first request
	index       int
	scopeBefore string // the cacheScope of the page before
}

func isList(method string) bool {
	switch method {
	case "tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list":
		return true
	}
	return false
}

// pageOf returns the page that a list request asks for.
func (s *session) pageOf(m *message) *listPage {
	if cursor := m.params.get("cursor"); isString(cursor) {
		if known := s.cursors.get(digest(m.Method, text(cursor))); known != nil {
			return known
		}
	}
	return &listPage{walk: s.seq}
}

// noteCursor notes the cursor in a page that the peer was given.
func (p *peer) noteCursor(m *message) {
	if next := m.result.get("nextCursor"); isSet(next) {
		p.givenCursors.put(digest(cmp.Or(text(next), next)), true, maxCursors)
	}
}

func (p *peer) judgeCursor(m *message) {
	cursor := m.params.text("cursor")
	if cursor != "" && m.Method == "tools/list" {
		p.session.offer.askedForPage = p.session.seq
	}
	if cursor == "" || m.reported || strings.Contains(cursor, redacted) || p.givenCursors.get(digest(cursor)) {
		return
	}
	mayHaveBeenGiven := p.givenCursors.forgot || p.pairing.gotStray || p.pairing.gotMalformed || p.pairing.lastUnclear != 0
	if m.scope == "" && m.sawAllRequests() && !mayHaveBeenGiven {
		m.report(unknownCursor, "%s has the cursor %q, which the %s was never given", m.Method, short(cursor), p.side)
	}
}

func (p *peer) judgePage(m *message, r *request) {
	current, method := r.Note.page, r.Note.method
	if current == nil {
		return
	}
	scope := cacheScope(m)
	if current.scopeBefore != "" && scope != "" && scope != current.scopeBefore {
		m.reportCause(scopeChanged, method, "a page of %s is %s, and the one before it %s", method, scope, current.scopeBefore)
	}
	next := m.result.get("nextCursor")
	if !isString(next) || strings.Contains(next, redacted) {
		return
	}
	cursors, key := &p.session.cursors, digest(method, text(next))
	if before := cursors.get(key); before != nil && before.walk == current.walk && before.index <= current.index {
		m.reportCause(paginationCycle, method, "%s gave the cursor %s again in one walk", method, short(next))
	} else {
		cursors.put(key, &listPage{walk: current.walk, index: current.index + 1, scopeBefore: scope}, maxCursors)
	}
}

// cacheScope returns a result's scope if it is a valid one, as a constant that holds on to no message.
func cacheScope(m *message) string {
	switch m.result.text("cacheScope") {
	case "public":
		return "public"
	case "private":
		return "private"
	}
	return ""
}

func (p *peer) judgeCaching(m *message, r *request) {
	method := r.Note.method
	cacheable := isList(method) && method != "tasks/list" || method == "server/discover" || method == "resources/read"
	if !cacheable || m.reported || !missingHints.applies(m.revision) {
		return
	}
	raw := m.result.get("ttlMs")
	if ttl, isNumber := number(raw); !isNumber || ttl < 0 || !wire.ID(raw).IsInteger() {
		m.report(missingHints, "the result of %s has no ttlMs that is a whole number from zero up", method)
	} else if cacheScope(m) == "" {
		m.report(missingHints, `the result of %s has no cacheScope of "public" or "private"`, method)
	}
}
