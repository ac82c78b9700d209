package invariant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// headings says where the specification has a rule, as "page#anchor". An entry holds from its revision until the next entry.
// Before the first entry, and from an empty one, the specification has no such rule. A page that starts with a slash is
// outside the revision's folder.
type headings map[wire.Revision]string

// The headings that several checks share.
var (
	specMessages  = headings{wire.Nov24: "basic/messages#requests", wire.Mar25: "basic#messages"}
	specRequests  = headings{wire.Nov24: "basic/messages#requests", wire.Mar25: "basic#requests"}
	specResponses = headings{wire.Nov24: "basic/messages#responses", wire.Mar25: "basic#responses"}

	specInitialization = headings{wire.Nov24: "basic/lifecycle#initialization"}
	specOperation      = headings{wire.Nov24: "basic/lifecycle#operation", wire.Jul26: ""}

	specStdio   = headings{wire.Nov24: "basic/transports#stdio", wire.Jul26: "basic/transports/stdio#receiving-messages"}
	specPosting = headings{
		wire.Mar25: "basic/transports#sending-messages-to-the-server",
		wire.Jul26: "basic/transports/streamable-http#sending-messages",
	}
	specGetStream  = headings{wire.Mar25: "basic/transports#listening-for-messages-from-the-server", wire.Jul26: ""}
	specResuming   = headings{wire.Mar25: "basic/transports#resumability-and-redelivery"}
	specSessions   = headings{wire.Mar25: "basic/transports#session-management"}
	specValidation = headings{wire.Jul26: "basic/transports/streamable-http#server-validation"}
	specMeta       = headings{wire.Jul26: "basic#_meta"}

	specCancellation = headings{
		wire.Nov24: "basic/utilities/cancellation#behavior-requirements",
		wire.Jul26: "basic/patterns/cancellation#behavior-requirements",
	}
	specTimeouts     = headings{wire.Mar25: "basic/lifecycle#timeouts", wire.Jul26: "basic/patterns/cancellation#timeouts"}
	specProgressFlow = headings{
		wire.Nov24: "basic/utilities/progress#progress-flow",
		wire.Jul26: "basic/patterns/progress#progress-flow",
	}
	specRoundServer = headings{wire.Jul26: "basic/patterns/mrtr#server-requirements-basic-workflow"}
	specRoundClient = headings{wire.Jul26: "basic/patterns/mrtr#client-requirements-basic-workflow"}

	specToolNames    = headings{wire.Nov25: "server/tools#tool-names"}
	specToolSecurity = headings{wire.Nov24: "server/tools#security-considerations"}
	specHijacking    = headings{wire.Mar25: "/docs/REVISION/tutorials/security/security_best_practices#session-hijacking"}
)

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

// Link returns the address of the rule: in the latest revision of the specification that has it, or else in the manual.
func (c Check) Link() string { return cmp.Or(c.latestLink(), c.manualLink()) }

func (c *Check) manualLink() string {
	return "https://github.com/mcpmitm/mcpmitm/blob/main/docs/checks.md#" + strings.ReplaceAll(c.ID, ".", "")
}

// latestLink returns the address of the rule in the latest revision that has it, or "".
func (c *Check) latestLink() string {
	for _, r := range slices.Backward(c.revisions()) {
		if link := c.spec.linkIn(r); link != "" {
			return link
		}
	}
	return ""
}

// linkIn returns the address of the rule in a revision, or "". If the revision is not known, the rule must be in all.
func (c *Check) linkIn(r wire.Revision) string {
	if r.Known() {
		return c.spec.linkIn(r)
	}
	if slices.ContainsFunc(c.revisions(), func(known wire.Revision) bool { return c.spec.in(known) == "" }) {
		return ""
	}
	return c.latestLink()
}

// link returns the address of the rule that a violation breaks.
func (v violation) link() string {
	if v.basis == wire.Practice {
		return v.check.manualLink()
	}
	check := *v.check
	if v.spec != nil {
		check.spec = v.spec
	}
	return cmp.Or(check.linkIn(v.revision), check.manualLink())
}

// basisIn returns the ground that the check stands on in a revision.
func (c *Check) basisIn(r wire.Revision) wire.Basis {
	switch severity := c.severityIn(r); {
	case c.linkIn(r) == "":
		return wire.Practice
	case severity == c.Severity:
		return c.Basis
	case severity == wire.Error:
		return wire.Must
	}
	return wire.Should
}

// Bases says in words what the check stands on, revision by revision if that differs.
func (c Check) Bases() string {
	var bases []wire.Basis
	revisions := map[wire.Basis][]wire.Revision{}
	for _, r := range c.revisions() {
		basis := c.basisIn(r)
		if revisions[basis] == nil {
			bases = append(bases, basis)
		}
		revisions[basis] = append(revisions[basis], r)
	}
	if len(bases) == 1 {
		return string(bases[0])
	}
	var parts []string
	for _, basis := range bases {
		parts = append(parts, string(basis)+" ("+describeRevisions(revisions[basis])+")")
	}
	return strings.Join(parts, ", ")
}
