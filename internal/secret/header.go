package secret

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// plainHeader reports whether a header is one of the common ones that never hold a credential.
func plainHeader(name string) bool {
	switch name {
	case "Accept", "Accept-Encoding", "Cache-Control", "Content-Length", "Content-Type", "Date", "Host", "User-Agent",
		wire.SessionHeader, wire.VersionHeader, "Access-Control-Allow-Credentials":
		return true
	}
	return false
}

// credentialHeader reports whether a header is named like a credential. Those that repeat a tool's arguments are not:
// checks compare them with the body.
func credentialHeader(name string) bool {
	if plainHeader(name) || strings.HasPrefix(name, wire.ParamHeaderPrefix) {
		return false
	}
	keyed := strings.HasSuffix(name, "-Key") && name != "Idempotency-Key" && name != "Sec-Websocket-Key"
	return keyed || strings.HasSuffix(name, "Authentication") || secretName(name)
}

// givenCredential reports whether a header that the user gave is a credential, by its name or its value.
func givenCredential(name, value string) bool {
	return credentialHeader(name) || looksLikeToken(value) && !strings.HasSuffix(name, "-Id")
}

// HasCredential reports whether a server's URL, or a header that the user has for it, holds a credential.
func HasCredential(url string, h http.Header) bool {
	for name, values := range h {
		if slices.ContainsFunc(values, func(value string) bool { return givenCredential(name, value) }) {
			return true
		}
	}
	return MaskURL(url) != url
}

func urlHeader(name string) bool {
	return name == "Referer" || strings.HasSuffix(name, "Location") || strings.HasSuffix(name, "-Url") || strings.HasSuffix(name, "-Uri")
}

// looksLikeToken reports whether a header's value is a credential whatever its name: it has a scheme, or is one word with a
// long run in which letters and digits are mixed.
func looksLikeToken(value string) bool {
	if strings.HasPrefix(value, "Bearer ") {
		return true
	}
	if strings.ContainsAny(value, " ,:") {
		return false
	}
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune("-_./", r) }) {
		if len(run) >= 12 && mixesLettersAndDigits(run) {
			return true
		}
	}
	return false
}

// maskHeaderValue hides a credential, and gives remember what a peer might repeat of it. It keeps what helps in debugging
// and is no secret: the scheme, and the names and attributes of cookies.
func maskHeaderValue(name, value string, remember replacer) string {
	switch name {
	case "Authorization", "Proxy-Authorization":
		scheme, token, _ := strings.Cut(value, " ")
		token = strings.TrimSpace(token)
		if strings.EqualFold(scheme, "Basic") {
			pair, _ := base64.StdEncoding.DecodeString(token)
			user, password, _ := strings.Cut(string(pair), ":")
			remember(password)
			if password == "" { // the user's name is then the key
				ifDistinctive(user, remember)
			}
		}
		if token != "" && len(scheme) < 8 {
			return scheme + " " + replaceOnce(token, remember)
		}
		remember(token)
	case "Cookie", "Set-Cookie":
		cookies := strings.Split(value, ";")
		for i, cookie := range cookies {
			if name == "Cookie" || i == 0 {
				start := strings.IndexByte(cookie, '=') + 1
				// Short cookies are mostly preferences, whose values are ordinary text.
				if len(cookie)-start >= 12 {
					ifDistinctive(strings.Trim(cookie[start:], `" `), remember)
				}
				cookies[i] = cookie[:start] + replaceOnce(cookie[start:], hide)
			}
		}
		return strings.Join(cookies, ";")
	}
	if scheme, token, found := strings.Cut(value, " "); found && strings.EqualFold(scheme, "Bearer") {
		remember(token)
	}
	return replaceOnce(value, remember)
}
