package control

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/mutate"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

// Fault is a fault in force. One that names an unknown tool or method is in force too, since the name may yet come into use.
type Fault struct {
	mutate.Status
	Warning   string `json:"warning,omitempty"`   // why it may never fire
	Corrected string `json:"corrected,omitempty"` // the spec that was probably meant
}

// knownNames holds the values that the selectors method and tool are known to match.
type knownNames map[string][]string

func newKnownNames(methods, tools []string) knownNames {
	for _, m := range wire.Methods {
		methods = append(methods, m.Name)
	}
	slices.Sort(methods)
	slices.Sort(tools)
	return knownNames{"method": methods, "tool": tools}
}

// check looks for a mistyped name in a fault that has not fired.
func (known knownNames) check(status mutate.Status) Fault {
	fault := Fault{Status: status}
	spec, err := mutate.Parse(status.Spec)
	if err != nil || status.Fired > 0 {
		return fault
	}
	for _, key := range []string{"method", "tool"} {
		pattern := spec.Value(key)
		if !known.doubts(key, pattern) {
			continue
		}
		fault.Warning = fmt.Sprintf("no tool %q has been listed or called", pattern)
		if key == "method" {
			fault.Warning = fmt.Sprintf("no method %q is in the protocol or has been sent", pattern)
		}
		meantKey, meant := known.guess(key, pattern)
		if meant == "" {
			break
		}
		word := meantKey + "=" + human.ShellJoin(meant)
		if meantKey != key {
			meant = word
		}
		fault.Warning += fmt.Sprintf("; did you mean %q?", meant)
		fault.Corrected = replaceWord(status.Spec, key+"="+pattern, word)
		break
	}
	return fault
}

// doubts reports whether a selector matches no known name. Until some tool is known, only one written as a call is doubted.
func (known knownNames) doubts(key, pattern string) bool {
	if pattern == "" || secret.IsMasked(pattern) {
		return false
	}
	if len(known[key]) == 0 {
		return strings.HasSuffix(pattern, "()")
	}
	return !slices.ContainsFunc(known[key], func(name string) bool { return glob.Match(pattern, name) })
}

// guess returns the selector that was probably meant, or an empty name. The viewer and show write a tool as echo().
func (known knownNames) guess(key, pattern string) (meantKey, name string) {
	name, isCall := strings.CutSuffix(pattern, "()")
	switch {
	case slices.Contains(known["tool"], name), isCall && len(known["tool"]) == 0:
		return "tool", name
	case slices.Contains(known["method"], name):
		return "method", name
	}
	return key, human.Closest(name, known[key])
}

// replaceWord returns a spec with one word replaced, or "" if that gives none that can be added.
func replaceWord(spec, word, replacement string) string {
	before, after, found := strings.Cut(spec+" ", " "+word+" ")
	spec = strings.TrimSpace(before + " " + replacement + " " + after)
	if _, err := mutate.Parse(spec); err != nil || !found || secret.IsMasked(spec) {
		return ""
	}
	return spec
}
