package e2e

import (
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

func TestTheCollectorIsPacedBeforeTheSchemaLibraryStarts(t *testing.T) {
	t.Parallel()
	cmd := testkit.Command(t, testkit.Binary(t), "--version")
	cmd.Env = append(cmd.Env, "GODEBUG=inittrace=1")
	trace := testkit.Finish(t, cmd).Stderr
	_, after, _ := strings.Cut(trace, "/internal/heap @")
	if !strings.Contains(after, "/jsonschema/v6 @") {
		t.Errorf("the packages were initialised in this order:\n%s", trace)
	}
}

func TestNoPatternIsCompiledAtTheStart(t *testing.T) {
	t.Parallel()
	for _, file := range sourceFiles(t) {
		if pkg := file.pkg(); pkg == "internal/bench" || pkg == "internal/testkit" || strings.HasPrefix(pkg, "scripts/") {
			continue
		}
		ast.Inspect(file.syntax, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				return node.Name.Name == "init"
			case *ast.FuncLit:
				return false
			case *ast.CallExpr:
				if types.ExprString(node.Fun) == "regexp.MustCompile" {
					t.Errorf("%s:%d compiles a pattern at every start; use lazy.Regexp", file.name, file.line(node))
				}
			}
			return true
		})
	}
}
