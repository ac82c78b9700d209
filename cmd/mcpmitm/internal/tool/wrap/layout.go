package wrap

import (
	"cmp"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// The edits here add to a list or an object in the layout that it has, and take out again exactly what they added.

// gap returns the white space to put between a new neighbour and the thing at i. That is a line break and the same
// indentation if the thing starts a line, and else a space.
func (c *config) gap(i int) string {
	line := strings.TrimRight(c.Text[:i], " \t")
	for _, lineBreak := range []string{"\r\n", "\n", "\r"} {
		if strings.HasSuffix(line, lineBreak) {
			return lineBreak + c.Text[len(line):i]
		}
	}
	return " "
}

// quote writes a string that JSON, TOML and YAML read alike.
func quote(text string) string { return strings.ReplaceAll(wire.Quote(text), "\x7f", `\u007f`) }

// respell changes a key or a string that is written without escapes, and keeps its quotation marks.
func (c *config) respell(s span, from, to string) edit {
	return edit{s, strings.Replace(c.Raw(s), from, to, 1)}
}

// rename changes a setting's key.
func (c *config) rename(m *member, key string) edit { return c.respell(m.KeySpan, m.Key, key) }

// prepend puts raw items at the start of a list.
func (c *config) prepend(list value, raws []string) edit {
	switch {
	case len(list.Items) == 0:
		return insert(list.Start+1, strings.Join(raws, ", "))
	case list.Block:
		return c.insertBefore(list.Items[0], raws)
	}
	return c.insertBefore(value{Span: span{Start: c.SkipSpace(list.Start + 1)}}, raws)
}

func (c *config) insertBefore(item value, raws []string) edit {
	if item.Dash > 0 {
		gap := c.gap(item.Dash)
		return insert(item.Dash, "- "+strings.Join(raws, gap+"- ")+gap)
	}
	separator := "," + c.gap(item.Start)
	return insert(item.Start, strings.Join(raws, separator)+separator)
}

// removeFirst undoes prepend, for so many items.
func (c *config) removeFirst(list *member, count int) []edit {
	if list.Block && count == len(list.Items) {
		return []edit{replaceBlock(list, "[]")}
	}
	var edits []edit
	for _, item := range list.Items[:count] {
		edits = append(edits, c.removeItem(item)...)
	}
	return edits
}

// removeItem undoes insertBefore.
func (c *config) removeItem(item value) []edit {
	if item.Dash > 0 {
		return []edit{{Span: span{Start: item.Dash, End: c.SkipSpace(item.End)}}}
	}
	return c.removeWithComma(item.Span)
}

func (c *config) removeWithComma(s span) []edit {
	comma := c.SkipBlank(s.End)
	if c.At(comma) != ',' {
		return []edit{{Span: s}}
	}
	return []edit{{Span: s}, {Span: span{Start: comma, End: c.SkipSpace(comma + 1)}}}
}

// replaceBlock gives a YAML setting whose value has lines of its own a value that stands on the key's line.
func replaceBlock(m *member, raw string) edit {
	return edit{span{Start: m.KeySpan.End, End: m.End}, ": " + raw}
}

// inBlock reports whether a setting belongs to a YAML mapping without brackets. What is added there has none either, so that
// text without quotation marks keeps its meaning.
func (c *config) inBlock(m *member) bool { return c.Format == clientconfig.YAML && m.OwnLine }

func bracketed(raws []string) string { return "[" + strings.Join(raws, ", ") + "]" }

// addList adds a setting after m that is a list.
func (c *config) addList(m *member, key string, raws []string) edit {
	if c.inBlock(m) {
		gap := c.gap(m.Begin)
		return insert(m.End, gap+key+":"+gap+"- "+strings.Join(raws, gap+"- "))
	}
	return c.addSetting(m, key, bracketed(raws))
}

// addObject adds a setting after m that is an object with one pair.
func (c *config) addObject(m *member, key, pair string) edit {
	if c.inBlock(m) {
		gap := c.gap(m.Begin)
		return insert(m.End, gap+key+":"+gap+"  "+pair)
	}
	return c.addSetting(m, key, "{"+pair+"}")
}

func (c *config) pair(key, raw string) string {
	switch c.Format {
	case clientconfig.TOML:
		return key + " = " + raw
	case clientconfig.YAML:
		return key + ": " + raw
	}
	return quote(key) + ": " + raw
}

// addPair puts a pair at the start of an object.
func (c *config) addPair(object *member, pair string) edit {
	switch {
	case len(object.Fields) > 0:
		first := object.Fields[0]
		return insert(first.Begin, pair+c.separator(first))
	case c.inBlock(object):
		return edit{span{Start: object.KeySpan.End, End: object.End}, ":" + c.gap(object.Begin) + "  " + pair}
	}
	return insert(object.Start+1, pair)
}

// removePair undoes addPair.
func (c *config) removePair(object, pair *member) []edit {
	switch {
	case object.Block && len(object.Fields) == 1:
		return []edit{replaceBlock(object, "{}")}
	case pair != object.Fields[0]:
		return c.removeSetting(object.Fields[0], pair)
	case object.Block:
		return []edit{{Span: span{Start: pair.Begin, End: c.SkipSpace(pair.End)}}}
	}
	return c.removeWithComma(span{Start: pair.Begin, End: pair.End})
}

// separator returns what stands between a setting and a new neighbour.
func (c *config) separator(m *member) string {
	gap := c.gap(m.Begin)
	switch {
	case !m.OwnLine:
		return "," + gap
	case gap == " ": // m is on the file's first line
		return cmp.Or(strings.TrimRight(c.gap(strings.IndexByte(c.Text, '\n')+1), " "), "\n")
	}
	return gap
}

func (c *config) addSetting(m *member, name, raw string) edit {
	key := quote(name)
	if c.Format == clientconfig.TOML {
		key = c.Text[m.Begin:m.KeySpan.Start] + name
	}
	assign := c.Text[m.KeySpan.End:m.Start]
	if strings.Trim(assign, " \t:=") != "" {
		assign = ": " // TOML lets no comment or line break stand there
	}
	return insert(m.End, c.separator(m)+key+assign+raw)
}

// follows reports whether b comes straight after a.
func (c *config) follows(a, b *member) bool {
	return a.End <= b.Begin && strings.Trim(c.Text[a.End:b.Begin], ", \t\r\n") == ""
}

// removeSetting undoes the adding of m after a neighbour, even if a client has since put the settings in another order.
func (c *config) removeSetting(neighbour, m *member) []edit {
	whole := span{Start: m.Begin, End: m.End}
	switch {
	case c.follows(neighbour, m):
		return []edit{{Span: span{Start: neighbour.End, End: m.End}}}
	case m.OwnLine:
		return []edit{{Span: span{Start: len(strings.TrimRight(c.Text[:m.Begin], " \t\r\n")), End: m.End}}}
	case c.At(c.SkipBlank(m.End)) == ',':
		return c.removeWithComma(whole)
	}
	comma := c.SkipBlank(m.After)
	return []edit{{Span: span{Start: comma, End: comma + 1}}, {Span: whole}}
}
