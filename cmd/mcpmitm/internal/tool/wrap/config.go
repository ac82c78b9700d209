// Package wrap puts the proxy into the configuration files of MCP clients, and takes it out again. It only ever splices
// bytes, so all that it does not mean to change stays as it was, and a wrapped entry holds all that is needed to undo it.
package wrap

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/clientconfig"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// config is a client's file that is being edited.
type config struct{ *clientconfig.File }

type (
	entry  = clientconfig.Entry
	member = clientconfig.Member
	value  = clientconfig.Value
	span   = clientconfig.Span
)

// gap returns the white space to put between a new neighbour and the thing at i. That is a line break and the same
// indentation if the thing starts a line, and else a space.
func (c *config) gap(i int) string {
	line := strings.TrimRight(c.Text[:i], " \t")
	switch {
	case strings.HasSuffix(line, "\r\n"):
		return "\r\n" + c.Text[len(line):i]
	case strings.HasSuffix(line, "\n"):
		return "\n" + c.Text[len(line):i]
	}
	return " "
}

// quote writes a string that JSON and TOML read alike.
func quote(text string) string { return strings.ReplaceAll(wire.Quote(text), "\x7f", `\u007f`) }

// edit replaces a span. Those of one change do not overlap.
type edit struct {
	clientconfig.Span
	Text string
}

func insert(at int, text string) edit { return edit{span{Start: at, End: at}, text} }

// apply returns the whole file with the edits made, having checked that it still reads.
func (c *config) apply(edits []edit) (string, error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var b strings.Builder
	b.WriteString(c.BOM)
	done := 0
	for _, e := range edits {
		if e.Start < done {
			return "", errBroken
		}
		b.WriteString(c.Text[done:e.Start])
		b.WriteString(e.Text)
		done = e.End
	}
	b.WriteString(c.Text[done:])
	if _, err := clientconfig.Parse(c.Path, b.String()); err != nil {
		return "", errors.Join(errBroken, err)
	}
	return b.String(), nil
}

var errBroken = errors.New("the edit would break the file, so nothing was changed; make it by hand")

// prepend puts raw elements at the start of an array, laid out like those that are there.
func (c *config) prepend(array value, raws []string) edit {
	if len(array.Items) == 0 {
		return insert(array.Start+1, strings.Join(raws, ", "))
	}
	at := c.SkipSpace(array.Start + 1)
	separator := "," + c.gap(at)
	return insert(at, strings.Join(raws, separator)+separator)
}

// remove takes out an element or a member, with the comma after it if there is one. It undoes prepend.
func (c *config) remove(s span) []edit {
	comma := c.SkipBlank(s.End)
	if c.At(comma) != ',' {
		return []edit{{Span: s}}
	}
	return []edit{{Span: s}, {Span: span{Start: comma, End: c.SkipSpace(comma + 1)}}}
}

func list(raws []string) string { return "[" + strings.Join(raws, ", ") + "]" }

// addSetting adds a setting after m, laid out like it.
func (c *config) addSetting(m *member, name, raw string) edit {
	separator, key := ","+c.gap(m.Begin), quote(name)
	if m.OwnLine {
		separator = separator[1:]
		if separator == " " { // m is on the file's first line
			separator = strings.TrimRight(c.gap(strings.IndexByte(c.Text, '\n')+1), " ")
			separator = cmp.Or(separator, "\n")
		}
	}
	if c.TOML {
		key = c.Text[m.Begin:m.KeySpan.Start] + name
	}
	assign := c.Text[m.KeySpan.End:m.Start]
	if strings.Trim(assign, " \t:=") != "" {
		assign = ": " // only JSON lets a comment or a line break stand there
	}
	return insert(m.End, separator+key+assign+raw)
}

// follows reports whether b comes straight after a.
func (c *config) follows(a, b *member) bool {
	return a.End <= b.Begin && strings.Trim(c.Text[a.End:b.Begin], ", \t\r\n") == ""
}

// removeSetting undoes addSetting, even if a client has since put the settings in another order.
func (c *config) removeSetting(command, m *member) []edit {
	whole := span{Start: m.Begin, End: m.End}
	switch {
	case c.follows(command, m):
		return []edit{{Span: span{Start: command.End, End: m.End}}}
	case m.OwnLine || c.At(c.SkipBlank(m.End)) == ',':
		return c.remove(whole)
	}
	comma := c.SkipBlank(m.After)
	return []edit{{Span: span{Start: comma, End: comma + 1}}, {Span: whole}}
}

// respell changes a key or a string that is written without escapes, and keeps its quotation marks.
func (c *config) respell(s span, from, to string) edit {
	return edit{s, strings.Replace(c.Raw(s), from, to, 1)}
}
