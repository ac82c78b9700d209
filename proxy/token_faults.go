package proxy

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file tells the faults that refuse tokens which token a request has, and how its server would refuse that.

// challengeWait is how long a server has to say how it refuses a request.
const challengeWait = 5 * time.Second

// serverName tells the exchange's MCP server from the others behind a forward proxy.
func (x *exchange) serverName() string { return x.r.Host + strings.TrimSuffix(x.r.URL.Path, "/") }

// bearer needs the lock.
func (x *exchange) bearer() mutate.Bearer {
	if x.p.engine.Idle() {
		return mutate.Bearer{}
	}
	return mutate.BearerOf(x.serverName(), x.r.Header)
}

// learnChallenge asks a server for its challenge, if a fault may need that and the client came with a token in hand. The
// question is a ping with no token and no session, on a connection that is not the client's.
func (x *exchange) learnChallenge() {
	p := x.p
	if x.request == nil || p.bridged || x.r.Header.Get("Authorization") == "" {
		return
	}
	p.lock()
	lacking := p.engine.LacksChallenge(x.serverName())
	p.unlock()
	if !lacking {
		return
	}
	refusal := x.askWithoutToken()
	p.lock()
	defer p.unlock()
	p.engine.SawChallenge(x.serverName(), refusal)
	p.faultsChanged("sent %s a ping without a token, to learn how it refuses one", x.serverName())
}

// askWithoutToken returns the headers of the server's 401, or nil.
func (x *exchange) askWithoutToken() http.Header {
	ctx, cancel := context.WithTimeout(x.p.ctx, challengeWait)
	defer cancel()
	scheme, host := "http", x.r.Host
	if x.serverURL != nil {
		scheme, host = x.serverURL.Scheme, x.serverURL.Host
	}
	const ping = `{"jsonrpc":"2.0","id":0,"method":"ping"}`
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, scheme+"://"+host+x.r.URL.EscapedPath(), strings.NewReader(ping))
	if err != nil {
		return nil
	}
	if x.serverURL != nil {
		r.Host, r.URL.RawQuery = x.serverHost(), x.serverURL.RawQuery
	}
	r.Header = withHeaders(x.p.upstream.header, http.Header{"Content-Type": {jsonType}, "Accept": {jsonType + ", " + sseType}})
	r.Header.Del("Authorization")
	r.Header.Del(wire.SessionHeader)
	resp, err := x.p.upstream.transport.RoundTrip(r)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusUnauthorized {
		return nil
	}
	return resp.Header
}
