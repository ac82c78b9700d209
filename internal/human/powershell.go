package human

import (
	"fmt"
	"regexp"
	"strings"
)

// PowerShell takes typographic quotation marks for plain ones.
const (
	singleQuotes = "'‘’‚‛"
	doubleQuotes = `"“”„`
)

// powerShellWord quotes all but plain words. PowerShell splits -a.b and -a:b in two, and keeps a bare -- from a script, such as
// the one with which npm starts a program.
func powerShellWord(word string) string {
	if plain, _ := regexp.MatchString(`^(-\w+|(--)?[\w./\\][\w./\\:=+-]*)$`, word); plain {
		return word
	}
	return powerShellString(word)
}

func powerShellString(text string) string {
	if Printable(text) != text {
		return expandingString(text)
	}
	var quoted strings.Builder
	for _, r := range text {
		if strings.ContainsRune(singleQuotes, r) {
			quoted.WriteRune(r)
		}
		quoted.WriteRune(r)
	}
	return "'" + quoted.String() + "'"
}

// expandingString gives by their numbers the characters that a terminal would act on.
func expandingString(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case Printable(string(r)) != string(r):
			fmt.Fprintf(&quoted, "$([char]%#x)", r)
		case strings.ContainsRune("$`"+doubleQuotes, r):
			quoted.WriteString("`" + string(r))
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}
