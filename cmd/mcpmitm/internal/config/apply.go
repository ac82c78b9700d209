package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Settings is what a file gave a command beside its flags.
type Settings struct {
	Path        string
	Command     []string // of the chosen target
	Env         []string // to add to that command's environment
	Dir         string
	Credentials []Credential

	sources []source
}

// Credential is the headers with which the tools that match a glob are called.
type Credential struct {
	Tools  string
	Header http.Header
}

// source is where a flag got a value.
type source struct{ flag, value, place string }

// Gave reports whether a flag's value is from the file.
func (s *Settings) Gave(flag string) bool {
	return slices.ContainsFunc(s.sources, func(from source) bool { return from.flag == flag })
}

// Explain adds to an error the file and line of the setting that it is about, if there is one.
func (s *Settings) Explain(err error) error {
	if err == nil {
		return nil
	}
	words := strings.FieldsFunc(err.Error(), func(r rune) bool { return strings.ContainsRune(" ,;:", r) })
	i := slices.IndexFunc(s.sources, func(from source) bool { return strings.Contains(err.Error(), fmt.Sprintf("%q", from.value)) })
	if i < 0 {
		i = slices.IndexFunc(s.sources, func(from source) bool { return slices.Contains(words[:min(2, len(words))], "--"+from.flag) })
	}
	if i < 0 {
		return err
	}
	return fmt.Errorf("%s: %w", s.sources[i].place, err)
}

// application is one use of a file.
type application struct {
	*File
	Settings
	flags  *pflag.FlagSet
	lookup func(string) (string, bool)
}

// Apply sets the flags of cmd that are still unset: from the chosen target, else from the command's section, else from the
// top of the file. If the user has named a server, the file's own choice of one is passed over.
func (f *File) Apply(cmd *cobra.Command, serverNamed bool, lookup func(string) (string, bool)) (*Settings, error) {
	a := &application{File: f, Settings: Settings{Path: f.name}, flags: cmd.Flags(), lookup: lookup}
	var entries []entry
	for c := cmd; c != nil; c = c.Parent() {
		entries = append(entries, f.sections[c]...)
	}
	choosesServer := func(e entry) bool { return e.key == "url" || e.key == "target" || e.key == "server" }
	if target := a.flags.Lookup("target"); target != nil {
		if i := slices.IndexFunc(entries, choosesServer); i >= 0 && entries[i].key == "target" && !serverNamed {
			if err := a.set(entries[i]); err != nil {
				return nil, err
			}
		}
		if name := target.Value.String(); name != "" {
			own, ok := f.targets[name]
			if !ok {
				names := slices.Sorted(maps.Keys(f.targets))
				return nil, a.Explain(fmt.Errorf("%s has no target %q%s", f.name, name,
					cmp.Or(human.DidYouMean(name, names), "; it has "+cmp.Or(strings.Join(names, ", "), "none under targets:"))))
			}
			entries = slices.Concat(own, slices.DeleteFunc(entries, choosesServer))
		}
	}
	for _, e := range entries {
		var err error
		switch {
		case isNull(e.value), choosesServer(e) && serverNamed:
		case slices.Contains(targetKeys, e.key) && a.flags.Lookup(e.key) == nil:
			err = a.readTargetKey(e)
		default:
			err = a.set(e)
			serverNamed = serverNamed || choosesServer(e)
		}
		if err != nil {
			return nil, err
		}
	}
	return &a.Settings, nil
}

// rivals are flags that exclude each other, so that the one set first decides.
var rivals = map[string]string{"record": "no-record", "no-record": "record", "bearer": "basic", "basic": "bearer"}

func (a *application) set(e entry) error {
	flag := a.flags.Lookup(e.key)
	if flag == nil || flag.Changed || a.flags.Changed(rivals[e.key]) {
		return nil
	}
	values, err := a.values(e)
	if err != nil {
		return err
	}
	if _, repeats := flag.Value.(pflag.SliceValue); !repeats && len(values) > 1 {
		return a.errorf(e.line, "%s takes one value, not a list", e.key)
	}
	for _, v := range values {
		if flag.Value.Type() == "bool" {
			v.text = cmp.Or(map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}[strings.ToLower(v.text)], v.text)
		}
		if err := a.flags.Set(e.key, v.text); err != nil {
			if cause := errors.Unwrap(err); cause != nil && errors.Unwrap(cause) == nil {
				return a.errorf(v.line, "%s: %v", e.key, cause)
			}
			return a.errorf(v.line, "%s cannot be %q; it takes a value of type %s", e.key, human.Clip(v.text, 60), flag.Value.Type())
		}
		a.sources = append(a.sources, source{e.key, v.text, fmt.Sprintf("%s:%d", a.name, v.line)})
	}
	return nil
}

func (a *application) readTargetKey(e entry) error {
	if e.key == "credentials" {
		return a.readCredentials(e)
	}
	// A command on one line is split before its variables are filled in, so that their values stay whole.
	if e.key == "command" && e.value.Kind == yaml.ScalarNode {
		if strings.ContainsAny(e.value.Value, `'"`) {
			return a.errorf(e.line, "write a command that needs quotes as a list, like [node, \"my server.js\"]")
		}
		words := &yaml.Node{Kind: yaml.SequenceNode}
		for word := range strings.FieldsSeq(e.value.Value) {
			words.Content = append(words.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: word, Line: e.line})
		}
		e.value = words
	}
	values, err := a.values(e)
	for _, v := range values {
		switch e.key {
		case "command":
			a.Command = append(a.Command, v.text)
		case "dir":
			a.Dir = v.text
		case "env":
			a.Env = append(a.Env, v.text)
			if !strings.Contains(v.text, "=") {
				return a.errorf(v.line, `write a variable as "NAME: value"`)
			}
		}
	}
	if err == nil && e.key == "command" && len(values) == 0 {
		return a.errorf(e.line, "the command is empty; write it like [node, server.js]")
	}
	return err
}

func (a *application) readCredentials(e entry) error {
	if a.flags.Lookup("all-tools") == nil {
		return nil // only fuzz uses them, so no other command needs their variables
	}
	tools, err := a.entries(e.value, 0)
	for _, tool := range tools {
		values, err := a.values(entry{"header", tool.line, tool.value})
		if err != nil {
			return err
		}
		header := http.Header{}
		for _, v := range values {
			name, value, ok := strings.Cut(v.text, ":")
			if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
				return a.errorf(v.line, `write a tool's credentials as headers, like "Authorization: Bearer ${TOKEN}"`)
			}
			header.Add(name, strings.TrimSpace(value))
		}
		a.Credentials = append(a.Credentials, Credential{tool.key, header})
	}
	return err
}

type value struct {
	text string
	line int
}

// values returns a setting's value, or those of its list, with variables filled in. Headers and an environment may be
// written as mappings.
func (a *application) values(e entry) ([]value, error) {
	var joint string
	if e.key == "env" {
		joint = "="
	} else if strings.HasSuffix(e.key, "header") {
		joint = ": "
	}
	var values []value
	for _, item := range items(e.value) {
		item = resolved(item)
		members := []entry{{line: item.Line, value: item}}
		if item.Kind == yaml.MappingNode && joint != "" {
			var err error
			members, err = a.entries(item, 0)
			if err != nil {
				return nil, err
			}
		}
		for _, m := range members {
			if m.value.Kind != yaml.ScalarNode {
				return nil, a.errorf(m.line, "%s takes text as on the command line; put quotes around a value that holds brackets or a colon", e.key)
			}
			text, err := expand(m.value.Value, a.lookup)
			if err != nil {
				return nil, a.errorf(m.line, "%v", err)
			}
			if m.key != "" {
				text = m.key + joint + text
			}
			values = append(values, value{text, m.line})
		}
	}
	return values, nil
}

// expand fills in ${NAME} and ${NAME:-default}; $${ stands for ${. What is filled in is not read again.
func expand(text string, lookup func(string) (string, bool)) (string, error) {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		if !found {
			return b.String() + text, nil
		}
		b.WriteString(before)
		if strings.HasSuffix(before, "$") {
			b.WriteString("{")
			text = rest
			continue
		}
		inside, after, closed := strings.Cut(rest, "}")
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		if !closed || name == "" {
			return "", errors.New("write a variable as ${NAME} or ${NAME:-default}, and a plain ${ as $${")
		}
		value, set := lookup(name)
		if !set && !hasFallback {
			return "", fmt.Errorf("the variable %s is not set; export it, or write ${%[1]s:-default}", name)
		}
		if !set || value == "" {
			value = fallback
		}
		b.WriteString(value)
		text = after
	}
}
