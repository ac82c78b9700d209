package e2e

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestImportRules(t *testing.T) {
	t.Parallel()
	const module = "github.com/mcpmitm/mcpmitm/"
	allowed := map[string][]string{
		"sessions/wire":          {},
		"internal/jsonschema":    {"sessions/wire"},
		"sessions":               {"sessions/wire"},
		"record":                 {"sessions/wire"},
		"internal/schema":        {"sessions/wire", "internal/jsonschema"},
		"mutate":                 {"sessions/wire", "sessions", "internal/schema"},
		"invariant":              {"sessions/wire", "sessions", "mutate", "internal/jsonschema", "internal/schema"},
		"proxy":                  {"sessions/wire", "sessions", "record", "mutate", "invariant", "internal/procgroup", "proxy/internal/routing", "internal/mcphttp"},
		"internal/mcphttp":       {"sessions/wire", "sessions"},
		"proxy/internal/routing": {"sessions/wire", "sessions", "mutate"},
		"internal/procgroup":     {"sessions/wire"},
	}
	plumbing := []string{"internal/human", "internal/loopback", "internal/glob", "internal/secret", "internal/textfile", "internal/framing", "internal/httpbody"}
	worldly := regexp.MustCompile(`\btime\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer)\(|\bos\.[A-Z]`)
	mainly := regexp.MustCompile(`\bos\.(Exit|Getenv|LookupEnv|Environ|UserHomeDir)\(`)
	checked := 0
	err := fs.WalkDir(os.DirFS(testkit.Root()), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && (d.Name() == "testdata" || d.Name() == "testkit") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		checked++
		pkg, source := path.Dir(name), read(t, filepath.Join(testkit.Root(), name))
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if list, ruled := allowed[pkg]; ours && ruled && !slices.Contains(list, imported) && !slices.Contains(plumbing, imported) ||
				imported == "internal/testkit" || strings.Contains(imported, "modelcontextprotocol/go-sdk") {
				t.Errorf("%s must not import %s", name, imported)
			}
		}
		if use := worldly.FindString(source); use != "" && slices.Contains([]string{"sessions", "mutate", "invariant", "proxy/internal/routing"}, pkg) {
			t.Errorf("%s must have no clock and no I/O, but has %s", name, use)
		}
		if use := mainly.FindString(source); use != "" && file.Name.Name != "main" {
			t.Errorf("%s has %s, which is for main alone", name, use)
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Errorf("checked %d files: %v", checked, err)
	}
}

func TestTheReadmesCommandsRun(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/bin/sh"); err != nil {
		t.Skip("the README's commands are for a POSIX shell")
	}
	dir, ran := t.TempDir(), 0
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(t, filepath.Join(testkit.Root(), "README.md")), -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[1], "go run ./cmd/mcpmitm", "mcpmitm")) {
			if !strings.HasPrefix(line, "mcpmitm ") {
				continue
			}
			cmd, want := testkit.Command(t, "/bin/sh", "-c", line), strings.Count(line, "# exits 1")
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"))
			if out := testkit.Finish(t, cmd); out.Code != want || out.Stdout == "" {
				t.Errorf("%sexited %d:\n%s%s", line, out.Code, out.Stdout, out.Stderr)
			}
			ran++
		}
	}
	if ran == 0 {
		t.Error("the README has no commands")
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	readme := filepath.Join(testkit.Root(), "README.md")
	pages, _ := filepath.Glob(filepath.Join(testkit.Root(), "docs", "*.md"))
	for _, page := range append(pages, readme) {
		if page != readme && !strings.Contains(read(t, readme), "(docs/"+filepath.Base(page)) {
			t.Errorf("the README does not list %s", filepath.Base(page))
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllStringSubmatch(read(t, page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which does not exist", filepath.Base(page), link[1])
			}
		}
	}
}
