package torture

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/driver"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// store is the params of the calls that --set and --get name, with {key} and {marker} still in them.
type store struct{ set, get string }

// entry is one marker in a store, with the params that write it and read it back.
type entry struct{ marker, set, get string }

func (r *Runner) store() (store, error) {
	s := store{
		set: r.toolParams(r.Set, "session_set", `{"key":"{key}","value":"{marker}"}`),
		get: r.toolParams(r.Get, "session_get", `{"key":"{key}"}`),
	}
	switch {
	case s.set == "" || s.get == "":
		return s, skipped("the server has no session_set and session_get; name its tools with --set and --get")
	case !strings.Contains(s.set, "{marker}") || strings.Contains(s.get, "{marker}"):
		return s, skipped("the marker cannot be followed; put {marker} in the arguments of --set, and not in those of --get")
	}
	return s, nil
}

func (s store) entry(key, marker string) entry {
	fill := strings.NewReplacer("{key}", key, "{marker}", marker).Replace
	return entry{marker, fill(s.set), fill(s.get)}
}

func writes(t *probeRun) error {
	s, err := t.store()
	if err != nil {
		return err
	}
	if t.Concurrency < 2 {
		return skipped("it takes two writes at once; raise --concurrency")
	}
	c, err := t.connect(t.newest, nil)
	if err != nil {
		return err
	}
	// A store may hold only its last value, or its last few. It must first keep as many in turn as will come at once.
	if err := t.keepsInTurn(c, t.newEntries(s, "in turn")); err != nil {
		return err
	}
	when := fmt.Sprintf("with %d writes at once", t.Concurrency)
	raced := false
	for round := 0; t.hasRound(round); round++ {
		entries, replies := t.newEntries(s, round), make([]driver.Reply, t.Concurrency)
		t.inParallel(len(entries), func(i int) { replies[i] = t.call(c, "tools/call", entries[i].set) })
		if err := t.judge(c, when, replies...); err != nil {
			return err
		}
		var stored []entry
		for i, reply := range replies {
			if reply.OK() {
				stored = append(stored, entries[i])
			}
		}
		raced = raced || len(stored) > 1
		lost, last, err := t.awaitEntries(c, stored)
		if err != nil {
			return err
		}
		if len(lost) == 0 {
			continue
		}
		// A store that has filled up meanwhile, or shows only its first page, loses these again. One with a race does not.
		if err := t.keepsInTurn(c, lost); err != nil {
			return err
		}
		t.reportFinding("torture.lost-update", c.refTo(last),
			"%d concurrent calls of %s succeeded, but only %d of their values can be read back; made in turn, all are kept",
			len(stored), toolOf(s.set), len(stored)-len(lost))
		return nil
	}
	if !raced {
		return errOneAtATime
	}
	return nil
}

func (t *probeRun) newEntries(s store, round any) []entry {
	entries := make([]entry, t.Concurrency)
	for i := range entries {
		entries[i] = s.entry(t.marker("key", round, i), t.marker("write", round, i))
	}
	return entries
}

// keepsInTurn writes entries one at a time, and skips the probe unless all can then be read.
func (t *probeRun) keepsInTurn(c *caller, entries []entry) error {
	for _, e := range entries {
		reply, err := t.ask(c, "with no other call in flight", "tools/call", e.set)
		if err != nil {
			return err
		}
		if !reply.OK() {
			return skipped(fmt.Sprintf("a write on its own failed with %q; check --set", human.Clip(reply.Text(), 100)))
		}
	}
	lost, _, err := t.awaitEntries(c, entries)
	if err != nil || len(lost) == 0 {
		return err
	}
	return skipped(fmt.Sprintf("even of values written in turn, only %d of %d can be read back; "+
		"name a store that keeps them all with --set and --get, or lower --concurrency", len(entries)-len(lost), len(entries)))
}

// awaitEntries returns the entries that cannot be read back, and the last answer that lacked one. A store that is only late,
// as a replica is, gets the grace period to catch up.
func (t *probeRun) awaitEntries(c *caller, entries []entry) (lost []entry, last driver.Reply, err error) {
	lost = slices.Clone(entries)
	for try := 0; ; try++ {
		replies := map[string]driver.Reply{} // by params, since one read may show every entry
		for _, e := range lost {
			if _, asked := replies[e.get]; asked {
				continue
			}
			replies[e.get], err = t.ask(c, "reading a value back", "tools/call", e.get)
			if err != nil {
				return nil, last, err
			}
		}
		lost = slices.DeleteFunc(lost, func(e entry) bool {
			return replies[e.get].OK() && strings.Contains(replies[e.get].Message.Result, e.marker)
		})
		if len(lost) == 0 {
			return nil, last, nil
		}
		last = replies[lost[0].get]
		if try == retries {
			return lost, last, nil
		}
		if !t.pause(t.Grace / retries) {
			return nil, last, t.ctx.Err()
		}
	}
}
