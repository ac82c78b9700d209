package invariant

import (
	"regexp"
	"slices"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// likelyBreaches are the warnings that stand on a MUST. The traffic makes a breach likely, and their rules say why it is no proof.
var likelyBreaches = []*Check{originAccepted, cancelIgnored, cancelFinished, fuzzAcceptedInvalid, audienceAccepted}

func TestEveryCheckHasABasisThatFitsItsSeverity(t *testing.T) {
	allowed := map[wire.Basis][]wire.Severity{
		wire.Must:     {wire.Error},
		wire.Should:   {wire.Warning},
		wire.Practice: {wire.Error, wire.Warning, wire.Advice},
	}
	for _, c := range table {
		if allowed[c.Basis] == nil {
			t.Errorf("%s has the basis %q", c.ID, c.Basis)
		}
		for _, r := range c.revisions() {
			basis, severity := c.basisIn(r), c.severityIn(r)
			if !slices.Contains(allowed[basis], severity) && !slices.Contains(likelyBreaches, c) {
				t.Errorf("%s in %s: %s, on the basis %q", c.ID, r, severity, basis)
			}
		}
	}
}

func TestEveryRuleOfTheSpecificationLinksToAHeading(t *testing.T) {
	heading := regexp.MustCompile(`^https://modelcontextprotocol\.io(/[a-z0-9_-]+)+#[a-z0-9_%-]+$`)
	for _, c := range table {
		if (c.Basis == wire.Practice) != (c.Link() == c.manualLink()) {
			t.Errorf("%s has the basis %q and the link %q", c.ID, c.Basis, c.Link())
		}
		for _, r := range c.revisions() {
			if link := c.linkIn(r); link != "" && !heading.MatchString(link) {
				t.Errorf("%s in %s links to %s", c.ID, r, link)
			}
		}
	}
}

func TestBasisAndLinkFollowTheRevision(t *testing.T) {
	const site = "https://modelcontextprotocol.io/specification/"
	const manual = "https://github.com/mcpmitm/mcpmitm/blob/main/docs/checks.md#"
	for _, c := range []struct {
		violation
		wantSeverity wire.Severity
		wantBasis    wire.Basis
		wantLink     string
	}{
		{violation{check: badID, revision: wire.Nov24}, wire.Error, wire.Must, site + "2024-11-05/basic/messages#requests"},
		{violation{check: badID, revision: wire.Nov25}, wire.Error, wire.Must, site + "2025-11-25/basic#requests"},
		{violation{check: badID}, wire.Error, wire.Must, site + "2026-07-28/basic#requests"},
		{violation{check: notOffered, revision: wire.Mar25}, wire.Warning, wire.Should, site + "2025-03-26/basic/lifecycle#operation"},
		{violation{check: wrongMethod, revision: wire.Mar25}, wire.Warning, wire.Should, site + "2025-03-26/basic/lifecycle#operation"},
		{violation{check: wrongMethod, revision: wire.Nov25}, wire.Error, wire.Must, site + "2025-11-25/basic/lifecycle#operation"},
		{violation{check: wrongMethod, revision: wire.Jul26}, wire.Warning, wire.Practice, manual + "lifecyclewrong-method"},
		{violation{check: leakedProcess, revision: wire.Nov25}, wire.Warning, wire.Practice, manual + "leakprocess"},
		{violation{check: leakedProcess}, wire.Warning, wire.Practice, manual + "leakprocess"},
		{violation{check: leakedProcess, revision: wire.Jul26}, wire.Warning, wire.Should, site + "2026-07-28/basic/transports/stdio#shutdown"},
		{violation{check: leakedProcess, revision: wire.Jul26, basis: wire.Practice}, wire.Warning, wire.Practice, manual + "leakprocess"},
		{violation{check: noEndpoint, revision: wire.Nov25}, wire.Error, wire.Must, site + "2024-11-05/basic/transports#http-with-sse"},
		{undeclared("logging"), wire.Error, wire.Must, site + "2026-07-28/server/utilities/logging#capabilities"},
	} {
		counted := findings{tallies: map[tallyKey]*tally{}}
		counted.count(c.violation, wire.Server, "s1", "it happened")
		if f := counted.shown[0]; f.Severity != c.wantSeverity || f.Basis != c.wantBasis || f.Link != c.wantLink {
			t.Errorf("%s in %q: %s, %s, %q", f.ID, c.revision, f.Severity, f.Basis, f.Link)
		}
	}
}
