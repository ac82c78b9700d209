package secret

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/lazy"
)

// PlaceholderPattern returns Placeholder, compiled.
var PlaceholderPattern = lazy.Regexp(Placeholder)

// RedactedPaths returns the dotted path to each value of a JSON text that holds a placeholder. For a key that holds one it is
// the path to the object, which for the whole text is "".
func RedactedPaths(json string) []string { return redactedPaths("", gjson.Parse(json)) }

func redactedPaths(path string, value gjson.Result) []string {
	if !PlaceholderPattern().MatchString(value.Raw) {
		return nil
	}
	if !value.IsObject() && !value.IsArray() {
		return []string{path}
	}
	var paths []string
	for key, inner := range value.ForEach {
		if PlaceholderPattern().MatchString(key.Str) {
			return []string{path}
		}
		paths = append(paths, redactedPaths(strings.TrimPrefix(path+"."+key.String(), "."), inner)...)
	}
	return paths
}
