package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// page is a page of the specification, under its legacy name and, if that differs, its modern one. A name that starts
// with a slash is outside the specification's folder.
type page struct{ legacy, modern string }

var (
	pageBase       = page{"basic", ""}
	pageTransports = page{"basic/transports", "basic/transports/streamable-http"}
	pageStdio      = page{"basic/transports", "basic/transports/stdio"}
	pageLifecycle  = page{"basic/lifecycle", "basic/versioning"}
	pageCancel     = page{"basic/utilities/cancellation", "basic/patterns/cancellation"}
	pageProgress   = page{"basic/utilities/progress", "basic/patterns/progress"}
	pageTasks      = page{"basic/utilities/tasks", "/seps/2663-tasks-extension"}
	pageListen     = page{"basic/patterns/subscriptions", ""}
	pageRounds     = page{"basic/patterns/mrtr", ""}
	pageCaching    = page{"server/utilities/caching", ""}
	pageSecurity   = page{"/docs/REVISION/tutorials/security/security_best_practices", ""}
	pageSchema     = page{"schema", ""}
	pageTools      = page{"server/tools", ""}
)

// nameIn returns the name under which a revision has the page.
func (p page) nameIn(r wire.Revision) string {
	switch {
	case p.modern != "" && isModern(r):
		return p.modern
	case p == pageBase && r == wire.Nov24:
		return "basic/messages"
	case p == pageSchema && (r == wire.Nov24 || r == wire.Mar25):
		return "basic" // these two have no schema page, and link to the schema from here
	}
	return p.legacy
}

// headings says where the specification has a rule, as "page#anchor". An entry holds from its revision until the next entry.
// Before the first entry, and from an empty one, the specification has no such rule. A page that starts with a slash is
// outside the specification's folder.
type headings map[wire.Revision]string

// in returns the heading of a known revision, or "" if it has none.
func (h headings) in(r wire.Revision) string {
	heading := ""
	for _, known := range knownRevisions {
		if entry, ok := h[known]; ok && known <= r {
			heading = entry
		}
	}
	return heading
}

// linkIn returns the address of the heading in a known revision, or "" if it has none.
func (h headings) linkIn(r wire.Revision) string {
	path := h.in(r)
	if path == "" {
		return ""
	}
	if !strings.HasPrefix(path, "/") {
		path = "/specification/REVISION/" + path
	}
	return "https://modelcontextprotocol.io" + strings.Replace(path, "REVISION", string(r), 1)
}

// Link returns the address of the rule in the latest revision of the specification that has it, or "" if none has.
func (c Check) Link() string { return c.linkIn("") }

func (c *Check) linkIn(r wire.Revision) string {
	if !r.Known() || !c.applies(r) {
		r = c.latestRevision()
	}
	if c.page == (page{}) {
		return c.spec.linkIn(r)
	}
	name := c.page.nameIn(r)
	if !strings.HasPrefix(name, "/") {
		name = "/specification/REVISION/" + name
	}
	return "https://modelcontextprotocol.io" + strings.Replace(name, "REVISION", string(r), 1)
}
