package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// apiType is what only the source says of a type: its own comment, and the constants of an enum. The schema of a status
// lists no values, so that a later release may add some.
type apiType struct {
	doc    string
	values []enumValue
}

// enumValue has no meaning if its constant has no comment.
type enumValue struct{ text, meaning string }

// readTypes returns the types of the package in dir, by name.
func readTypes(dir string) (map[string]apiType, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil || len(paths) == 0 {
		return nil, fmt.Errorf("found no Go files in %s; run this in the root of the checkout", dir)
	}
	types := map[string]apiType{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range decl.Specs {
					noteSpec(types, decl, spec)
				}
			}
		}
	}
	return types, nil
}

func noteSpec(types map[string]apiType, decl *ast.GenDecl, spec ast.Spec) {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		e := types[spec.Name.Name]
		e.doc, _, _ = strings.Cut(decl.Doc.Text(), "\n+")
		types[spec.Name.Name] = e
	case *ast.ValueSpec:
		of, typed := spec.Type.(*ast.Ident)
		if !typed || len(spec.Values) != 1 {
			return
		}
		if value, ok := spec.Values[0].(*ast.BasicLit); ok && value.Kind == token.STRING {
			text, _ := strconv.Unquote(value.Value) // The parser has checked it.
			meaning := strings.TrimLeft(strings.TrimPrefix(spec.Doc.Text(), spec.Names[0].Name+" means that"), ", ")
			e := types[of.Name]
			e.values = append(e.values, enumValue{text, capitalize(meaning)})
			types[of.Name] = e
		}
	}
}

func (e apiType) explained() bool { return len(e.values) > 0 && e.values[0].meaning != "" }

func capitalize(text string) string {
	first := min(1, len(text))
	return strings.ToUpper(text[:first]) + text[first:]
}
