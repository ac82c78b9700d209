package proxy

import (
	"fmt"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/mutate"
)

// A fault can prime a stream with an event whose id the server never issued. That id begins with the server's own last id on
// the stream, so that a client which resumes from it is given back to the server where it really was.

// cursor is the last event id that a client was given on a stream.
type cursor string

// note takes the id from the text of an event, if it has one. The fields of an event each begin a line.
func (c *cursor) note(text string) {
	for line := range strings.Lines(text) {
		if id, isID := strings.CutPrefix(line, "id:"); isID {
			*c = cursor(strings.Clone(strings.TrimSpace(id)))
		}
	}
}

// serversID undoes primingID, and leaves any other id as it is.
func serversID(id string) string {
	at := strings.LastIndexByte(id, '~')
	if at < 0 || !strings.HasSuffix(id, "-primed") {
		return id
	}
	return id[:at]
}

// primingID returns a new event id if a packet is to be primed, and otherwise "".
func (x *exchange) primingID(pk *mutate.Packet) string {
	if !pk.Style.Primed {
		return ""
	}
	x.p.primings++
	return fmt.Sprintf("%s~%d-primed", serversID(string(x.cursor)), x.p.primings)
}

// restoreCursor puts the server's own id in the place of a made-up one in the request's Last-Event-ID.
func (x *exchange) restoreCursor() {
	sent := x.r.Header.Get(mcphttp.ResumeHeader)
	x.cursor = cursor(sent)
	if x.p.primings == 0 || serversID(sent) == sent {
		return
	}
	x.cursor = cursor(serversID(sent))
	x.r.Header.Del(mcphttp.ResumeHeader)
	if x.cursor != "" {
		x.r.Header.Set(mcphttp.ResumeHeader, string(x.cursor))
	}
}
