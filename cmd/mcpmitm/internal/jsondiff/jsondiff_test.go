package jsondiff

import (
	"reflect"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestCanonical(t *testing.T) {
	for raw, want := range map[string]string{
		`{ "b":1, "a":[ true,null ] }`:        `{"a":[true,null],"b":1}`,
		`{"a":1,"\u0061":"\u00e9\/"}`:         `{"a":"é/"}`,
		`[1.0,1e2,-0.0,0.50,15e-1,1E-3,1e30]`: `[1,100,0,0.5,1.5,0.001,1e30]`,
		`[9007199254740993,1e99999999999]`:    `[9007199254740993,1e99999999999]`,
	} {
		if got := Canonical(raw, nil); got != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

func TestDiff(t *testing.T) {
	const old = `{"result":{"list":[{"t":1,"u":"x"},{"t":2}],"a.b":1,"gone":null}}`
	const now = `{"result":{"a.b":2,"list":[{"u":"x","t":"1"},{"t":3},{}],"new":0}}`
	for _, c := range []struct {
		ignore []string
		shape  bool
		want   []string
	}{
		{want: []string{"result.list.0.t", "result.list.1.t", "result.list.2", `result.a\.b`, "result.gone", "result.new"}},
		{shape: true, want: []string{"result.list.0.t", "result.gone", "result.new"}},
		{ignore: []string{"list", `result.a\.b`}, want: []string{"result.gone", "result.new"}},
		{ignore: []string{"result.list.#.t", "$.result.list[2]", "gone", "new"}, want: []string{`result.a\.b`}},
		{ignore: []string{"**.t", "**.gone", "result.*.2"}, want: []string{`result.a\.b`, "result.new"}},
	} {
		ignore, err := ParsePaths(c.ignore, "result")
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, d := range Diff(old, now, Options{ignore, c.shape}) {
			got = append(got, d.Path)
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("ignoring %q, shape %v: got %q, want %q", c.ignore, c.shape, got, c.want)
		}
	}
	if _, err := ParsePaths([]string{"a..b"}, "result"); err == nil {
		t.Error("an empty key was accepted")
	}
}

// Two values have no differences just when they have the same canonical form, and each reported path can be ignored.
func FuzzDiff(f *testing.F) {
	f.Add(`{"a":[1,{"b.c":2.50}],"#":"x","":1}`, `{"a":[1.0,{"b.c":25e-2}],"#":"y","[":1}`)
	f.Add(`[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17]`, `null`)
	f.Fuzz(func(t *testing.T, a, b string) {
		a, b = `{"v":`+a+`}`, `{"v":`+b+`}`
		if wire.Scan(a, nil) != nil || wire.Scan(b, nil) != nil {
			return
		}
		found, canonical := Diff(a, b, Options{}), Canonical(a, nil)
		if (found == nil) != (canonical == Canonical(b, nil)) || Canonical(canonical, nil) != canonical {
			t.Fatalf("differences %v, canonical forms %s and %s", found, canonical, Canonical(b, nil))
		}
		var ignore Paths
		for _, d := range found {
			ignore = append(ignore, split(d.Path))
		}
		if left := Diff(a, b, Options{Ignore: ignore}); left != nil && left[0].Path != "" && left[0].Path[0] == 'v' {
			t.Fatalf("%v is left after ignoring %q", left, ignore)
		}
	})
}
