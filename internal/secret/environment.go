package secret

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// AddEnvironment takes the values of variables that are named like a secret, and the credentials in those that are URLs.
// Most of an environment is inherited and never meant for the server, so it leaves out paths and the names of things,
// whose masking would damage ordinary messages and commands.
func (s *Set) AddEnvironment(env []string) {
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		isName := lookupKey(name) && !looksLikeToken(value)
		if secretArgument(name) && !isName && !isPath(value) {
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

// lookupKey reports whether a variable holds the kind of key that finds a thing, as JIRA_PROJECT_KEY does.
func lookupKey(name string) bool {
	stem, isKey := strings.CutSuffix(strings.ToUpper(name), "_KEY")
	kind := stem[strings.LastIndexByte(stem, '_')+1:]
	return isKey && slices.Contains([]string{
		"PROJECT", "SPACE", "WORKSPACE", "ISSUE", "STEP", "CACHE", "OBJECT", "SORT", "PARTITION", "ROW", "IDEMPOTENCY",
	}, kind)
}

var (
	pathStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:(?:~|\.\.?)?/|[A-Za-z]:\\)`) })
	// Base64 may begin with a slash too, but has capitals inside its words, and no dot, hyphen or underscore.
	base64Text = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[A-Za-z0-9+/]*[A-Za-z0-9+][A-Z][A-Za-z0-9+/]*=*$`)
	})
)

func isPath(value string) bool {
	return pathStart().MatchString(value) && !base64Text().MatchString(value)
}
