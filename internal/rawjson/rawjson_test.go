package rawjson

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// FuzzMembers demands what wire.Scan finds in valid JSON, and only an orderly end on any other text.
func FuzzMembers(f *testing.F) {
	for _, seed := range []string{
		``, `7`, `"[1]"`, `null`, `{}`, `[ ]`, `[[],{},"",0]`, `{"":"","a":{"a":[1,"]}"]},"a":null}`,
		"{ \"a\" :\t-1.5e+3 ,\r\n\"b\" : [ true , false ] }", `{"\u0061\"":"\\","b":"\\\"","c":"\\\\"}`, `["é,:","\"",{"x":"{"}]`,
		`{`, `{"`, `{"a`, `{"a":`, `{"a":"\`, `[1,,]]`, `{1:2}`, `[}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		raw = strings.TrimLeft(raw, " \t\r\n")
		var got, want [][2]string
		for key, value := range Members(raw) {
			got = append(got, [2]string{key, value})
		}
		err := wire.Scan(raw, func(key, value string) { want = append(want, [2]string{key, value}) })
		if err == nil && !slices.Equal(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", raw, got, want)
		}
	})
}
