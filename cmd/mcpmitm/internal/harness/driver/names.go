package driver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/glob"
	"github.com/mcpmitm/mcpmitm/internal/human"
)

// Names returns the names of tools.
func Names(tools []Tool) []string {
	var names []string
	for _, t := range tools {
		names = append(names, t.Name)
	}
	return names
}

// RequireTools fails if one of a flag's globs matches no tool. A mistyped --skip-tool would let the tool be called.
func RequireTools(flag string, globs []string, tools []Tool) error {
	names := Names(tools)
	for _, pattern := range globs {
		if !slices.ContainsFunc(names, func(name string) bool { return glob.Match(pattern, name) }) {
			hint := cmp.Or(human.DidYouMean(pattern, names), "; it lists: "+human.Clip(strings.Join(names, ", "), 300))
			return flagerr.ValueErrorf(flag, pattern, "--%s: the server has no tool %q%s", flag, pattern, hint)
		}
	}
	return nil
}
