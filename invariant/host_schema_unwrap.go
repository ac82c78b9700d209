package invariant

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// unwrapped is a schema with its reference written out, and with null taken out of a union of two.
type unwrapped struct {
	keywords  members
	reference string // the last that was followed
	unknown   string // one that could not be
}

func unwrap(raw, root string) unwrapped {
	u := unwrapped{keywords: members(nil).read(raw)}
	for range maxJSONDepth {
		keyword, inner := soleBranch(u.keywords)
		if reference := u.keywords.text("$ref"); reference != "" {
			keyword, inner, u.reference = "$ref", referredTo(root, reference), reference
		}
		if keyword == "" {
			return u
		}
		if inner == "" {
			break
		}
		u.keywords = slices.DeleteFunc(u.keywords, func(m member) bool { return m.key == keyword })
		for _, m := range members(nil).read(inner) {
			if u.keywords.get(m.key) == "" {
				u.keywords = append(u.keywords, m)
			}
		}
	}
	u.unknown = cmp.Or(u.reference, "a deep union")
	return u
}

// soleBranch returns the schema in a union that has only one beside null, and the union's keyword.
func soleBranch(schema members) (keyword, branch string) {
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		branches := members(nil).read(schema.get(keyword))
		branches = slices.DeleteFunc(branches, func(m member) bool { return strings.EqualFold(dig(m.value, "type"), `"null"`) })
		if len(branches) == 1 {
			return keyword, branches[0].value
		}
	}
	return "", ""
}

// referredTo follows a JSON pointer within a schema. It returns nothing for any other reference.
func referredTo(root, reference string) string {
	pointer, isLocal := strings.CutPrefix(reference, "#")
	if !isLocal || pointer != "" && pointer[0] != '/' {
		return ""
	}
	pointer, _ = url.PathUnescape(pointer) // one that is badly escaped leads to the root
	for _, step := range strings.Split(pointer, "/")[1:] {
		children := members(nil).read(root)
		index, err := strconv.Atoi(step)
		if isArray(root) && err == nil && index >= 0 && index < len(children) {
			root = children[index].value
		} else {
			root = children.get(strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
		}
	}
	return root
}
