package wire

import (
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Unquote returns the text of a raw JSON string.
func Unquote(raw string) string {
	if len(raw) >= 2 && strings.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	return gjson.Parse(raw).Str
}

// Quote returns text as a JSON string, escaping only what JSON requires. Bytes that are not UTF-8 become U+FFFD.
func Quote(text string) string { return string(AppendQuote(nil, text)) }

// AppendQuote appends to dst what Quote returns.
func AppendQuote(dst []byte, text string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	for i := 0; i < len(text); {
		plain := skipPlain(text, i)
		dst = append(dst, text[i:plain]...)
		if plain == len(text) {
			break
		}
		r, size := utf8.DecodeRuneInString(text[plain:])
		i = plain + size
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
