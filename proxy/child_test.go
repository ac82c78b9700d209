//go:build unix

package proxy

import (
	"io"
	"os"
	"testing"
	"time"
)

// The silence that is allowed here is over before each read begins, as it is for a proxy that the machine holds up.
func TestLastWordsAreReadHoweverLate(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close() // as if a daemon had it
	if _, err := io.WriteString(w, "last words"); err != nil {
		t.Fatal(err)
	}
	out := &output{File: r}
	out.expectEnd(time.Nanosecond)
	if got, _ := io.ReadAll(out); string(got) != "last words" {
		t.Errorf("got %q", got)
	}
}
