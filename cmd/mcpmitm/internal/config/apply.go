package config

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// application is one use of a file, for one command.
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
	choosesServer := func(e entry) bool { return slices.Contains([]string{"url", "target", "server", "from-config"}, e.key) }
	if target := a.flags.Lookup("target"); target != nil {
		if i := slices.IndexFunc(entries, choosesServer); i >= 0 && entries[i].key == "target" && !serverNamed {
			if err := a.set(entries[i]); err != nil {
				return nil, err
			}
		}
		if name := target.Value.String(); name != "" {
			own, ok := f.targets[name]
			if !ok {
				return nil, a.Explain(f.unknownTarget(name))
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

func (f *File) unknownTarget(name string) error {
	names := slices.Sorted(maps.Keys(f.targets))
	known := cmp.Or(strings.Join(names, ", "), "none under targets:")
	return flagerr.Errorf("target", "%s has no target %q%s", f.name, name, cmp.Or(human.DidYouMean(name, names), "; it has "+known))
}

// yamlBooleans are the spellings that people use in YAML and that a flag does not take.
var yamlBooleans = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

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
			v.text = cmp.Or(yamlBooleans[strings.ToLower(v.text)], v.text)
		}
		if err := a.flags.Set(e.key, v.text); err != nil {
			// Our own flags give a plain error that is worth showing. Those of pflag wrap one from strconv, which is not.
			if cause := errors.Unwrap(err); cause != nil && errors.Unwrap(cause) == nil {
				return a.errorf(v.line, "%s: %v", e.key, cause)
			}
			return a.errorf(v.line, "%s cannot be %q; it takes a value of type %s", e.key, human.Clip(v.text, 60), flag.Value.Type())
		}
		a.sources = append(a.sources, source{e.key, v.text, v.line})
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
		a.sources = append(a.sources, source{e.key, v.text, v.line})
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
