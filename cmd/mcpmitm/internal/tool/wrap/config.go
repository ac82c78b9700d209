// Package wrap puts the proxy into the configuration files of MCP clients, and takes it out again. It only ever splices
// bytes, so all that it does not mean to change stays as it was, and a wrapped entry holds all that is needed to undo it.
package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const bom = "\ufeff"

// config is a configuration file, in either syntax, reduced to its servers and the places of their settings.
type config struct {
	path    string
	bom     string
	text    string // without the BOM
	toml    bool
	entries []*entry
}

// entry is one server.
type entry struct {
	name    string
	project string // for a server that belongs to one of the projects in Claude Code's file
	members []*member
}

// span is a range of a config's text.
type span struct{ start, end int }

// value is a setting's value, or an element of one.
type value struct {
	span
	isString bool
	text     string
	items    []value   // of an array
	fields   []*member // of an object or an inline table
}

// member is one setting of a server.
type member struct {
	value
	key     string
	keySpan span // in a dotted key, of the last part
	begin   int  // where the whole key starts
	ownLine bool // line breaks separate it from its neighbours, not commas
	after   int  // where the value before it ends, if commas separate them
}

func parse(path, text string) (*config, error) {
	c := &config{path: path, text: strings.TrimPrefix(text, bom)}
	c.bom = text[:len(text)-len(c.text)]
	isUTF16 := strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
	if isUTF16 || strings.Contains(text[:min(len(text), 4)], "\x00") {
		return nil, fmt.Errorf("%s is UTF-16 or not text, which clients do not read; save it as UTF-8", path)
	}
	first := c.skipBlank(0)
	extension := strings.ToLower(filepath.Ext(path))
	c.toml = extension == ".toml" || !strings.HasPrefix(extension, ".json") && c.at(first) != '{'
	switch {
	case first == len(c.text):
		return c, nil
	case c.toml:
		return c, c.parseTOML()
	}
	return c, c.parseJSON()
}

// get returns a server's setting, or nil. Of duplicates the last counts, as it does for clients.
func (e *entry) get(key string) *member {
	for _, m := range slices.Backward(e.members) {
		if m.key == key {
			return m
		}
	}
	return nil
}

func (c *config) raw(s span) string { return c.text[s.start:s.end] }

func (c *config) at(i int) byte {
	if i < len(c.text) {
		return c.text[i]
	}
	return 0
}

func (c *config) skipSpace(i int) int {
	return len(c.text) - len(strings.TrimLeft(c.text[i:], " \t\r\n"))
}

// skipBlank steps over white space and comments. It takes the comments of both JSON and TOML, since what opens a comment in
// one means nothing in the other.
func (c *config) skipBlank(i int) int {
	for {
		i = c.skipSpace(i)
		opener, closer := 1, "\n"
		switch rest := c.text[i:]; {
		case strings.HasPrefix(rest, "/*"):
			opener, closer = 2, "*/"
		case !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, "#"):
			return i
		}
		_, rest, _ := strings.Cut(c.text[i+opener:], closer)
		i = len(c.text) - len(rest)
	}
}

// gap returns the white space to put between a new neighbour and the thing at i. That is a line break and the same
// indentation if the thing starts a line, and else a space.
func (c *config) gap(i int) string {
	line := strings.TrimRight(c.text[:i], " \t")
	switch {
	case strings.HasSuffix(line, "\r\n"):
		return "\r\n" + c.text[len(line):i]
	case strings.HasSuffix(line, "\n"):
		return "\n" + c.text[len(line):i]
	}
	return " "
}

// quote writes a string that JSON and TOML read alike.
func quote(text string) string { return strings.ReplaceAll(wire.Quote(text), "\x7f", `\u007f`) }

// edit replaces a span. Those of one change do not overlap.
type edit struct {
	span
	text string
}

func insert(at int, text string) edit { return edit{span{at, at}, text} }

// apply returns the whole file with the edits made, having checked that it still reads.
func (c *config) apply(edits []edit) (string, error) {
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var b strings.Builder
	b.WriteString(c.bom)
	done := 0
	for _, e := range edits {
		if e.start < done {
			return "", errBroken
		}
		b.WriteString(c.text[done:e.start])
		b.WriteString(e.text)
		done = e.end
	}
	b.WriteString(c.text[done:])
	if _, err := parse(c.path, b.String()); err != nil {
		return "", errors.Join(errBroken, err)
	}
	return b.String(), nil
}

var errBroken = errors.New("the edit would break the file, so nothing was changed; make it by hand")

// prepend puts raw elements at the start of an array, laid out like those that are there.
func (c *config) prepend(array value, raws []string) edit {
	if len(array.items) == 0 {
		return insert(array.start+1, strings.Join(raws, ", "))
	}
	at := c.skipSpace(array.start + 1)
	separator := "," + c.gap(at)
	return insert(at, strings.Join(raws, separator)+separator)
}

// remove takes out an element or a member, with the comma after it if there is one. It undoes prepend.
func (c *config) remove(s span) []edit {
	comma := c.skipBlank(s.end)
	if c.at(comma) != ',' {
		return []edit{{span: s}}
	}
	return []edit{{span: s}, {span: span{comma, c.skipSpace(comma + 1)}}}
}

func list(raws []string) string { return "[" + strings.Join(raws, ", ") + "]" }

// addSetting adds a setting after m, laid out like it.
func (c *config) addSetting(m *member, name, raw string) edit {
	separator, key := ","+c.gap(m.begin), quote(name)
	if m.ownLine {
		separator = separator[1:]
		if separator == " " { // m is on the file's first line
			separator = strings.TrimRight(c.gap(strings.IndexByte(c.text, '\n')+1), " ")
			separator = cmp.Or(separator, "\n")
		}
	}
	if c.toml {
		key = c.text[m.begin:m.keySpan.start] + name
	}
	assign := c.text[m.keySpan.end:m.start]
	if strings.Trim(assign, " \t:=") != "" {
		assign = ": " // only JSON lets a comment or a line break stand there
	}
	return insert(m.end, separator+key+assign+raw)
}

// follows reports whether b comes straight after a.
func (c *config) follows(a, b *member) bool {
	return a.end <= b.begin && strings.Trim(c.text[a.end:b.begin], ", \t\r\n") == ""
}

// removeSetting undoes addSetting, even if a client has since put the settings in another order.
func (c *config) removeSetting(command, m *member) []edit {
	whole := span{m.begin, m.end}
	switch {
	case c.follows(command, m):
		return []edit{{span: span{command.end, m.end}}}
	case m.ownLine || c.at(c.skipBlank(m.end)) == ',':
		return c.remove(whole)
	}
	comma := c.skipBlank(m.after)
	return []edit{{span: span{comma, comma + 1}}, {span: whole}}
}

// respell changes a key or a string that is written without escapes, and keeps its quotation marks.
func (c *config) respell(s span, from, to string) edit {
	return edit{s, strings.Replace(c.raw(s), from, to, 1)}
}
