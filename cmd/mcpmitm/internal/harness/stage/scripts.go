package stage

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// writeServer writes {server}, and returns its path. The script holds all that it needs, since a client may give it no environment.
func writeServer(dir string, command ...string) (string, error) {
	extension, text := script(command)
	path := filepath.Join(dir, "server"+extension)
	return path, writeExecutable(path, text)
}

// writeBrowser writes $BROWSER. It returns at once, as a real one does, because a client may listen for the redirect only afterwards.
func writeBrowser(path, self string) error {
	return writeExecutable(path, "#!/bin/sh\n"+human.ShellJoin(self, BrowserCommand)+` "$1" >/dev/null &`+"\n")
}

func writeExecutable(path, text string) error {
	// A child forked for another run would inherit the open file, and a file open for writing cannot be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), 0o700)
}
