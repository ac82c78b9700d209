package wire

import (
	"errors"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// MaxDepth is the deepest nesting that is understood. Code that recurses into a message relies on this bound.
const MaxDepth = 1000

// The reasons for which Scan refuses its input.
var (
	ErrNotJSON = errors.New("not one UTF-8 JSON value")
	ErrTooDeep = errors.New("JSON nested too deeply")
)

// Scan checks that s is one UTF-8 JSON value, in one pass and with bounded recursion. If s is an object, it calls visit
// with each member's key and raw value. If s is an array, it calls visit with an empty key and each element. Visit may
// be nil.
func Scan(s string, visit func(key, value string)) error {
	end := scanValue(s, skipSpace(s, 0), 0, visit)
	switch {
	case end == tooDeep:
		return ErrTooDeep
	case end < 0 || skipSpace(s, end) != len(s):
		return ErrNotJSON
	}
	return nil
}

// Each scan function takes the index of a value's first byte and returns the index after its last, or one of these.
const (
	notJSON = -1
	tooDeep = -2
)

func scanValue(s string, i, depth int, visit func(key, value string)) int {
	if i >= len(s) {
		return notJSON
	}
	switch s[i] {
	case '"':
		return scanString(s, i)
	case '{', '[':
		return scanContainer(s, i, depth+1, visit)
	case 't':
		return scanWord(s, i, "true")
	case 'f':
		return scanWord(s, i, "false")
	case 'n':
		return scanWord(s, i, "null")
	}
	return scanNumber(s, i)
}

func scanContainer(s string, i, depth int, visit func(key, value string)) int {
	if depth > MaxDepth {
		return tooDeep
	}
	closer := byte(']')
	if s[i] == '{' {
		closer = '}'
	}
	i = skipSpace(s, i+1)
	if at(s, i) == closer {
		return i + 1
	}
	for {
		key := `""`
		if closer == '}' {
			if at(s, i) != '"' {
				return notJSON
			}
			end := scanString(s, i)
			if end < 0 {
				return end
			}
			key = s[i:end]
			i = skipSpace(s, end)
			if at(s, i) != ':' {
				return notJSON
			}
			i = skipSpace(s, i+1)
		}
		end := scanValue(s, i, depth, nil)
		if end < 0 {
			return end
		}
		if visit != nil {
			visit(Unquote(key), s[i:end])
		}
		i = skipSpace(s, end)
		switch at(s, i) {
		case closer:
			return i + 1
		case ',':
			i = skipSpace(s, i+1)
		default:
			return notJSON
		}
	}
}

func scanString(s string, i int) int {
	i++
	for {
		i = skipPlain(s, i)
		switch c := at(s, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			i = scanEscape(s, i)
			if i < 0 {
				return i
			}
		case c < ' ':
			return notJSON
		default:
			_, size := utf8.DecodeRuneInString(s[i:])
			if size == 1 {
				return notJSON
			}
			i += size
		}
	}
}

// skipPlain steps, eight bytes at a time where it can, over ASCII that needs no attention inside a string.
func skipPlain(s string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(s); i += 8 {
		b := s[i : i+8]
		w := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// Each term sets the high bit of one kind of byte: not ASCII, a control character, a quote, a backslash.
		special := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & highs
		if special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] < utf8.RuneSelf && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

func scanEscape(s string, i int) int {
	switch at(s, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if !isHex(at(s, j)) {
				return notJSON
			}
		}
		return i + 6
	}
	return notJSON
}

func isHex(c byte) bool { return c >= '0' && c <= '9' || c >= 'a' && c <= 'f' || c >= 'A' && c <= 'F' }

func scanNumber(s string, i int) int {
	if s[i] == '-' {
		i++
	}
	if at(s, i) == '0' {
		i++
	} else {
		i = scanDigits(s, i)
	}
	if i < 0 {
		return i
	}
	if at(s, i) == '.' {
		i = scanDigits(s, i+1)
		if i < 0 {
			return i
		}
	}
	if c := at(s, i); c == 'e' || c == 'E' {
		i++
		if at(s, i) == '+' || at(s, i) == '-' {
			i++
		}
		return scanDigits(s, i)
	}
	return i
}

func scanDigits(s string, start int) int {
	i := start
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return notJSON
	}
	return i
}

func scanWord(s string, i int, word string) int {
	if !strings.HasPrefix(s[i:], word) {
		return notJSON
	}
	return i + len(word)
}

func skipSpace(s string, i int) int {
	for i < len(s) && s[i] <= ' ' && (s[i] == ' ' || s[i] == '\n' || s[i] == '\r' || s[i] == '\t') {
		i++
	}
	return i
}

// at returns s[i], or past the end a zero byte, which is legal nowhere in JSON.
func at(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}
