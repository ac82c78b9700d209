package human

import (
	"fmt"
	"runtime"
	"strings"
	"unicode/utf8"
)

// forPowerShell says which shell the user is taken to paste into.
const forPowerShell = runtime.GOOS == "windows"

// ShellPaste writes words as a line to paste into the user's shell: PowerShell on Windows, and elsewhere a POSIX shell. A
// terminal would act on a tab or an escape even inside quotation marks, so the shell is left to make those.
func ShellPaste(words ...string) string {
	quote := pastedWord
	if forPowerShell {
		quote = powerShellWord
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	return strings.Join(quoted, " ")
}

// ShellVariable is ShellPaste for the value of an environment variable. The shell refuses the line if that is empty.
func ShellVariable(name string) string {
	if forPowerShell {
		return fmt.Sprintf(`$(if ($env:%s) {$env:%[1]s} else {throw '%[1]s is not set'})`, name)
	}
	return fmt.Sprintf(`"${%s:?}"`, name)
}

// ShellAssign is ShellPaste for what stands before a command to give environment variables a value.
func ShellAssign(value string, names ...string) string {
	assignments := make([]string, len(names))
	for i, name := range names {
		if forPowerShell {
			assignments[i] = "$env:" + name + "=" + powerShellString(value) + ";"
		} else {
			assignments[i] = name + "=" + pastedWord(value)
		}
	}
	return strings.Join(assignments, " ")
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
