package secret

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// AddEnvironment takes the values of variables that are named like a secret, and the credentials in those that are URLs.
// Most of an environment is inherited and never meant for the server, so it leaves out paths and the names of things,
// whose masking would damage ordinary messages and commands.
func (s *Set) AddEnvironment(env []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if secretArgument(name) && !namesAThing(name, value) && !isPath(value) {
			s.keepGuess(strings.TrimPrefix(value, "Bearer "))
		}
		if strings.Contains(value, "://") {
			s.addCredentialsOf(value)
		}
	}
}

// addCredentialsOf takes a URL's user without a password only if it looks like a token, since it is mostly an account's name.
func (s *Set) addCredentialsOf(u string) {
	maskURL(u, func(found string) string {
		if strings.Contains(u, "://"+found+"@") && !looksLikeToken(found) {
			return found
		}
		return s.keepGuess(found)
	})
}

// namesAThing reports whether a variable or a flag holds the kind of key that finds a thing. Its name may say so, as
// JIRA_PROJECT_KEY does. Where the name says nothing, the value may: created_at is spelt like a field.
func namesAThing(name, value string) bool {
	stem, isKey := strings.CutSuffix(strings.ToLower(strings.ReplaceAll(name, "-", "_")), "_key")
	kind := stem[strings.LastIndexByte(stem, '_')+1:]
	switch {
	case !isKey, kind == "", secretName(kind + "key"), secretName(kind), looksLikeToken(value):
		return false
	case slices.Contains(lookupKinds, kind):
		return true
	}
	return fieldName().MatchString(value) && !strings.Contains(strings.ToLower(value), "secret")
}

var lookupKinds = []string{
	"project", "space", "workspace", "issue", "step", "cache", "object", "sort", "partition", "row", "idempotency",
}

// fieldName matches short words in snake_case, UPPER_CASE, camelCase or with dots. Hyphens are left to pass phrases.
var fieldName = lazy.Regexp(`^(?:[A-Z]?[a-z]{2,14}(?:[_.][a-z]{2,14}|[A-Z][a-z]{2,13}|I[dD]|At|By)*|[A-Z]{2,14}(?:_[A-Z]{2,14})*)\d?$`)

var (
	pathStart = lazy.Regexp(`^(?:(?:~|\.\.?)?/|[A-Za-z]:\\)`)
	// Base64 may begin with a slash too, but has capitals inside its words, and no dot, hyphen or underscore.
	base64Text = lazy.Regexp(`^[A-Za-z0-9+/]*[A-Za-z0-9+][A-Z][A-Za-z0-9+/]*=*$`)
)

func isPath(value string) bool {
	return pathStart().MatchString(value) && !base64Text().MatchString(value)
}
