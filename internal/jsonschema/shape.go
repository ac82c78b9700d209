package jsonschema

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/rawjson"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Types is a set of JSON types.
type Types uint8

// The types. A Number may be an Integer.
const (
	Null Types = 1 << iota
	Boolean
	Integer
	fraction
	String
	Array
	Object
	Number = Integer | fraction
	All    = Null | Boolean | Number | String | Array | Object
)

type typeName struct {
	types           Types
	keyword, phrase string
}

var typeNames = []typeName{
	{Object, "object", "an object"}, {Array, "array", "an array"}, {String, "string", "a string"}, {Number, "number", "a number"},
	{Integer, "integer", "an integer"}, {Boolean, "boolean", "a boolean"}, {Null, "null", "null"},
}

// names returns the fewest of typeNames that make up the set.
func (t Types) names() []typeName {
	var names []typeName
	for _, name := range typeNames {
		if t&name.types == name.types {
			names = append(names, name)
			t &^= name.types
		}
	}
	return names
}

func (t Types) keywords() []string {
	var keywords []string
	for _, name := range t.names() {
		keywords = append(keywords, name.keyword)
	}
	return keywords
}

func (t Types) String() string {
	var phrases []string
	for _, name := range t.names() {
		phrases = append(phrases, name.phrase)
	}
	return strings.Join(phrases, " or ")
}

// Shape is the small part of JSON Schema that can be checked on raw JSON, without decoding it or allocating.
type Shape struct {
	Types    Types
	Values   []string // if any, the only values allowed; Types is then String
	Bounded  bool     // numbers lie from Min to Max
	Min, Max float64
	Fields   []Field // at most 64
	Rest     *Shape  // of an array's elements and an object's other members; nil allows anything
	MaxItems int     // zero allows any number

	// OneOf, if set, replaces all of the above: the value fits at least one of these. Those whose field Tag has Values
	// are only tried on objects that have one of them there.
	OneOf []*Shape
	Tag   string

	// These are for rules that are stated in words. JSONSchema leaves them out.
	Also   *Shape  // a further shape that the value fits
	Format *Format // of a string's text; a value of another type does not have it
	Keys   *Format // of the names of an object's members, other than Fields
}

// Format is a rule for a text.
type Format struct {
	Name string // such as "a URI"
	Fits func(text string) bool
}

// Field is a member of an object.
type Field struct {
	Name     string
	Required bool
	Shape    *Shape
}

// Mismatch is the first place at which a value does not fit a Shape. A wrong format counts only if nothing else is wrong.
type Mismatch struct {
	Path    string // such as .content[].text; without indexes, so that one mistake has one path
	Problem string

	Unlisted bool    // the value is a string, but none of those allowed
	Format   *Format // set if only the format is wrong
	Text     string  // that lacks the format
}

// mayYield reports whether a graver mismatch than m, which may be nil, is still to be looked for.
func (m *Mismatch) mayYield() bool { return m == nil || m.Format != nil }

// graver returns the one to report of two mismatches, either of which may be nil.
func graver(first, second *Mismatch) *Mismatch {
	if first == nil || first.Format != nil && !second.mayYield() {
		return second
	}
	return first
}

// under puts a step before the path of a mismatch.
func (m *Mismatch) under(separator, name string) *Mismatch {
	m.Path = separator + name + m.Path
	return m
}

// Check returns nil if raw, which is one JSON value without space around it, fits the shape.
func (s *Shape) Check(raw string) *Mismatch {
	c := rawjson.Before(raw)
	return s.check(&c)
}

// check moves the cursor past the value, unless it finds a mismatch that ends the search. Only OneOf and Also read a value
// more than once.
func (s *Shape) check(c *rawjson.Cursor) (found *Mismatch) {
	start := *c
	switch first := c.First(); {
	case s.OneOf != nil:
		found = s.checkOneOf(c)
	case first == '{' && s.Types&Object != 0 && s.Format == nil && (s.Rest != nil || s.Fields != nil || s.Keys != nil):
		found = s.checkMembers(c)
	case first == '[' && s.Types&Array != 0 && s.Format == nil && (s.Rest != nil || s.MaxItems > 0):
		found = s.checkElements(c)
	default:
		found = s.checkWhole(c.Value())
	}
	if s.Also != nil && found.mayYield() {
		*c = start
		return graver(found, s.Also.check(c))
	}
	return found
}

// checkWhole is for a value whose parts do not matter.
func (s *Shape) checkWhole(raw string) *Mismatch {
	t := typeOf(raw)
	switch {
	case s.Types&t == 0:
		return mismatch(raw, s.Types.String())
	case t == String && s.Values != nil && !slices.Contains(s.Values, wire.Unquote(raw)):
		found := mismatch(raw, `"`+strings.Join(s.Values, `" or "`)+`"`)
		found.Unlisted = true
		return found
	case s.Format != nil:
		return s.Format.check(raw)
	case t&Number != 0 && s.Bounded:
		if n, err := strconv.ParseFloat(raw, 64); err != nil || n < s.Min || n > s.Max {
			return mismatch(raw, "from "+strconv.FormatFloat(s.Min, 'g', -1, 64)+" to "+strconv.FormatFloat(s.Max, 'g', -1, 64))
		}
	}
	return nil
}

func (f *Format) check(raw string) *Mismatch {
	text := raw
	if raw[0] == '"' {
		text = wire.Unquote(raw)
		if f.Fits(text) {
			return nil
		}
	}
	found := mismatch(raw, f.Name)
	found.Format, found.Text = f, text
	return found
}

func (f *Format) checkKey(key string) *Mismatch {
	if f.Fits(key) {
		return nil
	}
	return &Mismatch{Problem: "has the key " + strconv.Quote(human.Clip(key, 60)) + ", which is not " + f.Name, Format: f, Text: key}
}

func mismatch(raw, want string) *Mismatch {
	return &Mismatch{Problem: "is " + human.Clip(raw, 60) + ", not " + want}
}

func typeOf(raw string) Types {
	switch raw[0] {
	case '{':
		return Object
	case '[':
		return Array
	case '"':
		return String
	case 't', 'f':
		return Boolean
	case 'n':
		return Null
	}
	if wire.ID(raw).IsInteger() {
		return Integer
	}
	return fraction
}

func (s *Shape) checkElements(c *rawjson.Cursor) (found *Mismatch) {
	n := 0
	c.Enter()
	for found.mayYield() && c.More() {
		n++
		if s.Rest == nil {
			c.Value()
		} else if wrong := s.Rest.check(c); wrong != nil {
			found = graver(found, wrong.under("[]", ""))
		}
	}
	if found.mayYield() && s.MaxItems > 0 && n > s.MaxItems {
		return &Mismatch{Problem: "has more than " + strconv.Itoa(s.MaxItems) + " elements"}
	}
	return found
}

func (s *Shape) checkMembers(c *rawjson.Cursor) (found *Mismatch) {
	var seen uint64
	c.Enter()
	for found.mayYield() && c.More() {
		key := c.Key()
		shape, name := s.Rest, "*"
		if i := s.fieldIndex(key); i >= 0 {
			shape, name = s.Fields[i].Shape, s.Fields[i].Name
			seen |= 1 << i
		} else if found == nil && s.Keys != nil {
			found = s.Keys.checkKey(key)
		}
		if shape == nil {
			c.Value()
		} else if wrong := shape.check(c); wrong != nil {
			found = graver(found, wrong.under(".", name))
		}
	}
	if !found.mayYield() {
		return found
	}
	for i := range s.Fields {
		if s.Fields[i].Required && seen&(1<<i) == 0 {
			return &Mismatch{Path: "." + s.Fields[i].Name, Problem: "is missing"}
		}
	}
	return found
}

// fieldIndex returns the place of a name in Fields, or -1.
func (s *Shape) fieldIndex(name string) int {
	for i := range s.Fields {
		if s.Fields[i].Name == name {
			return i
		}
	}
	return -1
}

func (s *Shape) checkOneOf(c *rawjson.Cursor) (closest *Mismatch) {
	start := *c
	t, tag := Object, ""
	if c.First() == '{' {
		tag = s.tagOf(start)
	} else {
		t = typeOf(c.Value())
	}
	var types Types
	for _, option := range s.OneOf {
		types |= option.Types
		if option.OneOf == nil && option.Types&t == 0 || !option.admits(s.Tag, tag) {
			continue
		}
		*c = start
		found := option.check(c)
		if found == nil {
			return nil
		}
		if closest == nil || closest.Format == nil && found.Format != nil {
			closest = found
		}
	}
	*c = start
	raw := c.Value()
	switch {
	case closest != nil:
		return closest
	case types&t == 0:
		return mismatch(raw, types.String())
	case tag == "":
		return &Mismatch{Path: "." + s.Tag, Problem: "is missing"}
	}
	problem := "is " + human.Clip(tag, 60) + ", which this revision does not have here"
	return &Mismatch{Path: "." + s.Tag, Problem: problem, Unlisted: typeOf(tag) == String}
}

// tagOf returns the raw value of an object's field Tag, or "".
func (s *Shape) tagOf(object rawjson.Cursor) string {
	object.Enter()
	for s.Tag != "" && object.More() {
		key, value := object.Key(), object.Value()
		if key == s.Tag {
			return value
		}
	}
	return ""
}

// admits reports whether an option is worth trying on an object whose field called name has the raw value tag.
func (s *Shape) admits(name, tag string) bool {
	i := s.fieldIndex(name)
	switch {
	case i < 0 || s.Fields[i].Shape.Values == nil:
		return true
	case tag == "":
		return !s.Fields[i].Required
	}
	return tag[0] == '"' && slices.Contains(s.Fields[i].Shape.Values, wire.Unquote(tag))
}
