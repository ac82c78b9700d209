package jsonschema

import "testing"

// A shape reads a value only once, so each way of checking a member must leave off exactly where the next begins.
func TestCheckingGoesOnAfterEachKindOfMember(t *testing.T) {
	var (
		text   = &Shape{Types: String}
		short  = &Format{Name: "short", Fits: func(text string) bool { return len(text) < 4 }}
		word   = &Shape{Types: String, Format: short}
		hasA   = &Shape{Types: Object, Fields: []Field{{"a", true, word}}}
		hasB   = &Shape{Types: Object, Fields: []Field{{"b", true, text}}}
		tagged = func(tag string) *Shape {
			return &Shape{Types: Object, Fields: []Field{{"a", false, word}, {"t", true, &Shape{Types: String, Values: []string{tag}}}}}
		}
	)
	for name, c := range map[string]struct {
		shape            *Shape
		value, formatted string // formatted is the path of the wrong format in value, if it has one
	}{
		"not looked into":    {&Shape{Types: All}, `{"a":[1,{"last":"]}\\"}],"\"":null}`, ""},
		"a scalar":           {&Shape{Types: Number}, `-1.5e3`, ""},
		"an empty object":    {&Shape{Types: Object, Rest: text}, `{ }`, ""},
		"only counted":       {&Shape{Types: Array, MaxItems: 2}, `[ [1] , {} ]`, ""},
		"an unknown member":  {hasB, `{"x":{"b":1},"\u0062":""}`, ""},
		"a wrong format":     {&Shape{Types: Array, Rest: word}, `["too long","ok"]`, ".first[]"},
		"a wrong key":        {&Shape{Types: Object, Keys: short}, `{"too long":[1]}`, ".first"},
		"a further shape":    {&Shape{Types: Object, Fields: hasB.Fields, Also: hasA}, `{"a":"too long","b":""}`, ".first.a"},
		"a later option":     {&Shape{OneOf: []*Shape{hasA, hasB}}, `{"a":1,"b":""}`, ""},
		"a scalar option":    {&Shape{OneOf: []*Shape{hasA, text}}, `"x"`, ""},
		"the closest option": {&Shape{OneOf: []*Shape{hasA, hasB}}, `{"b":1,"a":"too long"}`, ".first.a"},
		"a tag at the end":   {&Shape{Tag: "t", OneOf: []*Shape{tagged("x"), tagged("y")}}, `{"a":"ok","t":"y"}`, ""},
	} {
		outer := &Shape{Types: Object, Fields: []Field{{"first", true, c.shape}, {"last", true, text}}}
		found := outer.Check(`{"first":` + c.value + `,"last":""}`)
		if c.formatted == "" && found != nil || c.formatted != "" && (found == nil || found.Format == nil || found.Path != c.formatted) {
			t.Errorf("%s: got %+v, want a wrong format only at %q", name, found, c.formatted)
		}
		found = outer.Check(`{"first":` + c.value + `,"last":7}`)
		if found == nil || found.Path != ".last" || found.Problem != "is 7, not a string" {
			t.Errorf("%s: got %+v, want the mistake in the next member", name, found)
		}
	}
}
