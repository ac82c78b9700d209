package change

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
)

// role says who writes the values of a schema. A new input schema must take all that the old one took. A new output schema
// must keep the old one's fields, with no type that they did not have.
type role bool

const (
	input  role = false
	output role = true
)

func (r role) name(field string) string {
	switch {
	case r == input && field == "":
		return "its input"
	case r == input:
		return "the argument " + field
	case field == "":
		return "its output"
	}
	return "the output field " + field
}

// problem is a breaking change in a schema. Its path is from the top of the schema, as if that had no references or unions.
type problem struct {
	Change
	field string
}

// spot is a place in two schemas.
type spot struct{ path, field string }

func (s spot) property(name string) spot {
	return spot{jsondiff.Join(jsondiff.Join(s.path, "properties"), name), strings.TrimPrefix(s.field+"."+name, ".")}
}

func (s spot) problem(kind Kind, keyword, old, now, message string) problem {
	d := jsondiff.Difference{Path: strings.Trim(s.path+"."+keyword, "."), Old: old, New: now}
	return problem{Change{Difference: d, Kind: kind, Message: message}, s.field}
}

// schemas is two canonical schemas being compared.
type schemas struct {
	role     role
	old, now document
	fitting  map[[2]string]bool // the pairs that are known to fit, or are being compared further up
}

// breaches returns what breaks a client when one schema replaces another.
func breaches(old, now string, r role) []problem {
	steps := 0
	s := schemas{role: r, old: document{old, &steps}, now: document{now, &steps}, fitting: map[[2]string]bool{}}
	problems := s.compare(spot{}, old, now)
	if steps > maxSteps {
		return []problem{s.undecided(spot{}, "", old, now, "a schema that is too involved")}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(problems, func(p problem) bool {
		repeated := seen[p.Message]
		seen[p.Message] = true
		return repeated
	})
}

func (s *schemas) undecided(at spot, keyword, old, now, what string) problem {
	message := "has " + what + " for " + s.role.name(at.field) + "; whether that breaks a caller cannot be decided"
	return at.problem(Undecided, keyword, old, now, message)
}

func (s *schemas) compare(at spot, old, now string) []problem {
	key := [2]string{old, now}
	if s.fitting[key] || s.isSame(old, now) || *s.old.steps > maxSteps {
		return nil
	}
	s.fitting[key] = true
	var problems []problem
	olds, news := s.old.forms(old), s.now.forms(now)
	if at.path == "" {
		// Arguments are always an object, whether or not their schema says so.
		olds = slices.DeleteFunc(olds, func(f form) bool { return s.role == input && f["type"] != "object" })
	}
	if s.role == input {
		problems = s.compareInputs(at, olds, news, jsondiff.Difference{Old: old, New: now})
	} else {
		problems = s.compareOutputs(at, olds, news, jsondiff.Difference{Old: old, New: now})
	}
	s.fitting[key] = len(problems) == 0
	return problems
}

// isSame reports whether two parts of the schemas are equal, and so is all that they refer to.
func (s *schemas) isSame(old, now string) bool {
	if old != now {
		return false
	}
	seen := map[string]bool{}
	for parts := []string{old}; len(parts) > 0; parts = parts[1:] {
		if strings.Contains(parts[0], `Ref":`) {
			return s.old.root == s.now.root // a dynamic reference may lead anywhere
		}
		for _, after := range strings.Split(parts[0], `"$ref":"`)[1:] {
			ref, _, _ := strings.Cut(after, `"`)
			if seen[ref] {
				continue
			}
			seen[ref] = true
			target := s.old.lookUp(ref)
			isAnchor := target == "" && !strings.Contains(ref, "://")
			if target != s.now.lookUp(ref) || isAnchor && s.old.root != s.now.root {
				return false
			}
			parts = append(parts, target)
		}
	}
	return true
}

func (s *schemas) compareInputs(at spot, olds, news []form, whole jsondiff.Difference) []problem {
	var problems []problem
	var lost []string
	for _, old := range olds {
		if values := old.possibleValues(); values != nil {
			problems = append(problems, s.compareValues(at, old, values, news)...)
			continue
		}
		fewest, found := s.closest(news, func(now form) bool { return includes(now["type"], old["type"]) },
			func(now form) []problem { return s.compareForms(at, old, now) })
		problems = append(problems, fewest...)
		if !found && !slices.Contains(lost, aType(old["type"])) {
			lost = append(lost, aType(old["type"]))
		}
	}
	if lost != nil {
		message := "no longer takes " + strings.Join(lost, " or ") + " for " + s.role.name(at.field) + onlyTypes(news)
		problems = append(problems, at.problem(Narrowed, "", whole.Old, whole.New, message))
	}
	if len(problems) == 0 && len(olds) > 0 && len(news) > 0 && s.mayOverlapMore(olds[0]["oneOf"], news[0]["oneOf"]) {
		problems = append(problems, s.undecided(at, "oneOf", olds[0]["oneOf"], news[0]["oneOf"], "other choices that may overlap"))
	}
	return problems
}

func (s *schemas) compareOutputs(at spot, olds, news []form, whole jsondiff.Difference) []problem {
	var problems []problem
	var gained []string
	for _, now := range news {
		fewest, found := s.closest(olds, func(old form) bool { return includes(old["type"], now["type"]) },
			func(old form) []problem { return s.compareForms(at, old, now) })
		problems = append(problems, fewest...)
		if !found && !slices.Contains(gained, aType(now["type"])) {
			gained = append(gained, aType(now["type"]))
		}
	}
	if gained != nil {
		message := "may now return " + strings.Join(gained, " or ") + " as " + s.role.name(at.field)
		problems = append(problems, at.problem(Retyped, "", whole.Old, whole.New, message))
	}
	return problems
}

// closest returns the problems of the eligible form that has the fewest.
func (s *schemas) closest(forms []form, eligible func(form) bool, compare func(form) []problem) (fewest []problem, found bool) {
	for _, f := range forms {
		if !eligible(f) {
			continue
		}
		*s.old.steps++
		problems := compare(f)
		if !found || len(problems) < len(fewest) {
			fewest, found = problems, true
		}
		if len(fewest) == 0 || *s.old.steps > maxSteps {
			break
		}
	}
	return fewest, found
}

func onlyTypes(forms []form) string {
	var names []string
	for _, f := range forms {
		if !slices.Contains(names, aType(f["type"])) {
			names = append(names, aType(f["type"]))
		}
	}
	return when(names != nil, ", only "+strings.Join(names, " or "))
}

// compareForms compares two alternatives of one type.
func (s *schemas) compareForms(at spot, old, now form) []problem {
	var problems []problem
	if s.role == input {
		problems = s.compareLimits(at, old, now)
	}
	switch old["type"] {
	case "object":
		problems = append(problems, s.compareProperties(at, old, now)...)
	case "array":
		items := spot{jsondiff.Join(at.path, "items"), at.field + "[]"}
		problems = append(problems, s.compare(items, cmp.Or(old["items"], "{}"), cmp.Or(now["items"], "{}"))...)
	}
	for _, keyword := range opaqueKeywords {
		// Without the first two, what they covered falls under additionalProperties or items.
		matters := now[keyword] != "" || keyword == "patternProperties" && now["additionalProperties"] != "" ||
			keyword == "prefixItems" && now["items"] != ""
		if s.role == output {
			matters = keyword == unread || keyword == "prefixItems" && old[keyword] != ""
		}
		if matters && !s.isSame(old[keyword], now[keyword]) {
			what := "another " + keyword
			if keyword == unread {
				what, keyword = "a reference or combination that changed", ""
			}
			problems = append(problems, s.undecided(at, keyword, old[cmp.Or(keyword, unread)], now[cmp.Or(keyword, unread)], what))
		}
	}
	return problems
}

func (s *schemas) compareProperties(at spot, old, now form) []problem {
	var problems []problem
	olds, news := byKey(old["properties"]), byKey(now["properties"])
	for _, name := range slices.Sorted(maps.Keys(olds)) {
		inner := at.property(name)
		if news[name] != "" {
			problems = append(problems, s.compare(inner, olds[name], news[name])...)
		} else if olds[name] != "false" {
			problems = append(problems, inner.problem(Removed, "", olds[name], "", "no longer has "+s.role.name(inner.field)))
		}
	}
	more, fewer, verb := now["required"], old["required"], "now requires "
	if s.role == output {
		more, fewer, verb = fewer, more, "may now leave out "
	}
	already := elements(fewer)
	for _, quoted := range elements(more) {
		name := textOf(quoted)
		isGone := olds[name] != "" && news[name] == ""
		if !slices.Contains(already, quoted) && !isGone {
			p := at.problem(Required, "required", old["required"], now["required"], verb+s.role.name(at.property(name).field))
			p.field = at.property(name).field
			problems = append(problems, p)
		}
	}
	others := spot{jsondiff.Join(at.path, "additionalProperties"), strings.TrimPrefix(at.field+".*", ".")}
	was, is := cmp.Or(old["additionalProperties"], "true"), cmp.Or(now["additionalProperties"], "true")
	switch {
	case was == "false", s.role == output && is == "false":
	case is == "false":
		message := "no longer takes keys that it does not name in " + s.role.name(at.field)
		problems = append(problems, others.problem(Narrowed, "", old["additionalProperties"], is, message))
	default:
		problems = append(problems, s.compare(others, was, is)...)
	}
	return problems
}

// mayOverlapMore reports whether a value might now fit two choices of a oneOf, and so be refused.
func (s *schemas) mayOverlapMore(old, now string) bool {
	olds, news := elements(old), elements(now)
	reverse := schemas{role: input, old: s.now, now: s.old, fitting: map[[2]string]bool{}}
	noneWider := len(olds) == len(news)
	for i := 0; noneWider && i < len(news); i++ {
		noneWider = reverse.compare(spot{path: "oneOf"}, news[i], olds[i]) == nil
	}
	if noneWider {
		return false
	}
	var earlier []form
	for _, choice := range news {
		forms := s.now.forms(choice)
		for _, f := range forms {
			if slices.ContainsFunc(earlier, func(e form) bool { return !s.areApart(e, f, true) }) {
				return true
			}
		}
		earlier = append(earlier, forms...)
	}
	return false
}

// areApart reports whether no value fits two forms of the new schema: by their types, their values, or a required tag.
func (s *schemas) areApart(a, b form, byTag bool) bool {
	*s.now.steps++
	if !includes(a["type"], b["type"]) && !includes(b["type"], a["type"]) || *s.now.steps > maxSteps {
		return true
	}
	if a["enum"] != "" && b["enum"] != "" {
		others := b.values()
		return !slices.ContainsFunc(a.values(), func(v string) bool { return slices.Contains(others, v) })
	}
	as, bs := byKey(a["properties"]), byKey(b["properties"])
	required := slices.Concat(elements(a["required"]), elements(b["required"]))
	return byTag && slices.ContainsFunc(required, func(name string) bool {
		x, y := s.now.forms(as[textOf(name)]), s.now.forms(bs[textOf(name)])
		return len(x) == 1 && len(y) == 1 && s.areApart(x[0], y[0], false)
	})
}
