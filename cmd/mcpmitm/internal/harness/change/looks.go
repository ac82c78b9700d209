package change

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// distinctiveLength is the length below which a value may stand in a text by chance.
const distinctiveLength = 8

var (
	// pieces cut a text into words without the punctuation around them, and those into runs of letters and digits.
	pieces = []func() *regexp.Regexp{
		lazy.Regexp("[\\w/+-][^\\s\"'`,;()<>\\[\\]{}]*[\\w/+=-]|\\w"),
		lazy.Regexp(`[\w-]+`),
	}
	keyWord   = lazy.Regexp(`[A-Z]?[a-z]+|[A-Z]+s?`)
	timestamp = lazy.Regexp(`^(\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?|\d\d?:\d\d:\d\d\S*)$`)
	randomID  = lazy.Regexp(`^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$`)

	handleWords = []string{
		"id", "uuid", "guid", "handle", "token", "cursor", "key", "ref", "reference", "uri", "url", "session", "slug", "etag",
		"sha", "commit", "ticket",
	}
	makingWords = []string{"create", "new", "open", "start", "submit", "place", "register", "upload"}
	timeWords   = []string{"at", "time", "timestamp", "elapsed", "duration", "took", "uptime", "pid", "nonce"}
)

func keyWords(key string) []string {
	words := keyWord().FindAllString(key, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(word), "s")
	}
	return words
}

func endsInOneOf(key string, words []string) bool {
	own := keyWords(key)
	return len(own) > 0 && slices.Contains(words, own[len(own)-1])
}

// namesHandle reports whether a key, such as orderId or next_cursor, says that its value names something.
func namesHandle(key string) bool { return endsInOneOf(key, handleWords) }

// namesProduct reports whether a key is about the thing that a tool makes, as order and order_number are for create_order.
func namesProduct(key, tool string) bool {
	words, own := keyWords(tool), keyWords(key)
	if endsInOneOf(key, []string{"number", "no", "code"}) {
		own = own[:len(own)-1]
	}
	makes := slices.ContainsFunc(words, func(word string) bool { return slices.Contains(makingWords, word) })
	return makes && len(own) > 0 && own[len(own)-1] == words[len(words)-1]
}

// isProse reports whether a key is one under which a result holds sentences.
func isProse(key string) bool { return key == "text" || key == "message" || key == "result" }

// isOpaque reports whether a text looks made up by a program: one long word with a digit or capitals in it, and no fraction.
func isOpaque(text string) bool {
	if len(text) < distinctiveLength || strings.ContainsAny(text, " \n") {
		return false
	}
	if strings.Trim(text, "0123456789.-") == "" {
		return isDigits(text)
	}
	capitals := 0
	for _, r := range text {
		if unicode.IsUpper(r) {
			capitals++
		}
	}
	return hasDigit(text) || capitals >= len(text)/4 && capitals < len(text)*3/4
}

// isGeneratedKey reports whether the key of an object is an id or a time, and not the name of a field.
func isGeneratedKey(key string) bool {
	digits := 0
	for _, r := range key {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return isDigits(key) || timestamp().MatchString(key) || isOpaque(key) && digits > 4
}

// varies reports whether two scalars differ only as times and random ids do from one run to the next.
func varies(key, old, now string) bool {
	if !isScalar(old) || !isScalar(now) {
		return false
	}
	return alignTexts(key, textOf(old), textOf(now), func(key, a, b string) bool {
		both := func(is func(string) bool) bool { return is(a) && is(b) }
		isRandom := func(text string) bool { return isOpaque(text) && !strings.ContainsAny(text, "/:") }
		isNumber := func(text string) bool { return strings.Trim(text, "0123456789.") == "" }
		return both(timestamp().MatchString) || both(randomID().MatchString) || namesHandle(key) && both(isRandom) ||
			endsInOneOf(key, timeWords) && both(isNumber)
	})
}

func isScalar(raw string) bool {
	kind := jsondiff.TypeOf(raw)
	return kind == "string" || kind == "number"
}

// textOf returns a string's text, or a number's digits.
func textOf(raw string) string {
	if strings.HasPrefix(raw, `"`) {
		return wire.Unquote(raw)
	}
	return raw
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
