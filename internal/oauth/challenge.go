package oauth

import (
	"net/http"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// challengePart matches a parameter with its value, quoted or bare, or else a word alone, which is a scheme.
var challengePart = lazy.Regexp(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?`)

// BearerChallenge returns the parameters of a response's Bearer challenge, by their names in lower case, or nil if it has none.
func BearerChallenge(h http.Header) map[string]string {
	var params map[string]string
	unescape := strings.NewReplacer(`\\`, `\`, `\`, "")
	for _, part := range challengePart().FindAllStringSubmatch(strings.Join(h.Values("WWW-Authenticate"), ","), -1) {
		name, isScheme := strings.ToLower(part[1]), part[2] == ""
		switch {
		case isScheme && params != nil:
			return params
		case isScheme && name == "bearer":
			params = map[string]string{}
		case params != nil:
			params[name] = unescape.Replace(part[3]) + part[4]
		}
	}
	return params
}

// IsChallenge reports whether a response asks for a bearer token, or for one with more scope.
func IsChallenge(status int, h http.Header) bool {
	return (status == http.StatusUnauthorized || status == http.StatusForbidden) && BearerChallenge(h) != nil
}
