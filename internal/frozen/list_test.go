package frozen

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// facts is a set of statements about today's program, each written as a line of a frozen list.
type facts map[string]bool

func (f facts) add(format string, args ...any) {
	f[fmt.Sprintf(format, args...)] = true
}

// addJSON adds the path and type of every value in a JSON text. The elements of an array share one path.
func (f facts) addJSON(t *testing.T, source, text string) {
	t.Helper()
	if !gjson.Valid(text) {
		t.Fatalf("%s is not JSON:\n%s", source, text)
	}
	f.addValue(source+": $", gjson.Parse(text))
}

func (f facts) addValue(path string, value gjson.Result) {
	switch {
	case value.IsObject():
		f.add("%s object", path)
		for key, member := range value.Map() {
			f.addValue(path+"."+key, member)
		}
	case value.IsArray():
		f.add("%s array", path)
		for _, element := range value.Array() {
			f.addValue(path+"[]", element)
		}
	case value.IsBool():
		f.add("%s boolean", path)
	default:
		f.add("%s %s", path, strings.ToLower(value.Type.String()))
	}
}

// requireList fails for each line of a frozen list that is no longer true.
func (f facts) requireList(t *testing.T, name string) {
	t.Helper()
	for _, line := range readList(t, name) {
		if !f[line] {
			t.Errorf("removed or changed since the release (%s): %s", name, line)
		}
	}
}

// readList returns the lines of a file in testdata/lists, without its comments.
func readList(t *testing.T, name string) []string {
	t.Helper()
	var lines []string
	for line := range strings.SplitSeq(testkit.ReadFile(t, fixture(t, "lists", name)), "\n") {
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("%s is empty", name)
	}
	return lines
}

// fixture returns the absolute path of a file in testdata.
func fixture(t *testing.T, folder, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}
