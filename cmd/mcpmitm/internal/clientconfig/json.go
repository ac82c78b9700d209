package clientconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// parseJSON reads JSON with comments and trailing commas.
func (f *File) parseJSON() error {
	root, err := hujson.Parse([]byte(f.Text + "\n")) // the parser wants a line break after a last comment
	if err != nil {
		return fmt.Errorf("%s is not valid JSON: %s", f.Path, syntaxProblem(err))
	}
	decode(root, &f.decoded)
	f.findServers(jsonValue(root), f.decoded)
	for _, pointer := range []string{"/inputs", "/mcp/inputs"} {
		if inputs := root.Find(pointer); inputs != nil {
			decode(*inputs, &f.inputs)
		}
	}
	return nil
}

// syntaxProblem words the parser's error without the value that it quotes, which may be a secret.
func syntaxProblem(err error) string {
	problem, value, quotesValue := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal: ")
	switch {
	case !quotesValue:
		return problem
	case !strings.HasPrefix(value, `"`):
		return problem + "this word is not in double quotes"
	case strings.Contains(value, "\n"):
		return problem + "this text has no closing quote on its line"
	}
	return problem + `this text has a lone backslash or a tab; write \\ for each backslash, as in a Windows path`
}

// decode leaves out what has the wrong type. Whoever needs it says that it is missing.
func decode(v hujson.Value, into any) {
	plain := v.Clone()
	plain.Standardize()
	decoder := json.NewDecoder(bytes.NewReader(plain.Pack()))
	decoder.UseNumber()
	_ = decoder.Decode(into)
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
		result.IsObject = true
		after := 0
		for _, m := range v.Members {
			key := jsonValue(m.Name)
			field := &Member{Value: jsonValue(m.Value), Key: key.Text, KeySpan: key.Span, Begin: key.Start, After: after}
			result.Fields = append(result.Fields, field)
			after = m.Value.EndOffset
		}
	case *hujson.Array:
		result.IsList = true
		for _, item := range v.Elements {
			result.Items = append(result.Items, jsonValue(item))
		}
	}
	return result
}
