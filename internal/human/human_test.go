package human

import (
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for got, want := range map[string]string{
		Printable("a\x1b[2J\u202eé\xff\u0085\n"): `a\x1b[2J\u202eé\xff\u0085\n`,
		Clip("aéz", 2): "a…",
		DidYouMean("dealy", []string{"drop", "delay"}): `; did you mean "delay"?`,
		DidYouMean("node", []string{"demo", "show"}):   "",
		ShellJoin("a=b", "", "it's", "a$(b)c"):         `a=b '' 'it'\''s' 'a$(b)c'`,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for text, want := range map[string]time.Duration{"1.5": 1500 * time.Millisecond, "20ms": 20 * time.Millisecond, "0": 0, "-1s": -1, "": -1, "soon": -1} {
		if got, err := ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("ParseDuration(%q) = %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]int64{"70000": 70000, "64KiB": 65536, "1.5 mb": 1500000, "0": 0, "NaN": 0, "MiB": 0} {
		if got, err := ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("ParseSize(%q) = %v, %v", text, got, err)
		}
	}
}
