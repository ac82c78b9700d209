package wrap

import (
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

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
	keyHasEscapes := !strings.Contains(c.Raw(headers.KeySpan), headers.Key)
	if len(headers.Fields) == 0 || keyHasEscapes || slices.ContainsFunc(headers.Fields, unfit) {
		return false
	}
	return c.headerMembers(headers.Fields[0], headerLines(headers)) == c.Raw(c.joinHeaders(headers).Span)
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
	key := c.respell(first.KeySpan, first.Key, headerVariable).Text
	return edit{span{Start: first.Begin, End: last.End}, key + c.Text[first.KeySpan.End:first.Start] + quote(headerLines(headers))}
}

func (c *config) splitHeaders(variable *member) edit {
	return edit{span{Start: variable.Begin, End: variable.End}, c.headerMembers(variable, variable.Text)}
}

// headerMembers writes a member for each "Name: value" line, laid out like the given one.
func (c *config) headerMembers(like *member, lines string) string {
	assign, separator := c.Text[like.KeySpan.End:like.Start], ","+c.gap(like.Begin)
	if separator == ", " && !strings.HasSuffix(assign, " ") {
		separator = ","
	}
	var members []string
	for line := range strings.SplitSeq(lines, "\n") {
		name, text, _ := strings.Cut(line, ":")
		members = append(members, c.respell(like.KeySpan, like.Key, name).Text+assign+quote(strings.TrimPrefix(text, " ")))
	}
	return strings.Join(members, separator)
}
