package torture

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	leakedResponse = "leak.cross-session-response"
	leakedData     = "leak.cross-session-data"
)

// marker returns harmless text that the seed and the label alone determine.
func (r *Runner) marker(label ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, r.proxy.Invocation.Seed, label))
	return fmt.Sprintf("mcpmitm%x", sum[:8])
}

// privateMarkers watches all that a probe's callers are sent, for the markers that only one of them knows.
type privateMarkers struct {
	mu     sync.Mutex
	owners map[string]*caller
	// The first sighting of each kind. They are kept apart, since only a result can come from a store that is meant to be shared.
	inResponse, elsewhere *sighting
}

// sighting is one caller's marker in a message to another.
type sighting struct {
	owner, receiver *caller
	message         wire.Message
}

// privateMarker returns a marker that no other caller may get to see.
func (t *probeRun) privateMarker(owner *caller) string {
	p, marker := &t.private, t.marker("private", owner.session)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.owners == nil {
		p.owners = map[string]*caller{}
	}
	p.owners[marker] = owner
	return marker
}

func (p *privateMarkers) watch(receiver *caller, m *wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := &p.elsewhere
	if m.Kind == wire.Response {
		first = &p.inResponse
	}
	if *first != nil || len(p.owners) == 0 {
		return
	}
	said := strings.ToLower(m.Raw) // a marker has no capitals, but a server may give it some
	for marker, owner := range p.owners {
		if *first == nil && owner != receiver && strings.Contains(said, marker) {
			*first = &sighting{owner, receiver, *m}
		}
	}
}

// reportSighting reports a private marker that has reached another caller, and then returns errProbeDone. One in a response
// counts only if the server can tell the callers apart.
func (t *probeRun) reportSighting(separate bool) error {
	t.private.mu.Lock()
	seen := t.private.elsewhere
	if seen == nil && separate {
		seen = t.private.inResponse
	}
	t.private.mu.Unlock()
	if seen == nil {
		return nil
	}
	id := leakedData
	if seen.message.Method == "notifications/progress" {
		id = leakedResponse
	}
	t.reportFinding(id, callRef{session: seen.receiver.session, answer: seen.message.Raw},
		"text that only session %s had sent reached session %s, in %s",
		seen.owner.session, seen.receiver.session, cmp.Or(seen.message.Method, "a response"))
	return errProbeDone
}

// askForLogs turns on all of a server's logs, which may quote what a caller sent.
func (t *probeRun) askForLogs(c *caller) {
	if c.Offers("logging") && has(c.Revision, wire.Handshake) {
		t.call(c, "logging/setLevel", `{"level":"debug"}`) // a server that refuses may log all the same
	}
}
