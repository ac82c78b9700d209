package proxy

import (
	"context"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// learnTool lists the server's tools if the client calls one without having done so: the call's headers depend on the
// tool's schema. The client never sees this request, so it is not recorded.
func (r *remote) learnTool(po *post) {
	m := &po.packet.Message
	r.p.lock()
	known := r.session.Tool(m.Tool()) != "" || r.tools != nil
	r.p.unlock()
	if known {
		return
	}
	tools, cursor := map[string]string{}, ""
	meta, _ := sjson.Delete(m.Param("_meta").Raw, "progressToken") // fails only for an empty path
	for range 100 {
		list := wire.Parse(`{"jsonrpc":"2.0","id":"mcpmitm-tools","method":"tools/list","params":{` + cursor + `"_meta":` + meta + `}}`)
		result := gjson.Parse(r.askQuietly(po.ctx, &list))
		if !result.Exists() && cursor == "" {
			return // the next call tries again
		}
		for _, tool := range result.Get("tools").Array() {
			tools[tool.Get("name").Str] = tool.Raw
		}
		next := result.Get("nextCursor")
		cursor = `"cursor":` + next.Raw + ","
		if next.Type != gjson.String {
			break
		}
	}
	r.p.lock()
	r.tools = tools
	r.p.unlock()
}

// askQuietly returns the result of a request of the proxy's own, or "".
func (r *remote) askQuietly(ctx context.Context, m *wire.Message) (result string) {
	ctx, cancel := context.WithTimeout(ctx, 5*r.p.opts.Grace)
	defer cancel()
	r.p.lock()
	req := r.postRequest(ctx, m, true)
	r.p.unlock()
	resp, err := r.roundTrip(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	if mediaType(resp.Header) != sseType {
		body, _, _ := readUpTo(resp.Body, -1, r.p.opts.MaxMessage)
		return wire.Parse(body).Result
	}
	_ = r.p.readEvents(resp.Body, func(f *framer, events []sseEvent) { // without a result the call goes out as it is
		for _, e := range events {
			if e.message != nil && e.message.Event.Message.Kind == wire.Response {
				result = e.message.Event.Message.Result
				cancel()
			}
		}
		f.ahead(false)
	})
	return result
}
