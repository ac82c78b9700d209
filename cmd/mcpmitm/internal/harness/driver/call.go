package driver

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// NextID returns an id that this client has not used.
func (c *Client) NextID() wire.ID { return wire.ID(strconv.FormatInt(c.lastID.Add(1), 10)) }

// Start sends a request without waiting for its answer.
func (c *Client) Start(method, params string) (*Pending, string) {
	p := c.Expect(c.NextID())
	raw := request(c.Revision, c.declared(), p.ID, method, params)
	c.Send(raw)
	return p, raw
}

// Call makes a request and waits for its answer. If none comes, it cancels the request. While the server is busy (429 or
// 503) it waits as asked and tries again, for up to the timeout.
func (c *Client) Call(ctx context.Context, method, params string) Reply {
	return c.CallAs(ctx, c.NextID(), method, params)
}

// CallAs is Call with an id of the caller's.
func (c *Client) CallAs(ctx context.Context, id wire.ID, method, params string) Reply {
	raw := request(c.Revision, c.declared(), id, method, params)
	retry := NewBackoff(c.options.Timeout)
	for {
		p := c.Expect(id)
		c.Send(raw)
		reply := p.Wait(ctx)
		reply.Request = raw
		again := errors.Is(reply.Err, ErrBusy) && retry.Wait(ctx, reply.RetryAfter())
		if again {
			continue
		}
		gaveUp := reply.Err != nil && reply.Message.Raw == "" && !errors.Is(reply.Err, ErrClosed)
		if gaveUp && method != "initialize" {
			p.Cancel()
		}
		return reply
	}
}

// Offers reports whether the server declared a capability.
func (c *Client) Offers(capability string) bool {
	return gjson.Get(c.Capabilities, capability).Exists()
}

// CallTool calls a tool with a JSON object of arguments.
func (c *Client) CallTool(ctx context.Context, name, arguments string) Reply {
	return c.Call(ctx, "tools/call", ToolParams(name, arguments))
}

// Ping returns nil if the server still answers, even with an error.
func (c *Client) Ping(ctx context.Context) error { return c.Call(ctx, Ping(c.Revision), "").Err }

// Tool is a tool as the server lists it.
type Tool struct {
	Name        string
	InputSchema string // JSON
	ReadOnly    bool
	Raw         string
}

// Tools lists the server's tools. A server that has none is no error.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	const maxPages = 1000
	var tools []Tool
	seen, asked := map[string]bool{}, map[string]bool{}
	params := ""
	// The last page leaves params as they were, so it ends the loop just as a cursor that repeats does.
	for !asked[params] && len(asked) < maxPages {
		asked[params] = true
		reply := c.Call(ctx, "tools/list", params)
		if reply.Code() == wire.CodeMethodNotFound {
			break
		}
		if err := reply.failure(); err != nil {
			return tools, fmt.Errorf("listing the tools: %w", err)
		}
		for _, t := range reply.Result("tools").Array() {
			if name := t.Get("name").Str; name != "" && !seen[name] {
				seen[name] = true
				readOnly := t.Get("annotations.readOnlyHint").Raw == "true"
				tools = append(tools, Tool{Name: name, InputSchema: t.Get("inputSchema").Raw, ReadOnly: readOnly, Raw: t.Raw})
			}
		}
		if next := reply.Result("nextCursor"); next.Str != "" {
			params = `{"cursor":` + next.Raw + `}`
		}
	}
	return tools, nil
}

// failure returns why the reply has no result.
func (r Reply) failure() error {
	if r.Err == nil && r.Message.Result == "" {
		return refusedError{human.Clip(r.refusalText(), 300), r.httpErr}
	}
	return r.Err
}
