package mcphttp

import (
	"context"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const maxToolPages = 100

// listing returns the JSON with which the server has listed a tool, to the MCP client or else to this one, or "".
func (c *Client) listing(tool string) string {
	if tool == "" {
		return ""
	}
	if listed := c.config.Observer.Tool(tool); listed != "" {
		return listed
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tools[tool]
}

// learnTools lists the server's tools, once, if a call is for one that has not been listed: the call's headers depend on the
// tool's schema. The listing is no part of the conversation, so the Observer is not told of it.
func (c *Client) learnTools(ctx context.Context, call *wire.Message) {
	c.mu.Lock()
	learnt := c.tools != nil
	c.mu.Unlock()
	if learnt || c.listing(call.Tool()) != "" {
		return
	}
	meta, _ := sjson.Delete(call.Param("_meta").Raw, string(wire.MetaProgressToken)) // fails only for an empty path
	tools := map[string]string{}
	params := `{"_meta":` + meta + `}`
	for page := range maxToolPages {
		result := gjson.Parse(c.askUnobserved(ctx, wire.BuildRequest(`"mcpmitm-tools"`, "tools/list", params)))
		if !result.Exists() && page == 0 {
			return // the next call tries again
		}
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
	c.tools = tools
	c.mu.Unlock()
}

// askUnobserved returns the result of a stateless request, or "" if there is none for any reason.
func (c *Client) askUnobserved(ctx context.Context, raw string) (result string) {
	ctx, cancel := context.WithTimeout(ctx, 5*c.config.Patience)
	defer cancel()
	m := wire.Parse(raw)
	resp, err := c.roundTrip(c.newPost(ctx, &m, true))
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	_ = Read(resp, c.config.MaxMessage, func(items []Item) { // cancelling is what ends a stream that stays open
		for _, item := range items {
			if item.Message.Kind == wire.Response {
				result = item.Message.Result
				cancel()
			}
		}
	})
	return result
}
