package gauntlet

import (
	"context"
	"io"
	"net/http"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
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

// post sends a request as the client sent its latest, and so in its session and with its credentials. For a client on
// stdio it sends one outside any session. The status is 0 if no response came.
func (s *stage) post(ctx context.Context, request *wire.Message) (status int, inSession bool) {
	uri, header := s.rig.Path(), http.Header{}
	if latest := s.latestPost.Load(); latest != nil {
		uri, header = latest.URL.RequestURI(), latest.Header.Clone()
		header.Del("Content-Encoding")
	} else {
		mcphttp.Session{Revision: request.Revision()}.SetHeaders(header, http.MethodPost)
	}
	wire.Mirror(header, request, "") // this also removes the headers that mirrored the client's message
	if !request.Revision().Has(wire.MirroredHeaders) {
		header.Del(wire.MethodHeader)
	}
	transport := &http.Transport{DisableKeepAlives: true}
	response, err := mcphttp.Do(ctx, transport, http.MethodPost, "http://"+s.tcp.Addr().String()+uri, header, request.Raw)
	if err != nil {
		return 0, false
	}
	// The answer counts once it is among the events, and its stream may stay open after that.
	s.work.Go(func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
	})
	return response.StatusCode, header.Get(wire.SessionHeader) != ""
}
