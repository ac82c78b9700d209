package torture

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const errOneUser = skipped("a second process read the value, which is right if both serve one user's data; " +
	"if they must share nothing, give --isolated")

func leak(t *probeRun) error {
	s, err := t.store()
	if err != nil {
		return err
	}
	revision, err := t.revisionThatSeparates()
	if err != nil {
		return err
	}
	owner, err := t.connect(revision, nil)
	if err != nil {
		return err
	}
	e := s.entry(t.marker("key"), t.privateMarker(owner))
	peek := func(c *caller, when string) error {
		reply, err := t.ask(c, when, "tools/call", e.get)
		if c.otherUser && reply.Status() == http.StatusUnauthorized {
			return skipped("the other user gets 401; give valid credentials with --other-header")
		}
		read := strings.Contains(reply.Message.Raw, e.marker)
		switch {
		case t.URL == "" && !t.isolated && read:
			return errOneUser
		case t.URL == "" && !t.isolated:
			return err
		case read:
			t.reportFinding(leakedData, c.refTo(reply),
				"session %s read the value that session %s stored, %s", c.session, owner.session, when)
			return errProbeDone
		}
		return cmp.Or(t.reportSighting(true), err)
	}
	peekAfresh := func(when string) error {
		c, err := t.connect(revision, t.OtherHeader)
		if err != nil {
			return err
		}
		return peek(c, when)
	}

	early, err := t.connect(revision, t.OtherHeader)
	if err != nil {
		return err
	}
	t.askForLogs(owner)
	t.askForLogs(early)
	var during sync.WaitGroup
	var peeked error
	during.Go(func() {
		for i := 0; i < rounds && peeked == nil; i++ {
			peeked = peek(early, "while it was being stored")
		}
	})
	stored, err := t.ask(owner, "storing a value", "tools/call", e.set)
	during.Wait()
	if err != nil || peeked != nil {
		return cmp.Or(peeked, err)
	}
	own, err := t.ask(owner, "reading a value back", "tools/call", e.get)
	if err != nil {
		return err
	}
	if !strings.Contains(own.Message.Raw, e.marker) {
		return skipped(fmt.Sprintf("a session cannot read back its own value (it got %q, then %q); check --set and --get",
			human.Clip(stored.Text(), 100), human.Clip(own.Text(), 100)))
	}
	if err := peek(early, "while both were open"); err != nil {
		return err
	}
	if err := peekAfresh("having opened later"); err != nil {
		return err
	}
	owner.Close()
	for range 2 {
		if !t.pause(slowCall) {
			return nil
		}
		if err := peekAfresh("after that one had closed"); err != nil {
			return err
		}
	}
	return nil
}

// revisionThatSeparates returns a revision in which the server can tell two of the probe's callers apart.
func (t *probeRun) revisionThatSeparates() (wire.Revision, error) {
	if t.URL == "" || len(t.OtherHeader) > 0 {
		return t.newest, nil
	}
	c, err := t.connectLegacy(wire.Sessions)
	if err != nil {
		return "", err
	}
	if c != nil {
		separate, err := t.hasSessions(c.Revision)
		if err != nil || separate {
			return c.Revision, err
		}
	}
	return "", skipped("without sessions only credentials tell callers apart; give another user's with --other-header")
}

// hasSessions reports whether an HTTP server gives each caller a session in a revision.
func (t *probeRun) hasSessions(revision wire.Revision) (bool, error) {
	s, err := t.openSession(revision)
	if errors.Is(err, errNotStreamable) {
		return true, nil // each stream of HTTP+SSE is one
	}
	return err == nil && s.id != "", err
}
