package human

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// ShellPaste is ShellJoin for a line that is pasted into a terminal, which would act on a tab or an escape even inside
// quotation marks. The shell makes those with printf.
func ShellPaste(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = pastedWord(word)
	}
	return strings.Join(quoted, " ")
}

func pastedWord(word string) string {
	var out strings.Builder
	plain := 0 // where the text begins that is not yet written
	for i := 0; i < len(word); {
		_, size := utf8.DecodeRuneInString(word[i:])
		char := word[i : i+size]
		if char != "\n" && Printable(char) != char { // the shell would drop a line break from the end of printf's output
			if plain < i {
				out.WriteString(ShellJoin(word[plain:i]))
			}
			out.WriteString(`"$(printf '`)
			for _, b := range []byte(char) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
			out.WriteString(`')"`)
			plain = i + size
		}
		i += size
	}
	if plain < len(word) || word == "" {
		out.WriteString(ShellJoin(word[plain:]))
	}
	return out.String()
}

// PrintableJSON is Printable for JSON, whose meaning it keeps. What a terminal would obey can only be inside a string.
func PrintableJSON(json string) string {
	var text strings.Builder
	for _, r := range json {
		if r >= 0x7f && Printable(string(r)) != string(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}
