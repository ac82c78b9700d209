package crash

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestPanicLine(t *testing.T) {
	for line, want := range map[string]bool{
		"panic: runtime error: index out of range":    true,
		"fatal error: concurrent map writes":          true,
		"thread 'main' (7) panicked at src/main.rs:2": true,
		"Traceback (most recent call last):":          false,
		"the server said panic: later":                false,
	} {
		if got := PanicLine([]string{"starting", line}); (got == line) != want || !want && got != "" {
			t.Errorf("%q gives %q", line, got)
		}
	}
}

func TestBySignal(t *testing.T) {
	for exit, want := range map[wire.Exit]bool{{Code: 137, Signal: "SIGKILL"}: true, {Code: 139}: true, {Code: 130}: false, {Code: 1}: false} {
		if BySignal(exit) != want {
			t.Errorf("%+v: want %v", exit, want)
		}
	}
}

func TestHasStackTrace(t *testing.T) {
	for text, want := range map[string]bool{
		"Traceback (most recent call last):\n  File x": true,
		"goroutine 7 [running]:":                       true,
		"TypeError: x\n    at run (/app/a.js:3:9)":     true,
		"Oops\n\tat a.B.run(B.java:12)":                true,
		"Oops\n   at B.Run() in B.cs:line 12":          true,
		"the meeting is\nat 10:30":                     false,
	} {
		if HasStackTrace(wire.Quote(text)) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
