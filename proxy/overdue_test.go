package proxy

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestOverdueRequestsGetOneNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var notices []string
		p, err := New(Options{Target: Target{Command: []string{"true"}}, OnEvent: func(e *Event) {
			if e.Type == wire.EventNotice {
				notices = append(notices, fmt.Sprintf("%v %s %s", e.Time.Sub(start), e.Session, e.Text))
			}
		}})
		if err != nil {
			t.Fatal(err)
		}
		p.lock()
		starting, working := p.openSession(wire.Stdio, false), p.openSession(wire.Stdio, false)
		p.unlock()
		send := func(s *session, from wire.Side, members string) {
			p.lock()
			defer p.unlock()
			m := wire.Parse(`{"jsonrpc":"2.0",` + members + `}`)
			s.Observe(from, "", &m, time.Now())
		}
		time.Sleep(7 * time.Second)
		send(starting, wire.Client, `"id":0,"method":"initialize"`)
		send(working, wire.Client, `"id":"probe","method":"server/discover"`)
		send(working, wire.Client, `"id":1,"method":"tools/call","params":{"name":"stuck"}`)
		send(working, wire.Client, `"id":2,"method":"tools/call","params":{"name":"slow"}`)
		send(working, wire.Client, `"id":3,"method":"subscriptions/listen"`)
		send(working, wire.Client, `"id":4,"method":"tools/call","params":{"name":"unwanted"}`)
		send(working, wire.Client, `"method":"notifications/cancelled","params":{"requestId":4}`)
		time.Sleep(59 * time.Second)
		send(working, wire.Server, `"id":2,"result":{}`)
		time.Sleep(time.Hour)
		for id := range 100 {
			send(working, wire.Client, fmt.Sprintf(`"id":"p%d","method":"ping"`, id))
			time.Sleep(time.Second)
		}
		time.Sleep(time.Hour)
		p.Close()
		want := []string{
			"37s s1 request 0 (initialize) has waited 30 s for the server's answer; the server has sent nothing yet, so it may still be starting",
			"1m7s s2 request 1 (tools/call stuck) has waited 60 s for the server's answer",
		}
		if len(notices) != len(want)+maxOverdueNotices+1 || !slices.Equal(notices[:len(want)], want) {
			t.Errorf("notices: %q", notices)
		}
	})
}
