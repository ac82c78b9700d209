package proxy

import (
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/toolheader"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// toolFilter is the port to a client for which the proxy speaks HTTP. An HTTP client must drop a tool whose headers cannot be
// made, and a client on stdio does not know to.
type toolFilter struct {
	port
	p       *Proxy
	session *session
}

// send leaves alone what a fault has touched, since that is meant to test the client.
func (f toolFilter) send(pk *mutate.Packet) (string, bool) {
	listsTools := pk.Call != nil && pk.Call.Method == "tools/list" && pk.Call.Revision.Has(wire.MirroredHeaders)
	if !listsTools || len(pk.Faults) > 0 || !strings.Contains(pk.Message.Result, "x-mcp-header") {
		return f.port.send(pk)
	}
	filtered := *pk
	filtered.Message = wire.Parse(f.withoutBadTools(&pk.Message))
	return f.port.send(&filtered)
}

func (f toolFilter) withoutBadTools(m *wire.Message) string {
	tools := gjson.Get(m.Result, "tools").Array()
	var kept []string
	for _, tool := range tools {
		problem := toolheader.Problem(tool.Get("inputSchema").Raw)
		if problem == "" {
			kept = append(kept, tool.Raw)
			continue
		}
		name := human.Clip(tool.Get("name").Str, 100)
		f.p.notice(f.session, "the tool %q is kept from the client, as HTTP requires: its %s", name, problem)
	}
	if len(kept) == len(tools) {
		return m.Raw
	}
	raw, _ := sjson.SetRaw(m.Raw, "result.tools", "["+strings.Join(kept, ",")+"]") // fails only for an empty path
	return raw
}
