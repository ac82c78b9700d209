package mcphttp

import (
	"context"
	"maps"
	"net/http"
	"slices"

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
	listed := c.config.Observer.Tool(tool)
	c.mu.Lock()
	defer c.mu.Unlock()
	if listed != "" && listed != c.outdated[tool] {
		return listed
	}
	return c.tools[tool]
}

// learnTools lists the server's tools, once, if a call is for one that has not been listed: the call's headers depend on the
// tool's schema. The listing is no part of the conversation, so the Observer is not told of it.
func (c *Client) learnTools(ctx context.Context, call *wire.Message) {
	c.mu.Lock()
	learnt := c.tools != nil
	c.mu.Unlock()
	if !learnt && c.listing(call.Tool()) == "" {
		c.listTools(ctx, call)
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
	for page := range maxToolPages {
		result := c.listPage(ctx, params)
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

func (c *Client) listPage(ctx context.Context, params string) gjson.Result {
	ctx, cancel := context.WithTimeout(ctx, 5*c.config.Patience)
	defer cancel()
	m := wire.Parse(wire.BuildRequest(`"mcpmitm-tools"`, "tools/list", params))
	result, _ := c.askUnobserved(c.newPost(ctx, &m, true))
	return gjson.Parse(result)
}

// askUnobserved returns the result of a request, or "" if there is none for any reason, and the headers that came with it.
func (c *Client) askUnobserved(req *http.Request) (result string, header http.Header) {
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	resp, err := c.roundTrip(req.WithContext(ctx))
	if err != nil {
		return "", nil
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
	return result, resp.Header
}
