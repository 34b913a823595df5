package interp

import (
	"cmp"
	"fmt"
	"slices"

	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/suggest"
)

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
			for _, sidecar := range role.Sidecars {
				used[sidecar.Env] = true
			}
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
			hint := cmp.Or(suggest.Hint(dot.Name.Name, names), "the flow declares none")
			warnings = append(warnings, fmt.Sprintf("%s: %s has no .%s; %s", dot.Name.NamePos, path, dot.Name.Name, hint))
		}
	}
	for _, file := range m.files {
		warnings = append(warnings, captures(file)...)
	}
	return warnings
}
