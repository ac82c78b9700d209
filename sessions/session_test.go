package sessions

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func observe(s *Session, from wire.Side, stream, raw string) *Call {
	m := wire.Parse(raw)
	return s.Observe(from, stream, &m, s.LastActive.Add(1))
}

func TestAnswersFindTheirRequests(t *testing.T) {
	s := New("s1", time.Time{})
	first := observe(s, wire.Client, "h1", `{"id":1,"method":"tools/call","params":{"name":"a"}}`)
	second := observe(s, wire.Client, "h2", `{"id":1,"method":"tools/call","params":{"name":"b"}}`)
	third := observe(s, wire.Client, "h3", `{"id":1,"method":"ping"}`)
	theirs := observe(s, wire.Server, "h1", `{"id":1,"method":"roots/list"}`)
	for _, step := range []struct {
		why         string
		from        wire.Side
		stream, raw string
		want        *Call
	}{
		{"its own stream decides", wire.Server, "h2", `{"id":1,"result":{}}`, second},
		{"each sender has its own ids", wire.Client, "h4", `{"id":1,"result":{}}`, theirs},
		{"else the oldest", wire.Server, "", `{"id":1.0,"result":{}}`, first},
		{"a cancellation leaves it open", wire.Client, "", `{"method":"notifications/cancelled","params":{"requestId":1}}`, third},
		{"the wrong type is better than nothing", wire.Server, "", `[{"id":"1","error":{}}]`, third},
		{"nothing is left", wire.Server, "", `{"id":1,"result":{}}`, nil},
	} {
		if got := observe(s, step.from, step.stream, step.raw); got != step.want {
			t.Errorf("%s: got %+v", step.why, got)
		}
	}
	if second.Tool != "b" || !third.Cancelled || s.Open != 0 {
		t.Errorf("tool %q, cancelled %v, %d open", second.Tool, third.Cancelled, s.Open)
	}
}

func TestTheResultOfInitializeNamesTheRevision(t *testing.T) {
	s := New("s1", time.Time{})
	observe(s, wire.Client, "", `{"id":0,"method":"server/discover","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}}}`)
	if s.Revision != wire.Jul26 {
		t.Errorf("after a modern request the revision is %q", s.Revision)
	}
	observe(s, wire.Client, "", `{"id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"c","version":"2"}}}`)
	observe(s, wire.Server, "", `{"id":1,"result":{"protocolVersion":"2025-03-26","serverInfo":{"name":"s"}}}`)
	if s.Revision != wire.Mar25 || s.ClientName != "c 2" || s.ServerName != "s" || s.State != "active" {
		t.Errorf("session = %+v", s.Snapshot())
	}
}

func TestOpenRequestsAreBounded(t *testing.T) {
	s := New("s1", time.Time{})
	for i := range maxOpen + 1 {
		observe(s, wire.Client, "", fmt.Sprintf(`{"id":%d,"method":"ping"}`, i))
	}
	if s.Open > maxOpen || observe(s, wire.Server, "", fmt.Sprintf(`{"id":%d,"result":{}}`, maxOpen)) == nil {
		t.Errorf("%d requests are open, or the newest was forgotten", s.Open)
	}
}
