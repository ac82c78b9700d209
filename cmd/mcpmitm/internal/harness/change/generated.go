package change

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/sessions"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// generated knows the values that a server made up in a result, and that its client then sent back. A value counts as one
// only if a later request holds it, and either its look or its key says that it names something.
type generated struct {
	sent         map[string]usage
	replacements map[string][]replacement // by the old value, oldest first
}

// usage says when and how the recorded client sent a value.
type usage struct {
	first, last int64
	keys        []string // under which
}

// maxKeys bounds the keys that are kept for one value.
const maxKeys = 32

// mayName reports whether the value is what a tool handed out under a key, by that key and those under which it was sent.
func (u usage) mayName(key, tool, value string) bool {
	asProduct := slices.ContainsFunc(u.keys, func(sent string) bool { return namesProduct(sent, tool) })
	if isProse(key) {
		return hasDigit(value) && (asProduct || slices.ContainsFunc(u.keys, namesHandle))
	}
	return namesHandle(key) || asProduct && (key == "number" || namesProduct(key, tool))
}

// replacement is a value of the old server's, with the new server's in its place.
type replacement struct {
	old, now  string
	key, tool string // where it was handed out
	anywhere  bool   // it is too distinctive to stand somewhere by chance
}

func (r replacement) belongsUnder(key string) bool {
	return r.anywhere || namesHandle(key) || namesProduct(key, r.tool)
}

func newGenerated(calls []*sessions.Call) generated {
	g := generated{sent: map[string]usage{}, replacements: map[string][]replacement{}}
	for _, call := range calls {
		for _, member := range []string{"arguments", "uri"} {
			eachText(member, call.Request.Message.Param(member).Raw, func(key, text string) {
				u, seen := g.sent[text]
				if !seen {
					u.first = call.Seq
				}
				u.last = call.Seq
				if !slices.Contains(u.keys, key) && len(u.keys) < maxKeys {
					u.keys = append(u.keys, key)
				}
				g.sent[text] = u
			})
		}
	}
	return g
}

func (g generated) add(r replacement) {
	const kept = 8 // of small ids, several kinds of thing may each have one with the same number
	earlier := slices.DeleteFunc(g.replacements[r.old], func(e replacement) bool { return e == r })
	g.replacements[r.old] = append(earlier[max(len(earlier)-kept, 0):], r)
}

// learn notes the values that two results hand out in the same places.
func (g generated) learn(call *sessions.Call, old, now string) {
	if len(g.sent) == 0 || old == "" || now == "" {
		return
	}
	inNew, asked := map[string]bool{}, map[string]string{}
	eachText("", now, func(key, text string) { inNew[text] = inNew[text] || namesHandle(key) || isOpaque(text) })
	eachText("", call.Request.Message.Params, func(key, text string) { asked[text] = key })
	align("", old, now, func(key, a, b string) bool {
		u := g.sent[a]
		askedAs, wasAsked := asked[a]
		r := replacement{old: a, now: b, key: key, tool: call.Tool, anywhere: isOpaque(a)}
		switch {
		case u.last < call.Response.Seq:
			return false
		case r.anywhere && u.first < call.Response.Seq, wasAsked && (askedAs == key || isProse(key)):
			return false // the client knew it already
		case !r.anywhere && !u.mayName(key, call.Tool, a):
			return false
		case inNew[a]:
			r.now = a // it has only moved, as in a list in another order
		}
		g.add(r)
		return true
	})
}

// explains reports whether two scalars differ only in generated values.
func (g generated) explains(key, old, now string) bool {
	if len(g.replacements) == 0 || !isScalar(old) || jsondiff.TypeOf(old) != jsondiff.TypeOf(now) {
		return false
	}
	return alignTexts(key, textOf(old), textOf(now), func(key, a, b string) bool {
		return slices.ContainsFunc(g.replacements[a], func(r replacement) bool {
			return r.now == b && (r.belongsUnder(key) || key == r.key || isProse(key))
		})
	})
}

// carry returns a request with the new values in its arguments or URI, and every other byte kept.
func (g generated) carry(request string) string {
	if len(g.replacements) == 0 {
		return request
	}
	tool := gjson.Get(request, "params.name").Str
	for _, member := range []string{"arguments", "uri"} {
		old := gjson.Get(request, "params."+member).Raw
		if now := g.replaceIn(tool, member, old); now != old {
			request = transcript.Replace(request, "params."+member, now)
		}
	}
	return request
}

func (g generated) replaceIn(tool, key, raw string) string {
	if isScalar(raw) {
		old := textOf(raw)
		now := g.replaceText(tool, key, old, 0)
		switch {
		case now == old:
			return raw
		case raw[0] != '"' && wire.Scan(now, nil) == nil && jsondiff.TypeOf(now) == "number":
			return now
		}
		return wire.Quote(now)
	}
	var out strings.Builder
	done := 0
	if kind := jsondiff.TypeOf(raw); kind == "object" || kind == "array" {
		gjson.Parse(raw).ForEach(func(name, value gjson.Result) bool {
			inner := key
			if kind == "object" {
				inner = name.Str
			}
			out.WriteString(raw[done:value.Index] + g.replaceIn(tool, inner, value.Raw))
			done = value.Index + len(value.Raw)
			return true
		})
	}
	return out.String() + raw[done:]
}

func (g generated) replaceText(tool, key, text string, level int) string {
	best, bestFit := text, -1
	for _, r := range g.replacements[text] {
		if !r.belongsUnder(key) {
			continue
		}
		// Of an order 1 and a user 1, user_id means the one that create_user gave.
		source := slices.Concat(keyWords(r.key), keyWords(r.tool))
		fit := 2*sharedWords(keyWords(key), source) + sharedWords(keyWords(tool), source)
		if fit >= bestFit {
			best, bestFit = r.now, fit
		}
	}
	if bestFit >= 0 || level == len(pieces) {
		return best
	}
	return pieces[level]().ReplaceAllStringFunc(text, func(piece string) string { return g.replaceText(tool, key, piece, level+1) })
}

func sharedWords(a, b []string) (n int) {
	for _, word := range a {
		if word != "id" && slices.Contains(b, word) {
			n++
		}
	}
	return n
}

// align visits the strings and numbers that stand in the same places of two values, also inside JSON in text.
func align(key, old, now string, visit func(key, a, b string) bool) {
	if a, b := embedded(old), embedded(now); a != "" && b != "" {
		old, now = a, b
	}
	if isScalar(old) && isScalar(now) {
		alignTexts(key, textOf(old), textOf(now), visit)
		return
	}
	others := map[string]string{}
	for _, m := range jsondiff.Members(now) {
		others[m.Key] = m.Value
	}
	for _, m := range jsondiff.Members(old) {
		inner := m.Key
		if old[0] == '[' {
			inner = key
		}
		align(inner, m.Value, others[m.Key], visit)
	}
}

// alignTexts offers two texts to accept, and if it refuses them, their pieces. It reports whether all that differs was accepted.
func alignTexts(key, old, now string, accept func(key, a, b string) bool) bool {
	return alignPieces(key, old, now, 0, accept)
}

func alignPieces(key, old, now string, level int, accept func(key, a, b string) bool) bool {
	if accept(key, old, now) || old == now {
		return true
	}
	if level == len(pieces) {
		return false
	}
	cut := pieces[level]()
	olds, news := cut.FindAllString(old, -1), cut.FindAllString(now, -1)
	same := slices.Equal(cut.Split(old, -1), cut.Split(now, -1))
	if !same {
		// The wording has changed, so only pieces with a digit can be told to belong together.
		noDigit := func(piece string) bool { return !hasDigit(piece) }
		olds, news = slices.DeleteFunc(olds, noDigit), slices.DeleteFunc(news, noDigit)
	}
	if len(olds) != len(news) {
		return false
	}
	for i := range olds {
		same = alignPieces(key, olds[i], news[i], level+1, accept) && same
	}
	return same
}

// eachText visits every string and number in a value, and every piece of a string.
func eachText(key, raw string, visit func(key, text string)) {
	if inner := embedded(raw); inner != "" {
		raw = inner
	}
	if isScalar(raw) {
		text := textOf(raw)
		visit(key, text)
		if strings.IndexFunc(text, isSeparator) < 0 {
			return
		}
		for _, cut := range pieces {
			for _, piece := range cut().FindAllString(text, -1) {
				visit(key, piece)
			}
		}
	}
	for _, m := range jsondiff.Members(raw) {
		if raw[0] == '[' {
			m.Key = key
		}
		eachText(m.Key, m.Value, visit)
	}
}
