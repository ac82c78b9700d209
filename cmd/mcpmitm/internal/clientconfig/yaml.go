package clientconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

var (
	yamlLineBreak = lazy.Regexp(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	// yamlProperties are the anchor and the tag that may stand before a value.
	yamlProperties = lazy.Regexp(`^([&!][^\s,\]}]*\s*)*`)
	yamlQuoted     = lazy.Regexp(`(?s)^("(\\.|[^"\\])*"|'(''|[^'])*')`)
)

// yamlText finds the places of a file's nodes. The parser tells only where each starts, by line and character.
type yamlText struct {
	*File
	lineStarts []int
}

func (f *File) parseYAML() error {
	var document yaml.Node
	var decoded any
	err := yaml.Unmarshal([]byte(f.Text), &document)
	if err == nil && len(document.Content) > 0 {
		keepSpellings(&document)
		err = document.Decode(&decoded)
	}
	if e, ok := errors.AsType[*yaml.LoadError](err); ok {
		return fmt.Errorf("%s is not valid YAML: line %d: %s", f.Path, max(e.Mark.Line, 1), yamlProblem(e.Message))
	}
	if err != nil {
		return fmt.Errorf("%s is not valid YAML: %w", f.Path, err)
	}
	y := yamlText{File: f, lineStarts: []int{0}}
	for _, at := range yamlLineBreak().FindAllStringIndex(f.Text, -1) {
		y.lineStarts = append(y.lineStarts, at[1])
	}
	for _, root := range document.Content {
		f.findServers(y.value(root), withTextKeys(decoded))
	}
	return nil
}

// yamlProblem words the parser's message without the value that it quotes, which may be a secret.
func yamlProblem(message string) string {
	switch {
	case strings.HasPrefix(message, "unknown anchor"):
		return "a value that starts with * names no anchor; if it is text, put it in quotes"
	case strings.HasPrefix(message, "cannot construct"):
		return "a value does not fit its tag; if it is text, put it in quotes"
	case strings.HasPrefix(message, "cannot use"):
		return "a key is a list or a table; if it is text, such as {{NAME}}, put it in quotes"
	}
	return message
}

// keepSpellings has a value such as 2025-06-18, 3.10 or 007 reach a server as it is written.
func keepSpellings(n *yaml.Node) {
	if n.Style&yaml.TaggedStyle == 0 && slices.Contains([]string{"!!timestamp", "!!float", "!!int"}, n.ShortTag()) {
		n.Tag = "!!str"
	}
	for _, child := range n.Content {
		keepSpellings(child)
	}
}

// withTextKeys gives every mapping the type that it would have in JSON, also one with a key such as 8080.
func withTextKeys(decoded any) any {
	byText := map[string]any{}
	switch mapping := decoded.(type) {
	case map[string]any:
		for key, value := range mapping {
			byText[key] = withTextKeys(value)
		}
	case map[any]any:
		for key, value := range mapping {
			byText[fmt.Sprint(key)] = withTextKeys(value)
		}
	default:
		return decoded
	}
	return byText
}

func (y yamlText) start(n *yaml.Node) int {
	if n.Line < 1 || n.Line > len(y.lineStarts) {
		return len(y.Text)
	}
	at := y.lineStarts[n.Line-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(y.Text[at:])
		at += size
	}
	return at
}

func (y yamlText) value(n *yaml.Node) Value {
	start := y.start(n)
	v := Value{Span: Span{start, start}, Shared: n.Anchor != "" || n.Kind == yaml.AliasNode}
	content := start + len(yamlProperties().FindString(y.Text[start:]))
	switch n.Kind {
	case yaml.AliasNode:
		v.End = min(start+len("*"+n.Value), len(y.Text))
		return v
	case yaml.ScalarNode:
		v.IsString, v.Text = n.ShortTag() != "!!null", n.Value
		v.End = y.scalarEnd(n, content)
		return v
	case yaml.SequenceNode:
		v.IsList, v.End = true, content
		y.addItems(&v, n)
	case yaml.MappingNode:
		v.IsObject, v.End = true, content
		y.addFields(&v, n)
	}
	v.Block = n.Style&yaml.FlowStyle == 0
	if !v.Block {
		v.End = y.flowEnd(max(v.End, min(content+1, len(y.Text))))
	}
	return v
}

func (y yamlText) addItems(list *Value, n *yaml.Node) {
	for _, child := range n.Content {
		item := y.value(child)
		if n.Style&yaml.FlowStyle == 0 {
			item.Dash = y.SkipBlank(list.End)
		}
		list.Items = append(list.Items, item)
		list.End = item.End
	}
}

func (y yamlText) addFields(object *Value, n *yaml.Node) {
	for i := 0; i < len(n.Content); i += 2 {
		key := y.value(n.Content[i])
		field := &Member{Value: y.value(n.Content[i+1]), Key: key.Text, KeySpan: key.Span, Begin: key.Start, After: object.End}
		field.OwnLine = n.Style&yaml.FlowStyle == 0
		field.Start, field.End = max(field.Start, key.End), max(field.End, key.End) // an empty value has no place of its own
		object.Fields = append(object.Fields, field)
		object.End = field.End
		object.Shared = object.Shared || field.Key == "<<"
	}
}

// flowEnd returns the place after the bracket that closes a collection whose last value ends at i.
func (y yamlText) flowEnd(i int) int {
	i = y.SkipBlank(i)
	if y.At(i) == ',' {
		i = y.SkipBlank(i + 1)
	}
	return min(i+1, len(y.Text))
}

func (y yamlText) scalarEnd(n *yaml.Node, at int) int {
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		return at + len(yamlQuoted().FindString(y.Text[at:]))
	}
	if n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		at += strings.IndexAny(y.Text[at:]+"\n", "\r\n")
	}
	// Without quotation marks there are no escapes, so the text has the value's words, with only white space between them.
	for word := range strings.FieldsSeq(n.Value) {
		if i := strings.Index(y.Text[at:], word); i >= 0 {
			at += i + len(word)
		}
	}
	return at
}
