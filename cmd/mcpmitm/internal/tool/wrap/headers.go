package wrap

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/internal/secret"
)

func holdsCredential(headers *member) bool {
	return headers != nil && slices.ContainsFunc(headers.Fields, func(f *member) bool {
		return secret.NewMasker().Caller(http.Header{http.CanonicalHeaderKey(f.Key): {f.Text}}, nil) != ""
	})
}

// canJoinHeaders reports whether headers fit into one variable from which splitHeaders gives back their bytes.
func (c *config) canJoinHeaders(headers *member) bool {
	unfit := func(f *member) bool {
		return !f.IsString || !httpguts.ValidHeaderFieldName(f.Key) || !httpguts.ValidHeaderFieldValue(f.Text) ||
			!strings.Contains(c.Raw(f.KeySpan), f.Key) || f.Begin != f.KeySpan.Start
	}
	if !headers.IsObject || slices.ContainsFunc(headers.Fields, unfit) {
		return false
	}
	return len(headers.Fields) == 0 ||
		c.headerMembers(headers.Fields[0], headerLines(headers), c.quotesOf(headers)) == c.Raw(c.joinHeaders(headers).Span)
}

// How many strokes a value's quotation marks have. YAML has all three kinds, and TOML two.
const (
	unquoted     = '0'
	singleQuoted = '1'
	doubleQuoted = '2'
)

// quotesOf returns a digit for each header, which says how its value is quoted.
func (c *config) quotesOf(headers *member) string {
	var digits []byte
	for _, f := range headers.Fields {
		switch c.At(f.Start) {
		case '"':
			digits = append(digits, doubleQuoted)
		case '\'':
			digits = append(digits, singleQuoted)
		default:
			digits = append(digits, unquoted)
		}
	}
	return string(digits)
}

// needsQuotes matches what YAML would not read as the same text without them.
var needsQuotes = lazy.Regexp(`^[^\w\pL$/]|: | #|[: ]$|^$`)

// spell quotes a value as the first of some digits says, if that is possible.
func (c *config) spell(text, digits string) string {
	switch {
	case digits == "" || c.Format == clientconfig.JSON:
	case digits[0] == singleQuoted && !strings.Contains(text, "'"):
		return "'" + text + "'"
	case digits[0] == unquoted && c.Format == clientconfig.YAML && !needsQuotes().MatchString(text):
		return text
	}
	return quote(text)
}

func headerLines(headers *member) string {
	var lines []string
	for _, f := range headers.Fields {
		lines = append(lines, f.Key+": "+f.Text)
	}
	return strings.Join(lines, "\n")
}

// joinHeaders makes one variable of all the headers, with a line for each.
// A client fills in ${…} there as it does in a header.
func (c *config) joinHeaders(headers *member) edit {
	first, last := headers.Fields[0], headers.Fields[len(headers.Fields)-1]
	key := c.rename(first, headerVariable).Text
	return edit{span{Start: first.Begin, End: last.End}, key + c.Text[first.KeySpan.End:first.Start] + quote(headerLines(headers))}
}

func (c *config) splitHeaders(variable *member, quotes string) edit {
	return edit{span{Start: variable.Begin, End: variable.End}, c.headerMembers(variable, variable.Text, quotes)}
}

// headerMembers writes a member for each "Name: value" line, laid out like the given one.
func (c *config) headerMembers(like *member, lines, quotes string) string {
	assign, separator := c.Text[like.KeySpan.End:like.Start], c.separator(like)
	if separator == ", " && !strings.HasSuffix(assign, " ") {
		separator = ","
	}
	var members []string
	for i, line := range strings.Split(lines, "\n") {
		name, text, _ := strings.Cut(line, ":")
		raw := c.spell(strings.TrimPrefix(text, " "), quotes[min(i, len(quotes)):])
		members = append(members, c.rename(like, name).Text+assign+raw)
	}
	return strings.Join(members, separator)
}
