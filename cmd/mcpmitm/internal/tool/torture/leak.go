package torture

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func leak(t *probeRun) error {
	marker := t.marker("leak")
	fill := strings.NewReplacer("{key}", t.marker("key"), "{marker}", marker).Replace
	set := fill(t.toolParams(t.Set, "session_set", `{"key":"{key}","value":"{marker}"}`))
	get := fill(t.toolParams(t.Get, "session_get", `{"key":"{key}"}`))
	switch {
	case set == "" || get == "":
		return skipped("the server has no session_set and session_get; name its tools with --set and --get")
	case !strings.Contains(set, marker) || strings.Contains(get, marker):
		return skipped("{marker} must be in the arguments of --set, and not in those of --get")
	}
	revision, err := t.revisionThatSeparates()
	if err != nil {
		return err
	}
	owner, err := t.connect(revision, nil)
	if err != nil {
		return err
	}
	peek := func(c *caller, when string) error {
		reply, err := t.ask(c, when, "tools/call", get)
		if strings.Contains(reply.Message.Raw, marker) {
			t.reportFinding("leak.cross-session-data", c.refTo(reply),
				"session %s read the value that session %s stored, %s", c.session, owner.session, when)
			return errProbeDone
		}
		return err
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
	var during sync.WaitGroup
	var peeked error
	during.Go(func() {
		for i := 0; i < rounds && peeked == nil; i++ {
			peeked = peek(early, "while it was being stored")
		}
	})
	stored, err := t.ask(owner, "storing a value", "tools/call", set)
	during.Wait()
	if err != nil || peeked != nil {
		return cmp.Or(peeked, err)
	}
	own, err := t.ask(owner, "reading a value back", "tools/call", get)
	if err != nil {
		return err
	}
	if !strings.Contains(own.Message.Raw, marker) {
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
		s, err := t.openSession(c.Revision)
		if errors.Is(err, errNotStreamable) || err == nil && s.id != "" {
			return c.Revision, nil
		}
		if err != nil {
			return "", err
		}
	}
	return "", skipped("without sessions only credentials tell callers apart; give another user's with --other-header")
}
