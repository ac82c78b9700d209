package clientconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// jsonSections are the paths to the objects that list servers by name. A * stands for any project's folder.
var jsonSections = [][]string{
	{"mcpServers"},
	{"servers"},
	{"mcp", "servers"},              // VS Code's settings.json
	{"projects", "*", "mcpServers"}, // Claude Code's .claude.json
}

// parseJSON reads JSON with comments and trailing commas.
func (f *File) parseJSON() error {
	root, err := hujson.Parse([]byte(f.Text + "\n")) // the parser wants a line break after a last comment
	if err != nil {
		return fmt.Errorf("%s is not valid JSON: %s", f.Path, strings.TrimPrefix(err.Error(), "hujson: "))
	}
	for _, m := range jsonMembers(root) {
		for _, path := range jsonSections {
			f.addJSONServers(m, path, "")
		}
	}
	for _, pointer := range []string{"/inputs", "/mcp/inputs"} {
		if inputs := root.Find(pointer); inputs != nil {
			decode(*inputs, &f.inputs)
		}
	}
	return nil
}

// addJSONServers adds the servers at a path, if the path starts with m.
func (f *File) addJSONServers(m hujson.ObjectMember, path []string, project string) {
	key := jsonValue(m.Name).Text
	if path[0] == "*" {
		project = key
	} else if path[0] != key {
		return
	}
	for _, inner := range jsonMembers(m.Value) {
		if len(path) > 1 {
			f.addJSONServers(inner, path[1:], project)
			continue
		}
		e := &Entry{Name: jsonValue(inner.Name).Text, Project: project, Members: jsonValue(inner.Value).Fields, section: key}
		decode(inner.Value, &e.settings)
		f.Entries = append(f.Entries, e)
	}
}

// decode leaves out what has the wrong type. Whoever needs it says that it is missing.
func decode(v hujson.Value, into any) {
	plain := v.Clone()
	plain.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(plain.Pack()))
	decoder.UseNumber()
	_ = decoder.Decode(into)
}

func jsonMembers(v hujson.Value) []hujson.ObjectMember {
	if object, ok := v.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

func jsonValue(v hujson.Value) Value {
	result := Value{Span: Span{v.StartOffset, v.EndOffset}}
	switch v := v.Value.(type) {
	case hujson.Literal:
		result.IsString = v.Kind() == '"'
		if result.IsString {
			result.Text = v.String()
		}
	case *hujson.Object:
		after := 0
		for _, m := range v.Members {
			key := jsonValue(m.Name)
			field := &Member{Value: jsonValue(m.Value), Key: key.Text, KeySpan: key.Span, Begin: key.Start, After: after}
			result.Fields = append(result.Fields, field)
			after = m.Value.EndOffset
		}
	case *hujson.Array:
		for _, item := range v.Elements {
			result.Items = append(result.Items, jsonValue(item))
		}
	}
	return result
}
