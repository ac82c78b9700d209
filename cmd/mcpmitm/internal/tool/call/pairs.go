package call

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/jsonschema"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// pair is one KEY=VALUE or KEY:=JSON.
type pair struct {
	key      string // with dots, if it is nested
	value    string
	raw      bool // the value is JSON, to be sent whatever the schema says; if it is empty, the key is removed
	fromFile bool
}

// part is a value that is being built from pairs. It keeps the order of keys, and the spelling of what no pair changes.
type part struct {
	shape  shape
	path   string // as the user writes it; empty at the top
	name   string // in its parent
	raw    string // what it was before any pair; empty if it is new
	pairs  []pair // those that give it its value
	isList bool
	parts  []*part // nil until a pair reaches inside it
}

// applyPairs returns a JSON object, which may be empty, changed by pairs that a schema types. If there is no object to start
// from, whatever the schema requires must be among the pairs.
func applyPairs(object string, pairs []pair, schema string) (string, error) {
	if object != "" && len(pairs) == 0 {
		return object, nil
	}
	top := &part{shape: shapeOf(schema), raw: object}
	if !top.shape.may(jsonschema.Object) {
		top.shape = anything
	}
	top.open(false)
	for _, p := range pairs {
		if err := top.add(p.key, p); err != nil {
			return "", err
		}
	}
	return top.build()
}

// open makes a part of each member or element, once.
func (p *part) open(asList bool) {
	if p.parts != nil {
		return
	}
	was := gjson.Parse(p.raw)
	p.parts = []*part{}
	p.isList = was.IsArray() || asList && !was.IsObject()
	if was.IsArray() || was.IsObject() {
		for key, value := range was.ForEach {
			p.parts = append(p.parts, &part{name: key.String(), raw: value.Raw})
		}
	}
}

// add gives a pair to the part that the rest of its key leads to.
func (p *part) add(key string, given pair) error {
	name, rest := p.split(key)
	index, err := strconv.Atoi(name)
	isIndex := err == nil && index >= 0
	p.open(isIndex && p.shape.may(jsonschema.Array))
	i := slices.IndexFunc(p.parts, func(inner *part) bool { return inner.name == name })
	if i < 0 && p.isList && name != strconv.Itoa(len(p.parts)) {
		return fmt.Errorf("%s is a list whose next element is %[1]s.%d, so it has no %q", p.path, len(p.parts), name)
	}
	if i < 0 {
		i = len(p.parts)
		p.parts = append(p.parts, &part{name: name})
	}
	inner := p.parts[i]
	inner.path = strings.TrimPrefix(p.path+"."+name, ".")
	inner.shape, err = p.shapeOf(name, index)
	if err != nil && !given.raw && inner.raw == "" {
		return err
	}
	if rest == "" {
		inner.pairs = append(inner.pairs, given)
		return nil
	}
	return inner.add(rest, given)
}

// split takes the first name off a key. A name may itself have dots, if the schema or the value has it so.
func (p *part) split(key string) (name, rest string) {
	for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '.') {
		_, declared := p.shape.declared(key[:end])
		if declared || gjson.Get(p.raw, gjson.Escape(key[:end])).Exists() {
			return key[:end], strings.TrimPrefix(key[end:], ".")
		}
	}
	name, rest, _ = strings.Cut(key, ".")
	return name, rest
}

// shapeOf returns the shape of a member or an element. With an error, that allows anything.
func (p *part) shapeOf(name string, index int) (shape, error) {
	if p.isList {
		return p.shape.element(index), nil
	}
	if !p.shape.may(jsonschema.Object) {
		return anything, fmt.Errorf("%s is %s, so it has no key %q", p.path, p.shape, name)
	}
	if inner, declared := p.shape.declared(name); declared {
		return inner, nil
	}
	inner, expected := p.shape.undeclared(name)
	if expected {
		return inner, nil
	}
	names := p.shape.properties()
	return anything, fmt.Errorf("%s has no key %q%s (to send it anyway, write KEY:=JSON)",
		cmp.Or(p.path, "it"), name, suggest(name, names))
}

// build returns the part as JSON, or "" if it has been removed.
func (p *part) build() (string, error) {
	switch {
	case p.pairs != nil && p.parts != nil:
		return "", fmt.Errorf("%s is given both as a whole and in parts; give one or the other", p.path)
	case p.pairs != nil:
		return p.fromPairs()
	case p.parts == nil:
		return p.raw, nil
	}
	var members []string
	for _, inner := range p.parts {
		raw, err := inner.build()
		switch {
		case err != nil:
			return "", err
		case raw == "":
		case p.isList:
			members = append(members, raw)
		default:
			members = append(members, wire.Quote(inner.name)+":"+raw)
		}
	}
	if p.isList {
		return "[" + strings.Join(members, ",") + "]", nil
	}
	object := "{" + strings.Join(members, ",") + "}"
	if p.raw != "" {
		return object, nil
	}
	return object, p.checkRequired(object)
}

func (p *part) checkRequired(object string) error {
	var missing []string
	for _, name := range p.shape.missing(object) {
		inner, declared := p.shape.declared(name)
		if !declared {
			inner = anything
		}
		if name != "_meta" { // the driver adds it
			missing = append(missing, fmt.Sprintf("%s (%s)", strings.TrimPrefix(p.path+"."+name, "."), inner))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("it needs %s; to leave that out, give the arguments as JSON", strings.Join(missing, " and "))
}

// fromPairs makes a list of a key that is repeated, and of a single value where only a list will do.
func (p *part) fromPairs() (string, error) {
	first := p.pairs[0]
	if len(p.pairs) == 1 {
		raw, err := first.typed(p.shape)
		if err == nil || !p.shape.may(jsonschema.Array) {
			return raw, err
		}
		if strings.HasPrefix(first.value, "[") && strings.HasSuffix(first.value, "]") {
			return "", fmt.Errorf(`%s looks like a list, but is not JSON; write %[1]s=a %[1]s=b, or %[1]s='["a","b"]'`, p.path)
		}
	}
	if !p.shape.may(jsonschema.Array) {
		return "", fmt.Errorf("%s is given %d times, but is %s and not a list", p.path, len(p.pairs), p.shape)
	}
	var elements []string
	for _, given := range p.pairs {
		raw, err := given.typed(p.shape.element(len(elements)))
		if err != nil {
			return "", err
		}
		if raw != "" {
			elements = append(elements, raw)
		}
	}
	return "[" + strings.Join(elements, ",") + "]", nil
}

func (p pair) typed(s shape) (raw string, err error) {
	switch {
	case p.raw:
		return p.value, nil
	case p.fromFile:
		raw, err = s.typedFile(p.value)
	default:
		raw, err = s.typed(p.value)
	}
	if err != nil {
		return "", fmt.Errorf("%s %w (to send another value, write %[1]s:=JSON)", p.key, err)
	}
	return raw, nil
}

// suggest ends a sentence about a mistyped name with the closest one, or else with all.
func suggest(name string, names []string) string {
	return cmp.Or(human.DidYouMean(name, names), "; it has "+cmp.Or(human.Clip(strings.Join(names, ", "), 400), "none"))
}
