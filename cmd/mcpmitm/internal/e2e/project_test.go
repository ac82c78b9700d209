package e2e

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

// sourceFile is a Go file of the product, which leaves out tests and their support.
type sourceFile struct {
	name   string // from the top of the repository
	text   string
	syntax *ast.File
}

func (f sourceFile) pkg() string { return path.Dir(f.name) }

// line returns the number of the line on which a node starts.
func (f sourceFile) line(node ast.Node) int {
	return 1 + strings.Count(f.text[:node.Pos()-f.syntax.FileStart], "\n")
}

func parseSource(t *testing.T, name, text string) sourceFile {
	t.Helper()
	syntax, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return sourceFile{name, text, syntax}
}

func sourceFiles(t *testing.T) []sourceFile {
	t.Helper()
	var files []sourceFile
	err := fs.WalkDir(os.DirFS(testkit.Root()), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && slices.Contains([]string{".git", "testdata", "testkit"}, d.Name()):
			return fs.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files = append(files, parseSource(t, name, testkit.ReadFile(t, filepath.Join(testkit.Root(), name))))
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	return files
}

const commands = "cmd/mcpmitm/internal/"

// layers lists the module's packages from the top down. A package may import those of any layer below its own. A name that
// ends in / stands for all packages under it, and a package belongs to the longest name that fits.
var layers = []struct {
	packages []string
	apart    bool // its packages must not import each other
}{
	{packages: []string{"cmd/mcpmitm", "internal/bench", "scripts/release"}},
	{packages: []string{commands + "tool/"}, apart: true},
	{packages: []string{commands + "view/"}},
	{packages: []string{commands + "harness", commands + "harness/"}},
	{packages: []string{commands}},
	{packages: []string{"proxy"}},
	{packages: []string{"proxy/internal/"}},
	{packages: []string{"mutate", "invariant", "record", "internal/mcphttp"}, apart: true},
	{packages: []string{"sessions"}},
	{packages: []string{"internal/"}},
	{packages: []string{"sessions/wire"}},
}

type dependency struct{ from, to string }

// exceptions are the imports that are allowed inside a layer that is kept apart, each with its reason.
var exceptions = map[dependency]string{
	{commands + "tool/tour", commands + "tool/demo"}: "the tour runs against the practice server",
	{"invariant", "mutate"}:                          "checks ask what a fault does, so as not to blame a peer for it",
}

// layerOf returns the index of a package's layer, or -1.
func layerOf(pkg string) int {
	found, longest := -1, 0
	for i, layer := range layers {
		for _, name := range layer.packages {
			fits := pkg == name || strings.HasSuffix(name, "/") && strings.HasPrefix(pkg, name)
			if fits && len(name) > longest {
				found, longest = i, len(name)
			}
		}
	}
	return found
}

func TestImportsRunOneWay(t *testing.T) {
	t.Parallel()
	unused := maps.Clone(exceptions)
	for _, file := range sourceFiles(t) {
		own := layerOf(file.pkg())
		if own < 0 {
			t.Errorf("%s is in no layer; add it to one", file.pkg())
			continue
		}
		for _, spec := range file.syntax.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "github.com/mcpmitm/mcpmitm/")
			link := dependency{file.pkg(), imported}
			switch {
			case strings.HasSuffix(imported, "go-sdk/oauthex"): // it has OAuth's documents and headers, and nothing of MCP
			case imported == "internal/testkit", strings.Contains(imported, "modelcontextprotocol/go-sdk"):
				t.Errorf("%s imports %s, which is for tests alone", file.name, imported)
			case !ours:
			case layerOf(imported) < own:
				t.Errorf("%s imports %s, which is in a layer above it", file.name, imported)
			case layerOf(imported) == own && layers[own].apart && exceptions[link] == "":
				t.Errorf("%s imports %s; move what they share to a layer below them", file.name, imported)
			}
			delete(unused, link)
		}
	}
	for link := range unused {
		t.Errorf("%s no longer imports %s; delete the exception", link.from, link.to)
	}
}

func TestWhoMayTouchTheWorld(t *testing.T) {
	t.Parallel()
	clockOrIO := regexp.MustCompile(`\btime\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer)\(|\bos\.[A-Z]`)
	forMain := regexp.MustCompile(`\bos\.(Exit|Getenv|LookupEnv|Environ|UserHomeDir)\(`)
	pure := []string{"sessions/wire", "sessions", "mutate", "invariant", "proxy/internal/routing"}
	for _, file := range sourceFiles(t) {
		if use := clockOrIO.FindString(file.text); use != "" && slices.Contains(pure, file.pkg()) {
			t.Errorf("%s must have no clock and no I/O, but has %s", file.name, use)
		}
		if use := forMain.FindString(file.text); use != "" && file.syntax.Name.Name != "main" {
			t.Errorf("%s has %s, which is for main alone", file.name, use)
		}
	}
}
