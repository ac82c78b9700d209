// Package secret keeps credentials out of what mcpmitm records and prints. Its rule: it changes only the bytes of a secret,
// and only in a copy, never in traffic. A Set holds the known secrets of a run, and all output passes through it. A Masker
// finds credentials in events, and adds them to the Set. A Redactor is asked for, and finds what the user's rules name or
// what looks like a secret.
package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
)

// Placeholder is the regular expression for what stands in a message in place of a secret. In one recording, equal
// secrets have equal placeholders.
const Placeholder = hidden + `-[0-9a-f]{8}`

const (
	hidden          = "REDACTED"
	placeholderSize = len(hidden + "-01234567")
)

// A replacer returns what stands in a secret's place.
type replacer func(secret string) string

func hide(string) string { return hidden }

// salt makes fingerprints that say nothing about the secret, because it is never written down.
type salt [16]byte

func newSalt() (s salt) {
	rand.Read(s[:])
	return s
}

func (s *salt) fingerprint(text string) string {
	salted := append(make([]byte, 0, 256), s[:]...)
	sum := sha256.Sum256(append(salted, text...))
	return hex.EncodeToString(sum[:8])
}

func (s *salt) placeholder(secret string) string { return hidden + "-" + s.fingerprint(secret)[:8] }

// replaceOnce replaces a secret, unless there is none or that has been done.
func replaceOnce(secret string, replace replacer) string {
	if secret == "" || strings.HasPrefix(secret, hidden) && len(secret) <= placeholderSize {
		return secret
	}
	return replace(secret)
}

// secretName reports whether a key, variable, flag or header of this name holds a secret.
func secretName(name string) bool {
	if len(name) > 100 {
		return false
	}
	letters := make([]byte, 0, 100)
	for _, c := range []byte(name) {
		if lower := c | 0x20; lower >= 'a' && lower <= 'z' {
			letters = append(letters, lower)
		}
	}
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(e string) bool {
			return len(letters) >= len(e) && string(letters[len(letters)-len(e):]) == e
		})
	}
	switch {
	case endsIn("token"):
		return !endsIn("progresstoken", "pagetoken", "nexttoken", "continuationtoken", "maxtoken")
	case endsIn("key"):
		return strings.HasSuffix(name, "_KEY") ||
			endsIn("apikey", "accesskey", "secretkey", "privatekey", "authkey", "appkey", "signingkey", "encryptionkey",
				"subscriptionkey", "licensekey", "masterkey", "servicekey", "rolekey", "accountkey", "functionskey", "clientkey")
	case endsIn("auth", "pass", "pat", "pwd"):
		last := name[strings.LastIndexAny(name, "-_.")+1:]
		return len(last) <= 4 && name != "PWD" && !endsIn("noauth")
	}
	return endsIn("password", "passwd", "passphrase", "secret", "secrets", "credential", "credentials", "authorization",
		"cookie", "bearer", "jwt", "assertion", "codeverifier", "dpop", "passwords", "passwordhash", "passwordconfirmation",
		"apikeys", "cookies", "secretstring", "secretvalue", "secretkeybase")
}

// secretParameter is secretName for a query or a form, where OAuth and signed URLs give short names to secrets.
func secretParameter(name string) bool {
	name = strings.TrimPrefix(strings.ToLower(name), "amp;") // a link in a web page has &amp; between its parameters
	return secretName(name) || name == "code" || name == "device_code" || name == "key" || name == "sig" ||
		strings.HasSuffix(name, "signature")
}

// MaskURL hides the user, password and secret parameters of a URL, whole or relative, and keeps its other bytes.
func MaskURL(u string) string { return maskKnownTokens(maskURL(u, hide), hide) }

func maskURL(u string, replace replacer) string {
	if !strings.ContainsAny(u, "@?#") {
		return u
	}
	start, end := findUser(u)
	base := u[:start]
	// A user's name alone may be a token. Beside a password it is hidden, but is no secret elsewhere.
	if user, password, _ := strings.Cut(u[start:end], ":"); password != "" {
		base += replaceOnce(user, hide) + ":" + replaceOnce(password, replace)
	} else {
		base += replaceOnce(user, replace)
	}
	query := end + strings.IndexAny(u[end:]+"?", "?#")
	return base + u[end:query] + maskParameters(u[query:], secretParameter, replace)
}

// findUser returns where a URL has its user and password, which is an empty span if it has none. It allows for two common
// mistakes: a scheme that is left out, and a password with a /, ? or # that is not escaped.
func findUser(u string) (start, end int) {
	hostEnd := func(from int) int { return from + strings.IndexAny(u[from:]+"/", "/?#") }
	if scheme, _, found := strings.Cut(u, "://"); found && !strings.ContainsAny(scheme, "?#") {
		start = len(scheme + "://")
	}
	host := u[start:hostEnd(start)]
	_, port, hasColon := strings.Cut(host, ":")
	if at := strings.LastIndexByte(host, '@'); at >= 0 && (start > 0 || hasColon) {
		return start, start + at
	}
	isPort := strings.Trim(port, "0123456789") == "" || strings.ContainsAny(port[:1], "${") || strings.HasPrefix(host, "[")
	at := strings.IndexByte(u[start:], '@')
	if isPort || at < 0 {
		return 0, 0
	}
	return start, strings.LastIndexByte(u[:hostEnd(start+at)], '@')
}

// maskParameters replaces the chosen values of a query, a fragment or a form.
func maskParameters(query string, secret func(name string) bool, replace replacer) string {
	var out strings.Builder
	for query != "" {
		end := strings.IndexAny(query, "?&#")
		if end < 0 {
			end = len(query)
		}
		pair := query[:end]
		if name, value, found := strings.Cut(pair, "="); found {
			if plain, _ := url.QueryUnescape(name); secret(plain) {
				pair = name + "=" + replaceOnce(value, replace)
			}
		}
		out.WriteString(pair)
		out.WriteString(query[end:min(end+1, len(query))])
		query = query[min(end+1, len(query)):]
	}
	return out.String()
}

func mapStrings(texts []string, f func(string) string) []string {
	mapped := slices.Clone(texts)
	for i, text := range texts {
		mapped[i] = f(text)
	}
	return mapped
}
