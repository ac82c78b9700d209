package sessions

import (
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestPackingKeepsTheTools(t *testing.T) {
	const a, b = `{"name":"a","inputSchema":{}}`, `{"name":"b"}`
	s := New("s1", time.Time{})
	list, listed := wire.Parse(`{"id":1,"method":"tools/list"}`), wire.Parse(`{"id":1,"result":{"tools":[`+b+`,`+a+`]}}`)
	s.Observe(wire.Client, "", &list, time.Time{})
	s.Observe(wire.Server, "", &listed, time.Time{})
	s.Pack()
	s.Unpack()
	if s.Tool("a") != a || s.Tool("b") != b {
		t.Errorf("the tools are now %s and %s", s.Tool("a"), s.Tool("b"))
	}
}
