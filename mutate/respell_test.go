package mutate

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// drawJSON makes JSON with what is hardest to respell: repeated keys, escapes, long numbers and odd spacing.
func drawJSON(r *rapid.T, depth int) string {
	switch rapid.IntRange(0, min(depth, 1)*2+1).Draw(r, "type") {
	case 0:
		return rapid.SampledFrom([]string{"null", "true", "-0", "1.50e+3", "9007199254740993", `""`, `"\\"`, `"\"\/\u00e9\ud83d\ude00"`}).Draw(r, "literal")
	case 1:
		return wire.Quote(rapid.String().Draw(r, "text"))
	case 2:
		return "[ " + strings.Join(rapid.SliceOfN(rapid.Custom(func(r *rapid.T) string { return drawJSON(r, depth-1) }), 0, 3).Draw(r, "items"), "\t,") + "]"
	}
	return drawObject(r, depth)
}

func drawObject(r *rapid.T, depth int) string {
	var members []string
	for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{`"a"`, `"\u0061"`, `"é/"`, `""`, `"b.c"`}), 0, 4).Draw(r, "keys") {
		members = append(members, key+" : "+drawJSON(r, depth-1))
	}
	return "{" + strings.Join(members, ", ") + " }"
}

func meaning(r *rapid.T, raw string) map[string]any {
	var value map[string]any
	decoder := json.NewDecoder(strings.NewReader(raw))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil || wire.Scan(raw, nil) != nil || strings.Contains(raw, "\n") {
		r.Fatalf("not one line of JSON (%v): %s", err, raw)
	}
	return value
}

func TestPrimingIsDrawnOnlyWhereTheProtocolDescribesIt(t *testing.T) {
	for _, c := range []struct {
		revision          wire.Revision
		hasEndpoint, want bool
	}{{wire.Nov25, false, true}, {wire.Nov25, true, false}, {wire.Jun25, false, false}} {
		b := newBench(t, "respell")
		b.link.Client, b.link.Revision, b.link.HasEndpoint = wire.HTTP, c.revision, c.hasEndpoint
		primed := false
		for id := range 100 {
			primed = primed || slices.ContainsFunc(deliveries(b.call(id)), func(p Packet) bool { return p.Style.Primed })
		}
		if primed != c.want {
			t.Errorf("%+v: primed is %v", c, primed)
		}
	}
}

func TestRespellKeepsTheMeaning(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		body := rapid.SampledFrom([]string{"result", "params"}).Draw(r, "body")
		raw, on := ` {"jsonrpc":"2.0", "id":"é", "`+body+`":`+drawObject(r, 3), "response"
		if body == "params" {
			raw, on = raw+`,"method":"tools/call"`, "request"
		}
		raw += "} "
		for _, form := range respell.Forms {
			b := newBench(t, "respell from=server on="+on+" as="+form.Name)
			got := deliveries(append(b.server(raw), b.wait(100*time.Millisecond)...))
			if len(got) != 1 || len(got[0].Faults) != 1 {
				r.Fatalf("%s gave %+v", form.Name, got)
			}
			if got[0].Message.Raw == raw && reflect.DeepEqual(got[0].Style, Style{}) && form.Name != "joined" {
				r.Fatalf("%s changed nothing", form.Name)
			}
			after := meaning(r, got[0].Message.Raw)
			if form.Name == "meta" {
				members := after[body].(map[string]any)
				if !reflect.DeepEqual(members["_meta"], map[string]any{"com.example/unknown": true}) {
					r.Fatalf("_meta is %v", members["_meta"])
				}
				delete(members, "_meta")
			}
			if !reflect.DeepEqual(after, meaning(r, raw)) {
				r.Fatalf("%s turned\n%s into\n%s", form.Name, raw, got[0].Message.Raw)
			}
		}
	})
}
