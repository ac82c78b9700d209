package mutate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func token(text string) Bearer {
	return BearerOf("server", http.Header{"Authorization": {"bearer " + text}})
}

func TestATokenIsRefusedWithTheServersChallenge(t *testing.T) {
	const given = `Basic realm="other", Bearer realm="a \"b\"", resource_metadata="https://a.test/m", scope=read, error="old"`
	const kept = `realm="a \"b\"", resource_metadata="https://a.test/m", `
	for spec, want := range map[string]string{
		"expire-token": `Bearer error="invalid_token", error_description="the token has expired", ` + kept + `scope="read"`,
		"demand-scope scope='write read'": `Bearer error="insufficient_scope", error_description="the token lacks the scope write read", ` +
			kept + `scope="read write"`,
		"expire-token metadata=http://b.test": `resource_metadata="http://b.test", scope="read"`,
	} {
		b := newBench(t, spec)
		b.SawChallenge("server", http.Header{"Www-Authenticate": {given}})
		b.SawChallenge("server", nil)
		b.SawChallenge("another", http.Header{"Www-Authenticate": {"Bearer scope=other"}})
		b.bearer = token("a")
		actions := b.client(request(1))
		if got := actions[len(actions)-1].Headers[0].Value; !strings.HasSuffix(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", spec, got, want)
		}
	}
}

func TestARefusedTokenStaysSoUntilTheFaultIsRemoved(t *testing.T) {
	b := newBench(t, "expire-token")
	get := func(l *Link) Verb {
		return b.Exchange(Exchange{Link: l, Request: &wire.Event{}, Bearer: b.bearer}, b.clock)[0].Verb
	}
	b.bearer = token("old")
	b.want(b.client(request(1)))
	b.bearer = token("new")
	b.want(b.client(request(2)), request(2))
	b.End(b.link, b.clock)
	b.link = b.newLink()
	b.bearer = token("old")
	b.want(b.client(`{"jsonrpc":"2.0","id":0,"method":"initialize"}`))
	if get(b.link) != Answer || get(nil) != Deliver {
		t.Error("the token is to be refused on a session's GET, and nowhere outside MCP")
	}
	b.Remove(1, b.clock)
	b.want(b.client(request(3)), request(3))
	if !b.Idle() {
		t.Error("the fault is still at work")
	}
}

func TestWhatCannotBeDoneToAStepIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		"duplicate step=refresh":            "use timeout, drop, delay, cut, status",
		"expire-token step=refresh":         "it acts on messages",
		"drop step=refesh":                  `"refresh"`,
		"drop step=refresh tool=search":     "tool chooses a message",
		"drop step=refresh from=client":     "from chooses a message",
		"drop step=refresh on=notification": "has no notification",
		"cut step=refresh as=inside":        "as=inside needs a message",
		"drop step=refresh":                 "only through a reverse or a forward proxy",
	} {
		_, err := ParseFor(spec, wire.HTTP, wire.Stdio)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", spec, err)
		}
	}
}
