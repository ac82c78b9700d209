package glob

import (
	"math/rand/v2"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for pattern, texts := range map[string]struct{ fit, unfit []string }{
		"":              {[]string{""}, []string{"a"}},
		"add":           {[]string{"add"}, []string{"adds", "Add"}},
		"tools*":        {[]string{"tools", "tools/call"}, []string{"my/tools"}},
		"add_number?":   {[]string{"add_numbers", "add_number?", "add_numberé"}, []string{"add_number", "add_numbers2"}},
		"add_number[s]": {[]string{"add_numbers", "add_number[s]"}, []string{"add_numberx"}},
		"[^a-c]*":       {[]string{"d", "/x"}, []string{"b", ""}},
		"a[*":           {[]string{"a[", "a[b"}, []string{"ab"}},
		`a\?`:           {[]string{"a?", `a\?`}, []string{"ab"}},
	} {
		for _, text := range texts.fit {
			if !Match(pattern, text) {
				t.Errorf("%q does not match %q", pattern, text)
			}
		}
		for _, text := range texts.unfit {
			if Match(pattern, text) {
				t.Errorf("%q matches %q", pattern, text)
			}
		}
	}
}

// Stored scenarios and configurations hold patterns that were written for path.Match, or with * as the only wildcard.
func TestWhatNarrowerDialectsMatchStillMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(alphabet string, most int) string {
		letters, word := []rune(alphabet), ""
		for range random.IntN(most + 1) {
			word += string(letters[random.IntN(len(letters))])
		}
		return word
	}
	for range 20_000 {
		pattern, text := draw(`aé/*?[]^-\`, 5), draw(`aé/*?[]\`, 3)
		byPath, _ := path.Match(pattern, text)
		byStars := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
		if (byPath || byStars) && !Match(pattern, text) {
			t.Fatalf("%q does not match %q", pattern, text)
		}
	}
}
