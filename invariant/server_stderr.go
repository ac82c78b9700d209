package invariant

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file finds the line of a server's standard error that tells why it failed. Lines on its stdout that are no messages
// count too, since many a server logs there.

const (
	maxStderrLines = 32
	maxStderrText  = 450
)

// stderrLine is one statement on stderr, which may have taken several lines.
type stderrLine struct {
	text    string
	seq     int64
	at      time.Duration
	chained bool // it is an exception that the one before it led to, or the reverse

	traceback traceback // that it ends, if any
}

// stderrTail is the last statements on stderr. Stack traces are left out, so that a long one does not push out its heading.
type stderrTail struct {
	lines     []stderrLine
	wanted    int  // lines that the last statement still needs
	justAdded bool // the last line that came is the last statement
	chainNext bool
	traceback traceback
}

// Lines that begin with one of these say nothing of a cause. They are parts of traces, and launchers' closing remarks.
var stderrFiller = []string{
	"at ", "File \"", "from ", "... ", "Traceback (", "+", "---", "│", "╭", "╰──", "}", "Node.js v", "(Use `node",
	"Require stack:", "- ",
	"Emitted 'error' event", "goroutine ", "created by ", "[signal ", "exit status ", "runtime stack:", "stack backtrace:", "note: ",
	"npm notice", "npm error A complete log", "npm ERR! A complete log", "npm error code", "npm ERR! code", "npm error errno",
	"npm error syscall", "npm error path", "See 'docker", "Run 'docker", "For further information",
}

// An indented line belongs to a trace or a listing, unless it begins with one of these.
var indentedStatements = []string{"×", "x ", "[cause]:", "--->", "ERROR", "CRITICAL", "INFO"}

var stderrPatterns = sync.OnceValue(func() (p struct{ exception, failure, mild *regexp.Regexp }) {
	p.exception = regexp.MustCompile(`^(?:Caused by: |\[cause\]: |---> |Unhandled exception\. |Exception in thread "[^"]*" )?` +
		`[\w.$]*(?:\wError|Exception|Rejection|Interrupt)\b|^panic: |^fatal error: |^thread '.* panicked at |\(\w+Error\)$`)
	p.failure = regexp.MustCompile(`(?i)error|exception|fatal|critical|panic|fail|cannot|can't|could not|unable to|invalid|×`)
	p.mild = regexp.MustCompile(`^.{0,40}?(?:\b(?:WARN|WARNING|INFO|DEBUG)\b|[wW]arning:|\bwarn\b|\[(?:info|debug)\]|level=info)`)
	return p
})

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// add takes the next line of stderr.
func (t *stderrTail) add(raw string, seq int64, at time.Duration) {
	raw = plainLine(raw)
	text := strings.TrimSpace(raw)
	followsStatement := t.justAdded
	t.justAdded = false
	t.traceback.follow(text)
	switch {
	case text == "":
	case strings.Trim(text, "^~") == "":
		if followsStatement { // Node quotes the line of source that it points at
			t.lines = t.lines[:len(t.lines)-1]
			t.wanted = 0
		}
	case strings.HasPrefix(text, "The above exception was"), strings.HasPrefix(text, "During handling of the above"):
		t.chainNext = true
	case isFiller(text):
		t.wanted = 0
	case t.wanted > 0 || t.continuesNPM(text):
		last := &t.lines[len(t.lines)-1]
		last.text = human.Clip(last.text+" "+strings.TrimLeft(text, "╰├─▶ "), maxStderrText)
		t.wanted = max(t.wanted-1, 0)
	case !isIndented(raw) || t.traceback.closed || hasAnyPrefix(text, indentedStatements):
		chained := t.chainNext || hasAnyPrefix(text, []string{"Caused by:", "[cause]:", "--->"})
		if len(t.lines) == maxStderrLines {
			t.lines = slices.Delete(t.lines, 0, 1)
		}
		t.lines = append(t.lines, stderrLine{human.Clip(text, maxStderrText), seq, at, chained, t.traceback})
		t.traceback = traceback{}
		t.wanted = linesToFollow(text)
		t.justAdded, t.chainNext = true, false
	}
}

// plainLine returns a line without colours, without the margin of a Python exception group, and with a JSON log entry as text.
func plainLine(line string) string {
	if isObject(line) && wire.Scan(line, nil) == nil {
		line = logEntryText(line)
	}
	line = human.Clip(line, 8*maxStderrText)
	line = human.WithoutEscapes(line)
	if inGroup, ok := strings.CutPrefix(strings.TrimLeft(line, " "), "| "); ok {
		return inGroup
	}
	return line
}

// logEntryText returns the level, message and error of a JSON log entry, or the entry itself if it has neither of the last two.
func logEntryText(raw string) string {
	entry := members(nil).read(raw)
	failure := cmp.Or(entry.get("error"), entry.get("err"))
	if isObject(failure) {
		failure = dig(failure, "message")
	}
	parts := []string{cmp.Or(entry.text("msg"), entry.text("message"), entry.text("event")), text(failure)}
	said := strings.Trim(strings.Join(parts, ": "), ": ")
	if said == "" {
		return raw
	}
	level := cmp.Or(entry.text("level"), entry.text("severity"), entry.text("levelname"), numberedLevels[entry.get("level")])
	said, _, _ = strings.Cut(said, "\n")
	return strings.TrimSpace(strings.ToUpper(level) + " " + said)
}

// numberedLevels are those of the Node loggers pino and bunyan.
var numberedLevels = map[string]string{"20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"}

func isIndented(line string) bool {
	return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
}

func isFiller(text string) bool {
	name, _, isCall := strings.Cut(text, "(")
	goFrame := isCall && strings.HasSuffix(text, ")") && !strings.Contains(name, " ")
	number, _, _ := strings.Cut(text, ": 0x")
	nativeFrame := number != text && strings.Trim(number, "0123456789") == ""
	groupHeading := strings.Contains(text, "ExceptionGroup: ")
	return goFrame || nativeFrame || groupHeading || hasAnyPrefix(text, stderrFiller) && !strings.HasPrefix(text, "---> ")
}

// continuesNPM reports whether a line goes on with npm's report, each line of which has the same prefix.
func (t *stderrTail) continuesNPM(text string) bool {
	prefixes := []string{"npm error", "npm ERR!"}
	return hasAnyPrefix(text, prefixes) && len(t.lines) > 0 && hasAnyPrefix(t.lines[len(t.lines)-1].text, prefixes)
}

// linesToFollow knows the failures whose first line is only a heading: those of Node's loader, pydantic, Rust and uv, and any
// "Error:".
func linesToFollow(text string) int {
	switch {
	case strings.Contains(text, "Error: The module '"):
		return 4
	case strings.Contains(text, " validation error"):
		return 2
	case strings.HasPrefix(text, "×"), strings.HasSuffix(text, ":") && strings.Contains(text, " panicked at "):
		return 1
	case strings.HasSuffix(text, "rror:"):
		return 1
	}
	return 0
}

// stderrTells returns what stderr says of the server's end during some calls. What the server logged for earlier work, and
// survived, is no part of that.
func (s *session) stderrTells(calls []*request) diagnosis {
	since := s.lastWorkSeq(calls)
	lines := slices.DeleteFunc(slices.Clone(s.stderr.lines), func(line stderrLine) bool {
		duringCall := len(calls) > 0 && line.seq > calls[0].Note.seq
		justBefore := line.seq > since && s.server.leftAt-line.at < s.grace
		return since != 0 && !duringCall && !justBefore
	})
	return readLastWords(lines, s.ending.exit)
}

// readLastWords picks the statement that tells why a process ended: the last that names a failure, or else the very last.
func readLastWords(lines []stderrLine, exit wire.Exit) diagnosis {
	if len(lines) == 0 {
		return diagnosis{}
	}
	told := diagnosis{said: lines[len(lines)-1].text}
	for i, line := range slices.Backward(lines) {
		if namesFailure(line.text) {
			told = followBack(lines[:i+1])
			break
		}
	}
	// A runtime that gives up aborts. Any other signal is no result of what the server had logged.
	if exit.Signal != "" && exit.Signal != "SIGABRT" && exit.Signal != "SIGTRAP" {
		return diagnosis{said: told.said}
	}
	return told
}

func namesFailure(text string) bool {
	p := stderrPatterns()
	if p.exception.MatchString(text) {
		return true
	}
	return !p.mild.MatchString(text) && (p.failure.MatchString(text) || diagnose(fromStderr, text).means != "")
}

// followBack reads the failure that the lines end in. Its cause may stand before it: in an exception that it is chained to, or
// above a closing remark such as "startup failed" or a usage text.
func followBack(lines []stderrLine) diagnosis {
	isException := stderrPatterns().exception.MatchString
	var best diagnosis
	for i, line := range slices.Backward(lines) {
		told := diagnose(fromStderr, line.text)
		isUsage := strings.HasPrefix(strings.ToLower(line.text), "usage")
		if told.means != "" && !isUsage {
			return told
		}
		if best.said == "" || isException(line.text) && !isException(best.said) {
			best = told
		}
		if i == 0 || !line.chained && (isException(line.text) || !namesFailure(lines[i-1].text)) {
			break
		}
	}
	return best
}

// stderrExplainsSilence returns what stderr says of a server that runs but does not answer. Without a known cause it has the
// last statement, if there is one.
func (s *session) stderrExplainsSilence() diagnosis {
	lines := s.stderr.lines
	for i, line := range slices.Backward(lines) {
		told := diagnose(fromSilence, line.text)
		// A prompt or a download is over once something else has been said.
		if told.means != "" && (i == len(lines)-1 || told.try == tryStdio || told.try == tryLines) {
			return told
		}
	}
	return readLastWords(lines, wire.Exit{})
}
