package clientconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// kind is a type that a decoded setting must have. It returns "", or what is wrong, as words to put after the setting's name.
type kind func(value any) string

func anything(any) string { return "" }

// text also takes TOML's dates, as Codex does.
func text(value any) string {
	switch value.(type) {
	case nil, bool, json.Number, int, int64, float64, []any, map[string]any:
		return "must be text, in quotes"
	}
	return ""
}

func boolean(value any) string {
	if _, ok := value.(bool); !ok {
		return "must be true or false, without quotes"
	}
	return ""
}

func number(value any) string {
	if n, ok := numberIn(value); !ok || n < 0 {
		return "must be a positive number, without quotes"
	}
	return ""
}

func count(value any) string {
	if n, ok := numberIn(value); !ok || n < 1 || n != math.Trunc(n) {
		return "must be a positive whole number, without quotes"
	}
	return ""
}

func numberIn(value any) (float64, bool) {
	_, isQuoted := value.(string)
	n, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	return n, err == nil && !isQuoted
}

func listOf(item kind) kind {
	return func(value any) string {
		items, ok := value.([]any)
		if !ok {
			return "must be a list"
		}
		for i, value := range items {
			if wrong := item(value); wrong != "" {
				return fmt.Sprintf("has an item, number %d, that %s", i+1, wrong)
			}
		}
		return ""
	}
}

func tableOf(member kind) kind {
	return func(value any) string {
		table, ok := value.(map[string]any)
		if !ok {
			return "must be an object of names and values"
		}
		for _, name := range slices.Sorted(maps.Keys(table)) {
			if wrong := member(table[name]); wrong != "" {
				return fmt.Sprintf("has a value for %q that %s", name, wrong)
			}
		}
		return ""
	}
}

func orTable(other kind) kind {
	return func(value any) string {
		if _, ok := value.(map[string]any); ok {
			return ""
		}
		return other(value)
	}
}

func orNothing(other kind) kind {
	return func(value any) string {
		if isNothing(value) {
			return ""
		}
		return other(value)
	}
}

// isNothing reports whether JavaScript takes a value for false.
func isNothing(value any) bool {
	n, isNumber := numberIn(value)
	return value == nil || value == false || value == "" || isNumber && n == 0
}
