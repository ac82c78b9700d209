package finding

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestEveryFindingOfAToolHasItsRuleAndLink(t *testing.T) {
	for _, check := range invariant.Checks() {
		f := Make(wire.Finding{ID: check.ID})
		if f.Rule == "" || f.Link == "" || f.Hint == "" || f.Severity != check.Severity || f.Side != check.Side || f.Count != 1 {
			t.Errorf("%+v", f)
		}
	}
}

func TestADraftKeepsWhatItSays(t *testing.T) {
	draft := wire.Finding{
		ID: "gauntlet.hung", Severity: wire.Warning, Basis: wire.Should, Side: wire.Client, Session: "s1", Seq: 4, Count: 3,
		Message: "m", Hint: "h", Said: "s", Excerpt: "e", Origin: &wire.Place{}, Recording: "r", Command: "c",
	}
	f := Make(draft)
	f.Rule, f.Link = "", ""
	if f != draft {
		t.Errorf("%+v", f)
	}
}

func TestCommandsGoByPlaceAndNotByWording(t *testing.T) {
	findings := []wire.Finding{{ID: "a", Seq: 1, Message: "m"}, {ID: "b", Seq: 1, Message: "m"}, {ID: "a", Seq: 2, Message: "m"}}
	CopyCommands(findings, []wire.Finding{{ID: "b", Seq: 1, Message: "m", Command: "second"}, {ID: "a", Seq: 1, Command: "first"}})
	if findings[0].Command != "first" || findings[1].Command != "second" || findings[2].Command != "" {
		t.Errorf("%+v", findings)
	}
}
