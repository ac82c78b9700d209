// Package crash recognises how programs fail, from what they print and how they end.
package crash

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The patterns are compiled when first needed, so that they do not slow the start of the proxy.
var (
	panicLine   = lazily(`^(?:panic: |fatal error: |thread '.*'.* panicked at )`)
	failureLine = lazily(`(?i)error:|panic:|panicked|^fatal`)
	stackTrace  = lazily(`Traceback \(most recent call last\)|goroutine \d+ \[\w|\\n(?: |\\t)+at [^"]{1,300}?:(?:line )?\d+`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// PanicLine returns the first line of a Go or Rust panic among lines of output, or "". An uncaught exception does not
// count: it is how a script in most other languages reports any failure.
func PanicLine(lines []string) string {
	if i := slices.IndexFunc(lines, panicLine().MatchString); i >= 0 {
		return lines[i]
	}
	return ""
}

// BySignal reports whether a signal ended a process, or a program that the process ran as a shell.
func BySignal(exit wire.Exit) bool {
	// A shell exits with these when SIGILL, SIGABRT, SIGBUS, SIGFPE or SIGSEGV ends its command.
	return exit.Signal != "" || slices.Contains([]int{132, 134, 135, 136, 139}, exit.Code)
}

// HasStackTrace reports whether a string near the start of some JSON holds a stack trace of Python, Go, JavaScript, Java
// or .NET.
func HasStackTrace(json string) bool {
	return stackTrace().MatchString(json[:min(len(json), 8<<10)])
}

// LastLines returns the last three lines of a program's stderr as one, or "" if it is empty. They may be only the foot of
// a long trace, so the last line that names a failure is put before them.
func LastLines(stderr string) string {
	var lines []string
	failure := -1
	for line := range strings.Lines(stderr) {
		line = human.Clip(strings.TrimSpace(line), 200)
		if failureLine().MatchString(line) {
			failure = len(lines)
		}
		if line != "" {
			lines = append(lines, line)
		}
	}
	start := max(len(lines)-3, 0)
	kept := lines[start:]
	if 0 <= failure && failure < start {
		kept = append([]string{lines[failure], "…"}, kept...)
	}
	return strings.Join(kept, " | ")
}
