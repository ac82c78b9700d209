// Package config reads mcpmitm.yaml, whose keys are the flags of the commands. It only fills in flags that nothing else has
// set, and every error names the file and the line.
package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
)

const maxSize = 1 << 20

// File is a configuration whose keys all exist. Its values are read only when a command needs them, so a variable that
// one target uses need not be set for another.
type File struct {
	name     string
	sections map[*cobra.Command][]entry
	targets  map[string][]entry
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// targetKeys are the keys that a target has beside flags.
var targetKeys = []string{"command", "env", "dir", "credentials"}

// Load reads a file and checks its keys against the commands under root.
func Load(path string, root *cobra.Command) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	defer f.Close()
	text, err := textfile.NewReader(f)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(text, maxSize+1))
	}
	if err == nil && len(data) > maxSize {
		err = errors.New("it is over 1 MiB")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration %s: %w", path, err)
	}
	return parse(path, data, root)
}

func parse(name string, data []byte, root *cobra.Command) (*File, error) {
	f := &File{name: name, sections: map[*cobra.Command][]entry{}, targets: map[string][]entry{}}
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		if e, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, f.errorf(max(e.Mark.Line, 1), "%s; check the indentation (spaces, not tabs), brackets and quotes, "+
				"and quote values that begin with * or hold : or #", e.Message)
		}
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	documents = slices.DeleteFunc(documents, func(d yaml.Node) bool { return len(d.Content) == 0 || isNull(d.Content[0]) })
	if len(documents) > 1 {
		return nil, f.errorf(documents[1].Content[0].Line, "a second document begins here; keep one to a file")
	}
	if len(documents) == 0 {
		return f, nil
	}
	return f, f.readSection(root, documents[0].Content[0])
}

func (f *File) errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.name, line, fmt.Sprintf(format, args...))
}

func (f *File) readSection(cmd *cobra.Command, node *yaml.Node) error {
	entries, err := f.entries(node, 0)
	if err != nil {
		return err
	}
	flags := flagNames(cmd)
	for _, e := range entries {
		i := slices.IndexFunc(cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == e.key })
		switch {
		// A word such as redact is both a command and a flag.
		case i >= 0 && (e.value.Kind == yaml.MappingNode || !slices.Contains(flags, e.key)):
			err = f.readSection(cmd.Commands()[i], e.value)
		case e.key == "targets" && !cmd.HasParent():
			err = f.readTargets(e.value, slices.Concat(targetKeys, flags))
		case slices.Contains(flags, e.key), e.key == "credentials" && !cmd.HasParent():
			f.sections[cmd] = append(f.sections[cmd], e)
		default:
			for _, c := range cmd.Commands() {
				flags = append(flags, c.Name())
			}
			err = f.unknown(e, cmd.CommandPath(), append(flags, "targets", "credentials"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) unknown(e entry, owner string, known []string) error {
	hint := human.DidYouMean(e.key, slices.DeleteFunc(known, func(k string) bool { return k == e.key }))
	if hint == "" {
		hint = "; keys are the long names of flags, as --help lists them"
	}
	return f.errorf(e.line, "%s has no setting %q%s", owner, e.key, hint)
}

func (f *File) readTargets(node *yaml.Node, known []string) error {
	targets, err := f.entries(node, 0)
	if err != nil {
		return err
	}
	for _, t := range targets {
		entries, err := f.entries(t.value, 0)
		if err != nil {
			return err
		}
		places := 0
		for _, e := range entries {
			if !slices.Contains(known, e.key) || e.key == "target" {
				return f.unknown(e, "target "+t.key, known)
			}
			if slices.Contains([]string{"url", "command", "from-config"}, e.key) && !isNull(e.value) {
				places++
			}
		}
		if places != 1 {
			return f.errorf(t.line, "target %s needs either command or url, or else from-config", t.key)
		}
		f.targets[t.key] = entries
	}
	return nil
}

// entries returns the members of a mapping, followed by those that it merges in and does not override.
func (f *File) entries(node *yaml.Node, depth int) ([]entry, error) {
	node = resolved(node)
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode || depth > 4 {
		return nil, f.errorf(node.Line, `expected lines like "name: value" here`)
	}
	var entries []entry
	var merged []*yaml.Node
	index := func(key string) int { return slices.IndexFunc(entries, func(e entry) bool { return e.key == key }) }
	for pair := range slices.Chunk(node.Content, 2) {
		e := entry{pair[0].Value, pair[0].Line, resolved(pair[1])}
		if i := index(e.key); i >= 0 {
			return nil, f.errorf(e.line, "%q is already set on line %d; give a list to repeat a flag", e.key, entries[i].line)
		}
		if e.key == "<<" {
			merged = append(merged, items(e.value)...)
		} else {
			entries = append(entries, e)
		}
	}
	if len(merged) > 8 {
		return nil, f.errorf(node.Line, "this merges more than 8 mappings; write some of them out")
	}
	for _, m := range merged {
		more, err := f.entries(m, depth+1)
		if err != nil {
			return nil, err
		}
		entries = append(entries, slices.DeleteFunc(more, func(e entry) bool { return index(e.key) >= 0 })...)
	}
	return entries, nil
}

// flagNames lists the flags of a command and of those under it.
func flagNames(cmd *cobra.Command) []string {
	var names []string
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if f.Name != "help" && f.Name != "version" && f.Name != "config" {
				names = append(names, f.Name)
			}
		})
	}
	for _, c := range cmd.Commands() {
		names = append(names, flagNames(c)...)
	}
	return names
}

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode && node.Alias != nil {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// items returns the elements of a list, or else the node itself.
func items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}
