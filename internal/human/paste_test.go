package human

import "testing"

func TestShellPasteLeavesATerminalNothingToActOn(t *testing.T) {
	got := ShellPaste("plain", "", "it's\n", "a\tb c", "\x1b\xff")
	want := `plain '' 'it'\''s` + "\n" + `' a"$(printf '\011')"'b c' "$(printf '\033')""$(printf '\377')"`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
