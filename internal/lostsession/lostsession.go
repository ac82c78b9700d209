// Package lostsession knows the words in which servers say that they do not have a session. The specification asks for a
// 404, but many send another status. A bridge and the checks must agree on which refusals mean the same.
package lostsession

import "github.com/mcpmitm/mcpmitm/internal/lazy"

// Pattern matches those words, if case is ignored.
const Pattern = `(?:no valid|invalid|unknown|expired|no such|could not find) (?:or \w+ )?session|server not initialized|` +
	`session\b.{0,50}(?:not found|expired|terminated)|no transport found`

var compiled = lazy.Regexp("(?i)" + Pattern)

// IsSaid reports whether the text of a refusal has those words.
func IsSaid(text string) bool { return compiled().MatchString(text) }
