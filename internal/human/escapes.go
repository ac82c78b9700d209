package human

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var terminalEscape = lazy.Regexp("\x1b(?:\\[[0-?]*[ -/]*[@-~]|\\][^\a\x1b]*(?:\a|\x1b\\\\))")

// WithoutEscapes takes a terminal's colours, links and cursor movements out of a program's output.
func WithoutEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return terminalEscape().ReplaceAllString(text, "")
}
