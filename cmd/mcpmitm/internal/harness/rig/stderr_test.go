//go:build unix

package rig

import (
	"testing"
	"time"

	"github.com/mcpmitm/mcpmitm/proxy"
)

// slowTerminal holds up the reader of stderr, as a busy machine does.
type slowTerminal struct{}

func (slowTerminal) Write(p []byte) (int, error) {
	time.Sleep(50 * time.Millisecond)
	return len(p), nil
}

func TestAnExceptionThatWasLoggedBeforeAnAnswerIsKnownWithIt(t *testing.T) {
	const logs = `printf 'Traceback (most recent call last):\n  File "s.py", line 3, in f\n    return 1/n\nZeroDivisionError: by zero\n' >&2`
	for name, script := range map[string]string{
		"a quiet server":         logs + "; echo {}; cat",
		"one that keeps logging": logs + "; echo {}; yes $(printf %01000d 0) >&2",
	} {
		r, err := Start(proxy.Options{
			Target: proxy.Target{Command: []string{"sh", "-c", script}, Stderr: slowTerminal{}}, Grace: time.Hour,
		})
		if err != nil {
			t.Fatal(err)
		}
		client, err := r.Dial(nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Read(); err != nil {
			t.Error(err)
		}
		if logged := r.Exceptions(Mark{}); logged.FirstDefect() == "" {
			t.Errorf("%s: %+v", name, logged)
		}
		client.Kill()
		r.Close()
	}
}
