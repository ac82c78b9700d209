package procgroup

import (
	"io"
	"os/exec"
)

// echoUntilSignalled traps QUIT only so that it leaves no core file.
const echoUntilSignalled = `trap exit QUIT; while read _; do echo; done`

// Witness tells whether a signal was sent to this process alone or to its whole process group, which the signal itself
// does not say. It keeps a shell in the group, and only a signal to the group ends that shell.
type Witness struct {
	shell *exec.Cmd // nil on a system without one
	in    io.Writer
	out   io.Reader
}

// StartWitness begins to watch this process's group. The caller must close the result.
func StartWitness() *Witness {
	w := &Witness{}
	w.start()
	return w
}

func (w *Witness) start() {
	shell := exec.Command("/bin/sh", "-c", echoUntilSignalled, "mcpmitm-witness")
	shell.Env = []string{}
	in, inErr := shell.StdinPipe()
	out, outErr := shell.StdoutPipe()
	if inErr != nil || outErr != nil {
		return
	}
	if err := shell.Start(); err == nil {
		*w = Witness{shell, in, out}
	}
}

// GroupWasSignalled reports whether the group got a signal since the last call. Without a shell to ask, it says yes.
func (w *Witness) GroupWasSignalled() bool {
	if w.shell == nil {
		return true
	}
	_, _ = io.WriteString(w.in, "\n") // if this fails, so does the read
	if _, err := w.out.Read(make([]byte, 1)); err == nil {
		return false
	}
	w.Close()
	w.start()
	return true
}

// Close ends the shell.
func (w *Witness) Close() {
	if w.shell != nil {
		_ = w.shell.Process.Kill()
		_ = w.shell.Wait()
		w.shell = nil
	}
}
