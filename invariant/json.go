package invariant

import (
	"strconv"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/rawjson"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// redacted is in every value that a recording hides, which then proves nothing.
const redacted = "REDACTED"

// member is a member of an object, or with no key an element of an array. Its value is raw JSON.
type member struct{ key, value string }

// members is one level of a JSON value, so that several checks can look into it without scanning it again.
type members []member

// readPart appends the members of a part of a message, which wire.Parse has found to be JSON. A scalar has none.
func (ms members) readPart(raw string) members {
	for key, value := range rawjson.Members(raw) {
		ms = append(ms, member{key, value})
	}
	return ms
}

// read is readPart for text that may not be JSON. It stops at the first flaw.
func (ms members) read(raw string) members {
	if isObject(raw) || isArray(raw) {
		_ = wire.Scan(raw, func(key, value string) { ms = append(ms, member{key, value}) })
	}
	return ms
}

// get returns a member's raw value, or "". Of duplicates the last counts, as it does for most peers.
func (ms members) get(key string) string {
	for i := len(ms) - 1; i >= 0; i-- {
		if ms[i].key == key {
			return ms[i].value
		}
	}
	return ""
}

// text returns the text of a member that is a string, or "".
func (ms members) text(key string) string { return text(ms.get(key)) }

// dig follows keys down from raw, and returns the raw value there or "".
func dig(raw string, keys ...string) string {
	var buffer [12]member
	for _, key := range keys {
		raw = members(buffer[:0]).read(raw).get(key)
	}
	return raw
}

func text(raw string) string {
	if !isString(raw) {
		return ""
	}
	return wire.Unquote(raw)
}

func number(raw string) (float64, bool) {
	if raw == "" || raw[0] != '-' && (raw[0] < '0' || raw[0] > '9') {
		return 0, false
	}
	n, err := strconv.ParseFloat(raw, 64)
	return n, err == nil
}

// milliseconds turns a peer's number into a duration that cannot overflow.
func milliseconds(n float64) time.Duration {
	return time.Duration(max(0, min(n, 1e12))) * time.Millisecond
}

func isObject(raw string) bool { return raw != "" && raw[0] == '{' }
func isArray(raw string) bool  { return raw != "" && raw[0] == '[' }
func isString(raw string) bool { return raw != "" && raw[0] == '"' }
func isSet(raw string) bool    { return raw != "" && raw != "null" }
func isEmpty(raw string) bool {
	return len(raw) >= 2 && !isString(raw) && strings.Trim(raw, "[]{} \t\r\n") == ""
}
func isID(id wire.ID) bool { return id.IsString() || id.IsInteger() }

// short returns a copy of s that is fit to keep or to show.
func short(s string) string { return human.Clip(s, maxName) }

// shortUnique is short for a long text that must still differ from others with the same start.
func shortUnique(s string) string { return short(s) + strconv.FormatUint(digest(s), 16) }

// keyOf returns an id or a token in a spelling that is fit to keep and the same for all equal values.
func keyOf(id wire.ID) wire.ID {
	id = id.Key()
	if len(id) > maxName {
		return wire.ID(shortUnique(string(id)))
	}
	return id
}

// copyKey is keyOf for raw JSON that is still part of a message.
func copyKey(raw string) wire.ID { return keyOf(wire.ID(strings.Clone(raw))) }
