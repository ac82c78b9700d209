package invariant

import (
	"cmp"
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

// violation is one occurrence of a broken rule.
type violation struct {
	check    *Check
	revision wire.Revision
	place
	cause    string        // tells findings of one check apart, as the name of a tool does
	severity wire.Severity // if not the check's own
	basis    wire.Basis    // if not the check's own
	spec     headings      // if this cause has its rule under another heading than the check's
	origin   *wire.Place
	said     string // the peer's own words, such as the line of stderr that tells
	hint     string // what to try for this cause, if not the check's own hint
	fatal    bool   // this time it kept the connection from working, though its check is not Fatal
}

// gravity is the severity that the violation has in its revision.
func (v violation) gravity() wire.Severity { return cmp.Or(v.severity, v.check.severityIn(v.revision)) }

func (v violation) finding(side wire.Side, session, format string, args ...any) wire.Finding {
	found := v.check.Finding(side, session, v.seq, human.Printable(human.Clip(fmt.Sprintf(format, args...), maxMessage)))
	found.Severity = v.gravity()
	found.Basis = cmp.Or(v.basis, v.check.basisIn(v.revision))
	found.Link = v.link()
	found.Origin = v.origin
	found.Said = human.Printable(human.Clip(strings.TrimSpace(v.said), maxMessage))
	found.Hint = cmp.Or(human.Printable(v.hint), found.Hint)
	found.Excerpt = strings.ToValidUTF8(human.Clip(strings.TrimRight(v.raw, "\r\n"), maxExcerpt), "\ufffd")
	return found
}

// A check reports through the message if that is what is wrong, and otherwise through the peer. Each of these functions
// returns false, and does nothing, if the check does not apply in the revision.

// report reports the message's sender. The checks that come later hold back, so that one mistake is one finding.
func (m *message) report(check *Check, format string, args ...any) bool {
	return m.reportViolation(violation{check: check}, format, args...)
}

// reportCause is report for a check that has a finding for each cause.
func (m *message) reportCause(check *Check, cause, format string, args ...any) bool {
	return m.reportViolation(violation{check: check, cause: cause}, format, args...)
}

// reportIn is report where the message's own revision is not the one to judge by.
func (m *message) reportIn(check *Check, revision wire.Revision, format string, args ...any) bool {
	return m.reportViolation(violation{check: check, revision: revision}, format, args...)
}

func (m *message) reportViolation(v violation, format string, args ...any) bool {
	v.revision = cmp.Or(v.revision, m.revision)
	v.place = m.place()
	if m.protestsAtOwnBatch() {
		v.severity = wire.Advice
		format += ", in reaction to a batch from torture"
	}
	if m.protestsAtDamage() {
		v.severity = wire.Advice
		format += ", in reaction to a message that the gauntlet damaged"
	}
	applies := m.peer.reportViolation(v, format, args...)
	m.reported = m.reported || applies
	return applies
}

// reportAt reports the peer for something at another event than its current message.
func (p *peer) reportAt(check *Check, revision wire.Revision, at place, format string, args ...any) bool {
	return p.reportViolation(violation{check: check, revision: revision, place: at}, format, args...)
}

func (p *peer) reportViolation(v violation, format string, args ...any) bool {
	if !v.check.applies(v.revision) {
		return false
	}
	if p.isProvoked() {
		v.severity = wire.Advice
		format += ", in reaction to an illegal message from fuzz"
	}
	if p.ours {
		p.noteOwnViolation(v)
	} else {
		findings := &p.session.checker.findings
		findings.count(v, p.side, p.session.name, format, args...)
		p.session.story.noteViolation(v, p.side, findings.allow, format, args...)
	}
	return true
}

type tallyKey struct {
	check  *Check
	side   wire.Side
	advice bool // counted apart, so that it cannot use up the room for findings
}

// tally is the findings of one check against one side.
type tally struct {
	causes   []string
	findings []*wire.Finding
}

// findings counts violations by cause, across sessions.
type findings struct {
	allow    []string
	tallies  map[tallyKey]*tally
	shown    []*wire.Finding
	fresh    []wire.Finding
	silenced int

	advice      []*wire.Finding
	freshAdvice []wire.Finding
}

// count makes a finding of a violation, or adds it to the count of an earlier one with the same cause.
func (f *findings) count(v violation, side wire.Side, session, format string, args ...any) {
	key := tallyKey{v.check, side, v.gravity() == wire.Advice}
	t := f.tallies[key]
	if t == nil {
		t = &tally{}
		f.tallies[key] = t
	}
	severity := v.gravity()
	cause := human.Clip(v.cause, maxName) + string(severity)
	if i := slices.Index(t.causes, cause); i >= 0 {
		t.findings[i].Count++
		return
	}
	if len(t.causes) == maxCauses {
		t.findings[maxCauses-1].Count++
		return
	}
	found := v.finding(side, session, format, args...)
	t.causes = append(t.causes, cause)
	t.findings = append(t.findings, &found)
	if Allowed(f.allow, found.ID) {
		f.silenced++
		return
	}
	if severity == wire.Advice {
		f.advice = append(f.advice, &found)
		f.freshAdvice = append(f.freshAdvice, found)
		return
	}
	f.shown = append(f.shown, &found)
	f.fresh = append(f.fresh, found)
}

// decidedTwice lists the checks that traffic decides, but of which a recording may also hold a command's verdict.
var decidedTwice = []string{"torture.crash", "session.ended-not-404", "session.left-open", "sse.event-repeated", "sse.broadcast"}

// hasInSession reports whether a finding of the check against the server was first seen in a session.
func (f *findings) hasInSession(check *Check, session string) bool {
	t := f.tallies[tallyKey{check: check, side: wire.Server}]
	return t != nil && slices.ContainsFunc(t.findings, func(found *wire.Finding) bool { return found.Session == session })
}

// adopt counts a finding that a command made against the server. Findings with the same message have the same cause.
func (f *findings) adopt(made *wire.Finding) {
	if made == nil {
		return
	}
	check := lookup(made.ID)
	if check == nil || slices.Contains(decidedTwice, made.ID) && f.hasInSession(check, made.Session) {
		return
	}
	v := violation{
		check: check, revision: check.latestRevision(), place: place{made.Seq, made.Excerpt}, cause: made.Message, origin: made.Origin,
		said: made.Said,
	}
	if made.Severity == wire.Error || made.Severity == wire.Advice {
		v.severity = made.Severity
	}
	f.count(v, wire.Server, made.Session, "%s", made.Message)
}

// takeFresh returns the findings that were first seen since it was last called.
func (f *findings) takeFresh() []wire.Finding {
	fresh := f.fresh
	f.fresh = nil
	return fresh
}

func copyOf(kept []*wire.Finding) []wire.Finding {
	all := make([]wire.Finding, len(kept))
	for i, f := range kept {
		all[i] = *f
	}
	return all
}
