package proxy

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// upstreamPort is the backend of a session whose server speaks HTTP itself: each message travels in its own exchange.
type upstreamPort struct {
	p       *Proxy
	session *session
}

func (p *Proxy) newUpstreamPort(s *session) {
	u := upstreamPort{p, s}
	s.backend, s.toServer = u, u
	s.toClient, s.kill = clientPort{s}, u.kill
}

func (upstreamPort) waitServed(x *exchange) {
	if x.request != nil && x.rest == nil {
		x.submit()
	} else {
		x.sendOn(nil)
	}
}

// The server keeps its own sessions and streams, so the proxy has nothing to do when they end.

func (upstreamPort) detach(*exchange)            {}
func (upstreamPort) uselessAfter(*exchange) bool { return false }
func (upstreamPort) close(wire.Reason)           {}
func (upstreamPort) running() bool               { return false }

func (u upstreamPort) kill(faults []string) {
	for _, x := range u.session.exchanges {
		x.cutOff(true, faults)
	}
}

func (u upstreamPort) send(pk *mutate.Packet) (string, bool) {
	if c := pk.Call; pk.Origin == nil && c != nil && c.Revision.Has(wire.CancelByClosing) && pk.Message.Cancels() != "" {
		x := u.session.exchanges[c.Stream]
		if x == nil || x.ended() {
			return "", false
		}
		x.cutOff(true, pk.Faults)
		return x.stream, true
	}
	x := u.session.exchanges[pk.Stream]
	if x == nil || !x.carriesRequest() || pk.Style.Partial {
		x = u.extra(x)
		if x == nil {
			return "", false
		}
	}
	x.sendOn(pk)
	return x.stream, true
}

// extra opens an exchange that has no client, for a message that a fault copied, made up, or kept for too long.
func (u upstreamPort) extra(like *exchange) *exchange {
	p, s := u.p, u.session
	model := s.lastPost
	if like != nil && like.request != nil {
		model = like.caller
	}
	if model.r == nil || p.closed || s.ended {
		return nil
	}
	model.r = model.r.Clone(context.WithoutCancel(model.r.Context()))
	if s.ID != "" {
		model.r.Header.Set(wire.SessionHeader, s.ID)
	}
	model.failure = nil
	x := p.newExchange(p.ctx, nil, model)
	x.attach(s)
	p.workers.Go(func() {
		defer x.cancel()
		x.run()
	})
	return x
}

func (u upstreamPort) cut(pk *mutate.Packet, _ bool) {
	if x := u.session.exchanges[pk.Stream]; x != nil {
		x.cutOff(true, pk.Faults)
	}
}

// waitTaken has nothing to wait for, since each exchange sends its own request.
func (upstreamPort) waitTaken() {}

// sendOn gives the exchange's goroutine the request for the server. Its body is the packet or, if that is nil, what the client
// sent, which faults have then not seen.
func (x *exchange) sendOn(pk *mutate.Packet) {
	x.markForwarded()
	out, body := x.outgoing(), x.body
	var style mutate.Style
	if pk != nil && len(pk.Faults) > 0 {
		body, style = x.rewriteRequest(out, pk), pk.Style
	}
	if pk == nil && x.request != nil {
		x.p.recordOnly(x.session, x.p.identify(x.session, x.request), true)
	}
	x.setBody(out, body, style)
	x.forward <- out
}

// outgoing returns the client's request as it goes to the server, but for its body.
func (x *exchange) outgoing() *http.Request {
	out := x.r.WithContext(x.tripContext())
	out.Header = endToEnd(x.r.Header)
	out.RequestURI, out.Close = "", x.conn != nil && x.r.Close
	if x.serverURL != nil {
		out.URL, out.Host = x.urlAtServer(), x.serverHost()
		if _, stated := out.Header["User-Agent"]; !stated {
			out.Header["User-Agent"] = nil // stops net/http from adding its own
		}
	}
	if !x.own {
		maps.Copy(out.Header, x.p.upstream.header)
	}
	if host := out.Header.Get("Host"); host != "" {
		out.Host = host
	}
	return out
}

// tripContext returns the context of the request for the server, which tells the proxy how that request gets on.
func (x *exchange) tripContext() context.Context {
	if x.conn != nil {
		return x.conn.beginTrip(x.ctx, x)
	}
	if x.own || x.w == nil {
		return x.ctx
	}
	return httptrace.WithClientTrace(x.ctx, &httptrace.ClientTrace{Got1xxResponse: x.relayInterim})
}

// transportFor chooses the connections on which a request goes to the server. Other programs share none, because the server
// may close an idle one at the moment that it is taken, and a client that had just connected would then lose its call.
func (p *Proxy) transportFor(from caller, hasClient bool) http.RoundTripper {
	if from.own || p.upstream.unpaired == nil {
		return p.upstream.transport
	}
	switch c := p.clientConnOf(from.r); {
	case c == nil || !hasClient || p.opts.Target.SignIn != nil: // a sign-in may send a request twice
		return p.upstream.unpaired
	case from.r.ProtoMajor == 2:
		return c.forHTTP2()
	default:
		return c.transport
	}
}

func (x *exchange) setBody(out *http.Request, body string, style mutate.Style) {
	switch {
	case x.rest != nil:
		out.Body = io.NopCloser(io.MultiReader(strings.NewReader(body), x.rest))
	case isPaced(style):
		out.ContentLength, out.TransferEncoding = int64(len(body)+style.Spaces), nil
		out.Body = x.p.paced(x.ctx, body, style)
	case style.Padded:
		short := withoutPadding(body, style)
		short.setAsBody(out)
		out.TransferEncoding = nil
	default:
		out.GetBody = func() (io.ReadCloser, error) {
			if body == "" {
				return http.NoBody, nil
			}
			return io.NopCloser(strings.NewReader(body)), nil
		}
		out.Body, _ = out.GetBody()
		if x.r.ContentLength >= 0 {
			out.ContentLength = int64(len(body))
		}
	}
}

// rewriteRequest keeps a request's headers true to a body that faults have touched, and returns that body.
func (x *exchange) rewriteRequest(out *http.Request, pk *mutate.Packet) string {
	body, before := x.body, out.Header.Clone()
	if x.request == nil || pk.Message.Raw != x.request.Event.Message.Raw {
		body = pk.Message.Raw
		out.Header.Del("Content-Encoding")
		if out.Header.Get(wire.MethodHeader) != "" && pk.Message.Method != "" {
			wire.Mirror(out.Header, &pk.Message, x.session.Tool(pk.Message.Tool()))
		}
	}
	if pk.Style.CRLF {
		body = strings.TrimRight(pk.Message.Raw, "\r\n") + "\r\n"
		out.Header.Del("Content-Encoding")
	}
	editHeaders(out.Header, pk.Style.Headers)
	if x.w == nil || !sameHeaders(before, out.Header) {
		e := x.requestEvent(wire.Proxy, out.Header)
		e.Faults = append(e.Faults, pk.Faults...)
		x.p.emit(x.session, e)
	}
	if out.Header.Get("Content-Length") != "" {
		out.Header.Set("Content-Length", strconv.Itoa(len(body)+pk.Style.Spaces))
	}
	return body
}

func isPaced(style mutate.Style) bool { return style.Partial || style.Split || style.Rate > 0 }

// paced returns a request body that arrives slowly, in pieces, or only in part.
func (p *Proxy) paced(ctx context.Context, body string, style mutate.Style) io.ReadCloser {
	r, w := io.Pipe()
	out, ending := p.newWriteQueue(w, ctx.Done()), io.EOF
	if style.Partial {
		body, ending = body[:len(body)/2], io.ErrUnexpectedEOF
	}
	out.addStyled(body, style)
	out.finish(func() error {
		if style.Partial {
			time.Sleep(splitPause) // lets the half reach the server before the connection breaks
		}
		return w.CloseWithError(ending)
	})
	return r
}
