package secret

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxClaim     = 500
	maxAudiences = 10
	maxExpiry    = 1 << 37 // in seconds; a time much later cannot be written as JSON
	maxJunk      = 60      // a longer token is random, and may spell a word by chance
)

// junkToken matches what a program sends when it has no token, a variable that was not filled in, and what testers type.
var junkToken = lazy.Regexp(`(?i)^(undefined|null|none|nil|\[object Object\]|\$\{.*\}|\{\{.*\}\}|<.*>)$` +
	`|(^|[-_. ])(junk|garbage|bogus|nonsense|invalid|not[-_. ]a)($|[-_. ])`)

// tokenIn describes the bearer token that a request carries or a body issues. It returns nil if there is none to be read.
func (m *Masker) tokenIn(e *wire.Event) *wire.Token {
	bearer := ""
	switch {
	case e.Type == wire.EventHTTPRequest:
		scheme, value, _ := strings.Cut(e.Header.Get("Authorization"), " ")
		if strings.EqualFold(scheme, "Bearer") {
			bearer = strings.TrimSpace(value)
		}
	case e.Type == wire.EventHTTPBody && e.From == wire.Server:
		bearer = gjson.Get(e.Text, "access_token").Str
	}
	if bearer == "" || IsMasked(bearer) {
		return nil
	}
	if bearer != m.lastBearer {
		m.lastBearer, m.lastToken = strings.Clone(bearer), m.describeToken(bearer)
	}
	return m.lastToken
}

func (m *Masker) describeToken(bearer string) *wire.Token {
	token := &wire.Token{ID: m.salt.placeholder(bearer), Junk: len(bearer) <= maxJunk && junkToken().MatchString(bearer)}
	parts := strings.Split(bearer, ".")
	if len(parts) != 3 || !strings.HasPrefix(bearer, "eyJ") {
		return token
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil {
		return token
	}
	claims := gjson.ParseBytes(payload)
	keep := func(claim string) string { return human.Clip(m.maskURL(claim), maxClaim) }
	token.Junk = parts[2] == ""
	token.Issuer = keep(claims.Get("iss").Str)
	for _, audience := range claims.Get("aud").Array() {
		if len(token.Audience) < maxAudiences {
			token.Audience = append(token.Audience, keep(audience.Str))
		}
	}
	var scopes []string
	for _, scope := range append(claims.Get("scope").Array(), claims.Get("scp").Array()...) {
		scopes = append(scopes, scope.Str)
	}
	token.Scope = keep(strings.Join(scopes, " "))
	if expiry := claims.Get("exp").Int(); expiry > 0 && expiry < maxExpiry {
		token.Expires = time.Unix(expiry, 0).UTC()
	}
	return token
}
