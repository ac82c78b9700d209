package gauntlet

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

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

// question picks a harmless request that every server of the conversation's era must answer.
func (ref *reference) question(t *trace) (method, params string) {
	legacy := slices.ContainsFunc(ref.clean[0].calls, func(c *sessions.Call) bool { return c.Method == "initialize" })
	i := slices.IndexFunc(t.calls, func(c *sessions.Call) bool { return c.Revision.Has(wire.Stateless) })
	if legacy || i < 0 {
		return "ping", "{}"
	}
	return "server/discover", `{"_meta":{"io.modelcontextprotocol/protocolVersion":` + wire.Quote(string(t.calls[i].Revision)) +
		`,"io.modelcontextprotocol/clientCapabilities":{}}}`
}

// post sends a request as the client sent its latest, and so in its session and with its credentials. For a client on
// stdio it sends one outside any session.
func (s *stage) post(ctx context.Context, method, body string) (status int, inSession bool) {
	latest := s.latestPost.Load()
	if latest == nil {
		header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		latest = &http.Request{URL: &url.URL{Path: s.rig.Path()}, Header: header}
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.tcp.Addr().String()+latest.URL.RequestURI(), strings.NewReader(body))
	if err != nil {
		return 0, false
	}
	for name, values := range latest.Header {
		if name != "Mcp-Name" && name != "Content-Encoding" && !strings.HasPrefix(name, "Mcp-Param-") {
			r.Header[name] = values
		}
	}
	r.Header.Del("Mcp-Method")
	if method != "ping" {
		r.Header.Set("Mcp-Method", method)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return 0, false
	}
	// The answer counts once it is among the events, and its stream may stay open after that.
	s.work.Go(func() {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
	})
	return response.StatusCode, r.Header.Get("Mcp-Session-Id") != ""
}
