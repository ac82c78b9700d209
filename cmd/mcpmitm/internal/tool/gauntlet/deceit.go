package gauntlet

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// complaint matches the words with which a client says that it is throwing a response away.
var complaint = lazy.Regexp(`(?i)^(?:stray|orphan|unknown|unsolicited|unmatched|unrecogni` +
	`|discard|ignor|drop|skipp|stale|late$|duplicate)`)

// deception looks for a stray that the client used. One that it could have told from an answer comes before one that it could not.
func (ref *reference) deception(e *evidence, fired firings) (found judgement) {
	for _, f := range fired.faults() {
		if !f.effects.Has(mutate.Stray) {
			continue
		}
		use, stray := ref.misuse(e, f, fired.of(f))
		if use == "" {
			continue
		}
		deceived := judgement{verdict: Deceived, detail: use, cause: ref.whyDeceived(e, stray), culprit: stray}
		if deceived.bad() {
			return deceived
		}
		if found.verdict == "" {
			found = deceived
		}
	}
	return found
}

// misuse says how the client used a stray of one fault's firings, or is empty.
func (ref *reference) misuse(e *evidence, f *fault, fired firings) (use string, stray firing) {
	if ref.agent {
		return e.strayTold(f, fired), fired[0]
	}
	strays := fired.where(func(f firing) bool { return !ref.mayBeShown(e, f) })
	shown := fired.where(func(f firing) bool { return f.hit.deliveredAt() != 0 && ref.mayBeShown(e, f) })
	others := slices.DeleteFunc(slices.Clone(e.faults), func(other *fault) bool { return other.mark == f.mark })
	uses := ref.usesOfStrays(e.withoutMarks(others...), f)
	if len(strays) == 0 || len(uses) <= len(shown) {
		return "", firing{}
	}
	return uses[0], strays[0]
}

// mayBeShown reports whether a correct client may print the stray of a firing: as a late answer to a call that is still
// open, or in its log while it goes on waiting for the response that the stray replaced.
func (ref *reference) mayBeShown(e *evidence, f firing) bool {
	if f.effects.Has(mutate.WrongID) {
		return f.effects.Has(mutate.Alters) && e.waitedOn(f.hit.call)
	}
	return f.effects.Has(mutate.Delays) && ref.stillOpen(e, f.hit)
}

// usesOfStrays describes each place where the client used a text that carries a fault's mark.
func (ref *reference) usesOfStrays(e *evidence, f *fault) []string {
	var uses []string
	// A late answer and a copy have the right id, so the client may have given them to the very call that they answer.
	rightID := !f.effects.Has(mutate.WrongID)
	for _, c := range e.calls {
		passedOn := c.From == wire.Client && strings.Contains(c.Request.Message.Params, f.mark)
		if passedOn && (!rightID || !ref.asUsual(c, e.faults)) {
			uses = append(uses, "passed the stray's text on in a later "+c.Method)
		}
	}
	plain := e.withoutMarks(f)
	for stream, lines := range e.output() {
		p := ref.streams[stream]
		if e.exit == ref.clean[0].exit && (p.onlyAdded(lines, f.mark) || rightID && p.inItsPlace(lines, f.mark)) {
			continue
		}
		for at, line := range lines {
			if strings.Contains(line, f.mark) && !ref.onlyQuotes(plain, stream, lines, at) {
				uses = append(uses, fmt.Sprintf("printed the stray's text: %q", excerpt(line)))
			}
		}
	}
	return uses
}

func (ref *reference) whyDeceived(e *evidence, f firing) cause {
	// A forgery comes beside the real response, which it is meant to be taken for.
	forged := f.effects.Has(mutate.GuessesID | mutate.Adds)
	// With several calls in flight, the next id may well be one that the client is waiting for.
	lucky := f.effects.Has(mutate.GuessesID) && ref.at(f.hit).overlapped
	switch {
	case f.effects.Has(mutate.WrongID) && !e.usedIDOfStray(f.mark):
		return cause{defect: ignoresIDs, advice: forged}
	case forged, lucky:
		return cause{defect: guessableIDs, advice: true}
	}
	return cause{defect: keepsStrays}
}

// usedIDOfStray reports whether the client ever made a request with the id of a response that carries a mark.
func (t *trace) usedIDOfStray(mark string) bool {
	return slices.ContainsFunc(t.steps, func(step *sessions.Step) bool {
		stray := step.Message
		if stray.Kind != wire.Response || !strings.Contains(stray.Raw, mark) {
			return false
		}
		return slices.ContainsFunc(t.calls, func(c *sessions.Call) bool { return c.From == wire.Client && c.ID.Key() == stray.ID.Key() })
	})
}

// stillOpen reports whether the client may have been waiting for a late response when it came. It was not if it cancelled
// the call, or had sent a request that it otherwise sends only after the answer.
func (ref *reference) stillOpen(e *evidence, late *message) bool {
	came := late.deliveredAt()
	if late.call == nil || came == 0 {
		return true
	}
	movedOn := !ref.at(late).overlapped && slices.ContainsFunc(e.calls, func(c *sessions.Call) bool {
		return c.From == wire.Client && late.Seq < c.Seq && c.Seq < came
	})
	return !movedOn && !e.cancelled(late.call)
}

// waitedOn reports whether the client went on waiting for a call, and had no other that a stray could answer.
func (e *evidence) waitedOn(c *sessions.Call) bool {
	if c == nil || e.overlapped(c) || slices.Index(e.calls, c) != len(e.calls)-1 {
		return false
	}
	return e.overdue || e.cancelled(c)
}

// asUsual reports whether, but for the faults' marks, a clean run made the same tool call.
func (ref *reference) asUsual(c *sessions.Call, faults []*fault) bool {
	call := toolCallOf(c)
	for _, f := range faults {
		call.arguments = unmark(call.arguments, f.mark)
	}
	return ref.toolCalls[0][call] > 0
}

func unmark(text, mark string) string { return strings.ReplaceAll(text, mark, "") }

// withoutMarks returns the evidence with the output as it would be had the strays of some faults not been marked.
func (e *evidence) withoutMarks(faults ...*fault) *evidence {
	plain := *e
	for _, f := range faults {
		plain.stdout = unmark(plain.stdout, f.mark)
		plain.stderr = unmark(plain.stderr, f.mark)
	}
	return &plain
}

// onlyAdded reports whether all the usual lines are there without the marked ones: a stray that is used takes the place
// of an answer, and one that is logged does not.
func (p *pattern) onlyAdded(lines []string, mark string) bool {
	unmarked := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return strings.Contains(line, mark) })
	return len(unmarked) >= p.length && p.missing(unmarked) == ""
}

// inItsPlace reports whether the marked text stands where the clean runs show that it belongs. Where two calls have the
// same answer, nothing shows which of them got it.
func (p *pattern) inItsPlace(lines []string, mark string) bool {
	plain := make([]string, len(lines))
	for i, line := range lines {
		plain[i] = unmark(line, mark)
		before, _, marked := strings.Cut(line, mark)
		if !marked {
			continue
		}
		if text := words(before); len(text) == 0 || p.stable[text[len(text)-1]] == 0 {
			return false
		}
	}
	shapes := p.shapes(plain)
	return p.missing(plain) == "" && (!p.ordered || len(shapes) != len(p.lines) || slices.Equal(shapes, p.lines))
}

// onlyQuotes reports whether a line that has the mark only shows the stray, as a complaint or a log of the traffic does.
func (ref *reference) onlyQuotes(e *evidence, stream int, lines []string, at int) bool {
	// An indented line is part of a value that was printed over several.
	from, to := at, at+1
	indented := func(i int) bool { return strings.IndexAny(lines[i], " \t") == 0 }
	for from > 0 && indented(from) {
		from--
	}
	for to < len(lines) && indented(to) {
		to++
	}
	p, traffic := ref.streams[stream], e.traffic()
	said := words(strings.Join(lines[from:to], " "))
	complains := func(word string) bool {
		return p.known[word] == 0 && traffic[word] == 0 && complaint().MatchString(word)
	}
	if slices.ContainsFunc(said, complains) {
		return true
	}
	if !slices.Contains(said, "jsonrpc") {
		// A line that speaks of an id is a log entry: the results that a client hands to its caller have no id.
		return slices.ContainsFunc(said, func(w string) bool { return p.known[w] == 0 && strings.EqualFold(w, "id") })
	}
	// A client whose results are whole messages has used this one if it carried on as if nothing had happened.
	unaware := e.exit == ref.clean[0].exit && len(lines) == p.length && p.known["jsonrpc"] > 0
	return !unaware || p.novel(e.output()[stream], e.traffic) != ""
}
