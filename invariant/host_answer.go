package invariant

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// This file reads the two things that are compared: what an agent was delivered, and what it told its model.

const (
	maxParts       = 64   // of one result; later ones are not judged
	maxAnswerWords = 2048 // distinct words that are kept of one result
	maxQuote       = 140
)

// answer is what an agent was delivered for a call. The zero value stands for no answer.
type answer struct {
	seq      int64
	call     *sessions.Call // nil if it answered none
	key      uint64         // as in modelCall
	revision wire.Revision

	failed  bool // it is an error, or a result with isError
	refusal bool // it is an error
	unclear bool // it is broken, or only says that a task has begun, so the agent may make anything of it
	masked  bool
	parts   []part
	joined  wordBag  // of its texts with nothing between them, if it has several
	media   []string // the types of its parts that are not text
	size    int      // of the text of its parts
	cues    cueSet
	invites bool // its own words invite a retry
	quote   string

	hasMoreParts bool  // than are compared
	passedOn     bool  // the model has been told it
	usedAsResult bool  // and as the success that it is
	cancellation place // the client's, which came after it
}

// part is a piece of a result that can be put in words.
type part struct {
	kind  partKind
	words wordBag
	quote string
}

type partKind string

const (
	partText       partKind = "text"
	partResource   partKind = "embedded resource"
	partLink       partKind = "resource link"
	partStructured partKind = "structuredContent"
)

// quote puts the start of a text on one line. It escapes nothing, since the text is often JSON.
func quote(text string) string {
	return "“" + strings.Join(strings.Fields(human.Clip(strings.TrimSpace(text), maxQuote)), " ") + "”"
}

// use returns the model's call that the answer is to, or nil.
func (ans *answer) use() *sessions.ToolUse {
	if ans.call == nil {
		return nil
	}
	return ans.call.Use
}

// noteDelivered keeps a response that the agent got, if it is for a tool or for no request at all.
func (a *agent) noteDelivered(step *sessions.Step, m *wire.Message) {
	call := step.Answers
	if call == nil && step.Call != nil && (step.Call.ID.Key() == m.ID.Key() || m.Kind != wire.Response) {
		call = step.Call // a late answer, a second one, or one that is broken
	}
	if len(a.waiting) == 0 || call != nil && call.Use == nil && call.Method != "tools/call" {
		return
	}
	ans := &answer{seq: step.Seq, call: call, masked: strings.Contains(m.Raw, redacted)}
	said := strings.ReplaceAll(m.Result, `"isError"`, "") + " " + m.Error // to pass the mark on is to tell of a failure
	said = decoded(said)
	ans.cues = cuesIn(plain(said))
	ans.cues.add(plain(ends(said))) // in another layout, a field such as "timeout" may not be known for one
	ans.revision = a.revisionOf(call)
	result, failure, final := outcomeIn(m, call)
	if dig(m.Result, "resultType") == `"input_required"` {
		return // the call is not over
	}
	if failure != "" {
		ans.failed, ans.refusal = true, true
		ans.addPart(partText, text(dig(failure, "message")), maxAnswerWords)
	} else {
		ans.readResult(result)
	}
	ans.unclear = !final || m.Kind != wire.Response || m.JSONRPC != `"2.0"` || m.Result != "" && m.Error != ""
	if use := ans.use(); use != nil {
		ans.unclear = ans.unclear || failure == "" && !a.isValidResult(result, use.Tool, ans.revision)
		a.replaceUnclear(ans)
	}
	a.answers = appendBounded(a.answers, ans, maxAnswers)
}

// replaceUnclear forgets what was said of a task before its latest answer.
func (a *agent) replaceUnclear(latest *answer) {
	if strings.HasPrefix(latest.call.Method, "tasks/") {
		a.answers = slices.DeleteFunc(a.answers, func(ans *answer) bool { return ans.unclear && ans.use() == latest.use() })
	}
}

// outcomeIn returns the tool's result or error that a response holds, and whether it holds the outcome of a call at all.
func outcomeIn(m *wire.Message, call *sessions.Call) (result, failure string, final bool) {
	switch {
	case isSet(m.Error):
		return "", m.Error, true
	case call != nil && call.Method == "tasks/get":
		result, failure = dig(m.Result, "result"), dig(m.Result, "error")
		return result, failure, isSet(result) || isSet(failure)
	}
	isTask := dig(m.Result, "resultType") == `"task"` || isSet(dig(m.Result, "task"))
	return m.Result, "", !isTask && (call == nil || call.Method == "tools/call" || call.Method == "tasks/result")
}

// isValidResult reports whether an agent has no ground to refuse a result.
func (a *agent) isValidResult(result, name string, revision wire.Revision) bool {
	shape := shapesOf(revision, "tools/call").Result
	if !isObject(result) || shape != nil && shape.Check(result) != nil {
		return false
	}
	t := a.tools.definition(name)
	if t == nil || t.output.raw == "" || dig(result, "isError") == "true" {
		return true
	}
	structured := dig(result, "structuredContent")
	return structured != "" && t.output.refuses(structured, revision) == nil
}

func (ans *answer) readResult(result string) {
	fields := members(nil).read(result)
	ans.failed = fields.get("isError") == "true"
	blocks := members(nil).read(fields.get("content"))
	ans.hasMoreParts = len(blocks) > maxParts
	blocks = blocks[:min(len(blocks), maxParts)]
	limit := maxAnswerWords / (len(blocks) + 1)
	var texts []string
	for _, element := range blocks {
		block := members(nil).read(element.value)
		audience := dig(block.get("annotations"), "audience")
		resource := members(nil).read(block.get("resource"))
		switch kind := block.text("type"); {
		case isArray(audience) && !isEmpty(audience) && !strings.Contains(audience, `"assistant"`): // it is for the user alone
		case kind == "text":
			texts = append(texts, block.text("text"))
			ans.addPart(partText, block.text("text"), limit)
		case kind == "resource_link":
			ans.addPart(partLink, block.text("uri"), limit)
		case resource.get("text") != "":
			ans.addPart(partResource, resource.text("text"), limit)
		default:
			ans.media = append(ans.media, short(cmp.Or(block.text("mimeType"), resource.text("mimeType"), kind)))
		}
	}
	if len(texts) > 1 {
		ans.joined.add(plain(strings.Join(texts, "")), limit)
	}
	if structured := fields.get("structuredContent"); isSet(structured) {
		ans.addPart(partStructured, structured, limit)
	}
	ans.quote = cmp.Or(ans.quote, quote(fields.get("content")))
}

func (ans *answer) addPart(kind partKind, content string, limit int) {
	p := part{kind: kind, quote: quote(content)}
	if wire.Scan(content, nil) == nil {
		p.words.addJSON(strings.TrimSpace(content), limit, 0)
	} else {
		p.words.add(plain(content), limit)
	}
	ans.quote = cmp.Or(ans.quote, p.quote)
	ans.size += len(content)
	ans.invites = ans.invites || ans.failed && invitesRetry(decoded(content))
	if p.words.total > 0 {
		ans.parts = append(ans.parts, p)
	}
}

// told is what an agent told its model of one call.
type told struct {
	*wire.Model
	text        string    // decoded
	readings    []reading // from the text as it is to the text decoded
	wordless    bool      // once it is decoded, it has no words but those of a wrapper
	cues        cueSet    // but for those that the call's name and arguments have
	opening     cueSet    // those of them with which it begins
	hasEllipsis bool
	onlyTimeout bool // it gives a timeout, and nothing else
	masked      bool
	quote       string
}

// reading is the words of one of the texts that readingsOf returns.
type reading struct {
	words   wordBag
	content int // how many of them are not those of a wrapper
}

func newReading(text string) reading {
	var r reading
	text = plain(text)
	r.words.add(text, math.MaxInt)
	for word := range wordsOf(noOutput().ReplaceAllString(tableTag().ReplaceAllString(text, " "), "")) {
		if !slices.Contains(wrapperWords, word) {
			r.content++
		}
	}
	return r
}

func readTold(result *wire.Model, call *modelCall) *told {
	t := &told{Model: result, masked: strings.Contains(result.Told, redacted)}
	for _, text := range readingsOf(result.Told) {
		r := newReading(text)
		t.text, t.wordless = text, r.content == 0
		t.readings = append(t.readings, r)
	}
	if text := anyBase64.apply(t.text); text != t.text {
		t.readings = append(t.readings, newReading(text))
	}
	withoutNames := t.text
	for _, name := range call.names {
		withoutNames = strings.ReplaceAll(withoutNames, name, strings.Repeat("#", len(name))) // a table stays aligned
	}
	withoutNames = plain(withoutNames)
	t.cues = cuesIn(withoutNames).without(call.cues)
	t.onlyTimeout = t.cues.has(cueLimit, cueSetting) && isOnlyTimeout(withoutNames, call)
	t.opening = openingCues(withoutNames).without(call.cues)
	t.quote = quote(timingPattern().ReplaceAllString(result.Told, ""))
	text := plain(t.text)
	t.hasEllipsis = strings.Contains(text, "…") || strings.Contains(text, "...")
	return t
}

// canBeMarked reports whether the model's API has a way to say that a result is an error.
func (t *told) canBeMarked() bool { return t.API == "anthropic" || t.API == "gemini" }

// isBlank reports whether the model was given nothing but a wrapper.
func (t *told) isBlank() bool { return t.wordless && len(t.Media) == 0 }

// reach says how much of an answer the model was told.
type reach struct {
	words   int    // how many of its words are there
	content int    // how many words the model was told in all, but for those of a wrapper
	whole   int    // the number of parts that are there in full
	missing []part // those that are not
	absent  bool   // of one of its texts, not a word is there
}

// reachOf takes the first reading that holds most of an answer. A later one may have decoded the answer's own words.
func (t *told) reachOf(ans *answer) reach {
	var best reach
	for i, text := range t.readings {
		if r := ans.reachIn(text); i == 0 || r.words > best.words {
			best = r
		}
	}
	return best
}

func (ans *answer) reachIn(text reading) reach {
	r := reach{content: text.content}
	_, allJoined := ans.joined.foundIn(&text.words)
	for _, p := range ans.parts {
		found, whole := p.words.foundIn(&text.words)
		if !whole && allJoined && ans.joined.total > 0 && p.kind == partText {
			found, whole = p.words.total, true
		}
		r.words += found
		if whole {
			r.whole++
			continue
		}
		r.missing = append(r.missing, p)
		r.absent = r.absent || found == 0 && p.kind == partText
	}
	return r
}

// lacks returns the first part of a kind that the model was not told in full, or nil.
func (r reach) lacks(kind partKind) *part {
	if i := slices.IndexFunc(r.missing, func(p part) bool { return p.kind == kind }); i >= 0 {
		return &r.missing[i]
	}
	return nil
}

func (ans *answer) has(kind partKind) bool {
	return slices.ContainsFunc(ans.parts, func(p part) bool { return p.kind == kind })
}
