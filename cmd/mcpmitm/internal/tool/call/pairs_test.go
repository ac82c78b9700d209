package call

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const orderSchema = `{"type":"object","required":["zip"],"properties":{
	"zip":{"type":"string"}, "n":{"type":"integer"}, "x":{"type":"number"}, "on":{"type":"boolean"}, "free":{},
	"note":{"anyOf":[{"type":"string"},{"type":"null"}]}, "id":{"type":["string","integer"]},
	"size":{"enum":["small","10",2,null]}, "tags":{"type":"array","items":{"type":"string"}},
	"ids":{"anyOf":[{"type":"array","items":{"$ref":"#/$defs/id"}},{"type":"null"}]},
	"to":{"anyOf":[{"type":"string"},{"type":"array","items":{"type":"string"}}]},
	"point":{"type":"array","prefixItems":[{"type":"string"},{"type":"number"}]},
	"home":{"allOf":[{"$ref":"#/$defs/address"}]}, "stops":{"type":"array","items":{"$ref":"#/$defs/address"}},
	"a.b":{"type":"string"}, "labels":{"type":"object","additionalProperties":{"type":"string"}},
	"image":{"type":"string","contentEncoding":"base64"}, "loop":{"$ref":"#/$defs/loop"}, "child":{"$ref":"#"}},
	"$defs":{"id":{"type":"integer"}, "loop":{"anyOf":[{"$ref":"#/$defs/loop"},{"$ref":"#/$defs/loop"}]},
		"address":{"type":"object","required":["city"],"properties":{"city":{"type":"string"},"floor":{"type":"integer"}}}}}`

func arguments(stdin string, words ...string) (string, error) {
	r, err := NewRequest("", append([]string{"order"}, words...), nil, strings.NewReader(stdin))
	if err != nil {
		return "", err
	}
	return applyPairs(r.given, r.pairs, orderSchema)
}

func TestPairsAreTypedByTheSchema(t *testing.T) {
	for words, want := range map[string]string{
		`n=9007199254740993 x=1.10`:         `"n":9007199254740993,"x":1.10`,
		`on=false note=null free=[1]`:       `"on":false,"note":null,"free":[1]`,
		`note=true id=007 free=007`:         `"note":"true","id":"007","free":"007"`,
		`id=7 note="q" a.b=1`:               `"id":7,"note":"\"q\"","a.b":"1"`,
		`on=True x=-.5 ids=+5 ids=07`:       `"on":true,"x":-0.5,"ids":[5,7]`,
		`size=10`:                           `"size":"10"`,
		`size=2`:                            `"size":2`,
		`tags=1 ids=1 ids=2 to=a`:           `"tags":["1"],"ids":[1,2],"to":"a"`,
		`tags=[] ids=null to=a to=b`:        `"tags":[],"ids":null,"to":["a","b"]`,
		`point=1 point=1`:                   `"point":["1",1]`,
		`home.city=1 home.floor=1`:          `"home":{"city":"1","floor":1}`,
		`stops.0.city=a stops.1={"city":1}`: `"stops":[{"city":"a"},{"city":1}]`,
		`labels.any=1 child.zip=1 loop=1`:   `"labels":{"any":"1"},"child":{"zip":"1"},"loop":1`,
		`n:="x" extra:=1 note=@@a=b id=`:    `"n":"x","extra":1,"note":"@a=b","id":""`,
	} {
		got, err := arguments("", strings.Fields("zip=007 "+words)...)
		if want = `{"zip":"007",` + want + `}`; got != want || err != nil {
			t.Errorf("%s:\ngot  %s, %v\nwant %s", words, got, err, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for words, want := range map[string]string{
		``:                          "it needs zip (a string)",
		`zpi=1`:                     `no key "zpi"; did you mean "zip"?`,
		`zip=1 home.floor=1`:        "it needs home.city (a string)",
		`zip=1 home.ctiy=1`:         `home has no key "ctiy"; did you mean "city"?`,
		`zip=1 n=1.5`:               "n must be an integer",
		`zip=1 on=yes`:              "on must be a boolean",
		`zip=1 ids=x`:               "ids must be an integer",
		`zip=1 size=smal`:           `did you mean "small"?`,
		`zip=1 tags=[a,b]`:          "looks like a list",
		`zip=1 zip=2`:               "zip is given 2 times",
		`zip.code=1`:                `zip is a string, so it has no key "code"`,
		`zip=1 stops.1.city=a`:      "next element is stops.0",
		`zip=1 home={} home.city=a`: "both as a whole and in parts",
		`zip=1 word`:                `"word" is not KEY=VALUE`,
		`zip=@no-such-file`:         "write @@",
		`zip=@- note=@-`:            "only one value",
		`{zip:1}`:                   "not valid",
		`[] zip=1`:                  "only change a JSON object",
		"zip=\xff":                  "not UTF-8",
	} {
		if got, err := arguments("", strings.Fields(words)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", words, got, err, want)
		}
	}
}

func TestValuesFromFilesAndJSONAsItIs(t *testing.T) {
	file := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(file, []byte("12\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		stdin string
		words []string
		want  string
	}{
		{"a\n", []string{"zip=@-", "n=@" + file, "image=@" + file}, `{"zip":"a\n","n":12,"image":"MTIK"}`},
		{"\ufeff{\r\n \"z\": 1e400, \"a\": \"<\\u0041\"}", []string{"@-"}, `{"z":1e400,"a":"<\u0041"}`},
		{"", []string{`{"z":1.0,"n":"x","gone":1}`, "n=2", "gone:="}, `{"z":1.0,"n":2}`},
		{"", []string{`null`}, `null`},
	} {
		if got, err := arguments(c.stdin, c.words...); got != c.want || err != nil {
			t.Errorf("%q: got %s, %v; want %s", c.words, got, err, c.want)
		}
	}
}

func TestARecordedRequestLosesItsSessionAndKeepsNoPlaceholder(t *testing.T) {
	recorded := &Recorded{"s1", toolsCall, `{"name":"order","arguments":{"zip":"1","home":{"city":"REDACTED-0123abcd"},"tags":["a","b"]},` +
		`"task":{},"_meta":{"progressToken":1,"tenant":"t"}}`}
	if _, err := NewRequest("", []string{"zip=2"}, recorded, nil); err == nil || !strings.Contains(err.Error(), "add home.city=VALUE") {
		t.Errorf("got %v", err)
	}
	whole := &Recorded{"s1", toolsCall, `{"name":"order","arguments":"REDACTED-0123abcd"}`}
	if _, err := NewRequest("", []string{"zip=2"}, whole, nil); err == nil || !strings.Contains(err.Error(), "as a whole") {
		t.Errorf("got %v", err)
	}
	r, err := NewRequest("", []string{"home.city=x", "tags=c"}, recorded, nil)
	if err != nil {
		t.Fatal(err)
	}
	got, err := applyPairs(r.given, r.pairs, orderSchema)
	if got != `{"zip":"1","home":{"city":"x"},"tags":["c"]}` || r.params != `{"_meta":{"tenant":"t"}}` || r.Tool != "order" {
		t.Errorf("got %s, %v, from %+v", got, err, r)
	}
}

func FuzzPairs(f *testing.F) {
	f.Add(orderSchema, "zip=1 stops.0.city=a tags=1 tags=2")
	f.Add(`{"properties":{"a":{"type":"array","items":[true]}},"patternProperties":{"(":1}}`, `{"a":[1]} a.1=2 .=1 b..:=3`)
	f.Fuzz(func(t *testing.T, schema, words string) {
		if strings.Contains(words, "@") {
			t.Skip("it would read a file")
		}
		r, err := NewRequest("m", strings.Fields(words), nil, strings.NewReader("{}"))
		if err != nil {
			return
		}
		got, err := applyPairs(r.given, r.pairs, schema)
		if _, invalid := compact(got); err == nil && invalid != nil {
			t.Errorf("%s is not JSON", got)
		}
	})
}
