package flow

import (
	"fmt"
	"slices"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/suggest"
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
	return found && !slices.ContainsFunc(f.Params, func(p Param) bool { return p.Type == TypePrivate })
}

func (m *Module) mentions(names ...string) bool {
	return slices.ContainsFunc(m.attributes(), func(dot *syntax.DotExpr) bool { return slices.Contains(names, dot.Name.Name) })
}

// Files returns the paths of the flow's own file and of all that it loads.
func (f *Flow) Files() (paths []string) {
	for _, file := range f.module.files {
		paths = append(paths, file.Path)
	}
	return paths
}

// Warnings lists likely mistakes that a run would meet late or never. It goes by
// names alone, so it sees ctx.params.x but not an alias of ctx.params.
func (m *Module) Warnings() []string {
	var warnings, roles, envs, params []string
	dots := m.attributes()
	used := map[string]bool{}
	for _, dot := range dots {
		used[dot.Name.Name] = true
	}
	for _, f := range m.Flows {
		unused := func(what, name string) {
			if !used[name] {
				warnings = append(warnings, fmt.Sprintf("%s: %s never uses its %s %s", f.function.Position(), f.Name, what, name))
			}
		}
		for _, role := range f.Roles {
			roles = append(roles, role.Name)
			unused("role", role.Name)
		}
		for _, env := range f.Envs {
			envs = append(envs, env.Name)
			unused("environment", env.Name)
		}
		for _, param := range f.Params {
			params = append(params, param.Name)
			unused("param", param.Name)
		}
	}
	known := map[string][]string{"ctx": contextAttrs(), "ctx.agents": roles, "ctx.envs": envs, "ctx.params": params,
		"ctx.workspace": environment{}.object().AttrNames(), "ctx.human": newHuman().AttrNames()}
	for _, dot := range dots {
		path := owner(dot)
		if inner, ok := dot.X.(*syntax.DotExpr); ok {
			path = owner(inner) + "." + path
		}
		if dot.Dot.Filename() != m.file.Path && slices.Contains([]string{"ctx.agents", "ctx.params", "ctx.envs"}, path) {
			continue // a loaded file may also serve flows that declare more
		}
		if names, ok := known[path]; ok && !slices.Contains(names, dot.Name.Name) {
			hint := "the flow declares none"
			if len(names) > 0 {
				hint = suggest.Hint(dot.Name.Name, names)
			}
			warnings = append(warnings, fmt.Sprintf("%s: %s has no .%s; %s", dot.Name.NamePos, path, dot.Name.Name, hint))
		}
	}
	for _, file := range m.files {
		warnings = append(warnings, captures(file)...)
	}
	return warnings
}
