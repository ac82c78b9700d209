package stage

import (
	"os/exec"
	"strings"
	"unicode"

	"golang.org/x/sys/windows"
)

// shieldFromKeys keeps the console's Ctrl-C from the client, whose end would be taken for a verdict.
func shieldFromKeys(cmd *exec.Cmd) { cmd.SysProcAttr.CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP }

// script returns a batch file for a command whose words are paths or plain names.
func script(command []string) (extension, text string) {
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = `"` + strings.ReplaceAll(asciiPath(word), "%", "%%") + `"`
	}
	return ".cmd", "@" + strings.Join(words, " ") + "\r\n"
}

// asciiPath returns the short name of a path such as C:\Users\José, since cmd.exe does not read a script as UTF-8.
func asciiPath(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII }) {
		return path
	}
	short := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetShortPathName(windows.StringToUTF16Ptr(path), &short[0], uint32(len(short))); err != nil {
		return path
	}
	return windows.UTF16ToString(short)
}
