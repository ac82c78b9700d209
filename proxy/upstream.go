package proxy

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// upstreamPort is the way to an HTTP server for the messages of HTTP clients: each travels in its own exchange.
type upstreamPort struct {
	p       *Proxy
	session *session
}

func (u upstreamPort) send(pk *mutate.Packet) (string, bool) {
	if c := pk.Call; pk.Origin == nil && c != nil && c.Revision >= wire.Jul26 && pk.Message.Cancels() != "" {
		// In this revision, hanging up is the only way to cancel.
		x := u.session.exchanges[c.Stream]
		if x == nil || x.ended {
			return "", false
		}
		x.cutOff(true, pk.Faults)
		return x.stream, true
	}
	x := u.session.exchanges[pk.Stream]
	if x == nil || x.request == nil || x.forwarded || x.ended || pk.Style.Partial {
		x = u.extra(x)
		if x == nil {
			return "", false
		}
	}
	x.forward <- x.outgoing(pk)
	return x.stream, true
}

// extra opens an exchange that has no client, for a message that a fault copied, made up, or kept for too long.
func (u upstreamPort) extra(like *exchange) *exchange {
	p, s, model := u.p, u.session, u.session.lastPost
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

// outgoing makes the request for the server, with a packet as its body, or else with the body that the client sent.
func (x *exchange) outgoing(pk *mutate.Packet) *http.Request {
	p, r := x.p, x.r
	x.forwarded = true
	out := r.WithContext(x.ctx)
	out.Header, out.RequestURI, out.Close = endToEnd(r.Header), "", false
	if x.origin != nil {
		out.URL, out.Host = x.serverURL(), x.serverHost()
		if _, stated := out.Header["User-Agent"]; !stated {
			out.Header["User-Agent"] = nil
		}
	}
	for name, values := range p.upstream.header {
		if !x.own {
			out.Header[name] = values
		}
	}
	if host := out.Header.Get("Host"); host != "" {
		out.Host = host
	}
	body := x.body
	if pk != nil && len(pk.Faults) > 0 {
		body = x.rewriteRequest(out, pk)
	}
	if pk == nil && x.request != nil {
		p.recordOnly(x.session, p.identify(x.session, x.request), true)
	}
	switch {
	case x.rest != nil:
		out.Body = io.NopCloser(io.MultiReader(strings.NewReader(body), x.rest))
	case pk != nil && (pk.Style.Partial || pk.Style.Split || pk.Style.Rate > 0):
		out.ContentLength, out.TransferEncoding, out.Body = int64(len(body)), nil, p.paced(x.ctx, body, pk.Style)
	default:
		out.GetBody = func() (io.ReadCloser, error) {
			if body == "" {
				return http.NoBody, nil
			}
			return io.NopCloser(strings.NewReader(body)), nil
		}
		out.Body, _ = out.GetBody()
		if r.ContentLength >= 0 {
			out.ContentLength = int64(len(body))
		}
	}
	return out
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
		out.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	return body
}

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
