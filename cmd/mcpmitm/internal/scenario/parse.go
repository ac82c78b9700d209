package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/textfile"
	"github.com/mcpmitm/mcpmitm/mutate"
)

const example = "- {fault: delay, by: 2s}"

// lineError is an error at a line.
type lineError struct {
	line int
	text string
}

func (e *lineError) Error() string { return e.text }

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &lineError{n.Line, fmt.Sprintf(format, args...)}
}

// Parse reads the text of a scenario. Errors begin with name and the line.
func Parse(name string, data []byte) (Scenario, error) {
	var s Scenario
	root, err := document(data)
	if err == nil {
		err = s.read(root)
	}
	if err == nil {
		return s, nil
	}
	if m, ok := errors.AsType[*lineError](err); ok && m.line > 0 {
		name = fmt.Sprint(name, ":", m.line)
	}
	return Scenario{}, fmt.Errorf("%s: %w", name, err)
}

func document(data []byte) (*yaml.Node, error) {
	text, err := textfile.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	data, err = readAll(text)
	if err != nil {
		return nil, err
	}
	var documents []yaml.Node
	if err := yaml.Load(jsonAsYAML(data), &documents, yaml.WithAllDocuments()); err != nil {
		if e, ok := errors.AsType[*yaml.LoadError](err); ok {
			return nil, &lineError{e.Mark.Line, e.Message + "; " + syntaxHint(string(data))}
		}
		return nil, err
	}
	var roots []*yaml.Node
	for _, d := range documents {
		if len(d.Content) > 0 && d.Content[0].ShortTag() != "!!null" {
			roots = append(roots, d.Content[0])
		}
	}
	switch {
	case len(roots) == 0:
		return nil, errors.New(`the scenario is empty; write "faults:" and under it lines like "` + example + `"`)
	case len(roots) > 1:
		return nil, errorAt(roots[1], "a second document begins here; keep one scenario to a file")
	}
	return roots[0], nil
}

// syntaxHint names what is hard to see in a file that cannot be parsed.
func syntaxHint(text string) string {
	switch {
	case strings.Contains("\n"+text, "\n```"):
		return "remove the ``` lines"
	case strings.Contains(text, "\u00a0"):
		return "replace the no-break spaces with ordinary ones"
	case strings.Contains(text, "\n\t") && !strings.HasPrefix(strings.TrimSpace(text), "{"):
		return "indent with spaces, not tabs"
	}
	return "check the indentation, brackets and quotes, and quote values that begin with * or hold : or #"
}

// jsonAsYAML removes from a JSON file, line for line, what YAML would refuse: tabs, comments and surrogate pairs. Any
// other text is returned as it is.
func jsonAsYAML(data []byte) []byte {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > 100_000 {
		return data // hujson recurses without limit
	}
	tree, err := hujson.Parse(append(bytes.Clone(data), '\n'))
	if err != nil {
		return data
	}
	tree.Standardize()
	for v := range tree.All() {
		if literal, ok := v.Value.(hujson.Literal); ok && literal.Kind() == '"' {
			v.Value = hujson.Literal(strconv.QuoteToASCII(literal.String()))
		}
	}
	return bytes.ReplaceAll(tree.Pack(), []byte("\t"), []byte(" "))
}

func (s *Scenario) read(root *yaml.Node) error {
	if root.Kind == yaml.SequenceNode {
		return s.readFaults(root)
	}
	if root.Kind != yaml.MappingNode {
		return errorAt(root, `this is not a scenario; write "faults:" and under it lines like %q`, example)
	}
	seen := map[string]bool{}
	for _, m := range members(root, 0) {
		key := strings.ToLower(m.key.Value)
		if seen[key] {
			return errorAt(m.key, "%s is given twice; keep one", key)
		}
		seen[key] = true
		switch key {
		case "seed":
			seed, err := strconv.ParseUint(strings.TrimSuffix(m.value.Value, ".0"), 10, 64)
			if err != nil {
				return errorAt(m.value, "seed %q is not a whole number from 0 up", human.Clip(m.value.Value, 40))
			}
			s.Seed = &seed
		case "faults":
			if err := s.readFaults(m.value); err != nil {
				return err
			}
		default:
			remedy := human.DidYouMean(key, []string{"seed", "faults"})
			if remedy == "" {
				remedy = "; a scenario has seed and faults"
			}
			return errorAt(m.key, "unknown key %q%s", human.Clip(m.key.Value, 60), remedy)
		}
	}
	if !seen["faults"] {
		return errorAt(root, `there are no faults; write "faults:" and under it lines like %q`, example)
	}
	return nil
}

func (s *Scenario) readFaults(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return errorAt(list, "faults must be a list; begin each with a dash, like %q", example)
	}
	for _, item := range list.Content {
		spec, err := readFault(resolve(item))
		if err != nil {
			return err
		}
		s.Faults = append(s.Faults, spec.String())
	}
	return nil
}

// readFault reads a mapping of keys, or a whole spec as --fault takes it.
func readFault(item *yaml.Node) (mutate.Spec, error) {
	text := item.Value
	origin := item // the node whose line an error gets
	var keys []member
	if item.Kind != yaml.ScalarNode {
		keys = members(item, 0)
		i := slices.IndexFunc(keys, func(m member) bool { return strings.EqualFold(m.key.Value, "fault") })
		if i < 0 {
			for _, m := range keys {
				if remedy := human.DidYouMean(m.key.Value, []string{"fault"}); remedy != "" {
					return mutate.Spec{}, errorAt(m.key, "unknown key %q%s", m.key.Value, remedy)
				}
			}
			return mutate.Spec{}, errorAt(item, "this entry names no fault; write it like %q", example)
		}
		origin = keys[i].value
		words, err := specWords(slices.Delete(slices.Clone(keys), i, i+1))
		if err != nil {
			return mutate.Spec{}, err
		}
		text = human.ShellJoin(append([]string{strings.TrimSpace(origin.Value)}, words...)...)
	}
	spec, err := mutate.Parse(text)
	if err == nil {
		return spec, nil
	}
	if bad, ok := errors.AsType[*mutate.KeyError](err); ok {
		for _, m := range keys {
			if strings.EqualFold(m.key.Value, bad.Key) {
				origin = m.key
			}
		}
	}
	return spec, errorAt(origin, "%v", err)
}
