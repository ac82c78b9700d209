package stage

import (
	"context"
	"io"
	"net/http"

	"github.com/mcpmitm/mcpmitm/internal/mcphttp"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func (s *Stage) examining() bool { return s.config.KeepSession != nil }

// holdSessionOpen keeps a client from ending its session while the server is still to be examined.
func (s *Stage) holdSessionOpen() {
	if s.examining() && s.config.KeepSession() {
		s.noteLeaving()
		<-s.ctx.Done()
	}
}

// WhenClientLeaves calls a function once the client tries to end a session that is kept, as context.AfterFunc does.
func (s *Stage) WhenClientLeaves(f func()) (stop func() bool) {
	return context.AfterFunc(s.clientLeaving, f)
}

// Inject sends a request as if it came from the latest start of {server}, and reports whether there was one.
func (s *Stage) Inject(request string) bool {
	r := s.relay.Load()
	if r == nil {
		return false
	}
	s.work.Go(func() { _, _ = io.WriteString(r.input, request+"\n") }) // if it fails, the missing answer shows that
	return true
}

// Post sends a request as the client sent its latest, and so in its session and with its credentials. For a client on
// stdio it sends one outside any session. The status is 0 if no response came.
func (s *Stage) Post(ctx context.Context, request *wire.Message) (status int, inSession bool) {
	uri, header := s.Path(), http.Header{}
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
