package frozen

import (
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// The list of the Go API holds the numbers that a Message.Kind can have. This holds what each of them means.
func TestMessageKinds(t *testing.T) {
	t.Parallel()
	found := facts{}
	var packet mutate.Packet
	for range 8 {
		found.add("%d %s", packet.Message.Kind, packet.Message.Kind.String())
		packet.Message.Kind++
	}
	found.requireList(t, "message-kinds.txt")
}
