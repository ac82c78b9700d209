package audit

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/harness/generate"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

var (
	storingVerbs = []string{"create", "add", "store", "save", "insert", "append", "remember"}
	readingVerbs = []string{"read", "list"}
	placeWords   = []string{"path", "paths", "file", "files", "filename", "dir", "directory", "folder", "url", "uri"}
)

// suggestStore spells out the flags for torture's probe of lost writes, if two tools seem to fit it. They are never used unasked,
// since the probe leaves its values behind. Over HTTP the same flags would also call a shared store a leak, so none are given.
func (b *Basics) suggestStore(all []wire.NotTested) {
	i := slices.IndexFunc(all, func(n wire.NotTested) bool { return n.What == "probe writes" && n.Why == noDefaultStore })
	set, get := b.likelySet(), b.likelyGet()
	if i < 0 || set == "" || get == "" || b.target.URL != "" {
		return
	}
	all[i].Why = "writes made at once may be lost, and only you can allow writing"
	all[i].Enable = human.ShellPaste("--set", set, "--get", get) + ", on scratch data"
}

const noDefaultStore = "the server has no session_set and session_get"

// likelySet returns a tool that seems to store text, with its arguments, or "".
func (b *Basics) likelySet() string {
	for _, t := range b.Tools {
		if t.ReadOnly || !hasWord(t.Name, storingVerbs) {
			continue
		}
		value, marked := withMarkers(gjson.Parse(t.InputSchema))
		if marked && generate.Harm(value, b.Scratch) == "" {
			return t.Name + " " + generate.Encode(value)
		}
	}
	return ""
}

// likelyGet returns a tool that seems to read everything back, with its arguments, or "".
func (b *Basics) likelyGet() string {
	for _, c := range b.calls {
		needsNothing := len(gjson.Get(c.tool.InputSchema, "required").Array()) == 0
		if c.succeeded && c.tool.ReadOnly && needsNothing && hasWord(c.tool.Name, readingVerbs) {
			return c.tool.Name + " {}"
		}
	}
	return ""
}

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(generate.Words(name), func(word string) bool { return slices.Contains(words, word) })
}

// withMarkers returns the least value of a schema, with {marker} for each text. It fails if anything but free text is required.
func withMarkers(schema gjson.Result) (value any, ok bool) {
	switch schema.Get("type").Str {
	case "string":
		constrained := schema.Get("enum").Exists() || schema.Get("pattern").Exists() || schema.Get("format").Exists()
		return "{marker}", !constrained
	case "array":
		item, ok := withMarkers(schema.Get("items"))
		return []any{item}, ok
	case "object":
		members := map[string]any{}
		for _, name := range schema.Get("required").Array() {
			members[name.Str], ok = withMarkers(schema.Get("properties." + gjson.Escape(name.Str)))
			if !ok || hasWord(name.Str, placeWords) {
				return nil, false
			}
		}
		return members, ok
	}
	return nil, false
}
