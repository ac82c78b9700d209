package mcphttp

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxToolPages = 100
	maxToolsTTL  = 24 * time.Hour
)

// listing returns the JSON with which the server has listed a tool, to the MCP client or else to this one, or "".
func (c *Client) listing(tool string) string {
	if tool == "" {
		return ""
	}
	listed := c.config.Observer.Tool(tool)
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed != "" && listed != c.outdated[tool] {
		return listed
	}
	return c.tools[tool]
}

// learnTools lists the server's tools if a call is for one that the MCP client has not listed, since the call's headers depend
// on the tool's schema. The list serves Managed calls for as long as the server allows, and others for good.
func (c *Client) learnTools(p *Post) {
	tool := p.message.Tool()
	listed := c.config.Observer.Tool(tool)
	c.mu.Lock()
	clientKnows := listed != "" && listed != c.outdated[tool]
	fresh := c.tools != nil && (!p.Managed || time.Now().Before(c.toolsExpire))
	c.mu.Unlock()
	if !clientKnows && !fresh {
		c.listTools(p.ctx, &p.message)
	}
}

// relistTools lists the tools again after a call's headers were refused, and reports whether they would now be different.
func (c *Client) relistTools(ctx context.Context, call *wire.Message, sent http.Header) bool {
	tool := call.Tool()
	c.listTools(ctx, call)
	listed := c.config.Observer.Tool(tool)
	c.mu.Lock()
	fresh := c.tools[tool]
	if fresh != "" {
		c.outdated[tool] = listed
	}
	c.mu.Unlock()
	due := sent.Clone()
	wire.Mirror(due, call, fresh)
	return !maps.EqualFunc(due, sent, slices.Equal)
}

// listTools asks in the name of the client that makes a call.
func (c *Client) listTools(ctx context.Context, call *wire.Message) {
	meta, _ := sjson.Delete(call.Param("_meta").Raw, string(wire.MetaProgressToken)) // fails only for an empty path
	tools := map[string]string{}
	params := `{"_meta":` + meta + `}`
	began, ttl := time.Now(), maxToolsTTL.Milliseconds()
	for page := range maxToolPages {
		result := c.listPage(ctx, params)
		if !result.Exists() && page == 0 {
			return // the next call tries again
		}
		ttl = min(ttl, max(result.Get("ttlMs").Int(), 0))
		for _, tool := range result.Get("tools").Array() {
			tools[tool.Get("name").Str] = tool.Raw
		}
		next := result.Get("nextCursor")
		if next.Type != gjson.String {
			break
		}
		params = `{"cursor":` + next.Raw + `,"_meta":` + meta + `}`
	}
	c.mu.Lock()
	c.tools, c.toolsExpire = tools, began.Add(time.Duration(ttl)*time.Millisecond)
	c.mu.Unlock()
}

func (c *Client) listPage(ctx context.Context, params string) gjson.Result {
	ctx, cancel := context.WithTimeout(ctx, 5*c.config.Patience)
	defer cancel()
	m := wire.Parse(wire.BuildRequest(`"mcpmitm-tools"`, "tools/list", params))
	reply, _ := c.postOwn(c.newPost(ctx, &m, true), &m) // the call itself will meet the same failure, and report it
	return gjson.Parse(reply.result)
}
