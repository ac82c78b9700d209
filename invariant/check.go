// Package invariant judges a conversation: events in, findings out, with no I/O and no clock. Each peer is judged on its
// own view, which is what it sent given what it was delivered, and a check that lacks evidence says nothing.
package invariant

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Check is one rule, with all that explains it.
type Check struct {
	ID       string
	Severity wire.Severity
	Side     wire.Side // empty if either side can break the rule
	Rule     string    // what a peer has to do
	Except   string    // what looks alike and is not reported
	Hint     string    // how to put it right
	Command  string    // the command that decides it by driving the server, or empty if traffic alone does

	in   span
	page page
	soft bool // only a warning before 2025-06-18
}

// span is the first and last revision in which a check applies. The zero value stands for all of them.
type span struct{ since, until wire.Revision }

var (
	legacy     = span{wire.Nov24, wire.Nov25}
	modern     = span{wire.Jul26, wire.Jul26}
	sessionful = span{wire.Mar25, wire.Nov25}
	onlyNov25  = span{wire.Nov25, wire.Nov25}
	sinceMar25 = span{wire.Mar25, wire.Jul26}
	sinceJun25 = span{wire.Jun25, wire.Jul26}
	sinceNov25 = span{wire.Nov25, wire.Jul26}
)

// Checks returns every check, family by family.
func Checks() []Check {
	all := make([]Check, len(table))
	for i, check := range table {
		all[i] = *check
	}
	return all
}

// Lookup finds a check by its id.
func Lookup(id string) (Check, bool) {
	if i := slices.IndexFunc(table, func(c *Check) bool { return c.ID == id }); i >= 0 {
		return *table[i], true
	}
	return Check{}, false
}

// Allowed reports whether one of the globs, as given to --allow, matches a check's id.
func Allowed(globs []string, id string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := path.Match(glob, id) // a malformed glob matches nothing
		return matched
	})
}

// ValidateAllow returns an error for the first glob that matches no check.
func ValidateAllow(globs []string) error {
	var ids []string
	for _, check := range table {
		ids = append(ids, check.ID)
	}
	for _, glob := range globs {
		if !slices.ContainsFunc(ids, func(id string) bool { return Allowed([]string{glob}, id) }) {
			return fmt.Errorf("--allow %q matches no check%s", glob, cmp.Or(human.DidYouMean(glob, ids), "; mcpmitm explain lists them"))
		}
	}
	return nil
}

// Family returns the part of the id before the dot.
func (c Check) Family() string {
	family, _, _ := strings.Cut(c.ID, ".")
	return family
}

// Revisions says in words where the check applies.
func (c Check) Revisions() string {
	switch {
	case c.in == span{}:
		return "all"
	case c.in.since == c.in.until:
		return string(c.in.since)
	case c.in.until == wire.Jul26:
		return "from " + string(c.in.since)
	case c.soft:
		return fmt.Sprintf("%s to %s (a warning before %s)", c.in.since, c.in.until, wire.Jun25)
	}
	return fmt.Sprintf("%s to %s", c.in.since, c.in.until)
}

// applies reports whether there is evidence that the check holds in revision r, which is "" if unknown. A revision yet
// to come is held only to JSON-RPC and to keeping callers apart.
func (c *Check) applies(r wire.Revision) bool {
	if c.in != (span{}) {
		return r.Known() && c.in.since <= r && r <= c.in.until
	}
	return r == "" || r.Known() || slices.Contains([]string{"rpc", "stdio", "leak"}, c.Family())
}

// page is a page of the specification, under its legacy name and, if that differs, its modern one.
type page struct{ legacy, modern string }

var (
	pageBase       = page{"basic", ""}
	pageTransports = page{"basic/transports", "basic/transports/streamable-http"}
	pageStdio      = page{"basic/transports", "basic/transports/stdio"}
	pageLifecycle  = page{"basic/lifecycle", "basic/versioning"}
	pageCancel     = page{"basic/utilities/cancellation", "basic/patterns/cancellation"}
	pageProgress   = page{"basic/utilities/progress", "basic/patterns/progress"}
	pageTasks      = page{"basic/utilities/tasks", "/seps/2663-tasks-extension"}
	pageSecurity   = page{"/docs/REVISION/tutorials/security/security_best_practices", ""}
	pageSchema     = page{"schema", ""}
	pageTools      = page{"server/tools", ""}
)

// Link returns the address of the rule in the latest revision of the specification that has it.
func (c Check) Link() string { return c.link("") }

func (c *Check) link(r wire.Revision) string {
	if !r.Known() || !c.applies(r) {
		r = cmp.Or(c.in.until, wire.Jul26)
	}
	name := c.page.legacy
	switch {
	case r == wire.Jul26:
		name = cmp.Or(c.page.modern, name)
	case r == wire.Nov24 && c.page == pageBase:
		name = "basic/messages"
	case r < wire.Jun25 && c.page == pageSchema:
		name = "basic" // these revisions have no schema page, and link to the schema from here
	}
	if !strings.HasPrefix(name, "/") {
		name = "/specification/REVISION/" + name
	}
	return "https://modelcontextprotocol.io" + strings.Replace(name, "REVISION", string(r), 1)
}

// Finding returns a first occurrence of the check, for the commands that decide some checks themselves.
func (c Check) Finding(side wire.Side, session string, seq int64, message string) wire.Finding {
	return wire.Finding{
		ID: c.ID, Severity: c.Severity, Side: side, Session: session, Seq: seq, Count: 1,
		Message: message, Hint: c.Hint, Rule: c.Rule, Link: c.Link(),
	}
}
