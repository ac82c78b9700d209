package fuzz

import (
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// beforeHandshake names the breakage whose message is the first of a session.
const beforeHandshake = "before the handshake"

// breakage is one way to spoil a whole message.
type breakage struct {
	name   string
	change func(call string) string
	legal  bool // the message is odd but right, so a request must still be answered
}

func (b breakage) apply(in input) input {
	in.call = b.change(in.call)
	in.breakage, in.legalBreakage = b.name, b.legal
	in.optional = in.optional || !b.legal
	return in
}

// set puts raw JSON at a path of a message, or with "" deletes what is there.
func set(path, raw string) func(string) string {
	return func(call string) string {
		if raw == "" {
			call, _ = sjson.Delete(call, path) // only a bad path fails
		} else {
			call, _ = sjson.SetRaw(call, path, raw)
		}
		return call
	}
}

func instead(text string) func(string) string { return func(string) string { return text } }

func nested(open, shut string, depth int) func(string) string {
	return func(call string) string {
		return set("params.nested", strings.Repeat(open, depth)+"0"+strings.Repeat(shut, depth))(call)
	}
}

func breakages(m wire.Method, revision wire.Revision) []breakage {
	// The others in a batch are notifications, so that its ids stay apart.
	other := wire.BuildNotification("notifications/mcpmitm", "")
	all := []breakage{
		{name: "without jsonrpc", change: set("jsonrpc", "")},
		{name: "with a null id", change: set("id", "null")},
		{name: "with null for params", change: set("params", "null")},
		{name: "in a batch", change: func(call string) string { return "[" + call + "," + other + "]" }},
		{name: "cut short", change: func(call string) string { return call[:len(call)-2] }},
		{name: "nested 200 deep", change: nested(`{"a":`, "}", 200)},
		{name: "without params", change: set("params", "")},
		{name: "with jsonrpc 1.0", change: set("jsonrpc", `"1.0"`)},
		{name: "with an object for an id", change: set("id", `{"a":1}`)},
		{name: "with an array for params", change: set("params", "[1]")},
		{name: "replaced by an empty batch", change: instead("[]")},
		{name: "with a number for a method", change: set("method", "7")},
		{name: "nested 900 deep", change: nested("[", "]", 900)},
		{name: "with a fraction for an id", change: set("id", "1.5")},
		{name: "with text for params", change: set("params", `"meadow"`)},
		{name: "without a method", change: set("method", "")},
		{name: "in a batch with a number", change: func(call string) string { return "[7," + call + "]" }},
		{name: "with a byte that is not UTF-8", change: set("params.note", "\"\xff\"")},
		{name: "with a boolean for an id", change: set("id", "true")},
		{name: "with text for _meta", change: set("params._meta", `"meadow"`)},
		{name: "with an unknown method", change: set("method", `"mcpmitm/unknown"`), legal: true},
		{name: "with an inherited name for a method", change: set("method", `"constructor"`), legal: true},
		{name: "with an empty method", change: set("method", `""`)},
		{name: "with a result as well", change: set("result", "{}")},
		{name: "replaced by null", change: instead("null")},
		{name: "replaced by plain text", change: instead("meadow")},
		{name: "replaced by an empty object", change: instead("{}")},
		{name: "with an object for a progress token", change: set("params."+wire.MetaProgressToken.Path(), "{}")},
		{name: "with an id of 2^64", change: set("id", "18446744073709551616")},
		{name: "with a number too large for a float", change: set("params.size", "1e999")},
		{name: "with an extra member", change: set("mcpmitm", "1")},
		{name: "with a repeated member", change: func(call string) string { return `{"jsonrpc":"2.0",` + call[1:] }},
		{name: "with a comma too many", change: func(call string) string { return call[:len(call)-1] + ",}" }},
		{name: "after a byte order mark", change: func(call string) string { return "\ufeff" + call }},
		{name: "in a batch within a batch", change: func(call string) string { return "[[" + call + "]]" }},
		{name: "in a batch of 100", change: func(call string) string { return "[" + strings.Repeat(other+",", 99) + call + "]" }},
		{name: "replaced by a result that nothing asked for", change: instead(wire.BuildResult(`"unasked"`, "{}"))},
		{name: "replaced by an error without an id", change: instead(wire.BuildError("null", wire.CodeParseError, "meadow", ""))},
	}
	if m.IsNotification() {
		all = append(all, breakage{name: "with an id", change: set("id", wire.Quote(m.Name))})
	} else {
		all = append(all,
			breakage{name: "without an id", change: set("id", "")},
			breakage{name: "with Unicode for an id", change: set("id", wire.Quote("é😀 "+m.Name)), legal: true},
			breakage{name: "with a long id", change: set("id", wire.Quote(m.Name+strings.Repeat("a", 1000))), legal: true},
		)
	}
	if m.Name == "tools/call" {
		// The proxy cannot read this either and gives a notice each time, so only one method gets it.
		all = append(all, breakage{name: "nested 100,000 deep", change: nested("[", "]", 100_000)})
	}
	if m.Name == "tools/list" {
		// A session may use each of these only once.
		for _, id := range []string{"0", "-1", `""`, "9007199254740991"} {
			all = append(all, breakage{name: "with the id " + id, change: set("id", id), legal: true})
		}
	}
	if revision.Has(wire.Stateless) {
		version := "params." + wire.MetaVersion.Path()
		return append(all,
			breakage{name: "without _meta", change: set("params._meta", "")},
			breakage{name: "in an unknown revision", change: set(version, `"1999-01-01"`)},
			breakage{name: "with a number for a revision", change: set(version, "7")},
			breakage{name: "with null for capabilities", change: set("params."+wire.MetaClientCapabilities.Path(), "null")},
		)
	}
	// Each of these costs a session of its own.
	if slices.Contains([]string{"tools/list", "tools/call", "resources/read", "notifications/initialized"}, m.Name) {
		all = append(all, breakage{name: beforeHandshake, change: func(call string) string { return call }})
	}
	return all
}
