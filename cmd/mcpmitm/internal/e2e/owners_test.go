package e2e

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/mutate"
)

// ownerRule keeps one kind of knowledge in the packages that own it.
type ownerRule struct {
	owners []string // packages or files
	remedy string
	breaks func(ast.Node) bool

	broken, kept []string // statements that show what the rule is about
}

var ownerRules = map[string]ownerRule{
	"compares with a named revision": {
		// link.go knows where each revision's specification keeps a page.
		owners: []string{"sessions/wire", "internal/schema", "invariant/link.go"},
		remedy: "ask Revision.Has", breaks: comparesWithRevision,
		broken: []string{`_ = r >= wire.Jun25`, `switch r { case wire.Jul26: }`, `_ = slices.Contains(offered, wire.Nov25)`},
		kept:   []string{`_ = r.Has(wire.Stateless)`, `_ = r == wire.Latest()`},
	},
	"spells a revision": {
		// The benchmark sends fixed bytes, so that its figures can be compared from one release to the next.
		owners: []string{"sessions/wire", "internal/schema", "internal/bench"},
		remedy: "use wire.LatestWith", breaks: spells(`(^|[^/])20[2-9]\d-\d\d-\d\d($|[^T])`),
		broken: []string{`_ = "2025-11-25"`, "_ = `{\"name\":\"a b\",\"protocolVersion\":\"2025-11-25\"}`"},
		kept:   []string{`_ = "batches need 2025-03-26"`, `_ = "https://example.com/2025-11-25/basic"`, `_ = "2006-01-02"`},
	},
	"spells a reserved key": {
		owners: []string{"sessions/wire"}, remedy: "use a wire.MetaKey", breaks: spells(`io\\?\.modelcontextprotocol/`),
		broken: []string{`_ = "io.modelcontextprotocol/" + name`, "_ = `_meta.io\\.modelcontextprotocol/logLevel`"},
		kept:   []string{`_ = "Put io.modelcontextprotocol/logLevel in _meta."`},
	},
	"spells an error code": {
		owners: []string{"sessions/wire"}, remedy: "use one of wire's codes", breaks: spellsErrorCode,
		broken: []string{`_ = code == -32601`, "_ = `{\"code\":-32601,\"message\":\"no such method\"}`"},
		kept:   []string{`_ = "Answer with -32601."`, `_ = 32768`},
	},
	"names a flag in a plain error": {
		remedy: "use flagerr, so that a configuration file's line can be given", breaks: isPlainFlagError,
		broken: []string{`_ = errors.New("--runs must be 1 or more")`, `_ = fmt.Errorf("unknown --mode %q", mode)`},
		kept:   []string{`_ = flagerr.Errorf("runs", "--runs must be 1 or more")`, `_ = errors.New("there is no server; add --url")`},
	},
	"makes a command itself": {
		owners: []string{"internal/procgroup", "internal/bench", "internal/bench/copier"},
		remedy: "use procgroup.Command, which keeps the arguments of a batch file as text", breaks: makesCommand,
		broken: []string{`_ = exec.Command("npx")`, `_ = exec.CommandContext(ctx, "npx")`},
		kept:   []string{`_ = procgroup.Command(ctx, "", "npx")`, `_, _ = exec.LookPath("npx")`},
	},
	"knows a fault by its name": {
		owners: []string{"mutate"}, remedy: "ask for its effects", breaks: comparesWithFault,
		broken: []string{
			`_ = name == "kill"`, `switch name { case "swap-ids": }`, `_ = slices.Contains(e.Faults, "status")`,
			`_ = spec.Fault().Name != "timeout"`, `_ = []string{"cut", "status", "drop"}`,
		},
		kept: []string{`_ = key == "status"`, `_ = "timeout tool=search"`, `_ = []string{"result", "error"}`},
	},
}

func makesCommand(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	return ok && strings.HasPrefix(types.ExprString(call.Fun), "exec.Command")
}

func (r ownerRule) breaches(file sourceFile) []ast.Node {
	var found []ast.Node
	ast.Inspect(file.syntax, func(node ast.Node) bool {
		if r.breaks(node) {
			found = append(found, node)
		}
		return true
	})
	return found
}

func TestEachFactHasOneOwner(t *testing.T) {
	t.Parallel()
	for _, file := range sourceFiles(t) {
		for what, rule := range ownerRules {
			if slices.Contains(rule.owners, file.pkg()) || slices.Contains(rule.owners, file.name) {
				continue
			}
			for _, node := range rule.breaches(file) {
				t.Errorf("%s:%d %s; %s", file.name, file.line(node), what, rule.remedy)
			}
		}
	}
}

func TestTheOwnerRulesTellRightFromWrong(t *testing.T) {
	t.Parallel()
	for what, rule := range ownerRules {
		for _, statement := range slices.Concat(rule.broken, rule.kept) {
			file := parseSource(t, "example.go", "package example\nfunc _() {\n"+statement+"\n}")
			found := len(rule.breaches(file)) > 0
			if found != slices.Contains(rule.broken, statement) {
				t.Errorf("%s %s: %v", statement, what, found)
			}
		}
	}
}

// compared returns the expressions that a node compares with each other, by an operator, a switch or a search of a list.
func compared(node ast.Node) []ast.Expr {
	var operands []ast.Expr
	switch node := node.(type) {
	case *ast.BinaryExpr:
		if node.Op.Precedence() == token.EQL.Precedence() {
			operands = []ast.Expr{node.X, node.Y}
		}
	case *ast.SwitchStmt:
		if node.Tag != nil {
			operands = []ast.Expr{node.Tag}
			for _, clause := range node.Body.List {
				operands = append(operands, clause.(*ast.CaseClause).List...)
			}
		}
	case *ast.CallExpr:
		if slices.Contains([]string{"slices.Contains", "slices.Index", "cmp.Compare", "min", "max"}, types.ExprString(node.Fun)) {
			operands = node.Args
		}
	}
	return operands
}

var revisionName = regexp.MustCompile(`^(string\()?wire\.[A-Z][a-z]{2}\d\d\)?$`)

func comparesWithRevision(node ast.Node) bool {
	return slices.ContainsFunc(compared(node), func(e ast.Expr) bool { return revisionName.MatchString(types.ExprString(e)) })
}

// stringValue returns the text of a string literal, or "".
func stringValue(node ast.Node) string {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return ""
	}
	text, _ := strconv.Unquote(literal.Value) // the parser has accepted it
	return text
}

// spells finds a pattern in strings that are not prose. Prose has spaces, and does not start like a piece of JSON.
func spells(pattern string) func(ast.Node) bool {
	expression := regexp.MustCompile(pattern)
	return func(node ast.Node) bool {
		text := stringValue(node)
		isProse := strings.Contains(text, " ") && !strings.ContainsAny(text[:1], `{["`) && !strings.HasPrefix(text, `,"`)
		return !isProse && expression.MatchString(text)
	}
}

var (
	errorCode           = regexp.MustCompile(`^-32\d\d\d$`)
	spellsErrorInString = spells(`-32\d\d\d\b`)
)

func spellsErrorCode(node ast.Node) bool {
	if number, ok := node.(*ast.UnaryExpr); ok {
		return errorCode.MatchString(types.ExprString(number))
	}
	return spellsErrorInString(node)
}

var startsWithFlag = regexp.MustCompile(`^(unknown )?--[a-z]`)

func isPlainFlagError(node ast.Node) bool {
	call, ok := node.(*ast.CallExpr)
	return ok && slices.Contains([]string{"errors.New", "fmt.Errorf"}, types.ExprString(call.Fun)) &&
		startsWithFlag.MatchString(stringValue(call.Args[0]))
}

// everydayWords are the names of faults that code also has other uses for.
var everydayWords = []string{"cancel", "cut", "delete", "drop", "error", "header", "set", "status", "timeout"}

var aboutFaults = regexp.MustCompile(`\bfault|Fault|[sS]pec\b`)

func isFaultName(e ast.Expr) bool {
	_, found := mutate.Lookup(stringValue(e))
	return found
}

// comparesWithFault finds a list of fault names, or a comparison with one. An everyday word counts only if it is compared
// with something that is named after faults.
func comparesWithFault(node ast.Node) bool {
	if list, ok := node.(*ast.CompositeLit); ok {
		return len(list.Elts) > 1 && !slices.ContainsFunc(list.Elts, func(e ast.Expr) bool { return !isFaultName(e) })
	}
	operands := compared(node)
	withFaults := slices.ContainsFunc(operands, func(e ast.Expr) bool {
		return stringValue(e) == "" && aboutFaults.MatchString(types.ExprString(e))
	})
	return slices.ContainsFunc(operands, func(e ast.Expr) bool {
		return isFaultName(e) && (withFaults || !slices.Contains(everydayWords, stringValue(e)))
	})
}
