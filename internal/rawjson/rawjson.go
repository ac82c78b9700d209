// Package rawjson looks into JSON that wire.Scan has already accepted, without validating it again. On any other text its
// results mean nothing.
package rawjson

import (
	"iter"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Cursor stands before a value, and only moves on. A copy of it keeps a place to come back to.
type Cursor struct {
	raw string
	at  int
}

// Before returns a cursor before raw, which has no space before it.
func Before(raw string) Cursor { return Cursor{raw: raw} }

// First returns the first byte of the value, which tells its type.
func (c *Cursor) First() byte {
	if c.at < len(c.raw) {
		return c.raw[c.at]
	}
	return 0
}

// Enter moves into an object or an array. Call More next.
func (c *Cursor) Enter() { c.at++ }

// More moves to the next member or element. If there is none, it moves out of the object or array and returns false.
func (c *Cursor) More() bool {
	for c.at < len(c.raw) {
		class := classes[c.raw[c.at]]
		if class < closer {
			return true
		}
		c.at++
		if class == closer {
			break
		}
	}
	return false
}

// Key returns the name of a member, and moves to its value.
func (c *Cursor) Key() string {
	raw, start := c.raw, c.at
	if end := plainEnd(raw, start); end > 0 {
		c.at = skipSeparators(raw, end)
		return raw[start+1 : end-1]
	}
	end := stringEnd(raw, start)
	c.at = skipSeparators(raw, end)
	return wire.Unquote(raw[start:end])
}

// Value returns the raw value, and moves past it.
func (c *Cursor) Value() string {
	raw, start := c.raw, c.at
	i, depth := start, 0
	for i < len(raw) {
		switch classes[raw[i]] {
		case quote:
			if end := plainEnd(raw, i); end > 0 {
				i = end
			} else {
				i = stringEnd(raw, i)
			}
		case opener:
			i++
			depth++
		case closer:
			i++
			depth--
		case separator:
			i++
		default:
			for i < len(raw) && classes[raw[i]] == other {
				i++
			}
		}
		if depth <= 0 {
			break
		}
	}
	c.at = i
	return raw[start:i]
}

func skipSeparators(raw string, i int) int {
	for i < len(raw) && classes[raw[i]] == separator {
		i++
	}
	return i
}

// Members yields the key and raw value of each member of an object, or an empty key and each element of an array. For any
// other value it yields nothing. Raw has no space before it.
func Members(raw string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		c := Before(raw)
		if classes[c.First()] != opener {
			return
		}
		c.Enter()
		for c.More() {
			key := ""
			if raw[0] == '{' {
				key = c.Key()
			}
			if !yield(key, c.Value()) {
				return
			}
		}
	}
}

// The classes of the bytes outside strings. Those before closer can begin a value.
const (
	other = iota
	quote
	opener
	closer
	separator
)

var classes = [256]uint8{
	'"': quote, '{': opener, '[': opener, '}': closer, ']': closer,
	',': separator, ':': separator, ' ': separator, '\t': separator, '\r': separator, '\n': separator,
}

// plainEnd returns the index after the string that opens at i, if that is short and has no escape, as most are. Otherwise it
// returns 0.
func plainEnd(raw string, i int) int {
	const short = 24
	near := raw[:min(i+short, len(raw))]
	for j := uint(i + 1); j < uint(len(near)) && near[j] != '\\'; j++ {
		if near[j] == '"' {
			return int(j) + 1
		}
	}
	return 0
}

// stringEnd returns the index after the string that opens at start.
func stringEnd(raw string, start int) int {
	for i := start; ; {
		n := strings.IndexByte(raw[i+1:], '"')
		if n < 0 {
			return len(raw)
		}
		i += 1 + n
		backslashes := 0
		for i-backslashes > start && raw[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}
