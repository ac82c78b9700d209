package jsondiff

import "github.com/mcpmitm/mcpmitm/internal/human"

// Difference is a place at which two values differ. Old and New are raw JSON, and empty where that side has nothing.
type Difference struct{ Path, Old, New string }

// Options says what does not count as a difference.
type Options struct {
	Ignore Paths // from the top of the two values
	Shape  bool  // compare types only, and of arrays only the elements that both have
}

// Diff returns the innermost places at which two values differ, in the order of the old one.
func Diff(old, new string, o Options) []Difference { return o.diff(nil, "", old, new) }

func (o Options) diff(found []Difference, path, old, new string) []Difference {
	kind := TypeOf(old)
	switch {
	case old == new:
		return found
	case kind != TypeOf(new):
		return append(found, Difference{path, old, new})
	case kind != "object" && kind != "array":
		if o.Shape || Canonical(old, nil) == Canonical(new, nil) {
			return found
		}
		return append(found, Difference{path, old, new})
	}
	compare := func(key, old, new string) {
		below, ignored := o.Ignore.Under(key)
		if !ignored && (!o.Shape || kind == "object" || old != "" && new != "") {
			found = Options{below, o.Shape}.diff(found, Join(path, key), old, new)
		}
	}
	members := Members(new)
	unseen := make(map[string]string, len(members))
	for _, m := range members {
		unseen[m.Key] = m.Value
	}
	for _, m := range Members(old) {
		compare(m.Key, m.Value, unseen[m.Key])
		delete(unseen, m.Key)
	}
	for _, m := range members {
		if _, added := unseen[m.Key]; added {
			compare(m.Key, "", m.Value)
		}
	}
	return found
}

// Brief shows one side of a difference in a line of text.
func Brief(raw string) string {
	if raw == "" {
		return "nothing"
	}
	return human.Clip(Canonical(raw, nil), 200)
}
