package invariant

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/oauth"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	clockSkew    = 5 * time.Minute // for which a server may accept a token after its expiry
	freshFor     = time.Minute     // a token that is refused within this time of its issue never had a chance
	maxTokenLife = 1 << 30         // in seconds
	loopLength   = 4               // new tokens that are refused in a row
	stubbornness = 3               // times that one token is sent and refused, each after the last
)

// token is what is known of an access token.
type token struct {
	wire.Token
	firstSeq int64
	accepted bool

	// If its issue was seen.
	issuedFor  *protected
	issuedAt   time.Duration
	issuerHost string
	resource   string // that the client asked for
	refresh    *refreshToken

	refusals       int // with 401, of requests that began after the one before was refused
	refusedSeq     int64
	firstRefusedAt time.Duration
}

func (c *Checker) tokenOf(seen *wire.Token) *token {
	if seen == nil {
		return nil
	}
	t := c.signIns.tokens.get(seen.ID)
	if t == nil {
		t = &token{firstSeq: c.seq}
		t.Token = wire.Token{ID: short(seen.ID), Junk: seen.Junk, Issuer: short(seen.Issuer), Scope: short(seen.Scope), Expires: seen.Expires}
		for _, audience := range seen.Audience[:min(len(seen.Audience), maxAlternates)] {
			t.Audience = append(t.Audience, short(audience))
		}
		c.signIns.tokens.put(t.ID, t, maxSignInFacts)
	}
	return t
}

func (c *Checker) wallTime() time.Time { return time.UnixMicro(c.wallClock().Microseconds()) }

func (t *token) expiredBy(now time.Time) bool { return !t.Expires.IsZero() && now.After(t.Expires) }

func (t *token) audience() string { return strings.Join(t.Audience, " ") }

func (t *token) isForHost(host string) bool {
	return slices.ContainsFunc(t.Audience, func(audience string) bool { return sameMachine(parseAddress(audience).host, host) })
}

// sameMachine takes all the names of loopback for one.
func sameMachine(a, b string) bool {
	port := func(host string) string { return host[strings.LastIndexByte(host, ':')+1:] }
	return a == b || isLoopback(a) && isLoopback(b) && port(a) == port(b)
}

// judgeTokenSent judges where a request has its token, and where it takes it.
func (x *authExchange) judgeTokenSent(query string) {
	c, s, t := x.checker, x.session, x.token
	if x.ours {
		return
	}
	if t != nil && t.resource != "" && x.via == "" && !t.isForHost(x.to.host) {
		homes := []string{t.issuedFor.origin.host, parseAddress(t.resource).host, t.issuerHost, parseAddress(t.Issuer).host}
		for _, name := range t.issuedFor.issuers {
			homes = append(homes, parseAddress(name).host)
		}
		if !slices.ContainsFunc(homes, func(home string) bool { return sameMachine(home, x.to.host) }) {
			x.report(x.finding(tokenElsewhere, wire.Client, "the token for %s was sent to %s", t.resource, x.to))
		}
	}
	if s == nil || x.step != "" {
		return
	}
	x.server = c.signIns.servers.get(x.to.host)
	if query != "" && oauth.Form(query).Get("access_token") != "" {
		x.report(x.finding(tokenInQuery, wire.Client, "%s %s has access_token in its query", x.method, x.to))
		return
	}
	had := s.http.token
	if x.authenticated || had == nil || x.server == nil || !x.server.usesOAuth || x.method == http.MethodOptions {
		return
	}
	isGood := had.refusedSeq == 0 && !had.expiredBy(c.wallTime().Add(freshFor)) && max(c.signIns.lastFault, c.lastGap) < had.firstSeq
	if isGood && x.to.path == strings.TrimSuffix(s.http.endpoint, "/") {
		x.report(x.finding(tokenMissing, wire.Client, "%s %s has no Authorization, though its session has a token", x.method, x.to))
	}
}

// judgeServerResponse judges the head of the MCP server's response.
func (x *authExchange) judgeServerResponse(e *wire.Event) {
	c := x.checker
	x.server = c.signIns.servers.get(x.to.host)
	if x.status < http.StatusMultipleChoices {
		x.judgeAccepted(e)
		return
	}
	challenge := oauth.BearerChallenge(e.Header)
	code, said := challenge["error"], oneLine(challenge["error_description"])
	isRefusal := x.status == http.StatusUnauthorized || x.status == http.StatusForbidden && code == "insufficient_scope"
	if isRefusal || code == "invalid_token" {
		x.server = c.serverAt(x.to)
		x.noteChallenge(e, challenge)
	}
	if isRefusal && x.token != nil {
		x.judgeRefused(said)
	}
	switch {
	case x.server == nil || !x.server.usesOAuth:
	case code == "invalid_token" && x.status != http.StatusUnauthorized && x.token != nil:
		x.convict(x.finding(wrongAuthStatus, wire.Server, "invalid_token came with %d, not 401", x.status).quoting(said))
	case code == "insufficient_scope" && x.status != http.StatusForbidden && x.token != nil:
		x.convict(x.finding(wrongAuthStatus, wire.Server, "insufficient_scope came with %d, not 403", x.status).quoting(said))
	case x.status == http.StatusInternalServerError && x.flawOfToken(e) != "":
		x.convict(x.finding(wrongAuthStatus, wire.Server, "%s got 500, not 401", x.flawOfToken(e)))
	}
}

// flawOfToken describes the request's token if it is plainly bad. Both our clock and the server's must say that it has expired.
func (x *authExchange) flawOfToken(response *wire.Event) string {
	now := x.checker.wallTime()
	theirs, err := http.ParseTime(header(response.Header, "Date"))
	if err == nil && theirs.Before(now) {
		now = theirs
	}
	switch t := x.token; {
	case t == nil:
	case t.Junk && t.issuedFor == nil:
		return "a junk token"
	case t.Issuer != "" && t.expiredBy(now.Add(-clockSkew)): // another kind may be prolonged by its use
		return "a token that expired at " + t.Expires.UTC().Format(time.RFC3339)
	}
	return ""
}

func (x *authExchange) judgeAccepted(e *wire.Event) {
	p, t := x.server, x.token
	if t != nil {
		x.session.http.token = t
	} else if p != nil && !x.authenticated {
		t = p.ownToken
	}
	if t == nil {
		return
	}
	t.accepted = true
	if p == nil || !p.usesOAuth {
		return
	}
	p.refusedInARow = 0
	if flaw := x.flawOfToken(e); flaw != "" {
		x.report(x.finding(badTokenAccepted, wire.Server, "%s got %d, not 401", flaw, x.status))
		return
	}
	mayBeOwn := func(audience string) bool {
		return !parseAddress(audience).isWeb() || slices.Contains(p.resources, audience) || p.isNamedBy(audience)
	}
	knowsName := len(p.resources) > 0 || t.resource != "" && !slices.Contains(t.Audience, t.resource)
	if knowsName && len(t.Audience) > 0 && !t.isForHost(x.to.host) && !slices.ContainsFunc(t.Audience, mayBeOwn) {
		x.token = t
		x.report(x.finding(audienceAccepted, wire.Server, "the token's audience is %q, and %s accepted it", t.audience(), x.to))
	}
}

// judgeRefused looks for the reason why the server refused a token.
func (x *authExchange) judgeRefused(said string) {
	c, p, t := x.checker, x.server, x.token
	expired := t.expiredBy(c.wallTime())
	isNew := !t.accepted && !expired && !t.Junk
	isFresh := isNew && t.issuedFor == p && c.now-t.issuedAt < freshFor
	if isNew && p.usesOAuth && t.firstSeq > p.lastNewSeq {
		x.countNewRefused()
	}
	if x.status == http.StatusForbidden {
		switch {
		case p.scopeGap != nil:
			x.suspect(p.scopeGap)
		case isFresh:
			x.suspect(x.finding(tokenRefused, wire.Server, "the server wants the scope %q, and the new token has %q", p.scope, t.Scope))
		}
		return
	}
	x.countRefusal()
	isOwn := func(audience string) bool { return p.isNamedBy(audience) || slices.Contains(p.resources, audience) }
	isForOther := len(t.Audience) > 0 && !slices.ContainsFunc(t.Audience, isOwn)
	// An audience that is no URL may be a name that the server goes by.
	isTelling := strings.Contains(t.audience(), "://") || strings.Contains(strings.ToLower(said), "aud")
	switch {
	case isNew && isTelling && isForOther:
		f := x.finding(wrongAudience, wire.Server, "the token's audience is %q, but the server is %s, which refused it", t.audience(), x.to)
		if !isOwn(t.resource) {
			f.side, f.hint = wire.Client, "get a token for this server, with its URL as resource"
		}
		x.suspect(f.quoting(said))
	case isFresh:
		const format = "%s answered 401 to the token that %s had just issued"
		f := x.finding(tokenRefused, wire.Server, format, x.to, t.issuerHost)
		if isForOther {
			f.text += fmt.Sprintf(", whose audience is %q", t.audience())
		}
		x.suspect(f.quoting(said))
	case !isNew && !t.Junk && !x.ours && p.usesOAuth:
		x.judgeNotRefreshed(said)
	}
}

func (x *authExchange) countRefusal() {
	c, t := x.checker, x.token
	if t.refusals == 0 || c.signIns.lastFault > t.refusedSeq {
		t.refusals, t.firstRefusedAt = 0, c.now
	}
	if t.refusals == 0 || x.seq > t.refusedSeq {
		t.refusals++
		t.refusedSeq = c.seq
	}
}

// countNewRefused counts a token that the client got after its last one was refused.
func (x *authExchange) countNewRefused() {
	c, p := x.checker, x.server
	if c.now-p.lastNewAt > freshFor || c.signIns.lastFault > p.lastNewSeq {
		p.refusedInARow = 0
	}
	p.refusedInARow++
	p.lastNewSeq, p.lastNewAt = c.seq, c.now
	if p.refusedInARow == loopLength {
		x.report(x.finding(signInLoop, wire.Client, "the client got %d new tokens in a row, and %s refused each", loopLength, x.to))
	}
}

func (x *authExchange) judgeNotRefreshed(said string) {
	c, t := x.checker, x.token
	holdsRefresh := t.refresh != nil && t.refresh.sentSeq < t.firstSeq && c.signIns.lastFault < t.firstSeq
	if !holdsRefresh && (t.refusals < stubbornness || t.issuedFor != nil) {
		return
	}
	what := "a token that had worked"
	if t.expiredBy(c.wallTime()) {
		what = "a token that expired at " + t.Expires.UTC().Format(time.RFC3339)
	}
	f := x.finding(notRefreshed, wire.Client, "%s got 401 %d times, and the client kept sending it", what, t.refusals)
	if t.refusals == 1 {
		f = x.finding(notRefreshed, wire.Client, "%s got 401", what)
	}
	if holdsRefresh {
		f.text += "; the client has a refresh token, and did not use it"
	}
	f.cause = "at " + x.to.host
	// A client that gets in again much later has still failed its user. With an unseen issuer, it may be waiting for a person.
	if holdsRefresh && t.refusals >= stubbornness && c.now-t.firstRefusedAt > fallBackWait {
		x.report(f.quoting(said))
	}
	x.suspect(f.quoting(said))
}
