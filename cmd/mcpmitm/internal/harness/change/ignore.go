package change

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/jsondiff"
)

// Ignore is what may differ: paths in every answer, whole tools, and paths in one tool's results and definition.
type Ignore struct {
	paths  jsondiff.Paths
	tools  map[string]bool
	within map[string]jsondiff.Paths
}

// partsOfACall are the words that mean a part of every call, even on a server that has a tool of that name.
var partsOfACall = []string{"result", "error", "params", "content", "structuredContent", "isError", "_meta"}

// ParseIgnore reads values of the forms PATH, TOOL and TOOL:PATH. A key may look like either of the last two, so each value
// also counts as a path.
func ParseIgnore(texts []string) (Ignore, error) {
	paths, err := jsondiff.ParsePaths(texts, "result", "error", "params")
	if err != nil {
		return Ignore{}, err
	}
	ignore := Ignore{paths: paths, tools: map[string]bool{}, within: map[string]jsondiff.Paths{}}
	for _, text := range texts {
		ignore.tools[text] = !slices.Contains(partsOfACall, text)
		colon := strings.LastIndexByte(text, ':')
		if colon <= 0 || colon == len(text)-1 {
			continue
		}
		tool := text[:colon]
		below, err := jsondiff.ParsePaths([]string{text[colon+1:]}, "result", "error", "params")
		if err != nil {
			return Ignore{}, err
		}
		ignore.within[tool] = append(ignore.within[tool], below...)
	}
	return ignore, nil
}

// Covers reports whether all of a tool is ignored.
func (i Ignore) Covers(tool string) bool { return i.tools[tool] }

// Of returns the paths that are ignored in the answers of a tool, or with "" in any answer.
func (i Ignore) Of(tool string) jsondiff.Paths { return slices.Concat(i.paths, i.within[tool]) }
