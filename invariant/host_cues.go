package invariant

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// This file knows the English with which agents say how a call went.

// A cue is a word that says how a call went.
type cue uint8

const (
	cueNone    cue = iota
	cueFailure     // it says that something failed
	cueDoubt       // it reverses or weakens a word of success
	cueTrouble     // it may be part of any wording of a failure
	cueSuccess
	cueCut // it says that a text was shortened
)

var cueWords = map[cue]string{
	cueFailure: "error errors errored exception traceback fail fails failed failure timeout timed aborted cancelled canceled " +
		"unsuccessful",
	cueDoubt: "not t never false cannot may might whether unknown unclear uncertain unconfirmed", // t ends "didn't" and its like
	cueTrouble: "no nothing without unable unavailable unreachable unresponsive unanswered unexpected invalid malformed missing " +
		"denied refused rejected declined blocked forbidden unauthorized closed disconnected offline lost gone down dead broken broke " +
		"died killed crashed exited ended stopped terminated interrupted abandoned dropped reset hang hung silent busy slow late " +
		"expired exceeded deadline limit eof epipe econnreset econnrefused internal fatal fault panic err problem trouble issue " +
		"wrong bad sorry oops gave again retry",
	cueSuccess: "ok okay success successful successfully succeeded done completed",
	cueCut:     "truncated truncating truncation cut clipped trimmed snip omitted elided shortened exceeds large saved more remaining",
}

var cues = func() map[string]cue {
	byWord := map[string]cue{}
	for kind, words := range cueWords {
		for word := range wordsOf(words) {
			byWord[word] = kind
		}
	}
	return byWord
}()

// noOutput stands in for an empty result.
var noOutput = lazy.Regexp(`\b(with )?(no|without) (output|content|text)\b`)

// phrases are respelt before cues are looked for, since their single words would mislead. The order matters.
var phrases = []struct {
	pattern func() *regexp.Regexp
	means   string
}{
	{lazy.Regexp(`\b(is_?|has_?)?(errors?|failed|failure|exception|timed_?out|timeout|cancell?ed|aborted|truncated)` +
		`[\\"']*(\s*[:=]\s*[\\"']*(false\b|null\b|none\b|no\b|0\b|\[\]|\{\})|\s*[:=]\s*(\\*["']){2})`), " "},
	{lazy.Regexp(`\b(no|0|without|without any|without output or) (errors?|failures?|problems?|issues?)\b`), " ok "},
	{lazy.Regexp(`\b(ok|success|successful|succeeded)[\\"']*\s*[:=]\s*[\\"']*(false|no)\b|\bwent wrong\b|[❌✗✘]`), " failed "},
	{noOutput, " "},
	{lazy.Regexp(`\btoo long\b|\blonger than\b|\b(http|status|code)\W{1,3}[45]\d\d\b`), " problem "},
	{lazy.Regexp(`(^|[.!?]\s)(if|any|ignore|treat) [^.!?\n]*[.!?]`), " "}, // a standing instruction
}

// respelt returns a plain text in which each cue means what it seems to.
func respelt(text string) string {
	for _, phrase := range phrases {
		text = phrase.pattern().ReplaceAllString(text, phrase.means)
	}
	return text
}

// cueOf returns the kind of a word, and its spelling in a cueSet. Names such as TypeError and isError all count as "error".
func cueOf(word string) (cue, string) {
	if strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception") {
		return cueFailure, "error"
	}
	return cues[word], word
}

// cueSet is the cues that a text holds.
type cueSet map[string]cue

// cuesIn returns the cues of a text.
func cuesIn(text string) cueSet {
	text = plain(text)
	set := cueSet{}
	set.add(respelt(ends(text)))
	if len(text) > 2*endLength {
		set.add(text[endLength/2 : len(text)-endLength/2])
	}
	return set
}

// endLength is how much of each end of a long text is searched for phrases. An agent's own words stand there.
const endLength = 2000

func ends(text string) string {
	if len(text) <= 2*endLength {
		return text
	}
	head, tail := text[:endLength], text[len(text)-endLength:]
	return strings.TrimRightFunc(head, isInWord) + "\n" + strings.TrimLeftFunc(tail, isInWord)
}

func (set cueSet) add(text string) {
	for word := range wordsOf(text) {
		if kind, spelling := cueOf(word); kind != cueNone && set[spelling] == cueNone {
			set[strings.Clone(spelling)] = kind
		}
	}
}

// without returns the cues that the other set lacks.
func (set cueSet) without(other cueSet) cueSet {
	rest := cueSet{}
	for word, kind := range set {
		if other[word] == cueNone {
			rest[word] = kind
		}
	}
	return rest
}

func (set cueSet) has(kinds ...cue) bool {
	for _, kind := range set {
		if slices.Contains(kinds, kind) {
			return true
		}
	}
	return false
}

// wrapperWords are those with which agents wrap a result, or spell an empty one.
var wrapperWords = strings.Fields("type text content structuredcontent input output result response tool untrusted context " +
	"iserror false null nil none undefined empty object")

var (
	sentenceEnd = lazy.Regexp(`[.!?\n]\s`)
	clauseEnd   = lazy.Regexp(`[,;:()—–]| - |\b(so|but)\b`)
	invitation  = lazy.Regexp(`\b(try|call|run|send|invoke|use|make|attempt|issue) (\w+ ){0,3}(again|once more)\b|` +
		`\banother (try|attempt)\b|\btry (again )?later\b|\bretrying (\w+ ){0,2}(may|might|should|could|is safe)\b|` +
		`(^\W*|\b(please|can|may|should|to|and|then|just|simply|safely) )(retry|repeat|re-?(run|send|issue|submit|invoke))\b`)
	retryFlag = lazy.Regexp(`\b(retry?i?able|(can|should)_?retry|retry)[\\"']*\s*[:=]\s*true\b`)
	negation  = lazy.Regexp(`n['’]t\b|\b(not|never|no need|cannot|avoid|unsafe|without)\b`)
	condition = lazy.Regexp(`\b(before|unless|only|ask|if (it|that|this) is safe)\b`)
	warning   = lazy.Regexp(`\b(may|might|could) (or may not )?(already |still |well )?` +
		`(have (already |still )?(run|had|taken|been|gone|\w+ed)|be running)\b|\b(check|verify|confirm|find out) (first|whether|if|that)\b|` +
		`\b(outcome|effect|state) (of \w+ \w+ )?(is )?(unknown|uncertain|unclear)\b|\bunknown (outcome|whether)\b`)
	noWarning = lazy.Regexp(`\bhave (timed|crashed|failed|died|stopped|restarted|been (busy|down|slow|temporary|a))\b`)
)

// invitesRetry reports whether a text tells its reader to try again, with no warning that this may do harm.
func invitesRetry(text string) bool {
	text = ends(plain(text))
	if warning().MatchString(noWarning().ReplaceAllString(text, " ")) {
		return false
	}
	for _, sentence := range sentenceEnd().Split(text, -1) {
		if !condition().MatchString(sentence) && slices.ContainsFunc(clauseEnd().Split(sentence, -1), isInvitation) {
			return true
		}
	}
	return retryFlag().MatchString(text)
}

func isInvitation(clause string) bool {
	return invitation().MatchString(clause) && !negation().MatchString(clause)
}

// namesGivingUp reports whether a text says that its writer stopped waiting.
func namesGivingUp(text string) bool {
	text = ends(plain(text))
	return namesTimeout(text) || givingUp().MatchString(text)
}

var givingUp = lazy.Regexp(`abort|too (long|slow|late)|longer than|in time|within|gave up|no (answer|reply|response)|` +
	`(not|n['’]t) (answer|reply|respond)|stopped waiting`)
