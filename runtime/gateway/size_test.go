package gateway

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// A type with more methods than this has more than one job.
const mostMethods = 45

func TestNoTypeInRuntimeHasTooManyMethods(t *testing.T) {
	methods := map[string]map[string]bool{} // a set, as a method may be declared once for each system
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			f, isFunc := declaration.(*ast.FuncDecl)
			if !isFunc || f.Recv == nil {
				continue
			}
			name := filepath.Dir(path) + "." + typeName(f.Recv.List[0].Type)
			if methods[name] == nil {
				methods[name] = map[string]bool{}
			}
			methods[name][f.Name.Name] = true
		}
		return nil
	})
	if err != nil || !methods["../gateway.Gateway"]["Close"] {
		t.Fatalf("the source of runtime/ was not read: %v", err)
	}
	for name, set := range methods {
		if len(set) > mostMethods {
			t.Errorf("%s has %d methods, and may have %d; split it by job", name, len(set), mostMethods)
		}
	}
}

// typeName leaves out a receiver's star and its type parameters.
func typeName(receiver ast.Expr) string {
	for node := range ast.Preorder(receiver) {
		name, isName := node.(*ast.Ident)
		if isName {
			return name.Name
		}
	}
	return ""
}
