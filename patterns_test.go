package main

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"testing"
)

// A lazy pattern with a mistake would fail only when a user's input first needs it. Those made of literals are compiled here.
func TestLazyPatternsCompile(t *testing.T) {
	compiled := 0
	files := token.NewFileSet()
	for _, name := range goList(t, "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "./...") {
		if name == "" {
			continue
		}
		file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall || types.ExprString(call.Fun) != "lazy.Regexp" {
				continue
			}
			pattern, err := types.Eval(files, nil, token.NoPos, types.ExprString(call.Args[0]))
			if err != nil {
				continue
			}
			compiled++
			if _, err := regexp.Compile(constant.StringVal(pattern.Value)); err != nil {
				t.Errorf("%s: %v", files.Position(call.Pos()), err)
			}
		}
	}
	if compiled == 0 {
		t.Error("no pattern was found")
	}
}
