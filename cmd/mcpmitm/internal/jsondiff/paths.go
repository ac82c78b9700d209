// Package jsondiff says whether two JSON values mean the same, and where they do not. Key order, spacing, escapes and the
// spelling of numbers never count, and no number is rounded. Its input must be valid JSON, or empty for an absent value.
package jsondiff

import (
	"slices"
	"strings"

	"github.com/mcpmitm/mcpmitm/internal/flagerr"
)

// Paths is a set of places in a value, each with all that is below it. A place is a list of keys and indexes, in which "*"
// stands for any one of them and "**" for any number.
type Paths [][]string

// ParsePaths reads paths such as result.content.*.text. A path that starts with none of roots is looked for under each.
func ParsePaths(texts []string, roots ...string) (Paths, error) {
	var paths Paths
	for _, text := range texts {
		path := split(strings.TrimPrefix(text, "$."))
		if slices.Contains(path, "") {
			return nil, flagerr.ValueErrorf("ignore", text,
				"%q is not a path; write keys with dots between them, as in %s.name", text, roots[0])
		}
		if slices.Contains(roots, path[0]) {
			paths = append(paths, path)
			continue
		}
		for _, root := range roots {
			paths = append(paths, append([]string{root}, path...))
		}
	}
	return paths, nil
}

func split(text string) []string {
	var path []string
	var key []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			i++
			key = append(key, text[i])
		case c == '.' || c == '[':
			path, key = append(path, string(key)), key[:0]
		case c == '#' && len(key) == 0 && (i+1 == len(text) || text[i+1] == '.'):
			key = append(key, '*') // gjson's spelling, which the faults use
		case c != ']':
			key = append(key, c)
		}
	}
	return append(path, string(key))
}

// Under returns the paths as they apply to the value at key, and whether that whole value is in the set.
func (p Paths) Under(key string) (rest Paths, all bool) {
	for _, path := range p {
		if path[0] == "**" {
			rest = append(rest, path)
			for len(path) > 1 && path[0] == "**" {
				path = path[1:]
			}
		}
		if path[0] != key && path[0] != "*" && path[0] != "**" {
			continue
		}
		if len(path) == 1 {
			return nil, true
		}
		rest = append(rest, path[1:])
	}
	return rest, false
}

// At is Under for a whole path.
func (p Paths) At(path string) (rest Paths, all bool) {
	for _, key := range split(path) {
		p, all = p.Under(key)
		if all {
			return nil, true
		}
	}
	return p, false
}

// Join adds a key to a path, in the spelling that ParsePaths reads.
func Join(path, key string) string {
	var b strings.Builder
	if path != "" {
		b.WriteString(path + ".")
	}
	for i := range len(key) {
		if strings.IndexByte(`\.[]#`, key[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(key[i])
	}
	return b.String()
}
