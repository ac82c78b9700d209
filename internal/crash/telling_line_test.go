package crash_test

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/crash"
)

func TestTellingLine(t *testing.T) {
	for output, want := range map[string]string{
		"starting\nbye": "bye",
		"Error: wrong sum\n    at test (a.js:1) {\n  isError: true\n}\nNode.js v22":                               "Error: wrong sum",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise Gone(error)\nGone: server closed": "Gone: server closed",
		"Traceback (most recent call last):\n  File \"a.py\", line 1\nGone: closed\nbye":                          "Gone: closed",
	} {
		if got := crash.TellingLine(strings.Split(output, "\n")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
