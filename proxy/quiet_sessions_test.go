package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const issuedID = "KQ3ZB7XW2MJD5H9TR4VN"

// sessionServer issues a session id, answers pings, and knows every id but "stolen".
func sessionServer(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch m := wire.Parse(readAll(t, r.Body)); {
		case r.Header.Get(wire.SessionHeader) == "stolen":
			w.WriteHeader(http.StatusNotFound)
		case m.Method == "initialize":
			w.Header().Set(wire.SessionHeader, issuedID)
			reply(w, welcome)
		case m.Kind == wire.Request:
			reply(w, `{"jsonrpc":"2.0","id":`+string(m.ID)+`,"result":{}}`)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

func pingStatus(t *testing.T, front, session string, id int) int {
	t.Helper()
	resp := send(t, "POST", front+"/mcp", ping(id), wire.SessionHeader, session, wire.VersionHeader, "2025-11-25")
	readAll(t, resp.Body)
	return resp.StatusCode
}

func TestFaultsCarryOnInAForgottenSession(t *testing.T) {
	for fault, want := range map[string][]int{
		"status code=429 nth=2":        {200, 429, 200, 200},
		"expire-session nth=2 times=1": {200, 404, 404, 404},
	} {
		t.Run(fault, func(t *testing.T) {
			r, front, _ := reverse(t, proxy.Options{Faults: []string{fault}, IdleTimeout: 10 * time.Millisecond}, sessionServer(t))
			var got []int
			for id := range want {
				got = append(got, pingStatus(t, front, "a", id))
				testkit.Eventually(t, "the session to be forgotten", func() bool { return len(r.Sessions()) == 0 })
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestMakingRoomKeepsWhatFaultsRemember(t *testing.T) {
	r, front, _ := reverse(t, proxy.Options{Faults: []string{"status code=429 nth=2"}, MaxSessions: 1}, sessionServer(t))
	var got []int
	for id, session := range []string{"a", "b", "a", "b", "a"} {
		got = append(got, pingStatus(t, front, session, id))
		testkit.Eventually(t, "the exchange to end", func() bool { return len(r.seen(wire.EventStreamClose)) > id })
	}
	if want := []int{200, 200, 429, 429, 200}; !slices.Equal(got, want) || len(r.Sessions()) != 1 {
		t.Errorf("got %v in %d sessions, want %v in one", got, len(r.Sessions()), want)
	}
	r.wantNoFindings()
}

func TestASessionStaysWhileAFaultHoldsItsMessage(t *testing.T) {
	r, front, _ := reverse(t, proxy.Options{Faults: []string{"cancel times=1 by=1h"}, MaxSessions: 1}, sessionServer(t))
	for id, session := range []string{"a", "b", "c"} {
		pingStatus(t, front, session, id)
		testkit.Eventually(t, "the exchange to end", func() bool { return len(r.seen(wire.EventStreamClose)) > id })
	}
	if held, sessions := r.Held(), r.Sessions(); len(held) != 1 || len(sessions) != 2 || sessions[0].ID != "a" {
		t.Errorf("%d messages are held, in the sessions %+v", len(held), sessions)
	}
}

func TestAProvoked404EndsNoSession(t *testing.T) {
	faults := []string{"header on=request name=Mcp-Session-Id value=stolen nth=2"}
	_, front, _ := reverse(t, proxy.Options{Faults: faults}, sessionServer(t))
	var got []int
	for id := range 4 {
		got = append(got, pingStatus(t, front, "a", id))
	}
	if want := []int{200, 404, 200, 200}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAClientNeedNotSendAnIDThatAFaultRemoved(t *testing.T) {
	faults := []string{"header method=initialize name=Mcp-Session-Id"}
	r, front, _ := reverse(t, proxy.Options{Faults: faults}, sessionServer(t))
	resp := send(t, "POST", front+"/mcp", initialize)
	readAll(t, resp.Body)
	if id := resp.Header.Get(wire.SessionHeader); id != "" {
		t.Fatalf("the client got the id %q", id)
	}
	readAll(t, send(t, "POST", front+"/mcp", ping(1), wire.VersionHeader, "2025-11-25").Body)
	r.wantNoFindings()
}

func TestSessionsDrawTheirOwnNumbers(t *testing.T) {
	_, front, _ := reverse(t, proxy.Options{Faults: []string{"status code=429 chance=0.5"}, Seed: 1}, sessionServer(t))
	var got []int
	for session := range 20 {
		got = append(got, pingStatus(t, front, fmt.Sprint(session), 1))
	}
	if !slices.Contains(got, 200) || !slices.Contains(got, 429) {
		t.Errorf("every session drew the same: %v", got)
	}
}
