//go:build linux

package release

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

const module = "github.com/cordon-sandbox/cordon"

func TestAPIStays(t *testing.T) {
	t.Parallel()
	library, err := compiled(t, token.NewFileSet(), module).Import(module)
	testbed.Check(t, err)
	wantListed(t, "api.txt", func(released []string) []string { return listAPI(library, released) })
}

func TestExamplesStillCompile(t *testing.T) {
	t.Parallel()
	eachRelease(t, func(t *testing.T, folder string) {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, filepath.Join(folder, "example_test.go"), nil, 0)
		testbed.Check(t, err)
		var imports []string
		for _, spec := range file.Imports {
			imports = append(imports, strings.Trim(spec.Path.Value, `"`))
		}
		checker := types.Config{Importer: compiled(t, files, imports...), Error: func(err error) { t.Error(err) }}
		_, err = checker.Check(module+"_test", files, []*ast.File{file}, nil)
		testbed.Check(t, err)
	})
}

// compiled gives the types of these packages as the compiler exports them.
func compiled(t *testing.T, files *token.FileSet, packages ...string) types.Importer {
	t.Helper()
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)...)
	list.Dir, list.Env, list.Stderr = *source, append(os.Environ(), "CGO_ENABLED=0"), t.Output()
	out, err := list.Output()
	testbed.Check(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
}

// An api is a listing of what a caller can write. It never names an internal
// package, so a type can move, or become an alias, without changing a line.
type api struct {
	lines []string
	// names has the public name of each type that has one.
	names map[*types.TypeName]string
	// open has the nameless types that are being described, in case one holds itself.
	open []*types.TypeName
}

// listAPI describes a package. Given an earlier listing, it uses only the type
// names in that, so that naming a type for the first time counts as an addition.
func listAPI(library *types.Package, released []string) []string {
	a := &api{names: map[*types.TypeName]string{}}
	var objects []types.Object
	for _, name := range library.Scope().Names() {
		object := library.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		objects = append(objects, object)
		_, isType := object.(*types.TypeName)
		known := released == nil || slices.ContainsFunc(released, func(line string) bool {
			return strings.HasPrefix(line, name+" type ")
		})
		if named, is := types.Unalias(object.Type()).(*types.Named); is && isType && known {
			a.names[named.Obj()] = name
		}
	}
	for _, object := range objects {
		switch name, typ := object.Name(), object.Type(); object := object.(type) {
		case *types.TypeName:
			a.add("%s type %s", name, a.describe(name, types.Unalias(typ)))
		case *types.Const:
			a.add("%s const %s = %s", name, a.spell(name, typ), object.Val().ExactString())
		case *types.Var:
			a.add("%s var %s", name, a.spell(name, typ))
		case *types.Func:
			a.add("%s %s", name, a.spell(name, typ))
		}
	}
	return a.lines
}

func (a *api) add(format string, words ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, words...))
}

// describe lists the fields and methods of a type under the name at, and returns its kind.
func (a *api) describe(at string, typ types.Type) string {
	for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		if name := method.Obj().Name(); method.Obj().Exported() {
			note := ""
			if types.NewMethodSet(typ).Lookup(nil, name) == nil {
				note = " // only on a pointer"
			}
			a.add("%s.%s method %s%s", at, name, a.spell(at+"."+name, method.Type()), note)
		}
	}
	if fields, isStruct := typ.Underlying().(*types.Struct); isStruct {
		a.fields(at, typ, fields, "")
		return "struct"
	}
	return a.spell(at, typ.Underlying())
}

func (a *api) fields(at string, outer types.Type, fields *types.Struct, note string) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		reached, _, _ := types.LookupFieldOrMethod(outer, true, field.Pkg(), field.Name())
		if name := at + "." + field.Name(); field.Exported() && reached == field {
			a.add("%s field %s%s", name, a.spell(name, field.Type()), note)
			if tag, tagged := reflect.StructTag(fields.Tag(i)).Lookup("json"); tagged {
				a.add("%s json %q", name, tag)
			}
		}
		typ := field.Type().Underlying()
		if pointer, is := typ.(*types.Pointer); is {
			typ = pointer.Elem().Underlying()
		}
		if inner, isStruct := typ.(*types.Struct); isStruct && field.Embedded() {
			a.fields(at, outer, inner, " // only by embedding, so not in a literal")
		}
	}
}

// spell writes a type. One of the module's that has no public name is described where it is reached.
func (a *api) spell(at string, typ types.Type) string {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		return a.spellNamed(at, typ)
	case *types.Struct:
		return a.describe(at, typ)
	case *types.Pointer:
		return "*" + a.spell(at, typ.Elem())
	case *types.Slice:
		return "[]" + a.spell(at, typ.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", typ.Len(), a.spell(at, typ.Elem()))
	case *types.Map:
		return "map[" + a.spell(at+"[key]", typ.Key()) + "]" + a.spell(at, typ.Elem())
	case *types.Chan:
		kinds := map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}
		return kinds[typ.Dir()] + a.spell(at, typ.Elem())
	case *types.Signature:
		return a.spellSignature(at, typ)
	case *types.Interface:
		// All on one line, since one more method would break those who implement it.
		var methods []string
		for method := range typ.Methods() {
			methods = append(methods, method.Name()+" "+a.spell(at+"."+method.Name(), method.Type()))
		}
		return "interface{" + strings.Join(methods, "; ") + "}"
	default:
		return typ.String()
	}
}

func (a *api) spellNamed(at string, typ *types.Named) string {
	object := typ.Obj()
	name, public := a.names[object]
	switch {
	case public:
	case object.Pkg() == nil:
		name = object.Name()
	case !strings.HasPrefix(object.Pkg().Path(), module):
		name = object.Pkg().Path() + "." + object.Name()
	case slices.Contains(a.open, object):
		return "(itself)"
	default:
		a.open = append(a.open, object)
		defer func() { a.open = a.open[:len(a.open)-1] }()
		return "(" + a.describe(at, typ) + ")"
	}
	for argument := range typ.TypeArgs().Types() {
		name += "[" + a.spell(at, argument) + "]"
	}
	return name
}

func (a *api) spellSignature(at string, signature *types.Signature) string {
	list := func(role string, tuple *types.Tuple) (words []string) {
		for i := range tuple.Len() {
			words = append(words, a.spell(fmt.Sprintf("%s(%s%d)", at, role, i), tuple.At(i).Type()))
		}
		return words
	}
	in, out := list("in", signature.Params()), list("out", signature.Results())
	if signature.Variadic() {
		in[len(in)-1] = "..." + strings.TrimPrefix(in[len(in)-1], "[]")
	}
	return strings.TrimSuffix("func("+strings.Join(in, ", ")+") ("+strings.Join(out, ", ")+")", " ()")
}
