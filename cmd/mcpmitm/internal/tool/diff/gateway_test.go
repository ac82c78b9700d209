package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/tool/diff"
)

// The two sides of a faithful gateway, which has its own ids, tokens, handshake, pings and pages, gives tools a prefix, and
// spreads one client over two sessions.
const (
	clientSide = `
		> {"id":0,"method":"initialize","params":{"clientInfo":{"name":"client"}}}
		< +1ms {"id":0,"result":{"serverInfo":{"name":"gateway"}}}
		> {"id":1,"method":"tools/list"}
		< +1ms {"id":1,"result":{"tools":[{"name":"shop_get","description":"Get"},{"name":"shop_put"}]}}
		> {"id":2,"method":"tools/call","params":{"name":"shop_get","arguments":{"n":9007199254740993},"_meta":{"progressToken":"p"}}}
		> {"id":3,"method":"tools/call","params":{"name":"shop_put","arguments":{"n":2}}}
		< {"method":"notifications/progress","params":{"progressToken":"p","progress":1}}
		< {"method":"notifications/message","params":{"data":"busy"}}
		< {"id":"e","method":"elicitation/create","params":{"message":"Sure?"}}
		> {"id":"e","result":{"action":"accept"}}
		< +9ms {"id":3,"result":{"put":2}}
		< {"id":2,"result":{"got":9007199254740995}}`
	serverSide = `
		> {"id":7,"method":"initialize","params":{"clientInfo":{"name":"gateway"}}}
		< {"id":7,"result":{"serverInfo":{"name":"shop"}}}
		> {"id":8,"method":"tools/list"}
		< {"id":8,"result":{"tools":[{"name":"put"}],"nextCursor":"c"}}
		> {"id":9,"method":"tools/list","params":{"cursor":"c"}}
		< {"id":9,"result":{"tools":[{"name":"get","description":"Get"}]}}
		> {"id":10,"method":"ping"}
		< {"id":10,"result":{}}
		> "session":"s2", {"id":3,"method":"tools/call","params":{"name":"put","arguments":{"n":2},"_meta":{"trace":1}}}
		> {"id":3,"method":"tools/call","params":{"name":"get","arguments":{"n":9007199254740993},"_meta":{"progressToken":3}}}
		< {"method":"notifications/progress","params":{"progressToken":3,"progress":1}}
		< {"method":"notifications/message","params":{"data":"busy"}}
		< {"id":0,"method":"elicitation/create","params":{"message":"Sure?"}}
		> {"id":0,"result":{"action":"accept"}}
		< +1ms {"id":3,"result":{"got":9007199254740995}}
		< "session":"s2", {"id":3,"result":{"put":2}}`
)

func TestGateway(t *testing.T) {
	const (
		put      = `> "session":"s2", {"id":3,"method":"tools/call","params":{"name":"put","arguments":{"n":2},"_meta":{"trace":1}}}`
		putDone  = `< +9ms {"id":3,"result":{"put":2}}`
		progress = `< {"method":"notifications/progress","params":{"progressToken":"p","progress":1}}`
		log      = `< {"method":"notifications/message","params":{"data":"busy"}}`
		nothing  = `"type":"notice"`
	)
	// Each case replaces texts on one side or both.
	for _, c := range []struct {
		near, far []string
		want      string
	}{
		{},
		{near: []string{log, log + "\n" + strings.Replace(log, "<", `< "session":"s9",`, 1)}},
		{far: []string{"740993", "740992"}, want: "!changed: the request for tool shop_get has a rounded number in arguments.n"},
		{near: []string{"740995", "740996"}, want: "!changed: the answer to tool shop_get has a rounded number in got"},
		{far: []string{`{"n":2}`, `{}`}, want: "!changed: the request for tool shop_put lacks arguments.n"},
		{near: []string{`,"description":"Get"`, ``}, want: "!changed: the definition of tool get lacks description"},
		{near: []string{`,{"name":"shop_put"}`, ``}, want: "!lost: the definition of tool put never reached the client"},
		{near: []string{putDone, nothing}, want: "!lost: the answer to tool shop_put never reached the client"},
		{near: []string{putDone, nothing}, far: []string{put, nothing, `< "session":"s2", {"id":3,"result":{"put":2}}`, nothing},
			want: "!lost: the request for tool shop_put never reached the server"},
		{near: []string{progress, nothing}, want: "!lost: the progress of tool get never reached the client"},
		{near: []string{log, nothing}, want: "!lost: notifications/message never reached the client"},
		{near: []string{log, log + "\n" + log}, want: "!repeated: notifications/message reached the client again"},
		{near: []string{progress, progress + "\n" + progress}, want: "!repeated: the progress of tool shop_get reached the client again"},
		{near: []string{putDone, putDone + "\n" + putDone}, want: "!repeated: the answer to tool shop_put reached the client again"},
		{far: []string{put, put + "\n" + strings.Replace(put, `"id":3`, `"id":4`, 1)},
			want: "!repeated: the request for tool put reached the server again"},
		{near: []string{`"id":3,"result"`, `"id":2,"result"`, `"id":2,"result"`, `"id":3,"result"`},
			want: "!crossed: the request for tool shop_get got the answer to another request, for tool put; " +
				"!crossed: the request for tool shop_put got the answer to another request, for tool get"},
		{near: []string{putDone, putDone + "\n" + `< "session":"s9", {"id":3,"result":{"put":2}}`},
			want: "!crossed: the answer to tool put reached a session that had not asked for it"},
		{near: []string{progress, progress + "\n" + strings.Replace(progress, "<", `< "session":"s9",`, 1)},
			want: "!crossed: a notification of progress reached a caller whose request it was not about"},
		{far: []string{"accept", "decline"}, want: "!changed: the answer to elicitation/create has another value in action"},
		{near: []string{putDone, `> {"method":"notifications/cancelled","params":{"requestId":3}}`},
			far:  []string{`< "session":"s2", {"id":3,"result":{"put":2}}`, nothing},
			want: "!lost: the cancellation of tool shop_put never reached the server"},
		{near: []string{putDone, `"type":"gap","size":1`}, want: "?unrecorded messages"},
	} {
		near := load(t, "near", strings.NewReplacer(c.near...).Replace(clientSide))
		far := load(t, "far", strings.NewReplacer(c.far...).Replace(serverSide))
		for _, order := range [][2]*diff.Recording{{near, far}, {far, near}} {
			r, err := diff.Gateway(order[:], nil)
			if err != nil {
				t.Fatal(err)
			}
			if got := told(r); got != c.want || r.Recordings[0] != "near" {
				t.Errorf("%q and %q, with %s as the client's side:\ngot  %s\nwant %s", c.near, c.far, r.Recordings[0], got, c.want)
			}
		}
	}
}

func TestTheSideThatWaitsLongerIsTheClients(t *testing.T) {
	near := load(t, "near", strings.Replace(call("t", `{}`, `1`), "< ", "< +5ms ", 1)+`> {"id":2,"method":"tools/call"}`)
	far := load(t, "far", call("t", `{}`, `1`))
	r, err := diff.Gateway([]*diff.Recording{far, near}, nil)
	if err != nil || told(r) != "!lost: the request for tools/call never reached the server" {
		t.Errorf("got %q, %v", told(r), err)
	}
}

func TestAGatewayThatPassesOnlyTheHandshake(t *testing.T) {
	hello := exchange("initialize", `{}`, `{}`)
	near, far := load(t, "near", hello+`> {"id":2,"method":"tools/call","params":{"name":"t"}}`), load(t, "far", hello)
	for _, order := range [][]*diff.Recording{{near, far}, {far, near}} {
		r, err := diff.Gateway(order, nil)
		if err != nil || told(r) != "!lost: the request for tool t never reached the server" {
			t.Errorf("got %q, %v", told(r), err)
		}
	}
}

func TestTheServersSideMayBeSeveralRecordings(t *testing.T) {
	a, b := call("t", `{"n":1}`, `1`), call("t", `{"n":2}`, `2`)
	near, farA, farB := load(t, "near", a+b), load(t, "a", a), load(t, "b", b)
	for _, order := range [][]*diff.Recording{{near, farA, farB}, {farA, farB, near}} {
		r, err := diff.Gateway(order, nil)
		if err != nil || told(r) != "" || len(r.Requests) != 2 || r.Recordings[0] != "near" {
			t.Errorf("got %+v, %v", r, err)
		}
	}
}

// BenchmarkGateway has 100,000 calls, of which half are equal and half are changed.
func BenchmarkGateway(b *testing.B) {
	var near, far strings.Builder
	for i := range 50_000 {
		near.WriteString(call("t", `{}`, `1`) + call("t", fmt.Sprintf(`{"n":%d}`, i), `1`))
		far.WriteString(call("t", `{}`, `1`) + call("t", fmt.Sprintf(`{"m":%d}`, i), `2`))
	}
	one, other := load(b, "near", near.String()), load(b, "far", far.String())
	for b.Loop() {
		if _, err := diff.Gateway([]*diff.Recording{one, other}, nil); err != nil {
			b.Fatal(err)
		}
	}
}
