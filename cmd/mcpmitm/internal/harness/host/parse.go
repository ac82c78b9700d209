package host

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/human"
)

// description is a host's file. docs/hosts.md explains its keys.
type description struct {
	Program, Install        string
	Arguments, VersionArgs  []string
	Environment             map[string]string
	SystemFiles, WithoutGit []string
	Files, Stdio, HTTP      map[string]any
}

// field is where the value of a key goes, and what that value has to be.
type field struct {
	into     any
	expected string
}

func (d *description) fields() map[string]field {
	const (
		text  = "one text"
		list  = `a list of texts, such as [a, "{b}"]`
		files = `lines like "PATH: CONTENT"`
	)
	return map[string]field{
		"program":      {&d.Program, text},
		"install":      {&d.Install, text},
		"arguments":    {&d.Arguments, list},
		"version":      {&d.VersionArgs, list},
		"environment":  {&d.Environment, `lines like "NAME: TEXT"`},
		"system_files": {&d.SystemFiles, list},
		"without_git":  {&d.WithoutGit, list},
		"files":        {&d.Files, files},
		"stdio":        {&d.Stdio, files},
		"http":         {&d.HTTP, files},
	}
}

func parse(text []byte) (description, error) {
	var d description
	var documents []yaml.Node
	err := yaml.Load(text, &documents, yaml.WithAllDocuments())
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		return d, fmt.Errorf("line %d: %s; check the brackets and quotes, and look for tabs and non-breaking spaces",
			max(e.Mark.Line, 1), e.Message)
	}
	if err != nil {
		return d, fmt.Errorf("this does not describe a host: %w", err)
	}
	for _, document := range documents {
		for _, root := range document.Content {
			if err := d.read(root); err != nil {
				return d, err
			}
		}
	}
	if d.Program == "" {
		return d, errors.New(`it names no "program"`)
	}
	// Filling it in finds every other mistake.
	for _, setting := range []Setting{{Server: "server"}, {URL: "url"}} {
		if _, err := d.fill(setting, ""); err != nil {
			return d, err
		}
	}
	return d, nil
}

// read decodes one key at a time, since the library's errors name Go's types and not the key.
func (d *description) read(root *yaml.Node) error {
	switch {
	case root.ShortTag() == "!!null":
		return nil
	case root.Kind != yaml.MappingNode:
		return fmt.Errorf(`line %d: expected lines like "program: my-agent"`, root.Line)
	case d.Program != "":
		return fmt.Errorf("line %d: a second document begins here; keep one host to a file", root.Line)
	}
	if err := checkKeys(root); err != nil {
		return err
	}
	fields := d.fields()
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		f, known := fields[key.Value]
		if !known {
			return fmt.Errorf("line %d: unknown key %q%s", key.Line, key.Value, suggest(key.Value, slices.Sorted(maps.Keys(fields))))
		}
		if err := value.Decode(f.into); err != nil {
			line := key.Line
			if e, ok := errors.AsType[*yaml.LoadError](err); ok {
				line = max(line, e.Mark.Line)
			}
			return fmt.Errorf("line %d: %q takes %s", line, key.Value, f.expected)
		}
	}
	return nil
}

// checkKeys finds repeated keys and placeholders without quotes. It makes each key a text, as JSON and TOML need.
func checkKeys(node *yaml.Node) error {
	lines := map[string]int{}
	for i, child := range node.Content {
		if err := checkKeys(child); err != nil {
			return err
		}
		if node.Kind != yaml.MappingNode || i%2 == 1 || child.ShortTag() == "!!merge" {
			continue
		}
		if child.Kind == yaml.AliasNode {
			child.Kind, child.Value = child.Alias.Kind, child.Alias.Value
		}
		switch {
		case child.Kind != yaml.ScalarNode:
			return fmt.Errorf("line %d: a key has to be a text; put it in quotes", child.Line)
		case node.Content[i+1].ShortTag() == "!!null" && isPlaceholder("{"+child.Value+"}"):
			return fmt.Errorf("line %d: YAML reads {%s} as a table; put it in quotes", child.Line, child.Value)
		case lines[child.Value] > 0:
			return fmt.Errorf("line %d: %q is already set on line %d", child.Line, child.Value, lines[child.Value])
		default:
			lines[child.Value] = child.Line
			child.Tag = "!!str"
		}
	}
	return nil
}

// suggest ends the error about an unknown word.
func suggest(word string, known []string) string {
	return cmp.Or(human.DidYouMean(word, known), "; there are "+strings.Join(known, ", "))
}
