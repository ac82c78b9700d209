package control

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
)

func TestMistypedNames(t *testing.T) {
	const noEcoh = `no tool "ecoh" has been listed or called`
	some := newKnownNames([]string{"acme/sync"}, []string{"echo", "add_numbers", "two words"})
	none := newKnownNames(nil, nil)
	for _, c := range []struct {
		known                    knownNames
		spec, warning, corrected string
	}{
		{some, "hold tool=ecoh nth=2", noEcoh + `; did you mean "echo"?`, "hold tool=echo nth=2"},
		{some, "hold tool=echo()", `no tool "echo()" has been listed or called; did you mean "echo"?`, "hold tool=echo"},
		{none, "hold tool=echo()", `no tool "echo()" has been listed or called; did you mean "echo"?`, "hold tool=echo"},
		{some, "hold tool=Echo", `no tool "Echo" has been listed or called; did you mean "echo"?`, "hold tool=echo"},
		{some, "hold tool=twowords", `no tool "twowords" has been listed or called; did you mean "two words"?`, "hold tool='two words'"},
		{some, "hold tool=ping", `no tool "ping" has been listed or called; did you mean "method=ping"?`, "hold method=ping"},
		{some, "hold tool=weather", `no tool "weather" has been listed or called`, ""},
		{some, "hold method=tool/call", `no method "tool/call" is in the protocol or has been sent; did you mean "tools/call"?`, "hold method=tools/call"},
		{some, "hold method=echo", `no method "echo" is in the protocol or has been sent; did you mean "tool=echo"?`, "hold tool=echo"},
		{some, "hold method=echo tool=echo", `no method "echo" is in the protocol or has been sent; did you mean "tool=echo"?`, ""},
		{some, "hold tool=add_*", "", ""},
		{some, "hold method=acme/sync", "", ""},
		{some, "hold", "", ""},
		{none, "hold tool=ecoh", "", ""},
		{none, "hold method=prompts/get", "", ""},
	} {
		got := c.known.check(mutate.Status{Spec: c.spec})
		if got.Warning != c.warning || got.Corrected != c.corrected {
			t.Errorf("%s: got %q and %q", c.spec, got.Warning, got.Corrected)
		}
	}
	if got := some.check(mutate.Status{Spec: "hold tool=ecoh", Fired: 1}); got.Warning != "" {
		t.Errorf("a fault that has fired is doubted: %s", got.Warning)
	}
}
