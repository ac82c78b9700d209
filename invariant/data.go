package invariant

import (
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxValues   = 1 << 16
	maxCallers  = 1 << 14
	filterWords = 1 << 19 // 4 MiB
	phraseWords = 5
)

// tracer follows distinctive values from one caller to another. It keeps their digests, never the values.
type tracer struct {
	isolated bool
	active   bool // there are callers to tell apart
	values   bounded[uint64, source]
	aliases  bounded[string, string] // from a credential to the first that its session used
	// known holds the values that the server said first, and each value paired with everyone who sent it. It never
	// forgets, so as it fills up leaks are missed, and none is made up.
	known []uint64
}

// source is where a value was first sent.
type source struct {
	wire.Place
	caller string
}

func (t *tracer) bits(h uint64) (word *uint64, mask uint64) {
	if t.known == nil {
		t.known = make([]uint64, filterWords)
	}
	h = (h ^ h>>32) * 0x9e3779b97f4a7c15
	return &t.known[h>>32%filterWords], 1<<(h>>8&63) | 1<<(h>>14&63) | 1<<(h>>20&63) | 1<<(h>>26&63)
}

func (t *tracer) learn(h uint64) {
	word, mask := t.bits(h)
	*word |= mask
}

func (t *tracer) knows(h uint64) bool {
	word, mask := t.bits(h)
	return *word&mask == mask
}

// identify notes the credentials of a request. A session that changes its token is still one caller.
func (s *session) identify(caller string) {
	if caller == "" || caller == s.caller {
		return
	}
	s.tracer.active = true
	if s.caller == "" {
		s.caller = strings.Clone(caller)
	} else if s.tracer.aliases.get(caller) == "" {
		s.tracer.aliases.put(strings.Clone(caller), s.tracer.root(s.caller), maxCallers)
	}
}

func (t *tracer) root(caller string) string {
	if first := t.aliases.get(caller); first != "" {
		return first
	}
	return caller
}

// traceSent notes the values in what the server was given.
func (s *session) traceSent(m *message) {
	t := &s.tracer
	bySession, byCaller := digest("session", s.name), digest("caller", t.root(s.caller))
	t.scan(m.Raw, func(h uint64, _ string) {
		t.learn(h ^ bySession)
		if s.caller != "" && !t.isolated {
			t.learn(h ^ byCaller)
		} else if !t.isolated {
			t.learn(h) // what anybody can send is nobody's
		}
	})
	if m.event.From == wire.Proxy && len(m.event.Faults) > 0 {
		return
	}
	for _, data := range [...]string{m.params.get("arguments"), m.params.get("inputResponses"), m.result.get("content")} {
		t.scan(data, func(h uint64, _ string) {
			if _, traced := t.values.lookup(h); !traced && !t.knows(h) {
				t.values.put(h, source{wire.Place{Session: s.name, Seq: s.seq}, s.caller}, maxValues)
			}
		})
	}
}

// traceSaid judges the values in what the server sent. The request that it answers is r, or nil.
func (s *session) traceSaid(m *message, r *request) {
	t, caller := &s.tracer, s.tracer.root(s.caller)
	public := r != nil && (wire.IsHandshake(r.Note.method) || r.Note.method == "tools/list" || r.Note.method == "prompts/list")
	bySession, byCaller := digest("session", s.name), digest("caller", caller)
	t.scan(m.Raw, func(h uint64, value string) {
		from, traced := t.values.lookup(h)
		switch {
		case !traced || public:
			t.learn(h)
		case m.blamed || from.Session == s.name || t.knows(h) || t.knows(h^bySession) || !s.seenSince(s.first):
		case t.isolated || t.root(from.caller) != caller && !t.knows(h^byCaller) && from.Seq > s.gap:
			ch := charge{check: crossSessionData, origin: &wire.Place{Session: from.Session, Seq: from.Seq}}
			if t.isolated {
				ch.severity = wire.Error
			}
			m.charge(ch, "the value %q, which session %s sent, reached session %s", human.Clip(value, 60), from.Session, s.name)
		}
	})
}

// scan visits the distinctive values in raw JSON: words that look random, and the random-looking parts of words. Where
// sessions are said to share nothing, long words and runs of several words count as well.
func (t *tracer) scan(raw string, visit func(h uint64, value string)) {
	var starts [phraseWords]int // of the last words in this string
	words := 0
	for i := 0; i < len(raw); {
		start := i
		for i < len(raw) && classOf(raw[i]) != other {
			i++
		}
		if i == start {
			if raw[i] != ' ' {
				words = 0
			}
			i = skipEscape(raw, i)
			continue
		}
		if word := raw[start:i]; len(word) >= 12 && !strings.HasPrefix(raw[i:], `":`) && !strings.Contains(word, redacted) {
			t.scanWord(word, visit)
		}
		starts[words%phraseWords], words = start, words+1
		if t.isolated && words >= phraseWords {
			if phrase := raw[starts[words%phraseWords]:i]; len(phrase) >= 24 {
				visit(digest(phrase), phrase)
			}
		}
	}
}

func (t *tracer) scanWord(word string, visit func(h uint64, value string)) {
	whole := looksRandom(word) || t.isolated && len(word) >= 24
	if whole {
		visit(digest(word), word)
	}
	if strings.ContainsAny(word, "-_") {
		labelled := false
		for part := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '-' || r == '_' }) {
			if len(part) >= 16 && looksRandom(part) {
				visit(digest(part), part)
			}
			labelled = labelled || len(part) == 6 && (strings.EqualFold(part, "secret") || strings.EqualFold(part, "canary"))
		}
		if labelled && !whole && hasNumber(word) {
			visit(digest(word), word)
		}
	}
}

// hasNumber reports whether a word has a run of four digits or more that is no year, and does not begin with one.
func hasNumber(word string) bool {
	for run := range strings.FieldsFuncSeq(word, func(r rune) bool { return r < '0' || r > '9' }) {
		if len(run) >= 4 && run[:2] != "19" && run[:2] != "20" {
			return true
		}
	}
	return false
}

// skipEscape returns the index after the separator at i. The letter of an escape, at any depth of quoting, is part of it.
func skipEscape(raw string, i int) int {
	if raw[i] == '\\' && i+1 < len(raw) {
		switch raw[i+1] {
		case 'n', 'r', 't', 'b', 'f':
			return i + 2
		case 'u':
			return i + 6
		}
	}
	return i + 1
}

type class uint8

const (
	other class = iota
	lower
	upper
	digit
	joiner
)

func classOf(c byte) class {
	switch {
	case c-'a' < 26:
		return lower
	case c-'A' < 26:
		return upper
	case c-'0' < 10:
		return digit
	case c == '-' || c == '_':
		return joiner
	}
	return other
}

// looksRandom tells keys, hashes and generated ids from words, names with a version in them, and dates.
func looksRandom(word string) bool {
	var count [joiner + 1]int
	switches, humps, run, longNumber := 0, 0, 0, false
	for i, before := 0, other; i < len(word); i++ {
		c := classOf(word[i])
		count[c]++
		if (c == digit) != (before == digit) && c != joiner && before != joiner && before != other {
			switches++
		}
		if c == upper && before == lower {
			humps++
		}
		run++
		if c != digit {
			run = 0
		}
		longNumber = longNumber || run == 7 && !strings.HasPrefix(word[i-6:], "20") && !strings.HasPrefix(word[i-6:], "19")
		before = c
	}
	letters := count[lower] + count[upper]
	return letters >= 3 && (switches >= 3 && count[digit] >= 3 || longNumber) || letters >= 20 && humps*5 >= letters
}
