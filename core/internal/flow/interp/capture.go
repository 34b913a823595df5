package interp

import (
	"fmt"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"
)

// captures warns of each function that is made in a loop and reads a variable
// that the loop sets. Called later, it sees the last value rather than its own.
func captures(file *syntax.File) []string {
	var warnings []string
	syntax.Walk(file, func(node syntax.Node) bool {
		var l loop
		switch node := node.(type) {
		case *syntax.ForStmt, *syntax.WhileStmt, *syntax.Comprehension:
			l.scan(node)
		}
		for _, function := range l.functions {
			for _, use := range l.usesIn(function) {
				warning := fmt.Sprintf("%s: this function sees the last value that the loop gives %s; pass it in, as in lambda %[2]s = %[2]s: …", function.Pos, use)
				if !slices.Contains(warnings, warning) { // loops nest
					warnings = append(warnings, warning)
				}
			}
		}
		return true
	})
	return warnings
}

// A loop is what one for, while or comprehension sets and makes.
type loop struct {
	variables []*syntax.Ident     // each by its first binding
	functions []*resolve.Function // that may outlive their round
}

func (l *loop) scan(root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ForStmt:
			l.sets(node.Vars)
		case *syntax.ForClause:
			l.sets(node.Vars)
		case *syntax.AssignStmt:
			l.sets(node.LHS)
		case *syntax.CallExpr:
			return !callsAtOnce(node)
		case *syntax.LambdaExpr:
			l.functions = append(l.functions, node.Function.(*resolve.Function)) //nolint:forcetypeassert // as package syntax documents
			return false
		case *syntax.DefStmt:
			l.functions = append(l.functions, node.Function.(*resolve.Function)) //nolint:forcetypeassert // likewise
			return false
		}
		return true
	})
}

func (l *loop) sets(target syntax.Expr) {
	syntax.Walk(target, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.IndexExpr, *syntax.DotExpr:
			return false
		case *syntax.Ident:
			l.variables = append(l.variables, firstBinding(node))
		}
		return true
	})
}

// usesIn names the loop's variables that a function's body reads.
func (l *loop) usesIn(function *resolve.Function) (names []string) {
	for _, statement := range function.Body {
		syntax.Walk(statement, func(node syntax.Node) bool {
			if name, ok := node.(*syntax.Ident); ok && slices.Contains(l.variables, firstBinding(name)) {
				names = append(names, name.Name)
			}
			return true
		})
	}
	return names
}

func firstBinding(name *syntax.Ident) *syntax.Ident {
	if binding, ok := name.Binding.(*resolve.Binding); ok && binding.First != nil {
		return binding.First
	}
	return name
}

// callsAtOnce reports whether a call is done with its functions when it returns.
func callsAtOnce(call *syntax.CallExpr) bool {
	name, ok := call.Fn.(*syntax.Ident)
	return ok && slices.Contains([]string{"attempt", "each", "parallel", "race", "sorted", "min", "max"}, name.Name)
}
