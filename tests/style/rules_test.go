package style_test

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxColumns = 140
	tabColumns = 4
	// A string of this length leaves too little of a line for what surrounds it, and is easier to search for whole.
	unbreakableString = 100
	maxMethods        = 65
)

type finding struct {
	path    string
	line    int
	problem string
}

func check(files []*sourceFile) []finding {
	actions := actionNames(files)
	found := crowdedTypes(files)
	for _, file := range files {
		found = slices.Concat(found, effectsInHeaders(file), actionsInOr(file, actions), wideLines(file))
	}
	return found
}

// effectsInHeaders finds each if and switch that starts with anything but a declaration.
func effectsInHeaders(file *sourceFile) []finding {
	var found []finding
	for node := range ast.Preorder(file.syntax) {
		var first ast.Stmt
		switch statement := node.(type) {
		case *ast.IfStmt:
			first = statement.Init
		case *ast.SwitchStmt:
			first = statement.Init
		case *ast.TypeSwitchStmt:
			first = statement.Init
		}
		assignment, assigns := first.(*ast.AssignStmt)
		declares := assigns && assignment.Tok == token.DEFINE
		if first != nil && !declares {
			found = append(found, file.findingAt(first, "the header hides an effect: give it a line of its own"))
		}
	}
	return found
}

// actionNames are the names of the project's functions and methods that return an error and nothing else.
func actionNames(files []*sourceFile) map[string]bool {
	names := map[string]bool{}
	for _, file := range files {
		for _, function := range functions(file) {
			results := function.Type.Results
			if results.NumFields() == 1 && types.ExprString(results.List[0].Type) == "error" {
				names[function.Name.Name] = true
			}
		}
	}
	return names
}

// actionsInOr finds calls that read as if they ran only when cmp.Or's earlier arguments are zero, though they always
// run. A call after the first argument is taken to act if it has an action's name, or if another argument is named
// as an error is. Calls that only make or read an error do not act.
func actionsInOr(file *sourceFile, actions map[string]bool) []finding {
	var found []finding
	for node := range ast.Preorder(file.syntax) {
		or, isCall := node.(*ast.CallExpr)
		if !isCall || types.ExprString(or.Fun) != "cmp.Or" || len(or.Args) < 2 {
			continue
		}
		choosesAnError := slices.ContainsFunc(or.Args, isNamedAsAnError)
		acts := func(argument ast.Expr) bool {
			call, isCall := argument.(*ast.CallExpr)
			if !isCall {
				return false
			}
			callee := types.ExprString(call.Fun)
			if slices.Contains([]string{"errors.New", "fmt.Errorf", "ctx.Err"}, callee) {
				return false
			}
			return choosesAnError || actions[callee[strings.LastIndex(callee, ".")+1:]]
		}
		if slices.ContainsFunc(or.Args[1:], acts) {
			found = append(found, file.findingAt(or, "cmp.Or runs all of its calls: check each error in turn"))
		}
	}
	return found
}

func isNamedAsAnError(expression ast.Expr) bool {
	name, isName := expression.(*ast.Ident)
	return isName && (name.Name == "err" || strings.HasSuffix(name.Name, "Err"))
}

// wideLines spares tests, whose tables read best with one case on a line.
func wideLines(file *sourceFile) []finding {
	if file.isTest() {
		return nil
	}
	unbreakable := map[int]bool{}
	for node := range ast.Preorder(file.syntax) {
		if literal, ok := node.(*ast.BasicLit); ok && len(literal.Value) >= unbreakableString {
			for line := file.lineOf(literal.Pos()); line <= file.lineOf(literal.End()); line++ {
				unbreakable[line] = true
			}
		}
	}
	var found []finding
	for index, text := range strings.Split(file.text, "\n") {
		columns := utf8.RuneCountInString(text) + strings.Count(text, "\t")*(tabColumns-1)
		if columns > maxColumns && !unbreakable[index+1] {
			problem := fmt.Sprintf("the line has %d columns: aim at 120", columns)
			found = append(found, finding{path: file.path, line: index + 1, problem: problem})
		}
	}
	return found
}

// crowdedTypes counts the methods that a type has outside tests.
func crowdedTypes(files []*sourceFile) []finding {
	type typeName struct{ folder, name string }
	counts := map[typeName]int{}
	firstTooMany := map[typeName]finding{}
	for _, file := range files {
		for _, function := range functions(file) {
			if function.Recv == nil || file.isTest() {
				continue
			}
			receiver := strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*")
			name, _, _ := strings.Cut(receiver, "[")
			owner := typeName{path.Dir(file.path), name}
			counts[owner]++
			if counts[owner] == maxMethods+1 {
				firstTooMany[owner] = file.findingAt(function, "")
			}
		}
	}
	var found []finding
	for owner, place := range firstTooMany {
		place.problem = fmt.Sprintf("%s has %d methods, and may have %d", owner.name, counts[owner], maxMethods)
		found = append(found, place)
	}
	return found
}

func functions(file *sourceFile) []*ast.FuncDecl {
	var all []*ast.FuncDecl
	for _, declaration := range file.syntax.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			all = append(all, function)
		}
	}
	return all
}
