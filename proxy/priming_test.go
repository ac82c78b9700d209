package proxy_test

import (
	"bufio"
	"fmt"
	"net/http"
	"testing"

	"github.com/mcpmitm/mcpmitm/proxy"
)

func TestAMadeUpEventIDNeverReachesTheServer(t *testing.T) {
	for opening, want := range map[string]string{"": "[]", "id: e~7\ndata:\n\n": "[e~7]"} {
		t.Run(want, func(t *testing.T) {
			cursors := make(chan []string, 2)
			opts := proxy.Options{Faults: []string{"respell as=primed on=notification from=server"}}
			_, front, _ := reverse(t, opts, func(w http.ResponseWriter, r *http.Request) {
				cursors <- r.Header.Values("Last-Event-Id")
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, "%sdata: %s\n\ndata: %[2]s\n\n", opening, changed)
			})
			session := []string{"Mcp-Session-Id", "s", "Mcp-Protocol-Version", "2025-11-25"}
			events := bufio.NewReader(send(t, "GET", front, "", session...).Body)
			if opening != "" {
				nextEvent(t, events)
			}
			first := nextEvent(t, events)
			nextEvent(t, events)
			second := nextEvent(t, events)
			if first.ID == "" || second.ID == "" || first.ID == second.ID {
				t.Fatalf("primed with %+v and %+v", first, second)
			}
			<-cursors
			send(t, "GET", front, "", append(session, "Last-Event-Id", second.ID)...)
			if got := fmt.Sprint(<-cursors); got != want {
				t.Errorf("resuming from %q gave the server %s, want %s", second.ID, got, want)
			}
		})
	}
}
