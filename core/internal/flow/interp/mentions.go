package interp

import (
	"slices"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/flow/decl"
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

// MayHook reports whether the flow's module has the words that set a hook or offer a tool.
func (f *Flow) MayHook() bool { return f.module.mentions("on", "tool") }

// MayVerify reports whether the flow's module has the word for a check that is kept apart.
func (f *Flow) MayVerify() bool { return f.module.mentions("verify") }

// LaysOwnFiles reports whether the flow may have files for a check, as against only the user's.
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
