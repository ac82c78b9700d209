package invariant

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// This file undoes the escapes and encodings in which agents pass a text on.

var (
	// An escape may have been escaped again, so any number of backslashes starts one.
	escapePattern = lazy.Regexp(`\\+(u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]+\}|U[0-9a-fA-F]{8}|[nrtbf/])`)
	byteEscapes   = lazy.Regexp(`(\\+(x[0-9a-fA-F]{2}|[23][0-7]{2}))+`)
	backslashes   = lazy.Regexp(`\\+`)
	colourCode    = lazy.Regexp(`\x1b\[[0-9;]*m`)
)

// unescaped returns a text without the escapes of JSON, Python, Go, Rust, HTML and terminals.
func unescaped(text string) string {
	if strings.Contains(text, `\`) {
		text = escapePattern().ReplaceAllStringFunc(withRowsKept(text), unescapeRune)
		text = byteEscapes().ReplaceAllStringFunc(text, unescapeBytes)
	}
	return html.UnescapeString(html.UnescapeString(colourCode().ReplaceAllString(text, "")))
}

// withRowsKept hides each \n in a row of a spaced table. It is within a cell there, which has to keep its width.
func withRowsKept(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		end := strings.TrimRight(line, ", \r")
		isQuoted := strings.TrimRight(end, `"')]}`) != end
		if !isQuoted && strings.Contains(line, `\n`) && gap().MatchString(line) {
			lines[i] = strings.ReplaceAll(line, `\n`, "¶ ")
		}
	}
	return strings.Join(lines, "\n")
}

func unescapeRune(escape string) string {
	escape = strings.TrimLeft(escape, `\`)
	switch escape {
	case "n":
		return "\n"
	case "t":
		return "\t"
	case "/":
		return "/"
	}
	code, err := strconv.ParseUint(strings.Trim(escape[1:], "{}"), 16, 16)
	if err != nil {
		return " "
	}
	return string(rune(code))
}

// unescapeBytes takes escapes such as \xc3\xa9 for UTF-8 if they can be. Otherwise each is a character, as \xe9 is in Python.
func unescapeBytes(escapes string) string {
	bytes, _ := strconv.Unquote(`"` + backslashes().ReplaceAllString(escapes, `\`) + `"`)
	if utf8.ValidString(bytes) {
		return bytes
	}
	var characters []rune
	for _, b := range []byte(bytes) {
		characters = append(characters, rune(b))
	}
	return string(characters)
}

// decoder finds the stretches of a text that may be in one encoding, and decodes each.
type decoder struct {
	stretch func() *regexp.Regexp
	decode  func(string) ([]byte, error)
}

var decoders = []decoder{
	{lazy.Regexp(`(%[0-9a-fA-F]{2})+`), fromPercent},
	{lazy.Regexp(`\b\d(\.\d+)?e\+[01]\d\b`), fromExponent}, // a larger one is no count, and would swell the text
	{lazy.Regexp(`\b([0-9a-fA-F]{2}){4,}\b`), hex.DecodeString},
	{lazy.Regexp(`\b([\w+/]{60,76}\s+)+[\w+/]+={0,2}`), fromBase64}, // broken into lines
	{base64Stretch, fromBase64UnlessWord},
}

var base64Stretch = lazy.Regexp(`[\w+/-]{2,}={0,2}`)

// anyBase64 also decodes what looks like a word, as NDI does, which is 42. It would garble an agent's own words.
var anyBase64 = decoder{base64Stretch, fromBase64}

func fromPercent(stretch string) ([]byte, error) {
	text, err := url.PathUnescape(stretch)
	return []byte(text), err
}

// fromExponent spells out 1.234567e+06, which is how Go prints a large number that it has read from JSON.
func fromExponent(stretch string) ([]byte, error) {
	value, err := strconv.ParseFloat(stretch, 64)
	return strconv.AppendFloat(nil, value, 'f', -1, 64), err
}

var toStandardBase64 = strings.NewReplacer("-", "+", "_", "/", "=", "", " ", "", "\t", "")

// fromBase64 takes either alphabet, with or without padding.
func fromBase64(stretch string) ([]byte, error) {
	return base64.RawStdEncoding.Strict().DecodeString(toStandardBase64.Replace(stretch))
}

// ordinaryWord is such as With, THE and 240s, which happen to be the base64 of a text.
var ordinaryWord = lazy.Regexp(`^([A-Z]?[a-z]*|[A-Z]+|\d+[a-z]*)=?$`)

func fromBase64UnlessWord(stretch string) ([]byte, error) {
	if ordinaryWord().MatchString(stretch) {
		return []byte(stretch), nil
	}
	return fromBase64(stretch)
}

// apply decodes the stretches that turn out to be text.
func (d decoder) apply(text string) string {
	return d.stretch().ReplaceAllStringFunc(text, func(stretch string) string {
		bytes, err := d.decode(stretch)
		if err != nil || !utf8.Valid(bytes) || strings.ContainsFunc(string(bytes), isBinary) {
			return stretch
		}
		return string(bytes)
	})
}

func isBinary(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) && r != '\x1b' }

const maxDecodings = 6 // of one text

// readingsOf returns a text as it is, and then after each decoding that changes it. Any of them may be the one that holds a
// result, since that can have encoded stretches of its own.
func readingsOf(text string) []string {
	readings := []string{text}
	for range maxDecodings {
		next, changed := decodeOnce(unescaped(text))
		if !changed {
			break
		}
		text = next
		readings = append(readings, text)
	}
	return readings
}

// decodeOnce applies the first decoder that changes a text.
func decodeOnce(text string) (string, bool) {
	for _, d := range decoders {
		if next := d.apply(text); next != text {
			return next, true
		}
	}
	return text, false
}

// decoded returns the last of a text's readings.
func decoded(text string) string {
	readings := readingsOf(text)
	return readings[len(readings)-1]
}
