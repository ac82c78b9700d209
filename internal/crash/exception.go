package crash

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Frameworks answer a defect and a deliberate refusal alike, and may log both with a traceback. So a traceback proves
// nothing, and an exception counts as a defect only if the language's runtime raised it for a mistake in the code.
var (
	// runtimeWords are what only a runtime says, and are all that a framework that logs nothing passes on.
	runtimeWords = lazy.Regexp(strings.Join([]string{
		// Go and Rust
		`runtime error: |interface conversion: |assignment to entry in nil map|\bpanic(?: recovered| serving| in \w|: )`,
		`' (?:\(\d+\) )?panicked at `,
		// JavaScript
		`Cannot (?:read|set) propert(?:y '.*'|ies) of (?:undefined|null)|Cannot destructure property|Maximum call stack size exceeded`,
		`Cannot convert undefined or null to object|(?:undefined|\w\.\w+|\(\.\.\.\)) is not (?:a function|iterable)`,
		`ReferenceError: |Cannot access '\w+' before initialization|Invalid (?:array|string) length$|Invalid count value: `,
		// Python
		`'\w+' object (?:has no attribute|is not (?:subscriptable|iterable|callable))|unsupported operand type\(s\)`,
		`(?:list|tuple|string) (?:assignment )?index out of range|maximum recursion depth exceeded|name '\w+' is not defined`,
		`cannot access local variable|not supported between instances of|unhashable type: |can only concatenate `,
		`(?:not enough|too many) values to unpack`,
		// Java and .NET
		`(?:NullPointer|NullReference|IndexOutOf(?:Bounds|Range)|ClassCast|InvalidCast|DivideByZero)Exception|StackOverflowError`,
		`Object reference not set to an instance|Cannot invoke ".*" because |ArithmeticException|ConcurrentModificationException`,
		`\.(?:NoSuchElement|NegativeArraySize|KeyNotFound|Overflow)Exception`,
		// Ruby and PHP
		`\((?:ZeroDivision|NoMethod|Name|SystemStack)Error\)$|undefined method .* for nil`,
		`Uncaught (?:DivisionByZero|Type|ArgumentCount)?Error: |Call to a member function .* on null`,
	}, "|"))

	// A tool's author could write these too, so they count only behind the words of Python's frameworks. A quoted word by itself
	// is a KeyError.
	wrappedPythonWords = lazy.Regexp(`^Error (?:executing|calling) tool \S+: ` +
		`(?:(?:float |integer )?(?:floor )?(?:division|modulo)(?: or modulo)? by zero|'[^']*')$`)

	// What Python raises by itself is a defect, except for these, which say what was wrong with the input or the surroundings.
	pythonRefusal = lazy.Regexp(`^[\w.]*(?:(?:Validation|Timeout|Cancelled|Connection\w*|OS|Tool|Mcp|Decode)Error\b|Exit\b|Interrupt\b)|` +
		`\[(?:Errno|WinError) |^AssertionError: |^ValueError: .*(?:(?i:invalid)|could not convert|must be|null (?:byte|character)|')`)
	pythonException = lazy.Regexp(`^[\w.]*(?:Error|Exception|StopIteration)(?::|$)|^(?:decimal|re|struct)\.\w+:`)

	frameworkWrapper = lazy.Regexp(`^[\w.]*Error: Error (?:executing|calling) tool \S`)
)

// Exception is an exception or a panic in a server's log.
type Exception struct {
	Text   string // its type and message
	Python bool   // it ends a traceback of Python
	Raised bool   // that traceback ends at a raise statement, so somebody meant it
}

// IsDefect reports whether the exception is a mistake in the code, and not a way of refusing.
func (e Exception) IsDefect() bool {
	fromPython := e.Python && pythonException().MatchString(e.Text) && !pythonRefusal().MatchString(e.Text)
	return !e.Raised && (fromPython || SoundsLikeDefect(e.Text))
}

// IsUsualRefusal reports whether the exception is of a type with which Python's tools commonly refuse.
func (e Exception) IsUsualRefusal() bool {
	kind, _, _ := strings.Cut(e.Text, ":")
	return slices.Contains([]string{"ValueError", "Exception", "PermissionError"}, kind) || pythonRefusal().MatchString(e.Text)
}

// IsWrapper reports whether a framework raised the exception to pass on the one before it.
func (e Exception) IsWrapper() bool { return frameworkWrapper().MatchString(e.Text) }

// isQuotedIn reports whether an answer has the exception's message, of which a log may show only the start.
func (e Exception) isQuotedIn(answer string) bool {
	_, message, _ := strings.Cut(e.Text, ": ")
	message = strings.TrimSuffix(message, "…")
	return message != "" && strings.Contains(": "+answer, ": "+message)
}

// SoundsLikeDefect reports whether the start of a text has the words of a runtime for a mistake in the code.
func SoundsLikeDefect(text string) bool {
	return runtimeWords().MatchString(text[:min(len(text), 1000)])
}

// Exceptions is those of a stretch of a log, in order.
type Exceptions []Exception

// FirstDefect returns the text of the first that is a defect, or "".
func (all Exceptions) FirstDefect() string {
	if i := slices.IndexFunc(all, Exception.IsDefect); i >= 0 {
		return all[i].Text
	}
	return ""
}

// RaisedBehind returns the exception of Python that an error answer passes on, or the zero value. It leaves out those that exist
// to be passed on.
func (all Exceptions) RaisedBehind(answer string) Exception {
	for _, e := range all {
		if e.Python && !strings.Contains(e.Text, "ValidationError") && !strings.Contains(e.Text, "ToolError") && e.isQuotedIn(answer) {
			return e
		}
	}
	return Exception{}
}

// DefectBehind returns the defect that the text of an error answer passes on, or "". The log decides if it has the exception,
// and otherwise the answer's words do.
func (all Exceptions) DefectBehind(answer string) string {
	for _, e := range all {
		if e.IsDefect() && e.isQuotedIn(answer) {
			return e.Text
		}
	}
	meant := slices.ContainsFunc(all, func(e Exception) bool { return e.Raised && e.isQuotedIn(answer) })
	if !meant && (SoundsLikeDefect(answer) || wrappedPythonWords().MatchString(answer)) {
		return answer
	}
	return ""
}
