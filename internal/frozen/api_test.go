package frozen

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmitm/mcpmitm/internal/testkit"
)

const module = "github.com/mcpmitm/mcpmitm/"

var publicPackages = []string{"proxy", "record", "mutate", "invariant", "sessions"}

func TestGoAPI(t *testing.T) {
	t.Parallel()
	testkit.Binary(t) // makes a cached result depend on the sources
	a := api{t: t, importer: newImporter(t), found: facts{}, names: map[*types.TypeName]string{}, seen: map[*types.TypeName]bool{}}
	a.nameTypes(readList(t, "go-api.txt"))
	for _, name := range publicPackages {
		scope := a.load(module + name).Scope()
		for _, member := range scope.Names() {
			if token.IsExported(member) {
				a.addObject(name+"."+member, scope.Lookup(member))
			}
		}
	}
	a.found.requireList(t, "go-api.txt")
}

// newImporter reads the compiler's export data for the public packages and all that they import.
func newImporter(t *testing.T) types.Importer {
	argv := []string{"go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	for _, name := range publicPackages {
		argv = append(argv, module+name)
	}
	cmd := testkit.Command(t, argv...)
	cmd.Dir = testkit.Root()
	result := testkit.Finish(t, cmd)
	if result.Code != 0 {
		t.Fatalf("go list: %s", result.Stderr)
	}
	files := map[string]string{}
	for line := range strings.SplitSeq(result.Stdout, "\n") {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// api describes what an outside program can reach, without saying in which package a type is declared. A type that was
// released under a public name, such as proxy.Event, goes by that name. Any other goes by its bare name, such as Message.
type api struct {
	t        *testing.T
	importer types.Importer
	found    facts
	names    map[*types.TypeName]string
	seen     map[*types.TypeName]bool
}

func (a *api) load(path string) *types.Package {
	pkg, err := a.importer.Import(path)
	if err != nil {
		a.t.Fatal(err)
	}
	return pkg
}

// nameTypes uses only released names, so that a new alias renames nothing.
func (a *api) nameTypes(released []string) {
	for _, name := range publicPackages {
		scope := a.load(module + name).Scope()
		for _, member := range scope.Names() {
			object, isType := scope.Lookup(member).(*types.TypeName)
			if !isType || !slices.Contains(released, "type "+name+"."+member) {
				continue
			}
			named, isNamed := types.Unalias(object.Type()).(*types.Named)
			if isNamed && a.names[named.Obj()] == "" {
				a.names[named.Obj()] = name + "." + member
			}
		}
	}
}

func (a *api) addObject(name string, object types.Object) {
	description := a.describe(object.Type())
	switch object := object.(type) {
	case *types.Const:
		a.found.add("const %s %s = %s", name, description, object.Val().ExactString())
	case *types.Var:
		a.found.add("var %s %s", name, description)
	case *types.Func:
		a.found.add("func %s%s", name, strings.TrimPrefix(description, "func"))
	case *types.TypeName:
		a.found.add("type %s", name)
		if description != name {
			a.found.add("type %s = %s", name, description)
		}
	}
}

// addType adds the fields, methods and constants of one of the module's types, once.
func (a *api) addType(name string, named *types.Named) {
	if a.seen[named.Obj()] {
		return
	}
	a.seen[named.Obj()] = true
	for parameter := range named.TypeParams().TypeParams() {
		a.found.add("type %s has the parameter %s %s", name, a.describe(parameter), a.describe(parameter.Constraint()))
	}
	structure, isStruct := named.Underlying().(*types.Struct)
	if isStruct {
		a.addFields(name, structure)
	} else {
		// An interface is one line, since a new method would break those who implement it.
		a.found.add("type %s is %s", name, a.describe(named.Underlying()))
	}
	a.addMethods(name, named)
	a.addMethods("(*"+name+")", types.NewPointer(named))

	// An outside program could not name an internal constant, but it could rely on the value.
	scope := a.load(named.Obj().Pkg().Path()).Scope()
	for _, member := range scope.Names() {
		constant, isConst := scope.Lookup(member).(*types.Const)
		if isConst && constant.Exported() && types.Identical(constant.Type(), named) {
			a.found.add("value %s %s", name, constant.Val().ExactString())
		}
	}
}

func (a *api) addFields(owner string, structure *types.Struct) {
	for i := range structure.NumFields() {
		field := structure.Field(i)
		if field.Exported() {
			a.found.add("field %s.%s %s", owner, field.Name(), a.describe(field.Type()))
			key, _, _ := strings.Cut(reflect.StructTag(structure.Tag(i)).Get("json"), ",")
			if key != "" {
				a.found.add("field %s.%s has the JSON key %s", owner, field.Name(), key)
			}
		}
		embedded, isStruct := field.Type().Underlying().(*types.Struct)
		if field.Embedded() && isStruct {
			a.addFields(owner, embedded)
		}
	}
}

func (a *api) addMethods(owner string, receiver types.Type) {
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			a.found.add("method %s.%s%s", owner, method.Obj().Name(), a.describeSignature(method.Type().(*types.Signature)))
		}
	}
}

// describe writes a type without aliases or the names of parameters, and adds the module's types that it mentions.
func (a *api) describe(typ types.Type) string {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		return a.describeNamed(typ)
	case *types.TypeParam:
		return fmt.Sprint("T", typ.Index())
	case *types.Pointer:
		return "*" + a.describe(typ.Elem())
	case *types.Slice:
		return "[]" + a.describe(typ.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", typ.Len(), a.describe(typ.Elem()))
	case *types.Map:
		return "map[" + a.describe(typ.Key()) + "]" + a.describe(typ.Elem())
	case *types.Signature:
		return "func" + a.describeSignature(typ)
	case *types.Interface:
		var methods []string
		for method := range typ.Methods() {
			methods = append(methods, method.Name()+a.describeSignature(method.Signature()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return typ.String()
	}
}

func (a *api) describeNamed(named *types.Named) string {
	object := named.Obj()
	name := object.Name()
	switch {
	case object.Pkg() == nil: // error
	case strings.HasPrefix(object.Pkg().Path(), module):
		if a.names[object] != "" {
			name = a.names[object]
		}
		a.addType(name, named.Origin())
	default:
		name = object.Pkg().Path() + "." + name
	}
	var arguments []string
	for argument := range named.TypeArgs().Types() {
		arguments = append(arguments, a.describe(argument))
	}
	if len(arguments) > 0 {
		name += "[" + strings.Join(arguments, ", ") + "]"
	}
	return name
}

func (a *api) describeSignature(signature *types.Signature) string {
	parameters := a.describeTuple(signature.Params())
	if signature.Variadic() {
		last := len(parameters) - 1
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	text := "(" + strings.Join(parameters, ", ") + ")"
	if signature.Results().Len() > 0 {
		text += " (" + strings.Join(a.describeTuple(signature.Results()), ", ") + ")"
	}
	return text
}

func (a *api) describeTuple(tuple *types.Tuple) []string {
	var descriptions []string
	for variable := range tuple.Variables() {
		descriptions = append(descriptions, a.describe(variable.Type()))
	}
	return descriptions
}
