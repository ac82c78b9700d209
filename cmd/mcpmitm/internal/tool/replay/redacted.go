package replay

import (
	"fmt"
	"slices"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/transcript"
	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
)

// redactedIndex finds the recorded messages in which placeholders stand for what a client sends.
type redactedIndex struct {
	forms  map[string][]*form // by method
	byName map[string]*form
}

// form holds the entries that have placeholders at the same paths, by what is left of their keys without those.
type form struct {
	paths   jsondiff.Paths
	entries map[key][]*entry
}

// secrets pairs each placeholder with what one client first sent in its place, and holds the client to that. Otherwise a
// call with one password could get the answer that was recorded for another.
type secrets map[transcript.Secret]string // a Secret with one half set gives the other half

func (x *redactedIndex) add(e *entry) {
	if !transcript.IsRedacted(e.params) {
		return
	}
	if x.forms == nil {
		x.forms, x.byName = map[string][]*form{}, map[string]*form{}
	}
	paths := redactedPaths(nil, nil, e.params)
	name := fmt.Sprintf("%q %q", e.method, paths)
	f := x.byName[name]
	if f == nil {
		f = &form{paths: paths, entries: map[key][]*entry{}}
		x.byName[name], x.forms[e.method] = f, append(x.forms[e.method], f)
	}
	rest := f.rest(e.key)
	f.entries[rest] = append(f.entries[rest], e)
}

func redactedPaths(paths jsondiff.Paths, path []string, raw string) jsondiff.Paths {
	for _, m := range jsondiff.Members(raw) {
		below := append(slices.Clip(path), m.Key)
		if m.Value[0] != '"' {
			paths = redactedPaths(paths, below, m.Value)
		} else if transcript.IsRedacted(m.Value) {
			paths = append(paths, below)
		}
	}
	return paths
}

func (f *form) rest(k key) key {
	k.params = jsondiff.Canonical(k.params, f.paths)
	return k
}

// find also reports whether only their order chose between entries that differ in nothing but a secret.
func (x *redactedIndex) find(k key, known secrets) (found *entry, byOrder bool) {
	for _, f := range x.forms[k.method] {
		entries, before := f.entries[f.rest(k)], len(known)
		for i, e := range entries {
			accepted := known.accept(jsondiff.Diff(e.params, k.params, jsondiff.Options{}))
			if accepted {
				return e, len(known) > before && i+1 < len(entries)
			}
		}
	}
	return nil, false
}

// accept reports whether secrets account for all the differences, and if so remembers them.
func (known secrets) accept(differences []jsondiff.Difference) bool {
	learned := secrets{}
	agrees := func(half transcript.Secret, other string) bool {
		for _, pairs := range []secrets{known, learned} {
			if was, ok := pairs[half]; ok {
				return was == other
			}
		}
		learned[half] = other
		return true
	}
	for _, d := range differences {
		found, ok := transcript.Unredact(d.Old, d.New)
		if !ok {
			return false
		}
		for _, s := range found {
			if s.Text == s.Placeholder {
				continue
			}
			consistent := !transcript.IsRedacted(s.Text) &&
				agrees(transcript.Secret{Placeholder: s.Placeholder}, s.Text) &&
				agrees(transcript.Secret{Text: s.Text}, s.Placeholder)
			if !consistent {
				return false
			}
		}
	}
	for half, other := range learned {
		known[half] = other
	}
	return true
}
