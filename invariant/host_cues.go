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
	cueLimit       // it gives a timeout in prose, which may be one that ran out or only a setting
	cueSetting     // it gives a timeout as a field, which is most often a setting
	cueUnread      // it is a column for errors, whose cell could not be made out
	cueSuccess
	cueOver // it says that the call has ended, which most often means well
	cueCut  // it says that a text was shortened
)

var cueWords = map[cue]string{
	cueFailure: "error errors errored exception traceback fail fails failed failure timeout timed aborted cancelled canceled " +
		"unsuccessful unsuccessfully err fatal panic oops",
	cueDoubt: "not t never false cannot may might whether unknown unclear uncertain unconfirmed", // t ends "didn't" and its like
	cueTrouble: "no nothing without unable unavailable unreachable unresponsive unanswered unexpected invalid malformed missing " +
		"denied refused rejected declined blocked forbidden unauthorized closed disconnected offline lost gone down dead broken broke " +
		"died killed crashed exited ended stopped terminated interrupted abandoned dropped reset hang hung silent busy slow late " +
		"expired exceeded deadline limit eof epipe econnreset econnrefused internal fault problem trouble issue " +
		"wrong bad sorry gave again retry",
	cueLimit:   "timelimit",
	cueSetting: "timesetting",
	cueUnread:  unreadHeading,
	cueSuccess: "ok okay success successful successfully succeeded",
	cueOver:    "done completed",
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
var noOutput = lazy.Regexp(`\b(with )?(no|without) (output|content|text)\b|` +
	`\b(no (results?|matches|items|records|data)|nothing) (w(as|ere) )?found\b|\bno (results|matches)\b`)

const duration = `\d[\d.,]*[ -]?(ms|s|secs?|(milli)?seconds?|m|mins?|minutes?)\b`

// phrase is a wording, with the cue that stands for it.
type phrase struct {
	pattern func() *regexp.Regexp
	means   string
}

func meaning(word string, patterns ...string) phrase {
	return phrase{lazy.Regexp(strings.Join(patterns, "|")), " " + word + " "}
}

// phrases are respelt before cues are looked for, since their single words would mislead. The order matters.
var phrases = []phrase{
	meaning("timesetting",
		`\b\w*timeout\w*[\\"']*(\s*=|["']\s*:)\s*[\\"']*(`+duration+`|\d[\d.]*)`,
		`<timeout\w*>[\d.]+</\w+>`),
	meaning("", // other settings
		`\btimeout: (default|disabled|off)\b`,
		`\bon_?error\b|\bretr(y|ies) on (error|failure|timeout)s?\b`),
	meaning("", // a timeout that did not run out
		`\btimeout (was )?(not|never) (exceeded|reached|hit)\b`,
		`\bno timeout (was )?(exceeded|reached|hit|occurred)\b`,
		`\b(without|never|not) (exceed|hit|reach)\w* (the|a|its) timeout\b`),
	meaning("timeoutexpired",
		`\btimeout(:| of)? (\(?`+duration+`\)? )?(was |has |has been )?(exceeded|expired|reached|hit|occurred)\b`,
		`\b(exceeded|hit|reached|due to|because of) (the |an? |its )?(`+duration+` )?timeout\b`),
	meaning("timelimit",
		`\b\w*timeout((_| \()?(ms|s|secs?|seconds)\)?)?( of| is| was| limit)?( set to)?[ :(]+(`+duration+`|\d[\d.]*|none\b)`,
		duration+` timeout\b`,
		`\b(no|default|without( a)?|(within|before|under)( the| its| a)?) timeout\b`),
	meaning("", // a remark that would fit any result
		`\b(may|might|can) (contain|include) \w+`,
		`\byou may (continue|proceed)\b`,
		`\bno further \w+|\bnothing (more|to report)\b`),
	meaning("ok",
		`\b(no|0|not an?|without|without any|without output or) (errors?|exceptions?|failures?|problems?|issues?)\b`,
		`\berror-free\b`),
	meaning("failed",
		`\b(ok|success|successful|succeeded)`+isSetTo+`(false|no|0)\b`,
		`\bwent wrong\b|[❌✗✘]`),
	meaning("unsuccessful",
		`\b(did|could|was|has) ?(not|n['’]t) (be )?(succeed|work|complete|completed|run|executed?)\b`,
		`(\bnot|n['’]t) (successful|ok)\b`,
		`\b(unable to|could not|couldn['’]t) (call|process|get|reach|finish|run|complete|execute)\b`,
		`\b(reported|encountered|hit|had|was) an? (problem|issue)\b`,
		`\b(tool|call|request|server) (is |was |has )?(\w+ly )?(unavailable|rejected|refused|denied|crashed)\b`,
		`\b(invalid|malformed) (tool )?(response|result|output)\b|\bconnection (closed|lost|reset|refused)\b`,
		`\b(http|status|status_?code|code)\W{1,3}[45]\d\d\b|\bexit.?(code|status)\W{1,3}[1-9]`,
		`\b(fehler|fehlgeschlagen|erreur|errore|erro|fout)\b|échec|błąd|ошибка|错误|錯誤|失败|失敗|エラー|오류|실패`),
	{noOutput, " "},
	meaning("problem", `\btoo long\b|\blonger than\b|-32\d\d\d\b`),
	meaning("", // a standing instruction
		`(^|[.!?]\s)(if|any|ignore|treat) [^.!?\n]*[.!?]`,
		`(^|[.!?;>\n])\s*(do not|don['’]t|never)( \w+){1,3}`),
}

// respelt returns a plain text in which each cue means what it seems to.
func respelt(text string) string {
	text = replacePhrases(text, textStyles)
	text = noneOf().ReplaceAllString(text, "nothing")
	return replacePhrases(withoutEmptyFields(withoutQuietHeadings(text)), phrases)
}

// noneOf begins a reason, and is not an empty field's value.
var noneOf = lazy.Regexp(`\bnone of\b`)

// textStyles are the marks of Markdown, HTML and XML that may stand between a name and its value.
var textStyles = []phrase{
	{lazy.Regexp(`\*\*|</?(b|i|em|strong|code|span)>|<!\[cdata\[|\]\]>`), ""},
	{lazy.Regexp("[*`]"), " "},
	{lazy.Regexp(`</?(ul|ol|li|p|div)>`), "\n"},
}

func replacePhrases(text string, list []phrase) string {
	for _, p := range list {
		text = p.pattern().ReplaceAllString(text, p.means)
	}
	return text
}

// cueOf returns the kind of a word, and its spelling in a cueSet. Names such as TypeError and isError all count as "error",
// and those such as TimeoutExpired as "timeout".
func cueOf(word string) (cue, string) {
	if strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception") {
		return cueFailure, "error"
	}
	for _, stem := range []string{"timeout", "timedout", "failed", "failure"} {
		if strings.Contains(word, stem) {
			return cueFailure, stem
		}
	}
	return cues[word], word
}

// openingWords is how many words at the start of a text may be its verdict, as in "Tool error:".
const openingWords = 3

// openingCues returns the cues among the first words of a plain text.
func openingCues(text string) cueSet {
	set, count := cueSet{}, 0
	for word := range wordsOf(respelt(ends(text))) {
		set.add(word)
		count++
		if count == openingWords {
			break
		}
	}
	return set
}

// namesMedia finds the words with which an agent says that it has left out a part that is not text.
var namesMedia = lazy.Regexp(`(?i)image|picture|audio|sound|video|media|binary|blob|file|attachment|resource|content|text only|only text`)

// cueSet is the cues that a text holds.
type cueSet map[string]cue

// cuesIn returns the cues of a plain text.
func cuesIn(text string) cueSet {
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

// isOnlyTimeout reports whether a plain text gives a timeout and nothing else that it could be the setting of.
func isOnlyTimeout(text string, call *modelCall) bool {
	text = ends(text)
	if emptyOutput().MatchString(text) {
		return false
	}
	found := false
	for word := range wordsOf(respelt(text)) {
		switch {
		case cues[word] == cueLimit, cues[word] == cueSetting:
			found = true
		case !slices.Contains(wrapperWords, word) && !slices.Contains(callWords, word) && !strings.EqualFold(word, call.Tool):
			return false
		}
	}
	return found
}

var (
	callWords   = strings.Fields("the mcp server call request read execution operation")
	emptyOutput = lazy.Regexp(`[:=]\s*(` + emptyWord + `|` + emptyText + `|\[\]|\{\})`)
)

// namesGivingUp reports whether a text says that its writer stopped waiting.
func namesGivingUp(text string) bool {
	text = ends(plain(text))
	return namesTimeout(text) || givingUp().MatchString(text)
}

var givingUp = lazy.Regexp(`abort|too (long|slow|late)|longer than|in time|within|gave up|no (answer|reply|response)|` +
	`(not|n['’]t) (answer|reply|respond)|stopped waiting`)
