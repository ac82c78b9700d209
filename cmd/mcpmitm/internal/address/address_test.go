package address

import (
	"strings"
	"testing"
)

func TestListenLoopback(t *testing.T) {
	for addr, want := range map[string]string{
		"0": "", ":0": "", "localhost:0": "", "127.0.0.1:0": "",
		"0.0.0.0:0": "not a loopback address", "[::]:0": "not a loopback address", "nine": "write PORT", "127.0.0.1": "write PORT",
	} {
		listener, err := ListenLoopback(addr)
		if err == nil {
			defer listener.Close()
		}
		if want == "" && (err != nil || !strings.HasPrefix(listener.Addr().String(), "127.0.0.1:")) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", addr, err, want)
		}
	}
}
