package call

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/internal/lazy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// typed returns as JSON what a text stands for. It is a string, unless it is spelt as JSON of another type that is allowed.
// Numbers keep their digits.
func (s shape) typed(text string) (string, error) {
	types, values := s.allowed()
	raw, err := compact(text)
	isJSON := err == nil && raw[0] != '"'
	for _, value := range values {
		if value.Type == gjson.String && value.Str == text {
			return wire.Quote(text), nil
		}
	}
	for _, value := range values {
		if listed, _ := compact(value.Raw); isJSON && listed == raw {
			return raw, nil
		}
	}
	switch {
	case isJSON && (&jsonschema.Shape{Types: types}).Check(raw) == nil:
		return raw, nil
	case types&jsonschema.String != 0 && !utf8.ValidString(text):
		return "", errors.New("is not UTF-8 text, which is all that JSON can carry")
	case types&jsonschema.String != 0:
		return wire.Quote(text), nil
	case respelt(text) != text:
		return s.typed(respelt(text))
	}
	return "", fmt.Errorf("must be %s%s", s, human.DidYouMean(text, texts(values)))
}

var looseNumber = lazy.Regexp(`^(?:\+|(-))?0*(\d*)(\.\d+)?$`)

// respelt returns a boolean or a number as JSON spells it, given as people do: True, +5, 07, .5. Other text stays as it is.
func respelt(text string) string {
	if lower := strings.ToLower(text); lower == "true" || lower == "false" {
		return lower
	}
	parts := looseNumber().FindStringSubmatch(text)
	if parts == nil || !strings.ContainsAny(text, "0123456789") {
		return text
	}
	return parts[1] + cmp.Or(parts[2], "0") + parts[3]
}

// typedFile is typed for the content of a file, which is encoded if the schema asks for base64.
func (s shape) typedFile(content string) (string, error) {
	if s.says("contentEncoding").Str == "base64" || s.says("format").Str == "byte" {
		return wire.Quote(base64.StdEncoding.EncodeToString([]byte(content))), nil
	}
	if !s.may(jsonschema.String) {
		content = strings.TrimSpace(strings.TrimPrefix(content, "\ufeff"))
	}
	return s.typed(content)
}

// String says what is allowed, such as: "a" or "b" or null.
func (s shape) String() string {
	types, values := s.allowed()
	if types == jsonschema.All {
		return "any value"
	}
	var phrases []string
	for _, value := range values {
		phrases = append(phrases, value.Raw)
	}
	if types != 0 {
		phrases = append(phrases, types.String())
	}
	return cmp.Or(human.Clip(strings.Join(phrases, " or "), 300), "a value that its schema allows, and there is none")
}

func texts(values []gjson.Result) []string {
	var all []string
	for _, value := range values {
		all = append(all, value.String())
	}
	return all
}

// compact takes the white space out of JSON, so that it fits on a line, and changes nothing else.
func compact(text string) (string, error) {
	var out bytes.Buffer
	if err := json.Compact(&out, []byte(text)); err != nil {
		return "", err
	}
	if !utf8.Valid(out.Bytes()) {
		return "", errors.New("it is not UTF-8")
	}
	return out.String(), nil
}
