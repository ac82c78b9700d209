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
	full     *validator.Schema
	quick    *Shape // accepts most valid values without decoding them, or is nil
	steps    int
	deadline time.Time
	tiring   bool // it has used up its allowance once, and is not tried again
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
	c.DefaultDraft([...]*validator.Draft{Draft2020: validator.Draft2020, Draft7: validator.Draft7}[dialect])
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
func (s *Schema) Validate(raw string) (err error) {
	if s.quick != nil && s.quick.accepts(raw) {
		return nil
	}
	if s.tiring || len(raw) > maxValue {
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

func (m meter) Validate(*validator.ValidatorContext, any) {
	m.schema.steps++
	if m.schema.steps > maxSteps || time.Now().After(m.schema.deadline) {
		m.giveUp()
	}
}

func (m meter) giveUp() {
	m.schema.tiring = true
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
	p.Validate(nil, nil)
	if !p.compiled {
		p.compiled = true
		p.linear, _ = regexp.Compile(p.source) // either engine may refuse; the other is then used
		p.full, _ = regexp2.Compile(p.source, regexp2.ECMAScript|regexp2.Unicode)
		if p.full != nil {
			p.full.MatchTimeout = maxMatch
		}
	}
	// Go's engine cannot be stalled, and on printable ASCII it agrees with ECMAScript.
	if p.linear != nil && len(text)*len(p.source) < 1e8 && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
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

// decode refuses what would cost too much: deep nesting, many objects, and numbers that expand to millions of digits.
func decode(raw string, objects int) (any, error) {
	if err := wire.Scan(raw, nil); errors.Is(err, wire.ErrNotJSON) {
		return nil, err
	}
	depth := 0
	for i := 0; i < len(raw); i++ {
		switch c := raw[i]; {
		case c == '"':
			for i++; i < len(raw) && raw[i] != '"'; i++ {
				if raw[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth, objects = depth+1, objects-1
			if depth > maxDepth || objects < 0 {
				return nil, ErrUndecided
			}
		case c == '}' || c == ']':
			depth--
		case c >= '0' && c <= '9':
			n := len(raw[i:]) - len(strings.TrimLeft(raw[i:], "0123456789.eE+-"))
			if e := strings.IndexAny(raw[i:i+n], "eE"); n > maxNumber || e >= 0 && len(strings.TrimLeft(raw[i+e+1:i+n], "+-0")) > maxExponent {
				return nil, ErrUndecided
			}
			i += n - 1
		}
	}
	return validator.UnmarshalJSON(strings.NewReader(raw))
}

// explain picks one of a validation's complaints: the same one every time, though the library's order is random.
func explain(err error) error {
	root, ok := errors.AsType[*validator.ValidationError](err)
	if !ok {
		if err != nil {
			return ErrUndecided
		}
		return nil
	}
	var best *validator.ValidationError
	var text string
	for pending := []*validator.ValidationError{root}; len(pending) > 0; {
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
