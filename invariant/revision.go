package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var knownRevisions = wire.Revisions()

// revisionNamed returns a revision that shares no memory with the message that named it.
func revisionNamed(name string) wire.Revision {
	if name == "" {
		return ""
	}
	if i := slices.Index(knownRevisions, wire.Revision(name)); i >= 0 {
		return knownRevisions[i]
	}
	return wire.Revision(short(name))
}

// isModern reports whether a revision is known to have no handshake.
func isModern(r wire.Revision) bool { return r.KnownToHave(wire.Stateless) }

// isUnknown reports whether the traffic names a revision that this version does not know.
func isUnknown(r wire.Revision) bool { return r != "" && !r.Known() }

// applies reports whether there is evidence that the check holds in revision r, which is "" if the traffic does not tell.
// A revision that this version does not know is held to the checks that hold in every known one.
func (c *Check) applies(r wire.Revision) bool {
	return c.needs == 0 || r.KnownToHave(c.needs) || c.orNeeds != 0 && r.KnownToHave(c.orNeeds)
}

func (c *Check) severityIn(r wire.Revision) wire.Severity {
	if c.errorNeeds != 0 && !r.Has(c.errorNeeds) {
		return wire.Warning
	}
	if c.errorIn != 0 && r.KnownToHave(c.errorIn) {
		return wire.Error
	}
	return c.Severity
}

// revisions lists the known revisions in which the check applies, oldest first. There is at least one.
func (c *Check) revisions() []wire.Revision {
	return slices.DeleteFunc(slices.Clone(knownRevisions), func(r wire.Revision) bool { return !c.applies(r) })
}

func (c *Check) latestRevision() wire.Revision { return slices.Max(c.revisions()) }

// Revisions says in words where the check applies.
func (c Check) Revisions() string {
	revisions := c.revisions()
	words := describeRevisions(revisions)
	if i := slices.IndexFunc(revisions, func(r wire.Revision) bool { return c.severityIn(r) == c.Severity }); i > 0 {
		words += fmt.Sprintf(" (a warning before %s)", revisions[i])
	}
	if c.errorIn != 0 {
		words += fmt.Sprintf(" (an error in %s)", describeRevisions(wire.RevisionsWith(c.errorIn)))
	}
	return words
}

func describeRevisions(revisions []wire.Revision) string {
	first, last := revisions[0], revisions[len(revisions)-1]
	hasGaps := slices.Index(knownRevisions, last)-slices.Index(knownRevisions, first) >= len(revisions)
	switch {
	case len(revisions) == len(knownRevisions):
		return "all"
	case len(revisions) == 1 || hasGaps:
		var names []string
		for _, r := range revisions {
			names = append(names, string(r))
		}
		return strings.Join(names, ", ")
	case last == wire.Latest():
		return "from " + string(first)
	}
	return fmt.Sprintf("%s to %s", first, last)
}
