package mcphttp

import (
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/framing"
	"github.com/mcpmitm/mcpmitm/internal/httpbody"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Item is an event of a stream, or the whole of any other body.
type Item struct {
	Event        wire.SSE      // of a whole body, only Data is set
	Message      wire.Message  // Blank if the item carries none
	Size         int64         // set if the message is too large, or in an unknown coding, and so is Unread
	Outline      wire.Message  // of an event that is too large, as framing.Outline has it
	Unterminated bool          // the response ended inside it
	Refusal      *RefusedError // set by a Client if the item is the body of one
}

// Usable reports whether the item is a message that can be passed on to the MCP client.
func (i *Item) Usable() bool {
	return i.Message.Kind != wire.Blank && i.Size == 0 && !i.Unterminated && (i.Refusal == nil || i.Refusal.Answered)
}

// IsStream reports whether a response is an event stream.
func IsStream(resp *http.Response) bool { return httpbody.MediaType(resp.Header) == httpbody.SSE }

// IsRPC reports whether a body claims to be JSON-RPC, which tells a message from an error page or another API's JSON.
func IsRPC(m *wire.Message) bool {
	if m.Kind == wire.Batch && len(m.Items) > 0 {
		m = &m.Items[0]
	}
	return m.JSONRPC != ""
}

// Read reads a response to its end, and calls take with the items that have arrived together. The slice is used again
// afterwards. Limit is on each message. The caller closes the body.
func Read(resp *http.Response, limit int64, take func([]Item)) error {
	if IsStream(resp) {
		return readEvents(resp, limit, take)
	}
	item, err := readBody(resp, limit)
	take([]Item{item})
	return err
}

func readBody(resp *http.Response, limit int64) (Item, error) {
	body, rest, err := httpbody.ReadUpTo(resp.Body, resp.ContentLength, limit)
	content, unread := httpbody.Content(body, rest != nil, resp.ContentLength, resp.Header, limit)
	if unread > 0 {
		return unreadItem(unread, err != nil), err
	}
	return Item{Event: wire.SSE{Data: content}, Message: wire.Parse(content), Unterminated: err != nil}, err
}

func readEvents(resp *http.Response, limit int64, take func([]Item)) error {
	body, err := httpbody.Decode(resp.Body, httpbody.Coding(resp.Header))
	if err != nil {
		return err
	}
	defer body.Close()
	var items []Item
	return httpbody.ReadEvents(body, limit, func(f *framing.Framer, frames []framing.Frame) {
		f.Ahead(false) // nothing is forwarded early, but this drops what is over the limit
		items = items[:0]
		for _, frame := range frames {
			item := eventItem(frame)
			onlyComment := item.Event == wire.SSE{} && item.Size == 0
			if !onlyComment {
				items = append(items, item)
			}
		}
		if len(items) > 0 {
			take(items)
		}
		clear(items)
	})
}

func eventItem(frame framing.Frame) Item {
	if frame.Oversize > 0 {
		item := unreadItem(frame.Oversize, frame.Unterminated)
		item.Outline = wire.Parse(wire.ParseSSE(frame.Outline).Data)
		return item
	}
	item := Item{Event: wire.ParseSSE(frame.Text), Unterminated: frame.Unterminated}
	if item.Event.IsMessage() {
		item.Message = wire.Parse(item.Event.Data)
	}
	return item
}

func unreadItem(size int64, unterminated bool) Item {
	return Item{Message: wire.Message{Kind: wire.Unread}, Size: size, Unterminated: unterminated}
}
