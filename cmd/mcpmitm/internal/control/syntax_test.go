package control

import (
	"strings"
	"testing"
)

func TestAMistakeHasItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"ü\": x\n}":  "line 2, column 8: invalid character 'x'",
		"{\n  \"a\": 1,\n}": "line 3, column 1: invalid character '}'",
		"{\"a\": \"b\n\"}":  "line 1, column 9: invalid character '\\n'",
		"{\"a\": 1}}":       "line 1, column 9: invalid character '}'",
		"{\n  \"a\": [1":    "line 2, column 10: the text ends too soon",
		"{\"a\": “quoted”}": "line 1, column 7: invalid character '“'",
		"":                  "line 1, column 1: the text ends too soon",
	} {
		if got := FindMistake(text); got == nil || !strings.HasPrefix(got.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, got, want)
		}
	}
	if got := FindMistake(" {\"a\": 1e999}\n"); got != nil {
		t.Errorf("valid JSON: %v", got)
	}
}
