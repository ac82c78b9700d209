package display

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestOnlySessionsThatWorkedHaveNoFindings(t *testing.T) {
	worked := wire.Account{Outcome: wire.OutcomeWorked, Count: 1}
	for _, outcome := range []wire.Outcome{wire.OutcomeFailed, wire.OutcomeFaulted, wire.OutcomeUnfinished, wire.OutcomeUnknown} {
		if got := WithoutFindings([]wire.Account{{Outcome: outcome, Count: 1}, worked}); strings.Contains(got, NoFindings) {
			t.Errorf("%s: %s", outcome, got)
		}
	}
	unused := wire.Account{Outcome: wire.OutcomeUnused, Count: 1}
	if WithoutFindings([]wire.Account{unused}) == NoFindings || WithoutFindings([]wire.Account{worked, unused}) != NoFindings {
		t.Error("an unused session must count only if no other was used")
	}
}

func TestManyAccountsAreSummedUp(t *testing.T) {
	var accounts []wire.Account
	for i, message := range strings.Fields("a a a b c d e f g") {
		accounts = append(accounts, wire.Account{Session: fmt.Sprint("s", i), Outcome: wire.OutcomeFailed, Count: 1, Message: message})
	}
	lines := Accounts(append(accounts, wire.Account{Outcome: wire.OutcomeWorked, Count: 300}))
	if len(lines) != 6 || lines[0].Text != "Session s0 failed: a. The same goes for 2 other sessions." ||
		lines[5].Text != "Of the other sessions, 2 failed, 300 worked." {
		t.Error(lines)
	}
}

func TestUnusedSessionsAreNotSaidToHaveGoneWell(t *testing.T) {
	unused := wire.Account{Session: "s1", Outcome: wire.OutcomeUnused, Count: 1, Message: "the client sent nothing"}
	lines := Accounts([]wire.Account{unused, unused})
	if len(lines) != 1 || lines[0].Text != "Session s1 went unused: the client sent nothing. No other session was used either." {
		t.Error(lines)
	}
}
