package call

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
)

// field is one question of a form.
type field struct {
	name     string
	schema   gjson.Result
	shape    shape
	required bool
	isList   bool
	choices  []choice
}

type choice struct {
	value gjson.Result
	title string
}

func formFields(schema string) []field {
	form := shapeOf(schema)
	required := form.missing("{}")
	var fields []field
	for _, name := range form.properties() {
		f := field{name: name, schema: gjson.Get(schema, "properties."+gjson.Escape(name)), required: slices.Contains(required, name)}
		f.shape, _ = form.declared(name) // one that allows nothing can only be skipped
		f.isList = f.schema.Get("type").Str == "array"
		if f.isList {
			f.shape = f.shape.element(0)
		}
		f.choices = choices(f.shape)
		fields = append(fields, f)
	}
	return fields
}

func choices(s shape) []choice {
	var all []choice
	for _, o := range s.options {
		if o.values() == nil {
			continue
		}
		last := o[len(o)-1]
		titles := last.Get("enumNames").Array()
		if last.Get("const").Exists() {
			titles = []gjson.Result{last.Get("title")}
		}
		for i, value := range o.values() {
			c := choice{value: value}
			if i < len(titles) {
				c.title = titles[i].Str
			}
			all = append(all, c)
		}
	}
	return all
}

// introduction returns the lines that come before the prompt.
func (f field) introduction() []string {
	var lines []string
	if about := strings.Trim(f.schema.Get("title").Str+": "+f.schema.Get("description").Str, ": "); about != "" {
		lines = append(lines, "", about)
	}
	for i, c := range f.choices {
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  %d) %s  %s", i+1, c.value.String(), c.title), " "))
	}
	return lines
}

func (f field) prompt() string {
	var hints []string
	switch kind := f.schema.Get("type").String(); {
	case f.isList:
		hints = append(hints, "any, with commas between")
	case kind == "boolean":
		hints = append(hints, "y/n")
	case f.schema.Get("format").Exists():
		hints = append(hints, f.schema.Get("format").String())
	case kind != "string" && kind != "":
		hints = append(hints, kind)
	}
	if preset := f.schema.Get("default"); preset.Exists() {
		hints = append(hints, "default "+preset.Raw)
	} else if f.required {
		hints = append(hints, "required")
	}
	if len(hints) == 0 {
		return f.name
	}
	return f.name + " (" + strings.Join(hints, "; ") + ")"
}

// read returns as JSON what the user typed, or "" for a field that is skipped.
func (f field) read(line string) (string, error) {
	preset := f.schema.Get("default")
	switch {
	case line == "" && preset.Exists():
		return compact(preset.Raw)
	case line == "" && f.required:
		return "", errors.New("is required")
	case line == "":
		return "", nil
	case !f.isList:
		raw, err := f.readOne(line)
		if err != nil {
			return "", err
		}
		return raw, f.check(raw)
	}
	var elements []string
	for text := range strings.SplitSeq(line, ",") {
		raw, err := f.readOne(strings.TrimSpace(text))
		if err != nil {
			return "", err
		}
		elements = append(elements, raw)
	}
	raw := "[" + strings.Join(elements, ",") + "]"
	return raw, f.check(raw)
}

// readOne takes a choice by its value, else by its number or its title.
func (f field) readOne(text string) (string, error) {
	if f.schema.Get("type").Str == "boolean" {
		text = yesOrNo(text)
	}
	raw, err := f.shape.typed(text)
	if err == nil {
		return raw, nil
	}
	for i, c := range f.choices {
		if text == strconv.Itoa(i+1) || c.title != "" && strings.EqualFold(text, c.title) {
			return compact(c.value.Raw)
		}
	}
	return "", err
}

// check holds a value to the field's bounds. A schema that cannot be read is left to the server.
func (f field) check(raw string) error {
	var broken error
	if schema, err := jsonschema.Compile(f.schema.Raw, jsonschema.Draft2020); err == nil {
		broken = schema.Validate(raw)
	}
	if broken == nil || errors.Is(broken, jsonschema.ErrUndecided) {
		return nil
	}
	return fmt.Errorf("does not fit: %w", broken)
}

// yesOrNo returns "true" or "false" for the words that mean them, and any other text as it is.
func yesOrNo(text string) string {
	switch strings.ToLower(text) {
	case "y", "yes", "true":
		return "true"
	case "n", "no", "false":
		return "false"
	}
	return text
}
