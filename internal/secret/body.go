package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maskBody hides the credentials in an HTTP body that carries no message, and adds them to the Set. Equal ones get equal
// placeholders, so that a token which a server issued can be known again when the client sends it back.
func (m *Masker) maskBody(body string) string {
	learn := func(secret string) string {
		m.secrets.learn(secret)
		return m.salt.placeholder(secret)
	}
	switch start := strings.TrimSpace(body); {
	case strings.HasPrefix(start, "{"), strings.HasPrefix(start, "["):
		body = maskOAuth(body, learn)
	case isForm(start):
		body = maskParameters(start, secretParameter, func(value string) string {
			if plain, err := url.QueryUnescape(value); err == nil {
				value = plain
			}
			return learn(value)
		}) + body[strings.Index(body, start)+len(start):]
	}
	return maskLogged(m.secrets.replaceInProse(maskCredentials(body, hide), m.salt.placeholder))
}

// isForm reports whether a text begins with NAME=, as a form does and a sentence or a page does not.
func isForm(text string) bool {
	name, _, found := strings.Cut(text, "=")
	return found && !strings.ContainsAny(name, " <\n")
}

// maskOAuth handles the bodies of sign-ins, which cross the proxy beside MCP: forms, and JSON that is not JSON-RPC.
func maskOAuth(body string, replace replacer) string {
	if strings.Contains(body, `"jsonrpc"`) {
		return body
	}
	secret := secretName
	// Elsewhere a member called code is mostly the name of an error.
	signs := []string{"grant_type", "device_code", "code_verifier", "redirect_uri", `"state"`}
	if slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(body, sign) }) {
		secret = secretParameter
	}
	if wire.Scan(body, nil) != nil {
		return maskAssignments(body, secret, replace)
	}
	return rewrite(body, func(path []string, raw string, isKey bool) string {
		if isKey || raw[0] != '"' || len(path) == 0 || !secret(path[len(path)-1]) {
			return raw
		}
		return wire.Quote(replaceOnce(wire.Unquote(raw), replace))
	})
}

// httpBody redacts a body that carries no message. JSON gets the rules that a message would, since it may be one that was
// refused. If it was cut short, paths cannot be followed in it, and so none of it is kept.
func (r *Redactor) httpBody(text string) string {
	m := wire.Parse(text)
	hasPaths := slices.ContainsFunc(r.rules, func(rule *rule) bool { return rule.path != nil })
	if !m.IsJSON() && hasPaths && strings.HasPrefix(strings.TrimLeft(text, " \t\r\n["), "{") {
		return hidden
	}
	return r.body(&m)
}
