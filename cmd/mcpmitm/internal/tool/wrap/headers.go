package wrap

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/secret"
)

// field returns a member of a setting that may be absent, or nil.
func (m *member) field(key string) *member {
	if m == nil {
		return nil
	}
	return (&entry{members: m.fields}).get(key)
}

func holdsCredential(headers *member) bool {
	return headers != nil && slices.ContainsFunc(headers.fields, func(f *member) bool {
		return secret.NewMasker().Caller(http.Header{http.CanonicalHeaderKey(f.key): {f.text}}, nil) != ""
	})
}

// canJoinHeaders reports whether headers fit into one variable from which splitHeaders gives back their bytes.
func (c *config) canJoinHeaders(headers *member) bool {
	unfit := func(f *member) bool {
		return !f.isString || !httpguts.ValidHeaderFieldName(f.key) || !httpguts.ValidHeaderFieldValue(f.text) ||
			!strings.Contains(c.raw(f.keySpan), f.key) || f.begin != f.keySpan.start
	}
	keyHasEscapes := !strings.Contains(c.raw(headers.keySpan), headers.key)
	if len(headers.fields) == 0 || keyHasEscapes || slices.ContainsFunc(headers.fields, unfit) {
		return false
	}
	return c.headerMembers(headers.fields[0], headerLines(headers)) == c.raw(c.joinHeaders(headers).span)
}

func headerLines(headers *member) string {
	var lines []string
	for _, f := range headers.fields {
		lines = append(lines, f.key+": "+f.text)
	}
	return strings.Join(lines, "\n")
}

// joinHeaders makes one variable of all the headers, with a line for each.
// A client fills in ${…} there as it does in a header.
func (c *config) joinHeaders(headers *member) edit {
	first, last := headers.fields[0], headers.fields[len(headers.fields)-1]
	key := c.respell(first.keySpan, first.key, headerVariable).text
	return edit{span{first.begin, last.end}, key + c.text[first.keySpan.end:first.start] + quote(headerLines(headers))}
}

func (c *config) splitHeaders(variable *member) edit {
	return edit{span{variable.begin, variable.end}, c.headerMembers(variable, variable.text)}
}

// headerMembers writes a member for each "Name: value" line, laid out like the given one.
func (c *config) headerMembers(like *member, lines string) string {
	assign, separator := c.text[like.keySpan.end:like.start], ","+c.gap(like.begin)
	if separator == ", " && !strings.HasSuffix(assign, " ") {
		separator = ","
	}
	var members []string
	for line := range strings.SplitSeq(lines, "\n") {
		name, text, _ := strings.Cut(line, ":")
		members = append(members, c.respell(like.keySpan, like.key, name).text+assign+quote(strings.TrimPrefix(text, " ")))
	}
	return strings.Join(members, separator)
}
