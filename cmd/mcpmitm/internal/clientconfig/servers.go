package clientconfig

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// section is a place in a file where servers are listed by name.
type section struct {
	path  string // its keys, with slashes between them; * stands for any project's folder
	mixed bool   // other things stand there too
}

// Dialect is one way to write an entry.
type Dialect struct {
	Command string
	Args    string // "" if Command is one list of the program and its arguments
	Env     string
	Stdio   string // the "type" of a server that is a command

	// FillsFromEnv says that references are filled in only in a URL and in headers, and from the entry's own variables.
	FillsFromEnv bool

	within string   // the key of the object that holds these settings, if the entry itself does not
	types  []string // an entry with a URL is in this dialect only if its "type" is one of these
}

const commonSection = "mcpServers"

var common = &Dialect{Command: "command", Args: "args", Env: "env", Stdio: "stdio"}

// The names that clients have for an entry's settings, the preferred one first.
var (
	URLKeys       = []string{"httpUrl", "serverUrl", "url", "uri"}
	HeaderKeys    = []string{"headers", "http_headers"}
	TransportKeys = []string{"type", "transport", "transportType"}
)

var httpTransport = lazy.Regexp(`(?i)^(https?|sse|remote|streamable([-_]?http)?|http[-_]?stream)$`)

// NamesHTTP reports whether a word is some client's name for Streamable HTTP or HTTP+SSE.
func NamesHTTP(transport string) bool { return httpTransport().MatchString(transport) }

// NoServers returns the error for files in which no server was found.
func NoServers(paths ...string) error {
	var keys []string
	for _, s := range allSections() {
		if !strings.Contains(s.path, "/") {
			keys = append(keys, s.path)
		}
	}
	if len(paths) > 1 {
		return fmt.Errorf("none of these files has an MCP server: %s", strings.Join(paths, ", "))
	}
	return fmt.Errorf("%s has no MCP servers, neither at its top level nor under %s; mcpmitm wrap, alone, lists the files that do",
		paths[0], strings.Join(keys, ", "))
}

func allSections() []section {
	all := []section{{path: commonSection}}
	for _, c := range clients {
		for _, s := range c.sections {
			if !slices.Contains(all, s) {
				all = append(all, s)
			}
		}
	}
	return all
}

// findServers sets the entries of a JSON or YAML file, given its whole text as a value and as decoded.
func (f *File) findServers(root Value, decoded any) {
	for _, s := range allSections() {
		f.addSection(s, strings.Split(s.path, "/"), root, decoded, "")
	}
	slices.SortStableFunc(f.Entries, func(a, b *Entry) int { return a.start - b.start })
	if len(f.Entries) == 0 && !slices.ContainsFunc(root.Fields, isPlainSetting) {
		f.addSection(section{mixed: true}, nil, root, decoded, "")
	}
}

// isPlainSetting reports whether a member shows that a file's top level is no list of servers, as "name" does in package.json.
// Keys such as "$schema" and "_comment" do not.
func isPlainSetting(m *Member) bool {
	return !m.IsObject && m.Key != "inputs" && strings.IndexAny(m.Key, "$_/#") != 0
}

// addSection adds the servers that the rest of a section's path leads to from v.
func (f *File) addSection(s section, rest []string, v Value, decoded any, project string) {
	if len(rest) == 0 && isServer(v) {
		return // a server that is named like a section
	}
	byKey, _ := decoded.(map[string]any)
	for _, m := range v.Fields {
		known := len(f.Entries)
		switch {
		case len(rest) == 0:
			if s.holds(m.Value) {
				settings, _ := byKey[m.Key].(map[string]any)
				e := &Entry{Name: m.Key, Project: project, Members: m.Fields, Shared: m.Shared, start: m.Begin, settings: settings}
				e.recognise(s.path)
				f.Entries = append(f.Entries, e)
			}
		case rest[0] == "*":
			f.addSection(s, rest[1:], m.Value, byKey[m.Key], m.Key)
		case rest[0] == m.Key:
			f.addSection(s, rest[1:], m.Value, byKey[m.Key], project)
		}
		for _, e := range f.Entries[known:] {
			if last(v.Fields, m.Key) != m {
				e.repeatedKey = m.Key
			}
		}
	}
}

// holds reports whether a value in the section is a server. At a file's top level, its "type" may show that it is not.
func (s section) holds(v Value) bool {
	kind := last(v.Fields, "type")
	if s.path == "" && kind != nil && kind.Text != "stdio" && kind.Text != "local" && !NamesHTTP(kind.Text) {
		return false
	}
	return !s.mixed || isServer(v)
}

// isServer reports whether a value has a command or a URL.
func isServer(v Value) bool {
	return slices.ContainsFunc(v.Fields, func(m *Member) bool {
		return (m.IsString || m.IsList) && (m.Key == "command" || m.Key == "cmd" || slices.Contains(URLKeys, m.Key))
	})
}

// recognise finds the first client that writes such an entry in that section, and takes its dialect.
func (e *Entry) recognise(path string) {
	e.section, e.Dialect, e.writer = path, common, unknownClient
	for _, c := range clients {
		if !slices.ContainsFunc(c.sections, func(s section) bool { return s.path == path }) {
			continue
		}
		if c.dialects == nil {
			e.writer = c
			return
		}
		if i := slices.IndexFunc(c.dialects, e.isIn); i >= 0 {
			e.Dialect, e.writer = c.dialects[i], c
			e.flatten()
			return
		}
	}
}

func (e *Entry) isIn(d *Dialect) bool {
	if d.within != "" {
		inner := e.Get(d.within)
		return inner != nil && inner.IsObject
	}
	kind, command := e.Get("type"), e.Get(d.Command)
	if d.Args == "" && command != nil {
		return command.IsList
	}
	return d.types == nil || kind != nil && slices.Contains(d.types, kind.Text)
}

// flatten puts the settings of the dialect's inner object in that object's place.
func (e *Entry) flatten() {
	if e.Dialect.within == "" {
		return
	}
	inner := e.Get(e.Dialect.within)
	outer := slices.DeleteFunc(slices.Clone(e.Members), func(m *Member) bool {
		return m.Key == inner.Key || m.Key == e.Dialect.Command || m.Key == e.Dialect.Args || m.Key == e.Dialect.Env
	})
	e.Members = append(outer, inner.Fields...)
	e.Shared = e.Shared || inner.Shared
	innerSettings, _ := e.settings[inner.Key].(map[string]any)
	delete(e.settings, inner.Key)
	maps.Copy(e.settings, innerSettings)
}
