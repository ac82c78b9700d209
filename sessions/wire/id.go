package wire

import (
	"math/big"
	"strings"
)

// ID is a request id or a progress token as raw JSON, so that 7, "7" and integers above 2^53 stay what they are. A string
// includes its quotation marks. It is empty when absent. To compare two ids, compare their keys.
type ID string

// IsString reports whether the id is a JSON string.
func (id ID) IsString() bool { return id != "" && id[0] == '"' }

// IsInteger reports whether the id is a number without a fraction, however it is spelt.
func (id ID) IsInteger() bool {
	return isDigits(string(id)) || isDigits(strings.TrimPrefix(string(id.Key()), "-"))
}

// IsLarge reports whether the id is an integer beyond 2^53-1, where floats stop holding every integer.
func (id ID) IsLarge() bool {
	const largestSafe = "9007199254740991"
	if len(id) < len(largestSafe) || !id.IsInteger() {
		return false
	}
	digits := strings.TrimPrefix(string(id.Key()), "-")
	return len(digits) > len(largestSafe) || len(digits) == len(largestSafe) && digits > largestSafe
}

// Key returns one spelling for all ids that are equal as JSON values: 7.0 and 7e0 give 7, and "\u0061" gives "a".
func (id ID) Key() ID {
	switch {
	case id == "" || isDigits(string(id)):
		return id
	case id.IsString():
		if !strings.Contains(string(id), `\`) {
			return id
		}
		return ID(Quote(Unquote(string(id))))
	}
	// A huge exponent would cost time and memory to expand, and is nobody's id.
	if e := strings.IndexAny(string(id), "eE"); len(id) > 100 || e >= 0 && len(id)-e > 4 {
		return id
	}
	if n, ok := new(big.Rat).SetString(string(id)); ok && n.IsInt() {
		return ID(n.Num().String())
	}
	return id
}

// Retyped returns "7" for 7 and 7 for "7". It is empty for any id that is not an integer or a string of one.
func (id ID) Retyped() ID {
	if id.IsInteger() {
		return `"` + id.Key() + `"`
	}
	if id.IsString() {
		number := Unquote(string(id))
		if isDigits(strings.TrimPrefix(number, "-")) && Scan(number, nil) == nil {
			return ID(number)
		}
	}
	return ""
}

func isDigits(s string) bool { return s != "" && scanDigits(s, 0) == len(s) }
