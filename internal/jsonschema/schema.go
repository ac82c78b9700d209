// Package jsonschema validates JSON against schemas that come from untrusted peers. It loads nothing, spends bounded
// effort on any schema or value, and answers ErrUndecided rather than guess.
package jsonschema

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

const (
	maxSchema   = 256 << 10
	maxValue    = 4 << 20
	maxObjects  = 3000 // in a schema
	maxDepth    = 100
	maxNumber   = 100 // characters
	maxExponent = 3   // digits
	maxSteps    = 200_000
	maxTime     = 2 * time.Second
	maxMatch    = 200 * time.Millisecond
)

// ErrUndecided says that a schema or value is neither known to be valid nor to be invalid. The causes are an unknown
// dialect, a remote reference, a pattern that cannot be compiled, and too much work.
var ErrUndecided = errors.New("cannot be decided")

// Dialect is a version of JSON Schema.
type Dialect uint8

// The dialects that MCP has had as its default.
const (
	Draft2020 Dialect = iota
	Draft7
)

// Schema is a compiled schema. It is not safe for concurrent use.
type Schema struct {
	full      *validator.Schema
	quick     *Shape // accepts most valid values without decoding them, or is nil
	steps     int
	deadline  time.Time
	exhausted bool // it has used up its allowance once, and is not tried again
}

// Compile reads a schema, in the given dialect unless it names its own. An error that is not ErrUndecided says how the
// schema is invalid. The keyword format is never asserted.
func Compile(raw string, dialect Dialect) (s *Schema, err error) {
	defer undecideOnPanic(&err)
	if len(raw) > maxSchema {
		return nil, ErrUndecided
	}
	doc, err := decode(raw, maxObjects)
	if err != nil {
		return nil, err
	}
	const location = "https://mcpmitm.invalid/schema"
	s = &Schema{}
	c := s.compiler(dialect)
	if err := c.AddResource(location, doc); err != nil {
		return nil, ErrUndecided
	}
	s.full, err = c.Compile(location)
	if err == nil {
		s.quick = quickShape(doc)
		return s, nil
	}
	if invalid, ok := errors.AsType[*validator.SchemaValidationError](err); ok {
		return nil, explain(invalid.Err)
	}
	if dangling, ok := errors.AsType[*validator.JSONPointerNotFoundError](err); ok {
		if _, pointer, _ := strings.Cut(dangling.URL, "#"); strings.HasPrefix(pointer, "/") {
			return nil, errors.New("a $ref points at nothing in the schema")
		}
	}
	return nil, ErrUndecided
}

func (s *Schema) compiler(dialect Dialect) *validator.Compiler {
	c := validator.NewCompiler()
	c.DefaultDraft(validator.Draft2020)
	if dialect == Draft7 {
		c.DefaultDraft(validator.Draft7)
	}
	c.UseLoader(validator.SchemeURLLoader{})
	c.UseRegexpEngine(func(source string) (validator.Regexp, error) { return &pattern{meter: meter{s}, source: source}, nil })
	for name := range strings.FieldsSeq(`date date-time time duration period email idn-email hostname idn-hostname ipv4 ipv6 uri
		uri-reference uri-template iri iri-reference json-pointer relative-json-pointer uuid semver`) {
		c.RegisterFormat(&validator.Format{Name: name, Validate: func(any) error { return nil }})
	}
	// The library cannot be interrupted, but it calls a vocabulary's extension for every subschema that it applies.
	c.AssertVocabs()
	c.RegisterVocabulary(&validator.Vocabulary{
		URL:     "urn:mcpmitm:meter",
		Compile: func(*validator.CompilerContext, map[string]any) (validator.SchemaExt, error) { return meter{s}, nil },
	})
	return c
}

// Validate returns nil if raw is valid, ErrUndecided, or an error that names one place where raw breaks the schema.
func (s *Schema) Validate(raw string) error {
	switch err := wire.Scan(raw, nil); {
	case errors.Is(err, wire.ErrTooDeep):
		return ErrUndecided
	case err != nil:
		return err
	}
	return s.ValidatePart(strings.TrimSpace(raw))
}

// ValidatePart is Validate for a part of a message, which is known to be JSON and has no space around it.
func (s *Schema) ValidatePart(raw string) (err error) {
	if s.quick != nil && s.quick.Check(raw) == nil {
		return nil
	}
	if s.exhausted || len(raw) > maxValue {
		return ErrUndecided
	}
	defer undecideOnPanic(&err)
	value, err := decode(raw, maxValue)
	if err != nil {
		return err
	}
	s.steps, s.deadline = 0, time.Now().Add(maxTime)
	return explain(s.full.Validate(value))
}

func undecideOnPanic(err *error) {
	if recover() != nil {
		*err = ErrUndecided
	}
}

// meter stops a validation, by a panic, once it has used up its allowance.
type meter struct{ schema *Schema }

func (m meter) Validate(*validator.ValidatorContext, any) { m.step() }

func (m meter) step() {
	m.schema.steps++
	if m.schema.steps > maxSteps || time.Now().After(m.schema.deadline) {
		m.giveUp()
	}
}

func (m meter) giveUp() {
	m.schema.exhausted = true
	panic(ErrUndecided)
}

// pattern is a regular expression that is compiled when first used.
type pattern struct {
	meter
	source   string
	compiled bool
	linear   *regexp.Regexp
	full     *regexp2.Regexp
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	p.step()
	if !p.compiled {
		p.compiled = true
		p.linear, _ = regexp.Compile(p.source) // either engine may refuse; the other is then used
		p.full, _ = regexp2.Compile(p.source, regexp2.ECMAScript|regexp2.Unicode)
		if p.full != nil {
			p.full.MatchTimeout = maxMatch
		}
	}
	// Go's engine cannot be stalled, and on printable ASCII it agrees with ECMAScript.
	if p.linear != nil && len(text)*len(p.source) < 1e8 && isPrintableASCII(text) {
		return p.linear.MatchString(text)
	}
	if p.full == nil {
		panic(ErrUndecided)
	}
	matched, err := p.full.MatchString(text)
	if err != nil {
		p.giveUp()
	}
	return matched
}

func isPrintableASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// decode refuses what would cost too much: deep nesting, many objects, and numbers that expand to millions of digits.
func decode(raw string, objectsAllowed int) (any, error) {
	if err := wire.Scan(raw, nil); errors.Is(err, wire.ErrNotJSON) {
		return nil, err
	}
	depth, objects := 0, 0
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			i = closingQuote(raw, i)
		case c == '{' || c == '[':
			depth++
			objects++
			if depth > maxDepth || objects > objectsAllowed {
				return nil, ErrUndecided
			}
		case c == '}' || c == ']':
			depth--
		case c >= '0' && c <= '9':
			end := len(raw) - len(strings.TrimLeft(raw[i:], "0123456789.eE+-"))
			if isHuge(raw[i:end]) {
				return nil, ErrUndecided
			}
			i = end - 1
		}
	}
	return validator.UnmarshalJSON(strings.NewReader(raw))
}

// closingQuote returns the index of the quote that ends the string which opens at start.
func closingQuote(raw string, start int) int {
	i := start + 1
	for i < len(raw) && raw[i] != '"' {
		if raw[i] == '\\' {
			i++
		}
		i++
	}
	return i
}

func isHuge(number string) bool {
	e := strings.IndexAny(number, "eE")
	return len(number) > maxNumber || e >= 0 && len(strings.TrimLeft(number[e+1:], "+-0")) > maxExponent
}

// explain picks one of a validation's complaints: the same one every time, though the library's order is random.
func explain(err error) error {
	if err == nil {
		return nil
	}
	root, ok := errors.AsType[*validator.ValidationError](err)
	if !ok {
		return ErrUndecided
	}
	var best *validator.ValidationError
	var text string
	pending := []*validator.ValidationError{root}
	for len(pending) > 0 {
		e := pending[len(pending)-1]
		pending = append(pending[:len(pending)-1], e.Causes...)
		switch k := e.ErrorKind.(type) {
		case *kind.RefCycle, *kind.Format: // only a metaschema asserts formats, and more strictly than peers do
			return ErrUndecided
		case *kind.AdditionalProperties:
			slices.Sort(k.Properties)
		}
		if len(e.Causes) > 0 || best != nil && slices.Compare(e.InstanceLocation, best.InstanceLocation) > 0 {
			continue
		}
		if said := e.Error(); best == nil || !slices.Equal(e.InstanceLocation, best.InstanceLocation) || said < text {
			best, text = e, said
		}
	}
	return errors.New(human.Clip(strings.TrimPrefix(text, "at '': "), 300))
}
