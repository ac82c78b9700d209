package gauntlet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	followUpID = "900000001"
	// settleTime is the time that a server is given to come to grief, between a fault and the request that follows it.
	settleTime = 150 * time.Millisecond
)

// followUp is the request that the gauntlet itself makes after a fault against the server.
type followUp struct {
	method  string // empty if none was made
	status  int    // on HTTP
	session bool   // it carried a session id
}

func (t *trace) followUpAnswered() bool {
	return slices.ContainsFunc(t.calls, func(c *call) bool { return c.ID == followUpID && !c.answered.IsZero() })
}

// serverExit returns how the server of the faulted session ended, if it has.
func (t *trace) serverExit() *wire.Event {
	if i := slices.IndexFunc(t.exits, func(e wire.Event) bool { return e.Session == t.hit.Session }); i >= 0 {
		return &t.exits[i]
	}
	return nil
}

// refusal returns the error status with which the server met the faulted message, or 0.
func (t *trace) refusal() int {
	for _, e := range append(slices.Clip(t.hit.deliveries), t.hit.Event) {
		if status := t.refusals[e.Stream]; status != 0 {
			return status
		}
	}
	return 0
}

// owesAnswer reports whether the server still owes an answer to the request that the fault hit.
func (ref *reference) owesAnswer(t *trace, f fault) bool {
	c, usual := t.hit.call, ref.at(t.hit).first
	return t.hit.Message.Kind == wire.Request && c.answered.IsZero() && f.as != "early" && f.name != "cut" &&
		t.refusal() == 0 && usual != nil && !usual.call.answered.IsZero()
}

// cutsInput reports whether the fault ended a server's stdin, after which it should exit.
func (t *trace) cutsInput(f fault) bool { return f.name == "cut" && t.server == wire.Stdio }

// examine follows a fault that has fired: it waits for the server to deal with it, and then asks it something more.
func (s *stage) examine(ctx context.Context, ref *reference, f fault, deadline time.Duration) (made followUp) {
	var cut, bridged, gone bool
	var latency time.Duration
	s.read(func(t *trace) {
		cut, bridged = t.cutsInput(f), t.server == wire.Stdio
		gone = f.name == "cut" && t.client == wire.Stdio // and its session with it
		if usual := ref.at(t.hit).first; usual != nil && usual.call != nil && !usual.call.answered.IsZero() {
			latency = usual.call.answered.Sub(usual.call.Time)
		}
	})
	lost := func(t *trace) bool {
		return t.serverExit() != nil || len(ref.broken(&evidence{trace: t}, wire.Server)) > 0
	}
	if cut {
		s.await(ctx, deadline, lost)
		return made
	}
	s.await(ctx, latency+deadline, func(t *trace) bool { return !ref.owesAnswer(t, f) || lost(t) })
	dead := func(t *trace) bool { return t.serverExit() != nil }
	if f.as == "early" || f.name == "duplicate" {
		s.await(ctx, latency, dead) // the work may go on, though no answer is owed
	}
	if s.await(ctx, settleTime, dead) || ctx.Err() != nil {
		return made
	}
	var params string
	s.read(func(t *trace) { made.method, params = ref.question(t) })
	request := fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, followUpID, made.method, params)
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	if gone || !s.inject(request) {
		made.status, made.session = s.post(ctx, made.method, request)
	}
	if made.status < http.StatusBadRequest {
		s.await(ctx, deadline, func(t *trace) bool { return t.followUpAnswered() || dead(t) })
	} else if bridged && made.session {
		s.await(ctx, deadline, dead) // the bridge refuses only once the server has gone, and its exit says how
	}
	return made
}

// question picks a harmless request that every server of the conversation's era must answer.
func (ref *reference) question(t *trace) (method, params string) {
	legacy := slices.ContainsFunc(ref.clean[0].calls, func(c *call) bool { return c.Method == "initialize" })
	i := slices.IndexFunc(t.calls, func(c *call) bool { return c.Revision >= wire.Jul26 })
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
		latest = &http.Request{URL: &url.URL{Path: s.proxy.Path()}, Header: header}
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

func (ref *reference) judgeServer(e *evidence, f fault) judgement {
	if how := e.serverCrash(f); how != "" {
		return judgement{verdict: Crashed, evidence: how, cause: serverDies}
	}
	// A check that fired says more than the silence that may follow from it.
	if broken := ref.broken(e, wire.Server); len(broken) > 0 {
		return judgement{verdict: Failed, evidence: broken[0].Message, cause: breaks(broken[0])}
	}
	why := serverHangs
	if f.legal {
		why = whyRejected(e, f)
	}
	c, usual, after := e.hit.call, ref.at(e.hit).first, e.followUp
	switch {
	case f.legal && e.refusal() != 0 && usual != nil && ref.clean[0].refusals[usual.Stream] == 0:
		return judgement{verdict: Failed, evidence: fmt.Sprintf("answered with status %d", e.refusal()), cause: why}
	case ref.owesAnswer(e.trace, f):
		return judgement{verdict: Hung, evidence: "never answered that " + c.Method, cause: why}
	case after.status >= http.StatusInternalServerError, after.status >= http.StatusBadRequest && after.session:
		return judgement{verdict: Failed, evidence: fmt.Sprintf("answered the %s that followed with status %d", after.method, after.status), cause: serverHangs}
	case after.method != "" && after.status < http.StatusBadRequest && !e.followUpAnswered():
		return judgement{verdict: Hung, evidence: "never answered the " + after.method + " that followed", cause: why}
	case f.legal && e.hit.Message.Kind == wire.Request && c.refused && usual != nil && !usual.call.refused:
		return judgement{verdict: Failed, evidence: "refused a " + c.Method + " that it otherwise answers", cause: why}
	}
	return judgement{verdict: Survived}
}

func (e *evidence) serverCrash(f fault) string {
	death := e.serverExit()
	switch {
	case e.followUp.status == http.StatusBadGateway:
		return "could no longer be reached"
	case death == nil || death.Reason != "":
		return ""
	case death.Exit.Signal != "":
		return "died by " + death.Exit.Signal
	case !e.cutsInput(f):
		return fmt.Sprintf("exited with status %d", death.Exit.Code)
	}
	for line := range e.serverLog {
		if panics().MatchString(line) {
			return fmt.Sprintf("died with %q", excerpt(line))
		}
	}
	return ""
}
