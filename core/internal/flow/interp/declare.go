package interp

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/sdk/plugin"
)

// declared is what agent(), env() and param.*() return, for flow() to read.
type declared[T any] struct{ spec T }

func (d *declared[T]) String() string        { return d.Type() }
func (d *declared[T]) Freeze()               {}
func (d *declared[T]) Truth() starlark.Bool  { return true }
func (d *declared[T]) Hash() (uint32, error) { return 0, fmt.Errorf("unhashable type: %s", d.Type()) }

func (*declared[T]) Type() string {
	switch any(new(T)).(type) {
	case *decl.Role:
		return "agent(...)"
	case *decl.Sidecar:
		return "sidecar(...)"
	case *decl.Param:
		return "param.<type>(...)"
	}
	return "env(...)"
}

// declareFlow is flow(run, name=, agents=, …).
func declareFlow(c call) (starlark.Value, error) {
	module, ok := c.thread.Local(moduleKey).(*Module)
	if !ok {
		return nil, c.errorf("a flow is declared at the top level of its file, not during a run")
	}
	var (
		f         = &Flow{Flow: decl.Flow{Name: module.Name, Path: module.file.Path, Roles: []decl.Role{}, Envs: []decl.EnvRole{}, Params: []decl.Param{}}}
		roles     dictOf[*declared[decl.Role]]
		params    dictOf[*declared[decl.Param]]
		envs      dictOf[*declared[decl.EnvRole]]
		workspace = &declared[decl.EnvRole]{decl.EnvRole{Grant: grant.Default()}}
		trusted   dictOf[starlark.Value]
		task      string
	)
	if err := c.unpackKeywords(1, "run", &f.function, "name?", &f.Flow.Name, "description?", &f.Description,
		"agents?", &roles, "envs?", &envs, "params?", &params, "workspace?", &workspace,
		"trusted?", &trusted, "task?", &task, "endless?", &f.Endless, "hidden?", &f.Hidden); err != nil {
		return nil, err
	}
	f.Name = f.Flow.Name
	f.Ref = module.Name + ":" + f.Name
	f.describe(module)
	if err := errors.Join(module.checkName(f.Name), checkSignature(f.function),
		f.setRoles(roles), f.setEnvs(workspace.spec, envs), f.setParams(params), f.setTrusted(trusted), f.setTask(task, module), f.CheckSidecars()); err != nil {
		return nil, c.errorf("%w", err)
	}
	module.Flows = append(module.Flows, f)
	return starlark.None, nil
}

func (m *Module) checkName(name string) error {
	if slices.ContainsFunc(m.Flows, func(f *Flow) bool { return f.Name == name }) {
		return fmt.Errorf("this file already declares %q; give each flow its own name=", name)
	}
	if name == m.Name {
		return nil // a file may be called anything
	}
	return decl.CheckName(name)
}

// checkSignature makes sure that fn can be called with ctx alone.
func checkSignature(fn *starlark.Function) error {
	named := namedParams(fn)
	fits := named > fn.NumKwonlyParams()
	for i := 1; i < named; i++ {
		fits = fits && fn.ParamDefault(i) != nil
	}
	if !fits {
		return fmt.Errorf("%s must take one argument, as in def %[1]s(ctx)", fn.Name())
	}
	return nil
}

// namedParams leaves out *args and **kwargs.
func namedParams(fn *starlark.Function) int {
	named := fn.NumParams()
	for _, variadic := range []bool{fn.HasVarargs(), fn.HasKwargs()} {
		if variadic {
			named--
		}
	}
	return named
}

// describe takes the file's docstring for the flow that is named like the file,
// and the function's for any other.
func (f *Flow) describe(module *Module) {
	if f.Name == module.Name {
		f.Doc = dedent(cmp.Or(module.docstring(), f.function.Doc()))
	} else {
		f.Doc = dedent(cmp.Or(f.function.Doc(), module.docstring()))
	}
	opening, _, _ := strings.Cut(f.Doc, "\n\n")
	f.Description = strings.Join(strings.Fields(cmp.Or(f.Description, opening)), " ")
}

func (f *Flow) setRoles(roles dictOf[*declared[decl.Role]]) error {
	var faults []error
	for _, entry := range roles {
		role := entry.value.spec
		role.Name = entry.name
		f.Roles = append(f.Roles, role)
		faults = append(faults, checkAttrName("role", role.Name))
	}
	return errors.Join(faults...)
}

func (f *Flow) setParams(params dictOf[*declared[decl.Param]]) error {
	var faults []error
	for _, entry := range params {
		param := entry.value.spec
		param.Name = entry.name
		f.Params = append(f.Params, param)
		faults = append(faults, checkAttrName("param", param.Name))
		if param.Name == "budget" {
			faults = append(faults, errors.New(`the param name "budget" is reserved for the run's budget`))
		}
	}
	return errors.Join(faults...)
}

// checkAttrName makes sure that name can follow a dot, and be typed after -a or -p.
func checkAttrName(what, name string) error {
	expr, _ := new(syntax.FileOptions).ParseExpr("", name, 0)
	if ident, ok := expr.(*syntax.Ident); !ok || ident.Name != name || !decl.IsName(name) {
		return fmt.Errorf("%q cannot name a %s; use letters, digits and _, and no keyword", name, what)
	}
	return nil
}

func (f *Flow) setTask(mode string, module *Module) error {
	switch mode {
	case "":
		f.NeedsTask = module.readsTask()
		f.TakesTask = f.NeedsTask
	case "required":
		f.NeedsTask, f.TakesTask = true, true
	case "optional":
		f.TakesTask = true
	case "none":
	default:
		return fmt.Errorf("task = %q: %s", mode, suggest.Hint(mode, []string{"required", "optional", "none"}))
	}
	return nil
}

// declareAgent is agent(GRANT, skills=, needs=, cli=, optional=, sidecars=).
func declareAgent(c call) (starlark.Value, error) {
	var role decl.Role
	var err error
	role.Grant, err = unpackGrant(c, "skills?", (*stringList)(&role.Skills), "needs?", (*stringList)(&role.Needs), "cli?", &role.CLI, "optional?", &role.Optional,
		"sidecars?", (*sidecarList)(&role.Sidecars))
	if err != nil {
		return nil, err
	}
	var known []string
	for _, capability := range plugin.Capabilities {
		known = append(known, string(capability))
	}
	for _, need := range role.Needs {
		if !slices.Contains(known, need) {
			return nil, c.errorf("needs: there is no capability %q; %s", need, suggest.Hint(need, known))
		}
	}
	return &declared[decl.Role]{role}, nil
}
