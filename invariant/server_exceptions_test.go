package invariant

import (
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestADefectIsToldFromARefusal(t *testing.T) {
	plain := func(source, exception string) string {
		return "Traceback (most recent call last):\n  File \"f.py\", line 1, in run\n    raise await tool()\n" +
			"  File \"s.py\", line 9, in stats\n    " + source + "\n    ~~^^\n" + exception + "\n"
	}
	boxed := func(source, exception string) string {
		return "   ╭─── Traceback (most recent call last) ───╮\n   │ ❱ 23 │   " + source + " │\n   │   24 │   raise Other │\n" +
			"   ╰─────────╯\n   " + exception + "  \n"
	}
	const handling = "\n   During handling of the above exception, another exception\n   occurred:\n\n"
	const causing = "\nThe above exception was the direct cause of the following exception:\n\n"
	for name, c := range map[string]struct{ stderr, answer, logged, behind string }{
		"python": {plain("2/days", "ZeroDivisionError: division by zero"), "Error: division by zero",
			"ZeroDivisionError: division by zero", "ZeroDivisionError: division by zero"},
		"rich, masked": {boxed("users[name]", "KeyError: 'b'"), "Error calling tool 'a'", "KeyError: 'b'", ""},
		"wrapped": {plain("a[0]", "KeyError: 0") + causing + plain("raise ToolError(e)", "ToolError: Error executing tool a: 0"), "",
			"KeyError: 0", ""},
		"bare assert": {plain("assert n", "AssertionError"), "", "AssertionError", ""},
		"node": {"failed: TypeError: Cannot read properties of null (reading 'x')\n    at run (a.js:3:9)", "failed",
			"failed: TypeError: Cannot read properties of null (reading 'x')", ""},
		"go":         {"panic recovered: boom\ngoroutine 7 [running]:\nmain.run()", "", "panic recovered: boom", ""},
		"a database": {plain("db.execute(q)", "sqlite3.OperationalError: no such table: a"), "", "sqlite3.OperationalError: no such table: a", ""},
		"arithmetic": {plain("log(n)", "ValueError: math domain error"), "", "ValueError: math domain error", ""},
		"json log":   {`{"msg":"failed","exc_info":` + wire.Quote(plain("a[0]", "KeyError: 0")) + "}", "", "KeyError: 0", ""},
		"java":       {"java.lang.ArithmeticException: / by zero\n\tat a.B.c(B.java:3)", "", "java.lang.ArithmeticException: / by zero", ""},
		".net":       {"fail: Server[1]\n      System.DivideByZeroException: No.\n         at A.B()", "", "System.DivideByZeroException: No.", ""},
		"ruby":       {"a.rb:3:in 'run': divided by 0 (ZeroDivisionError)", "", "a.rb:3:in 'run': divided by 0 (ZeroDivisionError)", ""},
		"php":        {"Uncaught DivisionByZeroError: Division by zero", "", "Uncaught DivisionByZeroError: Division by zero", ""},

		"silent python":   {"", "Error executing tool a: 'b'", "", "Error executing tool a: 'b'"},
		"silent node":     {"", "a.trim is not a function", "", "a.trim is not a function"},
		"silent go":       {"", "runtime error: index out of range [1]", "", "runtime error: index out of range [1]"},
		"a calculator":    {"", "division by zero", "", ""},
		"a checked name":  {"", "walnut is not a function", "", ""},
		"raised":          {stderr: plain("raise KeyError(name)", "KeyError: 'b'"), answer: "Error executing tool a: 'b'"},
		"raised in a box": {stderr: boxed("if n < 1: raise IndexError(", "IndexError: n is too low"), answer: "n is too low"},
		"handled":         {stderr: boxed("users[name]", "KeyError: 'b'") + handling + boxed("raise ValueError(", "ValueError: no such user")},
		"validation":      {stderr: plain("validate(x)", "pydantic_core.ValidationError: 1 validation error for a\ndays\n  Input should be")},
		"missing file":    {stderr: plain("open(path)", "FileNotFoundError: [Errno 2] No such file or directory: 'a'")},
		"not a number":    {stderr: plain("int(s)", "ValueError: invalid literal for int() with base 10: 'a'")},
		"assert in words": {stderr: plain(`assert n, "n is needed"`, "AssertionError: n is needed")},
		"thrown in node":  {stderr: "TypeError: name must be a string\n    at run (a.js:3:9)", answer: "name must be a string"},
	} {
		found := Exceptions(strings.Split(c.stderr, "\n"))
		if found.FirstDefect() != c.logged || found.DefectBehind(c.answer) != c.behind {
			t.Errorf("%s: %+v gives %q and %q", name, found, found.FirstDefect(), found.DefectBehind(c.answer))
		}
	}
}
