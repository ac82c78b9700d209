package mutate

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// maxReversed bounds the depth to which keys are reversed, since each level reads all those below it again.
const maxReversed = 16

func reverseKeys(raw string) string { return reversed(gjson.Parse(strings.Trim(raw, whitespace)), 0) }

func reversed(v gjson.Result, depth int) string {
	if v.Type != gjson.JSON || depth > maxReversed {
		return v.Raw
	}
	var parts []string
	if v.IsArray() {
		for _, item := range v.ForEach {
			parts = append(parts, reversed(item, depth+1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	keys := map[string]bool{}
	for key, member := range v.ForEach {
		keys[key.Str] = true
		parts = append(parts, key.Raw+":"+reversed(member, depth+1))
	}
	// Where a key is repeated, the order decides which value counts.
	if len(keys) == len(parts) {
		slices.Reverse(parts)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// escapeStrings escapes the first character of each string of a JSON text, each slash, and all that is not ASCII.
func escapeStrings(raw string) string {
	var out strings.Builder
	inString, first := false, false
	for i := 0; i < len(raw); {
		r, n := utf8.DecodeRuneInString(raw[i:])
		switch {
		case r == '\\':
			n = 2
			out.WriteString(raw[i : i+n])
		case r == '"':
			inString = !inString
			out.WriteByte('"')
		case r == '/':
			out.WriteString(`\/`)
		case first || r >= utf8.RuneSelf:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		default:
			out.WriteRune(r)
		}
		first = inString && r == '"'
		i += n
	}
	return out.String()
}

// addMeta adds a key under a prefix that the protocol does not reserve.
func addMeta(m wire.Message) string {
	member, body := "params", m.Params
	if m.Kind == wire.Response {
		member, body = "result", m.Result
	}
	meta := gjson.Get(body, "_meta")
	if m.Error != "" || body != "" && body[0] != '{' || meta.Exists() && !meta.IsObject() {
		return m.Raw
	}
	return setPath(m.Raw, member+`._meta.com\.example/unknown`, "true")
}
