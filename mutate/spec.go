package mutate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Spec is a fault with its options and selectors, as Parse read it.
type Spec struct {
	fault  *Fault
	words  []string // each key=value, in the order written
	values map[string]value
	selector
}

// KeyError is a mistake in one key=value of a spec.
type KeyError struct {
	Key string // as it was written
	Err error
}

func (e *KeyError) Error() string { return e.Err.Error() }
func (e *KeyError) Unwrap() error { return e.Err }

// Parse reads a spec, such as "timeout tool=search nth=3". Words are quoted as in a shell.
func Parse(spec string) (Spec, error) {
	words, err := splitWords(spec)
	if err != nil {
		return Spec{}, err
	}
	if len(words) == 0 {
		return Spec{}, errors.New("the fault is empty; write a name and its options, such as 'delay by=2s'")
	}
	fault, ok := Lookup(words[0])
	if !ok {
		var names []string
		for _, f := range catalogue {
			names = append(names, f.Name)
		}
		return Spec{}, unknown("fault", words[0], names)
	}
	s := Spec{fault: &fault, values: map[string]value{}}
	keys := append(fault.Keys(), selectors...)
	for _, word := range words[1:] {
		if err := s.read(word, keys); err != nil {
			key, _, _ := strings.Cut(word, "=")
			return Spec{}, &KeyError{key, fmt.Errorf("%s: %w", fault.Name, err)}
		}
	}
	if err := s.complete(keys); err != nil {
		return Spec{}, fmt.Errorf("%s: %w", fault.Name, err)
	}
	return s, nil
}

// ParseFor reads a spec as Parse does, and refuses one that cannot apply between peers on these transports.
func ParseFor(spec string, client, server wire.Transport) (Spec, error) {
	s, err := Parse(spec)
	if err != nil {
		return Spec{}, err
	}
	return s, s.Check(client, server)
}

func (s *Spec) read(word string, keys []Option) error {
	key, text, hasValue := strings.Cut(word, "=")
	i := slices.IndexFunc(keys, func(o Option) bool { return o.Name == canonical(key) })
	switch {
	case !hasValue && i >= 0:
		return fmt.Errorf("%s has no value; write %s", key, keys[i].Usage())
	case !hasValue:
		return fmt.Errorf("%q is not key=value; write it like '%s'", human.Clip(word, 60), s.fault.Example)
	case i < 0:
		var names []string
		for _, o := range keys {
			names = append(names, o.Name)
		}
		return unknown("key", key, names)
	}
	key = keys[i].Name
	v, err := keys[i].syntax.parse(text)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if key == "where" {
		s.where = append(s.where, splitCondition(text))
	} else if s.has(key) {
		return fmt.Errorf("%s is given twice; keep one", key)
	}
	s.values[key] = v
	s.words = append(s.words, key+"="+quoteValue(v.text))
	return nil
}

// complete fills in the defaults, and refuses a spec that could never fire.
func (s *Spec) complete(keys []Option) error {
	for _, o := range keys {
		switch {
		case s.has(o.Name):
		case o.Required:
			return fmt.Errorf("%s is missing; write it like '%s'", o.Usage(), s.fault.Example)
		case o.Default != "":
			v, err := o.syntax.parse(o.Default)
			if err != nil {
				return err
			}
			s.values[o.Name] = v
		}
	}
	if err := s.readSelector(); err != nil {
		return err
	}
	if s.fault.validate != nil {
		return s.fault.validate(s)
	}
	return nil
}

// String returns a spec that Parse reads back as the same.
func (s Spec) String() string {
	if s.fault == nil {
		return ""
	}
	return strings.Join(append([]string{s.fault.Name}, s.words...), " ")
}

// Fault returns the spec's entry in the catalogue.
func (s Spec) Fault() Fault { return *s.fault }

// Value returns what a key is set to, or its default, or "". For on and from it is what the other selectors imply.
func (s Spec) Value(key string) string { return s.text(key) }

// Check says why the fault cannot apply between peers on these transports, or returns nil.
func (s Spec) Check(client, server wire.Transport) error {
	why := cmp.Or(s.fault.needs.unmet(s.from, client, server), s.form().needs.unmet(s.from, client, server))
	if s.step != "" && (client != wire.HTTP || server != wire.HTTP) {
		why = "a client's sign-in passes only through a reverse or a forward proxy; use --listen with --url or --intercept"
	}
	if why != "" {
		return fmt.Errorf("fault %q cannot apply: %s", s.String(), why)
	}
	return nil
}

// form returns the form that the spec names, or the zero value if it names none.
func (s *Spec) form() Form {
	for _, form := range s.fault.Forms {
		if form.Name == s.text("as") {
			return form
		}
	}
	return Form{}
}

func (s *Spec) has(key string) bool               { _, ok := s.values[key]; return ok }
func (s *Spec) text(key string) string            { return s.values[key].text }
func (s *Spec) number(key string) int64           { return s.values[key].number }
func (s *Spec) duration(key string) time.Duration { return time.Duration(s.number(key)) }
