package change

import (
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// possibleValues returns all values of a form that has only a few, or else nil.
func (f form) possibleValues() []string {
	switch {
	case f["enum"] != "":
		return f.values()
	case f["type"] == "boolean":
		return []string{"true", "false"}
	case f["type"] == "null":
		return []string{"null"}
	}
	return nil
}

// compareValues tries each value that an old form allowed on the new ones.
func (s *schemas) compareValues(at spot, old form, values []string, news []form) []problem {
	var unsure []string
	for _, now := range news {
		if maps.Equal(old, now) {
			return nil
		}
		allowed := map[string]bool{}
		for _, value := range now.values() {
			allowed[value] = true
		}
		validate := now.validator()
		values = slices.DeleteFunc(values, func(value string) bool {
			if !includes(now["type"], typeOfValue(value)) || now["enum"] != "" && !allowed[value] {
				return false
			}
			err := validate(value)
			if errors.Is(err, jsonschema.ErrUndecided) {
				unsure = append(unsure, value)
			}
			return err == nil
		})
	}
	if len(values) == 0 {
		return nil
	}
	var offered []string
	for _, now := range news {
		offered = append(offered, now.values()...)
	}
	keyword, now := when(old["enum"] != "", "enum"), when(offered != nil, array(offered))
	if slices.Contains(unsure, values[0]) {
		return []problem{s.undecided(at, keyword, old["enum"], now, "other limits")}
	}
	const named = 5
	refused := strings.Join(values[:min(len(values), named)], ", ") + when(len(values) > named, " and others")
	message := "no longer takes " + refused + " for " + s.role.name(at.field)
	return []problem{at.problem(Narrowed, keyword, array(old.possibleValues()), now, message)}
}

// validator returns a test of a form's limits other than its type and its enum.
func (f form) validator() func(value string) error {
	var members []string
	for _, key := range slices.Sorted(maps.Keys(f)) {
		if key != "type" && key != "enum" && key != "oneOf" {
			members = append(members, wire.Quote(key)+":"+f[key])
		}
	}
	if members == nil {
		return func(string) error { return nil }
	}
	schema, err := jsonschema.Compile("{"+strings.Join(members, ",")+"}", jsonschema.Draft2020)
	if err != nil || f[unread] != "" {
		return func(string) error { return jsonschema.ErrUndecided }
	}
	return schema.Validate
}

// limitsOf names the keywords that bound each type.
var limitsOf = map[string]struct{ lower, upper string }{
	"number": {"minimum", "maximum"}, "integer": {"minimum", "maximum"}, "string": {"minLength", "maxLength"},
	"array": {"minItems", "maxItems"}, "object": {"minProperties", "maxProperties"},
}

// compareLimits compares what two forms ask of a value itself, apart from its members. The old one has no enum.
func (s *schemas) compareLimits(at spot, old, now form) []problem {
	var problems []problem
	narrowed := func(keyword string) {
		message := "now limits " + s.role.name(at.field) + " with " + keyword + " " + jsondiff.Brief(now[keyword])
		message += when(old[keyword] != "", " (it was "+jsondiff.Brief(old[keyword])+")")
		problems = append(problems, at.problem(Narrowed, keyword, old[keyword], now[keyword], message))
	}
	isNew := func(keyword string) bool { return now[keyword] != "" && now[keyword] != old[keyword] }
	kind := old["type"]
	for _, keyword := range []string{limitsOf[kind].lower, limitsOf[kind].upper} {
		was, is := old.bound(keyword, kind), now.bound(keyword, kind)
		if is.value != nil && (was.value == nil || is.isTighterThan(was)) {
			narrowed(is.keyword)
		}
	}
	if now["enum"] != "" {
		narrowed("enum")
	}
	switch kind {
	case "number", "integer":
		step, before := rational(now["multipleOf"]), rational(old["multipleOf"])
		if before == nil && kind == "integer" {
			before = big.NewRat(1, 1)
		}
		if step != nil && step.Sign() != 0 && (before == nil || !before.Quo(before, step).IsInt()) {
			narrowed("multipleOf")
		}
	case "array":
		if isNew("uniqueItems") && now["uniqueItems"] == "true" {
			narrowed("uniqueItems")
		}
	case "string":
		if isNew("format") {
			narrowed("format")
		}
		if isNew("pattern") && old["pattern"] == "" {
			narrowed("pattern")
		} else if isNew("pattern") {
			problems = append(problems, s.undecided(at, "pattern", old["pattern"], now["pattern"], "another pattern"))
		}
	}
	return problems
}

// bound is a limit on one side. An upper one is negated, so that on both sides the greater is the tighter.
type bound struct {
	keyword   string
	value     *big.Rat // nil for none
	exclusive bool
}

func (b bound) isTighterThan(other bound) bool {
	order := b.value.Cmp(other.value)
	return order > 0 || order == 0 && b.exclusive && !other.exclusive
}

// bound returns the limit that a keyword and its exclusive twin set on the values of a type.
func (f form) bound(keyword, kind string) bound {
	twin := map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}[keyword]
	var tightest bound
	if twin == "" && slices.Contains(lowerBounds, keyword) {
		tightest = bound{keyword: keyword, value: new(big.Rat)} // no length is below zero
	}
	for _, b := range []bound{{keyword, rational(f[keyword]), f[twin] == "true"}, {twin, rational(f[twin]), true}} {
		if b.value == nil {
			continue
		}
		if slices.Contains(upperBounds, keyword) {
			b.value.Neg(b.value)
		}
		if kind == "integer" && (b.exclusive || !b.value.IsInt()) {
			floor := new(big.Int).Div(b.value.Num(), b.value.Denom())
			b = bound{keyword: b.keyword, value: new(big.Rat).SetInt(floor.Add(floor, big.NewInt(1)))}
		}
		if tightest.value == nil || b.isTighterThan(tightest) {
			tightest = b
		}
	}
	return tightest
}
