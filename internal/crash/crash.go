// Package crash recognises how programs fail, from what they print and how they end.
package crash

import (
	"slices"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	panicLine  = lazy.Regexp(`^(?:panic: |fatal error: |thread '.*'.* panicked at )`)
	stackTrace = lazy.Regexp(`Traceback \(most recent call last\)|goroutine \d+ \[\w|\\n(?: |\\t)+at [^"]{1,300}?:(?:line )?\d+`)
)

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
