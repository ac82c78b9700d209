package loopback

import "testing"

func TestIsHost(t *testing.T) {
	for host, want := range map[string]bool{"localhost": true, "127.0.0.2": true, "::1": true, "localhost.evil.example": false, "": false} {
		if IsHost(host) != want {
			t.Errorf("IsHost(%q) is not %v", host, want)
		}
	}
}
