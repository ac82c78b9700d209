// Package clientconfig reads the files in which MCP clients list their servers. It knows where each client keeps its
// files, where in a file each setting stands, and how that client would start a server. It changes nothing.
package clientconfig

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// Format is the language that a file is written in.
type Format int

// The formats. JSON may have comments and trailing commas.
const (
	JSON Format = iota
	TOML
	YAML
)

// File is a configuration file, in any format, reduced to its servers and the places of their settings.
type File struct {
	Path    string
	BOM     string
	Text    string // without the BOM
	Format  Format
	Entries []*Entry

	isComplete bool // no other file adds to its entries
	inputs     []input
	decoded    any            // all of a JSON file
	neighbours map[string]any // the same, of the other files that have been read, by path
}

// Entry is one server.
type Entry struct {
	Name    string
	Project string // for a server that belongs to one of the projects in Claude Code's file
	Dialect *Dialect
	Members []*Member
	Shared  bool // as for a Value

	start       int
	section     string         // the path of the section that it stands in; "" for the top level
	repeatedKey string         // its name, or a key above it, if a later use of that key replaces it
	writer      *Client        // as far as its place in the file and its form tell
	settings    map[string]any // the members, decoded
}

// Span is a range of a File's text.
type Span struct{ Start, End int }

// Value is a setting's value, or an element of one.
type Value struct {
	Span
	IsString bool
	IsList   bool
	IsObject bool
	Text     string
	Items    []Value   // of an array
	Fields   []*Member // of an object or an inline table

	// Only in YAML.
	Block  bool // it is laid out in lines, without brackets
	Dash   int  // for an item of such a list, where its "-" stands
	Shared bool // it has an anchor, is an alias, or merges another mapping in
}

// Member is one setting of a server.
type Member struct {
	Value
	Key     string
	KeySpan Span // in a dotted key, of the last part
	Begin   int  // where the whole key starts
	OwnLine bool // line breaks separate it from its neighbours, not commas
	After   int  // where the value before it ends, if commas separate them
}

// Parse reads the text of the file at path.
func Parse(path, text string) (*File, error) {
	f := &File{Path: path, Text: strings.TrimPrefix(text, "\ufeff"), neighbours: map[string]any{}}
	f.BOM = text[:len(text)-len(f.Text)]
	isUTF16 := strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff")
	if isUTF16 || strings.Contains(text[:min(len(text), 4)], "\x00") {
		return nil, fmt.Errorf("%s is UTF-16 or not text, which clients do not read; save it as UTF-8", path)
	}
	first := f.SkipBlank(0)
	if first == len(f.Text) {
		return f, nil
	}
	f.Format = formatOf(path, f.Text[first:])
	switch f.Format {
	case TOML:
		return f, f.parseTOML()
	case YAML:
		return f, f.parseYAML()
	}
	return f, f.parseJSON()
}

var startsLikeYAML = lazy.Regexp(`^(---|[\w.-]+:\s)`)

// formatOf goes by a file's extension, or else by how its content starts.
func formatOf(path, content string) Format {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".toml":
		return TOML
	case extension == ".yaml" || extension == ".yml":
		return YAML
	case strings.HasPrefix(extension, ".json") || content[0] == '{':
		return JSON
	case startsLikeYAML().MatchString(content):
		return YAML
	}
	return TOML
}

// Get returns a server's setting, or nil. Of duplicates the last counts, as it does for clients.
func (e *Entry) Get(key string) *Member { return last(e.Members, key) }

// Setting returns the decoded value at a path of keys, or nil.
func (e *Entry) Setting(path ...string) any {
	var value any = e.settings
	for _, key := range path {
		value = member(value, key)
	}
	return value
}

// member returns nil unless a decoded value is an object with the key.
func member(value any, key string) any {
	object, _ := value.(map[string]any)
	return object[key]
}

// Field returns a member of a setting that may be absent, or nil.
func (m *Member) Field(key string) *Member {
	if m == nil {
		return nil
	}
	return last(m.Fields, key)
}

func last(members []*Member, key string) *Member {
	for _, m := range slices.Backward(members) {
		if m.Key == key {
			return m
		}
	}
	return nil
}

// Raw returns a part of the text.
func (f *File) Raw(s Span) string { return f.Text[s.Start:s.End] }

// At returns the byte at i, or 0 past the end.
func (f *File) At(i int) byte {
	if i < len(f.Text) {
		return f.Text[i]
	}
	return 0
}

// SkipSpace steps over white space.
func (f *File) SkipSpace(i int) int {
	return len(f.Text) - len(strings.TrimLeft(f.Text[i:], " \t\r\n"))
}

// SkipBlank steps over white space and comments. It takes the comments of all formats, since what opens a comment in one
// cannot stand between values in another.
func (f *File) SkipBlank(i int) int {
	for {
		i = f.SkipSpace(i)
		opener, closer := 1, "\n"
		switch rest := f.Text[i:]; {
		case strings.HasPrefix(rest, "/*"):
			opener, closer = 2, "*/"
		case !strings.HasPrefix(rest, "//") && !strings.HasPrefix(rest, "#"):
			return i
		}
		_, rest, _ := strings.Cut(f.Text[i+opener:], closer)
		i = len(f.Text) - len(rest)
	}
}
