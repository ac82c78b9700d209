package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxCauses  = 20 // findings for one check and side; further causes are counted under the last
	maxExcerpt = 300
	maxMessage = 500
	maxName    = 200 // of any name or id that is kept or shown
)

// place is where a finding points.
type place struct {
	seq int64
	raw string // the offending message, or its start
}

// kept returns a place that holds on to no message.
func (p place) kept() place { return place{p.seq, human.Clip(p.raw, maxExcerpt)} }

// charge is one breach of a rule.
type charge struct {
	check    *Check
	against  *peer
	revision wire.Revision
	place
	cause    string        // tells findings of one check apart, as the name of a tool does
	severity wire.Severity // if not the check's own
	origin   *wire.Place
}

type tallyKey struct {
	check *Check
	side  wire.Side
}

// tally is the findings of one check against one side.
type tally struct {
	causes   []string
	findings []*wire.Finding
}

// findings counts charges by cause, across sessions.
type findings struct {
	allow    []string
	tallies  map[tallyKey]*tally
	shown    []*wire.Finding
	fresh    []wire.Finding
	silenced int
}

// report counts a charge. It returns false if the check does not apply in the charge's revision.
func (f *findings) report(ch charge, format string, args ...any) bool {
	if !ch.check.applies(ch.revision) {
		return false
	}
	if ch.against.own {
		return true
	}
	key := tallyKey{ch.check, ch.against.side}
	t := f.tallies[key]
	if t == nil {
		t = &tally{}
		f.tallies[key] = t
	}
	if ch.severity == "" {
		ch.severity = ch.check.severityIn(ch.revision)
	}
	cause := human.Clip(ch.cause, maxName) + string(ch.severity)
	if i := slices.Index(t.causes, cause); i >= 0 {
		t.findings[i].Count++
		return true
	}
	if len(t.causes) == maxCauses {
		t.findings[maxCauses-1].Count++
		return true
	}
	found := ch.check.Finding(key.side, ch.against.session.name, ch.seq, human.Printable(human.Clip(fmt.Sprintf(format, args...), maxMessage)))
	found.Severity, found.Link, found.Origin = ch.severity, ch.check.linkIn(ch.revision), ch.origin
	found.Excerpt = strings.ToValidUTF8(human.Clip(strings.TrimRight(ch.raw, "\r\n"), maxExcerpt), "\ufffd")
	t.causes, t.findings = append(t.causes, cause), append(t.findings, &found)
	if Allowed(f.allow, found.ID) {
		f.silenced++
	} else {
		f.shown, f.fresh = append(f.shown, &found), append(f.fresh, found)
	}
	return true
}

// adopt counts a finding that a command made. Its message tells its cause.
func (f *findings) adopt(made *wire.Finding) {
	if made == nil {
		return
	}
	check := lookup(made.ID)
	if check == nil {
		return
	}
	ch := charge{
		check: check, against: &peer{side: wire.Server, session: &session{name: made.Session}}, revision: check.latestRevision(),
		place: place{made.Seq, made.Excerpt}, cause: made.Message, origin: made.Origin,
	}
	if made.Severity == wire.Error {
		ch.severity = wire.Error
	}
	f.report(ch, "%s", made.Message)
}

// takeFresh returns the findings that were first seen since it was last called.
func (f *findings) takeFresh() []wire.Finding {
	fresh := f.fresh
	f.fresh = nil
	return fresh
}
