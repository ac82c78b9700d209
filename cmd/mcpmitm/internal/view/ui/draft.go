package ui

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// indent lays a message out for editing. It changes only the white space of JSON, and nothing in any other text.
func indent(message string) string {
	var out bytes.Buffer
	if err := json.Indent(&out, []byte(strings.TrimSpace(message)), "", "  "); err != nil {
		return message
	}
	return out.String()
}

// compact takes the white space out of valid JSON.
func compact(text string) string { return gjson.Get(text, "@ugly").Raw }

// spacedLike returns an edited value with the white space of the one that was sent, so that whatever the user has not
// changed keeps its bytes. Both must be JSON.
func spacedLike(sent, edited string) string {
	was, now := splitContainer(sent), splitContainer(edited)
	switch {
	case compact(sent) == compact(edited):
		return sent
	case len(was.members) == 0 || len(now.members) == 0 || was.bracket != now.bracket:
		return compact(edited)
	}
	places := map[string][]int{}
	for i, m := range was.members {
		places[m.identity] = append(places[m.identity], i)
	}
	var out strings.Builder
	out.WriteString(was.opening)
	for i, m := range now.members {
		// A member that is new or renamed is spaced like the one in its place.
		like := was.members[min(i, len(was.members)-1)]
		if same := places[m.identity]; len(same) > 0 {
			like = was.members[same[0]]
			places[m.identity] = same[1:]
		}
		if i > 0 {
			out.WriteString(cmp.Or(like.comma, was.members[len(was.members)-1].comma, ","))
		}
		out.WriteString(m.key + like.colon + spacedLike(like.value, m.value))
	}
	return out.String() + was.closing
}

// container is an object or an array, cut into pieces that add up to its text.
type container struct {
	bracket          byte
	opening, closing string // the brackets, with their white space
	members          []member
}

type member struct {
	comma, key, colon, value string // comma and colon have their white space
	identity                 string // its key, or in an array its value
}

// splitContainer finds no members in a value of another type.
func splitContainer(text string) container {
	var c container
	parsed := gjson.Parse(text)
	if !parsed.IsObject() && !parsed.IsArray() {
		return c
	}
	c.bracket = parsed.Raw[0]
	rest := text
	// upTo passes over the next token or value, and returns the punctuation and white space before it.
	upTo := func(next string) string {
		skipped := len(rest) - len(strings.TrimLeft(rest, " \t\r\n,:"))
		before := rest[:skipped]
		rest = rest[skipped+len(next):]
		return before
	}
	c.opening = upTo(parsed.Raw[:1]) + parsed.Raw[:1]
	for key, value := range parsed.ForEach {
		m := member{value: value.Raw}
		if parsed.IsObject() {
			m.key, m.identity = key.Raw, key.Raw
			m.comma = upTo(m.key)
			m.colon = upTo(m.value)
		} else {
			m.identity = compact(m.value)
			m.comma = upTo(m.value)
		}
		if len(c.members) == 0 {
			c.opening += m.comma
			m.comma = ""
		}
		c.members = append(c.members, m)
	}
	c.closing = rest
	return c
}
