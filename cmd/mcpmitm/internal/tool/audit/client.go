package audit

import (
	"context"
	"slices"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// quickCall is the longest that a call may take, if every run of the gauntlet is to repeat it.
const quickCall = time.Second

// Conversation is what our client says in each run of the gauntlet: a handshake, a list of the tools, and one request.
type Conversation struct {
	Revision        wire.Revision
	Tool, Arguments string // empty for a ping
}

// Conversation chooses a call that has succeeded and is quick. A read-only one comes first, since faults repeat it.
func (b *Basics) Conversation() Conversation {
	usable := slices.DeleteFunc(slices.Clone(b.calls), func(c *call) bool { return !c.succeeded || c.latency > quickCall })
	if len(usable) == 0 {
		return Conversation{Revision: b.Newest}
	}
	c := usable[max(0, slices.IndexFunc(usable, func(c *call) bool { return c.tool.ReadOnly }))]
	return Conversation{Revision: b.Newest, Tool: c.tool.Name, Arguments: c.tried[len(c.tried)-1]}
}

// Method returns the method of the main request.
func (c Conversation) Method() string {
	if c.Tool == "" {
		return driver.Ping(c.Revision)
	}
	return "tools/call"
}

// Hold has the conversation with a server. It fails if a request gets no answer.
func (c Conversation) Hold(ctx context.Context, dial func() (driver.Conn, error), timeout time.Duration) error {
	client, err := driver.Connect(ctx, dial, driver.Options{Revision: c.Revision, Timeout: timeout})
	if err != nil {
		return err
	}
	defer client.Close()
	if c.Tool == "" {
		return client.Ping(ctx)
	}
	if _, err := client.Tools(ctx); err != nil {
		return err
	}
	return client.CallTool(ctx, c.Tool, c.Arguments).Err
}
