package procgroup

import (
	"strings"
	"unicode"
)

// cmdPercent is a percent sign that starts no variable: cmd.exe keeps the first, and expands the rest to nothing.
const cmdPercent = "%%cd:~,%"

// cmdLine returns the line with which cmd.exe runs a program, or a batch file that hands %* to one. No argument may hold a line
// break.
func cmdLine(program string, args []string) string {
	var line cmdWriter
	line.WriteString(`"` + program + `"`)
	for _, arg := range args {
		line.WriteByte(' ')
		line.writeArgument(arg)
	}
	return strings.ReplaceAll(line.String(), "%", cmdPercent)
}

// cmdWriter writes for two readers. For cmd.exe every quotation mark opens or closes a quotation, and for the program only one
// without a backslash does. So after \" they disagree, and the writer switches quotation for the one that the next character
// matters to. Writing "" instead would keep them in step, but Go and CommandLineToArgvW end a quotation there.
type cmdWriter struct {
	strings.Builder
	shellQuoted, programQuoted bool
	backslashes                int // at the end of the line so far
}

func (w *cmdWriter) writeArgument(arg string) {
	if arg != "" && !strings.ContainsFunc(arg, needsCmdQuotes) {
		w.WriteString(arg)
		return
	}
	if !w.shellQuoted || arg == "" {
		w.switchQuotation()
	}
	for _, r := range arg {
		splitsArgument := unicode.IsSpace(r) && !w.programQuoted
		isOperator := strings.ContainsRune("&|<>^()", r) && !w.shellQuoted
		if splitsArgument || isOperator {
			w.switchQuotation()
		}
		w.writeText(r)
	}
	if w.programQuoted {
		w.switchQuotation()
	}
	w.backslashes = 0
}

func needsCmdQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(`-_.:/\@+`, r)
}

func (w *cmdWriter) writeText(r rune) {
	switch r {
	case '"':
		w.writeMark(`\"`)
	case '\\':
		w.WriteRune(r)
		w.backslashes++
	default:
		w.WriteRune(r)
		w.backslashes = 0
	}
}

func (w *cmdWriter) switchQuotation() {
	w.writeMark(`"`)
	w.programQuoted = !w.programQuoted
}

// writeMark writes a quotation mark. The program halves the backslashes before one, so those are doubled.
func (w *cmdWriter) writeMark(mark string) {
	w.WriteString(strings.Repeat(`\`, w.backslashes) + mark)
	w.backslashes = 0
	w.shellQuoted = !w.shellQuoted
}
