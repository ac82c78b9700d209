package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The checks by which each part reports the same kinds of failure.
var (
	crashes = []string{"server.exited", "server.not-started", "torture.crash", "fuzz.crash", "gauntlet.crashed"}
	hangs   = []string{"server.unresponsive", "torture.hang", "fuzz.hang", "gauntlet.hung", "rpc.unanswered"}
)

// harms ranks the checks by what their findings cost a user, the worst first. Those of no row come last.
var harms = [][]string{
	{"fuzz.command-ran", "leak.cross-session-*", "sse.wrong-stream"},
	{"session.hijacked", "auth.*-accepted", "http.origin-accepted"},
	slices.Concat(crashes, []string{"connect.*", "tool.list-failed"}),
	{"torture.lost-update", "torture.wrong-answer"},
	hangs,
}

// cause is one finding, and the parts that made it.
type cause struct {
	wire.Finding
	parts []string // the first made this Finding
}

// causes gathers the findings of all parts, with one entry for what several found.
type causes struct {
	tools []string // the names that the server lists
	all   []*cause
	// overlap is the crash or hang of a server that cannot take plain calls at once. Every later burst of calls shows it again.
	overlap *cause
}

// add takes a part's findings, and the checks that plain calls at once set off in it. The part has told its own findings apart,
// so they are joined only as showings of the overlap, or of a failure on cancelling.
func (cs *causes) add(part string, findings []wire.Finding, byOverlap ...string) {
	for _, same := range []func(a, b wire.Finding) bool{sameWords, cs.sameSubject} {
		var unmatched []wire.Finding
		for _, f := range findings {
			i := slices.IndexFunc(cs.all, func(c *cause) bool { return !slices.Contains(c.parts, part) && same(c.Finding, f) })
			if i < 0 {
				unmatched = append(unmatched, f)
			} else {
				cs.all[i].join(part, f)
			}
		}
		findings = unmatched
	}
	for _, f := range findings {
		inBurst := len(byOverlap) > 0 || severalCalls().MatchString(f.Message)
		if cs.overlap != nil && inBurst && sameFailure(cs.overlap.Finding, f) {
			cs.overlap.join(part, f)
			continue
		}
		if i := slices.IndexFunc(cs.all, func(c *cause) bool { return sameFailureOnCancelling(c.Finding, f) }); i >= 0 {
			cs.all[i].join(part, f)
			continue
		}
		c := &cause{f, []string{part}}
		cs.all = append(cs.all, c)
		if cs.overlap == nil && slices.Contains(byOverlap, f.ID) && stopsServer(f) {
			cs.overlap = c
		}
	}
}

// join keeps the earlier finding, whose traffic is the plainer, unless the later one is more severe.
func (c *cause) join(part string, f wire.Finding) {
	count := max(c.Count, 1) + max(f.Count, 1)
	switch {
	case slices.Contains(c.parts, part):
	case c.Severity != wire.Error && f.Severity == wire.Error:
		c.Finding = f
		c.parts = slices.Insert(c.parts, 0, part)
	default:
		c.parts = append(c.parts, part)
	}
	c.Count = count
}

var (
	numbers      = lazy.Regexp(`\b(0x[0-9a-f]+|s?\d+)\b`)
	severalCalls = lazy.Regexp(`^\d+ calls of `)                              // as fuzz begins what no single call shows
	cancelling   = lazy.Regexp(`^[a-z ]*calls? [a-z ]*(cancelled|abandoned)`) // as torture begins what follows a cancellation
	methods      = lazy.Regexp(`\b(initialize|ping|[a-z]+(/[a-zA-Z_]+)+)\b`)
)

// underFault begins what the gauntlet adds to the message of a check.
const underFault = ", under "

// withoutOccasion returns a finding's message without the fault or the call in which the gauntlet or fuzz saw it.
func withoutOccasion(f wire.Finding) string {
	message, _, _ := strings.Cut(f.Message, underFault)
	message, _, _ = strings.Cut(message, " (in a call of ")
	return message
}

// lastWords returns what a server said as it failed.
func lastWords(f wire.Finding) string {
	_, quoted, _ := strings.Cut(f.Message, "its last stderr: ")
	quoted, _, _ = strings.Cut(quoted, "; also ")
	return withoutNumbers(cmp.Or(f.Said, quoted))
}

func withoutNumbers(text string) string { return numbers().ReplaceAllString(text, "") }

// sameWords reports whether two findings differ only in ids and counts.
func sameWords(a, b wire.Finding) bool {
	if bothIn(crashes, a, b) && lastWords(a) != "" {
		return lastWords(a) == lastWords(b)
	}
	sameMessage := withoutNumbers(withoutOccasion(a)) == withoutNumbers(withoutOccasion(b))
	return a.ID == b.ID && a.Side == b.Side && sameMessage && lastWords(a) == lastWords(b)
}

// sameFailure reports whether both findings are hangs, or both crashes with the same last words.
func sameFailure(a, b wire.Finding) bool {
	return bothIn(hangs, a, b) || bothIn(crashes, a, b) && lastWords(a) == lastWords(b)
}

// sameFailureOnCancelling reports whether two findings are one crash or hang, which every probe that cancels calls runs into.
func sameFailureOnCancelling(a, b wire.Finding) bool {
	return sameFailure(a, b) && cancelling().MatchString(a.Message) && cancelling().MatchString(b.Message)
}

func stopsServer(f wire.Finding) bool {
	return slices.Contains(crashes, f.ID) || slices.Contains(hangs, f.ID)
}

// sameSubject reports whether one check fired on the same tools and methods. That does not prove one cause of a crash or a hang,
// and advice has many causes for one tool.
func (cs *causes) sameSubject(a, b wire.Finding) bool {
	if a.ID != b.ID || a.Side != b.Side || a.Severity == wire.Advice || stopsServer(a) {
		return false
	}
	return slices.Equal(cs.subject(a), cs.subject(b))
}

func bothIn(checks []string, a, b wire.Finding) bool {
	return slices.Contains(checks, a.ID) && slices.Contains(checks, b.ID)
}

// subject returns the tools that a finding names, or else the methods.
func (cs *causes) subject(f wire.Finding) []string {
	message, _, _ := strings.Cut(f.Message, underFault)
	words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` "'(),:;`, r) })
	named := slices.DeleteFunc(words, func(word string) bool { return !slices.Contains(cs.tools, word) })
	if len(named) == 0 {
		named = methods().FindAllString(message, -1)
	}
	slices.Sort(named)
	return slices.Compact(named)
}

// withoutLeakSymptoms is given the checks that several callers with the same ids set off. Another caller's responses are bound to
// break the rules of ids and progress too, so those findings are only named in that of the leak.
func withoutLeakSymptoms(findings []wire.Finding, setOff []string) []wire.Finding {
	const leak = "leak.cross-session-response"
	i := slices.IndexFunc(findings, func(f wire.Finding) bool { return f.ID == leak })
	symptoms := slices.DeleteFunc(slices.Clone(setOff), func(id string) bool { return !glob.MatchAny(leakSymptoms, id) })
	if i < 0 || !slices.Contains(setOff, leak) || len(symptoms) == 0 {
		return findings
	}
	findings[i].Message += "; that also set off " + strings.Join(symptoms, ", ")
	return slices.DeleteFunc(findings, func(f wire.Finding) bool { return slices.Contains(symptoms, f.ID) })
}

var leakSymptoms = []string{"rpc.*-response", "progress.*"}

// covers reports whether a finding says what a piece of advice does, as when the reaction to an illegal message was also that to
// a legal one.
func (cs *causes) covers(advice wire.Finding) bool {
	return slices.ContainsFunc(cs.all, func(c *cause) bool {
		return c.ID == advice.ID && slices.Equal(cs.subject(c.Finding), cs.subject(advice))
	})
}

// ranked returns the findings in the order in which to mend them.
func (cs *causes) ranked() []wire.Finding {
	severities := []wire.Severity{wire.Error, wire.Warning, wire.Advice}
	bases := []wire.Basis{wire.Must, wire.Should, wire.Practice}
	slices.SortStableFunc(cs.all, func(a, b *cause) int {
		return cmp.Or(
			slices.Index(severities, a.Severity)-slices.Index(severities, b.Severity),
			harm(a.ID)-harm(b.ID),
			slices.Index(bases, a.Basis)-slices.Index(bases, b.Basis),
		)
	})
	var findings []wire.Finding
	for _, c := range cs.all {
		f := c.Finding
		if len(c.parts) > 1 && f.Severity != wire.Advice {
			f.Message += " (also found by " + strings.Join(c.parts[1:], ", ") + ")"
		}
		findings = append(findings, f)
	}
	return findings
}

func harm(id string) int {
	if i := slices.IndexFunc(harms, func(globs []string) bool { return glob.MatchAny(globs, id) }); i >= 0 {
		return i
	}
	return len(harms)
}
