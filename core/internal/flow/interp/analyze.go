package interp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/starlib"
	"hmz.local/sdk/plugin/failure"
)

// attributes returns every x.name in the file and those that it loads, in order.
func (m *Module) attributes() []*syntax.DotExpr {
	var dots []*syntax.DotExpr
	for _, file := range m.files {
		syntax.Walk(file, func(node syntax.Node) bool {
			if dot, ok := node.(*syntax.DotExpr); ok {
				dots = append(dots, dot)
			}
			return true
		})
	}
	return dots
}

// owner returns the name just before the dot: "params" for ctx.params.rounds.
func owner(dot *syntax.DotExpr) string {
	switch x := dot.X.(type) {
	case *syntax.Ident:
		return x.Name
	case *syntax.DotExpr:
		return x.Name.Name
	}
	return ""
}

// readsTask reports whether the module uses .task, other than as a param or role.
func (m *Module) readsTask() bool {
	return slices.ContainsFunc(m.attributes(), func(dot *syntax.DotExpr) bool {
		return dot.Name.Name == "task" && owner(dot) != "params" && owner(dot) != "agents"
	})
}

// MayHook reports whether the flow's source mentions .on or .tool, which set a hook or offer a tool.
func (f *Flow) MayHook() bool { return f.module.mentions("on", "tool") }

// MayVerify reports whether the flow's source mentions .verify.
func (f *Flow) MayVerify() bool { return f.module.mentions("verify") }

// LaysOwnFiles reports whether verify(files=) may name files in the flow's own folder: the source has a files= argument, and the
// flow has no private param that it could stand for.
func (f *Flow) LaysOwnFiles() (found bool) {
	for _, file := range f.module.files {
		syntax.Walk(file, func(node syntax.Node) bool {
			if argument, ok := node.(*syntax.BinaryExpr); ok && argument.Op == syntax.EQ {
				name, _ := argument.X.(*syntax.Ident)
				found = found || name != nil && name.Name == "files"
			}
			return !found
		})
	}
	return found && !slices.ContainsFunc(f.Params, func(p decl.Param) bool { return p.Type == decl.TypePrivate })
}

func (m *Module) mentions(names ...string) bool {
	return slices.ContainsFunc(m.attributes(), func(dot *syntax.DotExpr) bool { return slices.Contains(names, dot.Name.Name) })
}

// attributesReadOnce returns each x.name in the flow's function that is outside all loops and inner functions.
func (f *Flow) attributesReadOnce() (dots []*syntax.DotExpr) {
	var visit func(syntax.Node) bool
	visit = func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.DotExpr:
			dots = append(dots, n)
		case *syntax.ForStmt:
			syntax.Walk(n.X, visit)
			return false
		case *syntax.Comprehension:
			syntax.Walk(n.Clauses[0].(*syntax.ForClause).X, visit)
			return false
		case *syntax.WhileStmt, *syntax.LambdaExpr, *syntax.DefStmt:
			return false
		}
		return true
	}
	for _, statement := range f.module.file.Stmts {
		def, ok := statement.(*syntax.DefStmt)
		if ok && def.Def.String() == f.function.Position().String() {
			for _, inner := range def.Body {
				syntax.Walk(inner, visit)
			}
		}
	}
	return dots
}

// Warnings lists likely mistakes that a run would meet late or never. It goes by
// names alone, so it sees ctx.params.x but not an alias of ctx.params.
func (m *Module) Warnings() []string {
	if m.foreign != nil {
		return m.foreign.warnings
	}
	var warnings []string
	dots := m.attributes()
	used := map[string]bool{}
	for _, dot := range dots {
		used[dot.Name.Name] = true
	}
	known := map[string][]string{"ctx": contextAttrs(), "ctx.workspace": environment{}.object().AttrNames(), "ctx.human": newHuman().AttrNames()}
	known["ctx.forge"] = ForgeMethods()
	for _, f := range m.Flows {
		declare := func(what, path string, names []string) {
			known[path] = append(known[path], names...)
			for _, name := range names {
				if !used[name] {
					warnings = append(warnings, fmt.Sprintf("%s: %s never uses its %s %s", f.function.Position(), f.Name, what, name))
				}
			}
		}
		declare("role", "ctx.agents", f.RoleNames())
		for _, role := range f.Roles {
			for _, sidecar := range role.Sidecars {
				used[sidecar.Env] = true
			}
		}
		declare("environment", "ctx.envs", f.EnvNames())
		declare("param", "ctx.params", f.ParamNames())
	}
	for _, dot := range dots {
		path := owner(dot)
		if inner, ok := dot.X.(*syntax.DotExpr); ok {
			path = owner(inner) + "." + path
		}
		if dot.Dot.Filename() != m.file.Path && slices.Contains([]string{"ctx.agents", "ctx.params", "ctx.envs"}, path) {
			continue // a loaded file may also serve flows that declare more
		}
		if path == "ctx.forge" && dot.Dot.Filename() == m.file.Path && len(m.Flows) > 0 && !slices.ContainsFunc(m.Flows, (*Flow).UsesForge) {
			warnings = append(warnings, fmt.Sprintf("%s: ctx.forge needs forge = True in flow()", dot.Name.NamePos))
		}
		if names, ok := known[path]; ok && !slices.Contains(names, dot.Name.Name) {
			hint := cmp.Or(suggest.Hint(dot.Name.Name, names), "the flow declares none")
			warnings = append(warnings, fmt.Sprintf("%s: %s has no .%s; %s", dot.Name.NamePos, path, dot.Name.Name, hint))
		}
	}
	for _, file := range m.files {
		warnings = append(warnings, captures(file)...)
	}
	return warnings
}

// Mistakes returns an [*Error] that lists what is sure to fail once its line runs, such as a bad format, or nil. These do not keep
// a flow from running, since a run may never reach the line.
func (m *Module) Mistakes() error {
	var mistakes []error
	for _, file := range m.files {
		mistakes = append(mistakes, starlib.Check(file, predeclared())...)
	}
	if len(mistakes) == 0 {
		return nil
	}
	return raise(failure.Script, "%v", errors.Join(mistakes...))
}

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
				if !slices.Contains(warnings, warning) { // a function in nested loops is found once for each
					warnings = append(warnings, warning)
				}
			}
		}
		return true
	})
	return warnings
}

// A loop holds what [captures] has found in one for, while or comprehension.
type loop struct {
	variables []*syntax.Ident     // the variables that the loop sets, each identified by its first binding
	functions []*resolve.Function // the functions that it makes and that may be called after their round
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

// callsAtOnce reports whether a call is of a built-in that never keeps the functions it is given for later.
func callsAtOnce(call *syntax.CallExpr) bool {
	name, ok := call.Fn.(*syntax.Ident)
	return ok && slices.Contains([]string{"attempt", "each", "parallel", "race", "work", "housekeeping", "sorted", "min", "max"}, name.Name)
}
