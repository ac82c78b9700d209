package human

import "testing"

func TestShellPasteLeavesATerminalNothingToActOn(t *testing.T) {
	got := ShellPaste("plain", "", "it's\n", "a\tb c", "\x1b\xff")
	want := `plain '' 'it'\''s` + "\n" + `' a"$(printf '\011')"'b c' "$(printf '\033')""$(printf '\377')"`
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPowerShellWords(t *testing.T) {
	for word, want := range map[string]string{
		"plain": "plain", `C:\a\b.json`: `C:\a\b.json`, "--seq=6": "--seq=6", "-o": "-o",
		"": "''", "--": "'--'", "-a.b": "'-a.b'", "a,b": "'a,b'", "@a": "'@a'", "{server}": "'{server}'", "$a b": "'$a b'",
		"it's ‘so’": "'it''s ‘‘so’’'", "a\n": `"a$([char]0xa)"`, "\x1b$`\"”": "\"$([char]0x1b)`$```\"`”\"",
	} {
		if got := powerShellWord(word); got != want {
			t.Errorf("%q is written %s, want %s", word, got, want)
		}
	}
}
