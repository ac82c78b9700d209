package jsondiff

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Member is a member of an object, or an element of an array with its index as its key.
type Member struct{ Key, Value string }

// Members returns what an object or an array holds, in order. Of duplicate keys the last value counts.
func Members(raw string) []Member {
	if raw == "" || raw[0] != '{' && raw[0] != '[' {
		return nil
	}
	members := make([]Member, 0, 4)
	var places map[string]int // only for objects too large to search
	_ = wire.Scan(raw, func(key, value string) {
		if raw[0] == '[' {
			members = append(members, Member{strconv.Itoa(len(members)), value})
			return
		}
		const searchable = 16
		at := slices.IndexFunc(members[:min(len(members), searchable)], func(m Member) bool { return m.Key == key })
		if place, ok := places[key]; ok {
			at = place
		}
		if at >= 0 {
			members[at].Value = value
			return
		}
		if len(members) == searchable {
			places = map[string]int{}
		}
		if places != nil {
			places[key] = len(members)
		}
		members = append(members, Member{key, value})
	})
	return members
}

// Canonical returns the one spelling that a value shares with all that equal it outside the ignored paths.
func Canonical(raw string, ignore Paths) string {
	return string(appendCanonical(make([]byte, 0, len(raw)), raw, ignore))
}

func appendCanonical(dst []byte, raw string, ignore Paths) []byte {
	switch kind := TypeOf(raw); {
	case kind == "string" && strings.Contains(raw, `\`):
		return wire.AppendQuote(dst, wire.Unquote(raw))
	case kind == "number":
		return append(dst, number(raw)...)
	case kind != "object" && kind != "array":
		return append(dst, raw...)
	}
	members := Members(raw)
	if raw[0] == '{' {
		slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	}
	dst = append(dst, raw[0])
	first := len(dst)
	for _, m := range members {
		below, ignored := ignore.Under(m.Key)
		if ignored {
			continue
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if raw[0] == '{' {
			dst = append(wire.AppendQuote(dst, m.Key), ':')
		}
		dst = appendCanonical(dst, m.Value, below)
	}
	return append(dst, raw[len(raw)-1])
}

// number respells a number by its digits alone, so that none is lost to floating point.
func number(raw string) string {
	unsigned := strings.TrimPrefix(raw, "-")
	mantissa, exponent, scaled := strings.Cut(strings.ToLower(unsigned), "e")
	power, err := strconv.ParseInt(exponent, 10, 32)
	if scaled && err != nil {
		return raw
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	all := strings.TrimLeft(whole+fraction, "0")
	digits := strings.TrimRight(all, "0")
	power += int64(len(all) - len(digits) - len(fraction))
	sign := raw[:len(raw)-len(unsigned)]
	switch places := int64(len(digits)); {
	case digits == "":
		return "0"
	case power >= 0 && power <= 20:
		return sign + digits + strings.Repeat("0", int(power))
	case power < 0 && -power < places:
		return sign + digits[:places+power] + "." + digits[places+power:]
	case power < 0 && -power < places+20:
		return sign + "0." + strings.Repeat("0", int(-power-places)) + digits
	}
	return sign + digits + "e" + strconv.FormatInt(power, 10)
}

// TypeOf returns the JSON type of a value, or "absent".
func TypeOf(raw string) string {
	if raw == "" {
		return "absent"
	}
	switch raw[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}
