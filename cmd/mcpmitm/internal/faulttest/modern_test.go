package faulttest

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// modernCall is a call with what revision 2026-07-28 asks of every request.
func modernCall(id any, tool string) string {
	return strings.Replace(call(id, tool), `"params":{`,
		`"params":{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}},`, 1)
}

// ran waits until the server has been asked for a tool, under whatever id a bridge gave the request.
func (r *rig) ran(tool string) wire.ID {
	r.t.Helper()
	m := wire.Parse(r.next(r.server.got))
	if m.Method == "tools/list" { // a bridge's own, for the Mcp-Param headers
		return r.ran(tool)
	}
	if m.Tool() != tool {
		r.t.Fatalf("the server got %s, want a call of %s", m.Raw, tool)
	}
	return m.ID
}

func TestWithoutAHandshakeOrSessions(t *testing.T) {
	for spec, play := range map[string]script{
		"set on=request path=params.name value=other": func(r *rig, c *client) {
			c.send(modernCall(1, "a"))
			r.ran("other")
			if r.Server == wire.HTTP {
				wantHeader(r, r.server.header.Load(), "Mcp-Name", "other")
			}
			c.gets(result(1, "other"))
		},
		"tool-error text=a": func(r *rig, c *client) {
			c.send(modernCall(1, "a"))
			c.gets(edited("]", `],"isError":true,"resultType":"complete"`))
		},
		"rename-id": func(r *rig, c *client) {
			c.send(modernCall(1, "a"))
			if !r.ran("a").IsString() {
				r.t.Error("the id is not a string")
			}
			c.gets(result(1, "a"))
		},
		"duplicate on=request nth=1": func(r *rig, c *client) {
			c.send(modernCall(1, "a"))
			if first, second := r.ran("a"), r.ran("a"); first == second {
				r.t.Error("the copy has the same id")
			}
			c.gets(result(1, "a"))
			c.send(modernCall(2, "b"))
			c.gets(result(2, "b"))
		},
		"orphan nth=1": func(r *rig, c *client) {
			hangUp := c.send(modernCall(1, "a"))
			r.holds(1)
			hangUp()
			c.send(modernCall(2, "b"))
			c.gets(result(1, "a"), result(2, "b"))
		},
		"swap-ids wait=1h": func(r *rig, c *client) {
			c.send(modernCall(1, "a"))
			r.holds(1)
			c.send(modernCall(2, "b"))
			r.clientGetsAcross(c, result(2, "a"), result(1, "b"))
		},
		"cancel by=1h": func(r *rig, c *client) {
			c.send(modernCall(1, "silent"))
			id := r.ran("silent")
			r.RemoveFault(1)
			if r.Server == wire.HTTP {
				r.serverGets(ended)
			} else if m := wire.Parse(r.next(r.server.got)); m.Cancels() != id {
				r.t.Errorf("the server got %s", m.Raw)
			}
		},
	} {
		for _, tr := range transports {
			if tr.old {
				continue
			}
			t.Run(tr.name+"/"+spec, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, tr, spec)
				c := r.dial()
				c.modern = true
				play(r, c)
			})
		}
	}
}
