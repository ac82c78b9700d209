package generate

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// words are ordinary, and none is the name of a common program.
var words = []string{
	"harbour", "meadow", "lantern", "autumn", "pebble", "orchard", "violet", "saffron", "thimble", "walnut", "breeze", "canoe",
}

// maxTextLength bounds every made-up string, whatever its schema asks.
const maxTextLength = 1 << 20

// Words splits a name into its words, in lower case and in the singular: "output" and "path" for outputPaths and OUTPUT_PATH.
func Words(name string) []string {
	var all []string
	start := 0
	for i, r := range name + " " {
		separates := r == '_' || r == '-' || r == ' '
		if !separates && (!unicode.IsUpper(r) || i == 0 || !unicode.IsLower(rune(name[i-1]))) {
			continue
		}
		if i > start {
			all = append(all, singular(strings.ToLower(name[start:i])))
		}
		start = i
		if separates {
			start++
		}
	}
	return all
}

func singular(word string) string {
	if stem, ok := strings.CutSuffix(word, "ies"); ok && len(stem) > 1 {
		return stem + "y"
	}
	if len(word) > 2 && !strings.HasSuffix(word, "ss") {
		return strings.TrimSuffix(word, "s")
	}
	return word
}

// lastWord returns the noun of a property's name.
func lastWord(name string) string {
	all := Words(name)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}

// IsWait reports whether a property's name says that it holds a time to wait.
func IsWait(name string) bool { return slices.Contains(waitWords, lastWord(name)) }

var waitWords = []string{
	"ms", "milli", "millisecond", "sec", "second", "minute", "duration", "delay", "sleep", "wait", "timeout", "interval",
}

// impliedFormat guesses from a property's name what its text is.
func impliedFormat(name string) string {
	switch word := lastWord(name); word {
	case "url", "uri", "link", "href", "endpoint", "webhook":
		return "uri"
	case "host", "hostname", "domain":
		return "hostname"
	case "ip":
		return "ipv4"
	case "path", "filepath", "file", "filename", "source", "destination":
		return "path"
	case "dir", "directory", "folder", "cwd":
		return "folder"
	case "email", "date", "uuid":
		return word
	}
	return ""
}

func (g *Generator) formatted(format string) (text string, known bool) {
	word := pick(g, words)
	n := g.rand.IntN
	date := fmt.Sprintf("20%02d-%02d-%02d", 10+n(20), 1+n(12), 1+n(28))
	clock := fmt.Sprintf("%02d:%02d:%02dZ", n(24), n(60), n(60))
	switch format {
	case "date":
		return date, true
	case "time":
		return clock, true
	case "date-time":
		return date + "T" + clock, true
	case "duration":
		return fmt.Sprintf("PT%dS", n(2)), true
	case "email", "idn-email":
		return word + "@mail.invalid", true
	case "hostname", "idn-hostname":
		return word + ".invalid", true
	case "ipv4":
		return fmt.Sprintf("192.0.2.%d", 1+n(254)), true
	case "ipv6":
		return fmt.Sprintf("2001:db8::%x", 1+n(0xfffe)), true
	case "uri", "url", "iri", "uri-reference", "iri-reference", "uri-template":
		return "https://" + word + ".invalid/" + pick(g, words), true
	case "uuid":
		return fmt.Sprintf("%08x-%04x-4%03x-a%03x-%012x", g.rand.Uint32(), n(1<<16), n(1<<12), n(1<<12), g.rand.Int64N(1<<48)), true
	case "byte", "base64":
		return base64.StdEncoding.EncodeToString([]byte(word)), true
	case "json-pointer":
		return "", true // any other reads as an absolute path
	case "relative-json-pointer":
		return "0/" + word, true
	case "path", "file-path":
		return filepath.Join(g.Scratch, word+".txt"), true
	case "folder", "directory-path":
		return filepath.Join(g.Scratch, word), true
	}
	return "", false
}

// text returns a plausible string within the schema's rules, or the nearest that it found.
func (g *Generator) text(s *shape, name string) string {
	text, known := g.formatted(s.format)
	if !known {
		text, known = g.formatted(impliedFormat(name))
	}
	if known && s.fits(text) {
		return text
	}
	text = pick(g, words)
	if slices.Contains([]string{"message", "text", "query", "description", "content", "body", "title", "prompt"}, lastWord(name)) {
		text += " " + pick(g, words)
	} else if lastWord(name) == "id" || s.length.max > 12 && g.rand.IntN(3) == 0 {
		text += fmt.Sprint(g.rand.IntN(1000))
	}
	return g.sized(s, text, s.length)
}

// sized returns text cut or padded to a length, or else a string of that length that matches the schema's patterns.
func (g *Generator) sized(s *shape, text string, length span) string {
	sized := *s
	sized.length = length
	for try := range 60 {
		runes := []rune(text)
		text = string(runes[:min(len(runes), length.max)]) + strings.Repeat("a", max(0, min(length.min, maxTextLength)-len(runes)))
		if len(s.patterns) == 0 || try > 0 && sized.fits(text) || length.min > 4096 {
			break
		}
		if try < 59 {
			// A pattern's own text is as often too short as too long, so try all sorts of stretch.
			if made, ok := g.matching(pick(g, s.patterns), 1+g.rand.IntN(8+length.min*2)); ok {
				text = made
			}
		}
	}
	return text
}

func (s *shape) fits(text string) bool {
	n := utf8.RuneCountInString(text)
	return s.length.min <= n && n <= s.length.max && !slices.ContainsFunc(s.patterns, func(p string) bool { return !matches(p, text) })
}
