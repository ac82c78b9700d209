package ui

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAnEditKeepsTheOtherBytes(t *testing.T) {
	const odd = `{ "id" :9007199254740993,  "a":[1.0 , "M\u00fcnchen<", [ ],{"x": 1e3}],"a": null, "s": "a, b: [c]" }`
	for _, c := range []struct{ sent, from, to, want string }{
		{odd, "", "", odd},
		{odd, "\n", "\n\t", odd},
		{odd, "1e3", "7", strings.Replace(odd, "1e3", "7", 1)},
		{odd, "null", `{"k": [true]}`, strings.Replace(odd, "null", `{"k":[true]}`, 1)},
		{odd, `"s"`, `"t"`, strings.Replace(odd, `"s"`, `"t"`, 1)},
		{odd, "1.0,", "", strings.Replace(odd, "1.0 , ", "", 1)},
		{odd, `"id": 9007199254740993,`, "", `{ "a":[1.0 , "M\u00fcnchen<", [ ],{"x": 1e3}],"a": null, "s": "a, b: [c]" }`},
		{`{"a": 1, "b": [1, 2]}`, `"a"`, `"new": 0, "a"`, `{"new": 0, "a": 1, "b": [1, 2]}`},
		{`{"a": 1, "b": [1, 2]}`, "2", "2,3", `{"a": 1, "b": [1, 2, 3]}`},
		{`{"a":1,"b":{"c":"d"}}`, `"d"`, `"e f"`, `{"a":1,"b":{"c":"e f"}}`},
		{"[\r\n\t{\"a\": 1}\r\n]\n", "1", "2", "[\r\n\t{\"a\": 2}\r\n]\n"},
	} {
		edited := strings.ReplaceAll(indent(c.sent), c.from, c.to)
		if got := spacedLike(c.sent, edited); got != c.want {
			t.Errorf("%q to %q:\n got %s\nwant %s", c.from, c.to, got, c.want)
		}
	}
}

func FuzzAnEditMeansWhatWasTyped(f *testing.F) {
	f.Add(`{"a": [1, {"b" : "c"}], "a": 2}`, "{\n\"a\": [{\"b\":\"d\"}, [] ], \"\": -0}")
	f.Add(` [ "x" ] `, ` 12 `)
	f.Fuzz(func(t *testing.T, sent, edited string) {
		if !json.Valid([]byte(sent)) || !json.Valid([]byte(edited)) {
			return
		}
		got := spacedLike(sent, edited)
		if !json.Valid([]byte(got)) || indent(got) != indent(edited) {
			t.Errorf("got %s", got)
		}
	})
}
