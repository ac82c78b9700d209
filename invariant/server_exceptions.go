package invariant

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/crash"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Exceptions returns the exceptions and panics in some lines of a server's standard error. Of a chain it gives the one that
// left the tool's own code: a KeyError that the tool turned into a ValueError was handled.
//
// Deprecated: Only mcpmitm's own packages need this.
func Exceptions(stderr []string) crash.Exceptions {
	var tail stderrTail
	var all crash.Exceptions
	for i, raw := range unfoldTraces(stderr) {
		seq := int64(i + 1)
		tail.add(raw, seq, 0)
		if len(tail.lines) == 0 || tail.lines[len(tail.lines)-1].seq != seq {
			// .NET's logger indents the exception along with its trace.
			if text := strings.TrimSpace(raw); strings.HasPrefix(text, "System.") && crash.SoundsLikeDefect(text) {
				all = append(all, crash.Exception{Text: human.Clip(text, maxStderrText)})
			}
			continue
		}
		line := tail.lines[len(tail.lines)-1]
		e := crash.Exception{Text: line.text, Python: line.traceback.open, Raised: line.traceback.atRaise}
		switch {
		case !e.Python && (line.chained || !e.IsDefect()):
		case !line.chained || len(all) == 0:
			all = append(all, e)
		case !e.IsWrapper():
			all[len(all)-1] = e
		}
	}
	return all
}

// traceMembers are those in which JSON loggers put an exception with its trace.
var traceMembers = []string{"exc_info", "exception", "stack", "stack_trace", "stacktrace", "traceback"}

// unfoldTraces returns lines of a log, with the lines of a trace after each entry in JSON that holds one.
func unfoldTraces(stderr []string) []string {
	var lines []string
	for _, raw := range stderr {
		trace := ""
		if isObject(raw) && wire.Scan(raw, nil) == nil {
			entry := members(nil).read(raw)
			for _, key := range traceMembers {
				trace = cmp.Or(trace, entry.text(key))
			}
		}
		lines = append(lines, raw)
		if trace != "" {
			lines = append(lines, strings.Split(trace, "\n")...)
		}
	}
	return lines
}

// traceback follows one of Python, plain or in the box that the library rich draws, up to its exception.
type traceback struct {
	open    bool
	boxed   bool
	closed  bool // the box has ended, so the exception is next, however far it is indented
	atRaise bool // the latest frame is at a raise statement
}

var raiseStatement = lazy.Regexp(`(?:^|[:\d│]\s+)raise\b`)

// follow takes the next line, without its margins.
func (t *traceback) follow(text string) {
	switch {
	case strings.Contains(text, "Traceback (most recent call last)"):
		*t = traceback{open: true, boxed: strings.HasPrefix(text, "╭")}
	case !t.open:
	case !t.boxed && strings.HasPrefix(text, `File "`):
		t.atRaise = false
	case !t.boxed:
		t.atRaise = t.atRaise || raiseStatement().MatchString(text)
	case strings.HasPrefix(text, "│ ❱"):
		t.atRaise = raiseStatement().MatchString(text)
	case strings.HasPrefix(text, "╰"):
		t.closed = true
	}
}
