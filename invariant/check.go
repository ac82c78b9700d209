// Package invariant judges a conversation: events in, findings out, with no I/O and no clock. Each peer is judged on its
// own view, which is what it sent given what it was delivered, and a check that lacks evidence says nothing.
package invariant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Check is one rule, with all that explains it.
type Check struct {
	ID       string
	Severity wire.Severity
	Basis    wire.Basis // a revision in which spec has no heading lowers it to practice; see Bases
	Fatal    bool       // it means that the connection or a call did not work, so a session's account tells of it
	Side     wire.Side  // empty if either side can break the rule
	Rule     string     // what a peer has to do
	Except   string     // what looks alike and is not reported
	Hint     string     // how to put it right
	Command  string     // the command that decides it by driving the server, or empty if traffic alone does

	forUser string // what an account says to try, if Hint is of use only to the peer's author

	spec headings // where the specification has the rule; none if the basis is practice

	needs      wire.Feature // it applies in the revisions that have these; zero for all
	orNeeds    wire.Feature // and in those that have these instead
	errorNeeds wire.Feature // in a revision without these, it is only a warning
	errorIn    wire.Feature // in a revision with these, a warning is an error
}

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
	if check := lookup(id); check != nil {
		return *check, true
	}
	return Check{}, false
}

func lookup(id string) *Check {
	for _, check := range table {
		if check.ID == id {
			return check
		}
	}
	return nil
}

// Allowed reports whether one of the globs, as given to --allow, matches a check's id.
func Allowed(globs []string, id string) bool {
	return glob.MatchAny(globs, id)
}

// ValidateAllow returns an error for the first glob that matches no check.
func ValidateAllow(globs []string) error {
	var ids []string
	for _, check := range table {
		ids = append(ids, check.ID)
	}
	for _, pattern := range globs {
		if !slices.ContainsFunc(ids, func(id string) bool { return glob.Match(pattern, id) }) {
			remedy := cmp.Or(human.DidYouMean(pattern, ids), "; mcpmitm explain lists them")
			return flagerr.ValueErrorf("allow", pattern, "--allow %q matches no check%s", pattern, remedy)
		}
	}
	return nil
}

// Family returns the part of the id before the dot.
func (c Check) Family() string {
	family, _, _ := strings.Cut(c.ID, ".")
	return family
}

// Finding returns a first occurrence of the check, with its rule, link and hint. Every finding is made here, also those
// that a command decides itself.
func (c Check) Finding(side wire.Side, session string, seq int64, message string) wire.Finding {
	return wire.Finding{
		ID: c.ID, Severity: c.Severity, Basis: c.Basis, Side: side, Session: session, Seq: seq, Count: 1,
		Message: message, Hint: c.Hint, Rule: c.Rule, Link: c.Link(),
	}
}
