package gauntlet

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const followUpID = "900000001"

// followUp is the request that the gauntlet itself makes after a fault against the server.
type followUp struct {
	method  string // empty if none was made
	status  int    // on HTTP
	session bool   // it carried a session id
}

// question writes a harmless request that every server of the conversation's era must answer.
func (ref *reference) question(t *trace) wire.Message {
	revision := wire.LatestWith(wire.Handshake)
	legacy := slices.ContainsFunc(ref.clean[0].calls, func(c *sessions.Call) bool { return c.Method == "initialize" })
	i := slices.IndexFunc(t.calls, func(c *sessions.Call) bool { return c.Revision.Has(wire.Stateless) })
	if !legacy && i >= 0 {
		revision = t.calls[i].Revision
	}
	return wire.Parse(driver.Request(revision, followUpID, driver.Ping(revision), "{}"))
}
