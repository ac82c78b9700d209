package mutate

import (
	"maps"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ spec, key, want string }{
		{"  Wrong_ID\tAS=Type\r\n", "as", "type"},
		{`tool-error text="a \"b\" \c"`, "text", `a "b" \c`},
		{`tool-error text=it\'s' 'here`, "text", "it's here"},
		{`set path=a value={"b": "c d"} nth=1`, "value", `{"b": "c d"}`},
		{`set path=a value='"7"'`, "value", `"7"`},
		{`set path=a value=`, "value", ""},
		{"drop tool=' a ' nth=2.0", "tool", "a"},
		{"reorder", "window", "2"},
		{"drop", "from", "server"},
		{"drop on=request", "from", "client"},
		{"drop on=request method=roots/list", "from", "server"},
		{"drop method=sampling/createMessage", "from", "client"},
		{"drop method=notifications/initialized", "from", "client"},
		{"drop method=notifications/*", "on", "notification"},
		{"status", "on", "request"},
		{"expire-session", "on", "request"},
		{"cancel", "on", "request"},
		{"rename-id", "on", "request"},
	} {
		spec, err := Parse(c.spec)
		if err != nil || spec.Value(c.key) != c.want {
			t.Errorf("%s: %s is %q (%v), want %q", c.spec, c.key, spec.Value(c.key), err, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		"":                             "the fault is empty",
		"dealy by=1":                   `unknown fault "dealy"; did you mean "delay"?`,
		"delay":                        "by=DURATION is missing",
		"delay 2s":                     `"2s" is not key=value`,
		"delay by":                     "write by=DURATION",
		"delay by=soon":                "is not a duration",
		"delay by=1 by=2":              "given twice",
		"delay by=1 jiter=2":           `did you mean "jitter"?`,
		"drop mark=x":                  `unknown key "mark"`,
		"drop nth=0":                   "not a whole number from 1",
		"drop chance=30":               "is not a chance",
		"drop chance=NaN":              "is not a chance",
		"drop nth=1 every=2":           "contradict",
		"drop where=a=b":               "is not PATH==VALUE",
		"drop tool='a":                 "never closed",
		"drop tool=":                   "empty",
		"wrong-id as=tpye":             `did you mean "type"?`,
		"timeout on=request":           "cannot act on a request; use on=response",
		"tool-error method=ping":       "only on tools/call",
		"oversize size=1GiB":           "too large",
		"set path=a.9999999999 value=": "too large",
		"header name='a b'":            "not a header's name",
		"header name=a value='b\nc'":   "control character",
		"status from=server":           "no status",
	} {
		if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", spec, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		spec           string
		client, server wire.Transport
		want           string
	}{
		{"status", wire.Stdio, wire.HTTP, "use --listen"},
		{"status", wire.Custom, wire.HTTP, "give the fault to a proxy that has --listen"},
		{"status", wire.HTTP, wire.Stdio, ""},
		{"header on=request name=a", wire.HTTP, wire.Stdio, "use --url"},
		{"header on=request name=a", wire.Stdio, wire.HTTP, ""},
		{"respell", wire.Custom, wire.Custom, ""},
		{"respell as=comment", wire.Stdio, wire.Stdio, "use --listen"},
		{"respell as=comment on=request", wire.HTTP, wire.HTTP, "only a server"},
		{"throttle", wire.Custom, wire.Stdio, "whole messages"},
	} {
		spec, _ := Parse(c.spec)
		if err := spec.Check(c.client, c.server); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

// FuzzParse also runs each spec that parses, since a fault must not panic on any option or any message.
func FuzzParse(f *testing.F) {
	for _, fault := range catalogue {
		if _, err := Parse(fault.Example); err != nil {
			f.Error(err)
		}
		f.Add(fault.Example, response(1))
		for _, form := range fault.Forms {
			f.Add(fault.Name+" as="+form.Name, `[{"id":1,"result":{"a":"é/\\"}}, 3]`)
		}
	}
	f.Add(`set path='a\.b' value="it's {" where='c.#(d=="e").f==[1]'`, `{"id":1,"error":0}`)
	f.Fuzz(func(t *testing.T, text, message string) {
		spec, err := Parse(text)
		if err != nil || spec.number("size") > 1<<20 {
			return
		}
		again, err := Parse(spec.String())
		if err != nil || again.String() != spec.String() || !maps.Equal(again.values, spec.values) {
			t.Fatalf("%q was written as %q, and read back as %q (%v)", text, spec, again, err)
		}
		b := newBench(t, text)
		b.client(request(1))
		b.server(message)
		b.client(message)
		b.checked(b.End(b.link, b.clock), nil)
	})
}
