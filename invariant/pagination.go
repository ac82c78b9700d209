package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	paginationCycle = &Check{
		ID: "pagination.cycle", Severity: wire.Warning, Side: wire.Server,
		page:   page{"server/utilities/pagination", ""},
		Rule:   "Following `nextCursor` never leads back to a page of the same walk.",
		Except: "A new walk; a page fetched again; `\"\"` once.",
		Hint:   "advance the cursor with each page, and leave nextCursor out on the last",
	}
	missingHints = &Check{
		ID: "cache.missing-hints", Severity: wire.Error, Side: wire.Server,
		page: pageCaching, needs: wire.CacheHints,
		Rule:   "A complete discover, list or read result has a `ttlMs` of zero or more, and a `cacheScope` of `public` or `private`.",
		Except: "`input_required` results; other methods.",
		Hint:   `add both; "ttlMs":0,"cacheScope":"private" is always safe`,
	}
	scopeChanged = &Check{
		ID: "cache.scope-changed", Severity: wire.Error, Side: wire.Server,
		page: pageCaching, needs: wire.CacheHints,
		Rule:   "All pages of one walk have the same `cacheScope`.",
		Except: "Different `ttlMs`; a new walk.",
		Hint:   "choose the scope for the whole list, and make it private if any page is",
	}
)

const maxCursors = 1024

// step is a page's place in a walk: a list request without a cursor, and the requests that follow its cursors.
type step struct {
	walk  int64 // the seq of its first request
	depth int
	scope string // of the page before
}

func isList(method string) bool {
	switch method {
	case "tools/list", "prompts/list", "resources/list", "resources/templates/list", "tasks/list":
		return true
	}
	return false
}

func (s *session) pageOf(m *message) *step {
	if cursor := m.params.get("cursor"); isString(cursor) {
		if known := s.cursors.get(digest(m.Method, text(cursor))); known != nil {
			return known
		}
	}
	return &step{walk: s.seq}
}

func (p *peer) judgePage(m *message, r *request) {
	s, this := p.session, r.Note.page
	if this == nil {
		return
	}
	scope := cacheScope(m)
	if this.scope != "" && scope != "" && scope != this.scope {
		m.blameFor(scopeChanged, r.Note.method, "a page of %s is %s, and the one before it %s", r.Note.method, scope, this.scope)
	}
	if next := m.result.get("nextCursor"); isString(next) && !strings.Contains(next, redacted) {
		key := digest(r.Note.method, text(next))
		if before := s.cursors.get(key); before != nil && before.walk == this.walk && before.depth <= this.depth {
			m.blameFor(paginationCycle, r.Note.method, "%s gave the cursor %s again in one walk", r.Note.method, short(next))
		} else {
			s.cursors.put(key, &step{this.walk, this.depth + 1, scope}, maxCursors)
		}
	}
}

// cacheScope returns a result's scope if it is a valid one.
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
	if !missingHints.applies(m.revision) || m.blamed || method == "tasks/list" || !isList(method) && method != "server/discover" && method != "resources/read" {
		return
	}
	if ttl, ok := number(m.result.get("ttlMs")); !ok || ttl < 0 || !wire.ID(m.result.get("ttlMs")).IsInteger() {
		m.blame(missingHints, "the result of %s has no ttlMs that is a whole number from zero up", method)
	} else if cacheScope(m) == "" {
		m.blame(missingHints, `the result of %s has no cacheScope of "public" or "private"`, method)
	}
}
