package config

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"
)

// value is one value of a setting.
type value struct {
	text string
	line int
}

// values returns a setting's value, or those of its list, with variables filled in. Headers and an environment may be
// written as mappings.
func (a *application) values(e entry) ([]value, error) {
	var separator string // between a key and its value, if the setting may be a mapping
	if e.key == "env" {
		separator = "="
	} else if strings.HasSuffix(e.key, "header") {
		separator = ": "
	}
	var values []value
	for _, item := range items(e.value) {
		item = resolved(item)
		members := []entry{{line: item.Line, value: item}}
		if item.Kind == yaml.MappingNode && separator != "" {
			var err error
			members, err = a.entries(item, 0)
			if err != nil {
				return nil, err
			}
		}
		for _, m := range members {
			if m.value.Kind != yaml.ScalarNode {
				return nil, a.errorf(m.line, "%s takes text as on the command line; "+
					"put quotes around a value that holds brackets or a colon", e.key)
			}
			text, err := expand(m.value.Value, a.lookup)
			if err != nil {
				return nil, a.errorf(m.line, "%v", err)
			}
			if m.key != "" {
				text = m.key + separator + text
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
