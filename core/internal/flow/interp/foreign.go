package interp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/sdk/plugin/failure"
	contract "hmz.local/sdk/plugin/runner"
)

// A foreignFile is what a runner has said of a file, besides its flows.
type foreignFile struct {
	paths    []string // the file's own comes first
	warnings []string
}

// Declare returns the module of a file that a runner has described. It checks the flows as flow() does. Errors are [*Error].
func Declare(r *runner.Runner, module, path string, d contract.Description) (*Module, error) {
	if d.Error != nil {
		return nil, runnerError(d.Error)
	}
	if len(d.Flows) == 0 {
		return nil, raise(failure.Script, "%s declares no flow", path)
	}
	m := &Module{Name: module, foreign: &foreignFile{paths: append([]string{path}, d.Files...), warnings: d.Warnings}}
	for _, described := range d.Flows {
		f, err := m.declareForeign(r, path, described)
		err = errors.Join(m.checkName(described.Name), err)
		if err != nil {
			return nil, raise(failure.Script, "%s: flow %.80q: %v", path, described.Name, err)
		}
		m.Flows = append(m.Flows, f)
	}
	return m, nil
}

// Restarts reports whether a resume starts the flow again from the top, and replays none of its steps.
func (f *Flow) Restarts() bool { return f.Runner != nil && f.Runner.Resume == contract.Restart }

// declareForeign builds one flow of the module, by calling agent(), env() and param.*() with the described arguments.
func (m *Module) declareForeign(r *runner.Runner, path string, d contract.Flow) (*Flow, error) {
	f := &Flow{Runner: r, module: m, Flow: decl.Flow{
		Name: d.Name, Ref: m.Name + ":" + d.Name, Path: path, Doc: dedent(d.Doc), Endless: d.Endless, Hidden: d.Hidden,
		Roles: []decl.Role{}, Envs: []decl.EnvRole{}, Params: []decl.Param{},
	}}
	f.KeepsState = d.KeepsState && f.Restarts()
	opening, _, _ := strings.Cut(f.Doc, "\n\n")
	f.Description = strings.Join(strings.Fields(cmp.Or(d.Description, opening)), " ")

	thread := newDeclaringThread()
	var (
		roles  dictOf[*declared[decl.Role]]
		envs   dictOf[*declared[decl.EnvRole]]
		params dictOf[*declared[decl.Param]]
		faults []error
	)
	for _, role := range d.Agents {
		faults = append(faults, addDeclared(&roles, thread, "role", role.Name, builtin("agent", declareAgent), role.Args))
	}
	for _, role := range d.Envs {
		faults = append(faults, addDeclared(&envs, thread, "environment", role.Name, builtin("env", declareEnv), role.Args))
	}
	types := paramModule().Members
	for _, p := range d.Params {
		if types[p.Type] == nil {
			faults = append(faults, fmt.Errorf("param %.80s has the type %.80q; %s", p.Name, p.Type, suggest.Hint(p.Type, types.Keys())))
			continue
		}
		faults = append(faults, addDeclared(&params, thread, "param", p.Name, types[p.Type], p.Args))
	}
	workspace, err := callDeclaring[decl.EnvRole](thread, builtin("env", declareEnv), d.Workspace)
	if err != nil {
		return nil, errors.Join(append(faults, fmt.Errorf("workspace: %w", err))...)
	}
	faults = append(faults, f.setRoles(roles), f.setEnvs(workspace.spec, envs), f.setParams(params), f.setTask(cmp.Or(d.Task, "required"), m))
	return f, errors.Join(faults...)
}

// addDeclared adds to entries what a declaring built-in makes of args.
func addDeclared[T any](entries *dictOf[*declared[T]], thread *starlark.Thread, what, name string, fn starlark.Value, args map[string]any) error {
	if slices.ContainsFunc(*entries, func(entry named[*declared[T]]) bool { return entry.name == name }) {
		return fmt.Errorf("the %s %.80s is declared twice", what, name)
	}
	value, err := callDeclaring[T](thread, fn, args)
	if err != nil {
		return fmt.Errorf("%s %.80s: %w", what, name, err)
	}
	*entries = append(*entries, named[*declared[T]]{name, value})
	return nil
}

func callDeclaring[T any](thread *starlark.Thread, fn starlark.Value, args map[string]any) (*declared[T], error) {
	var kwargs []starlark.Tuple
	for _, key := range slices.Sorted(maps.Keys(args)) {
		value, err := fromGo(thread, args[key])
		if err != nil {
			return nil, err
		}
		kwargs = append(kwargs, starlark.Tuple{starlark.String(key), value})
	}
	value, err := starlark.Call(thread, fn, nil, kwargs)
	if err != nil {
		return nil, err
	}
	return value.(*declared[T]), nil
}

// runnerError returns the Error for one of a runner's own. It is never fatal, since only the host can say that a run is over.
func runnerError(e *contract.Error) *Error {
	kind := failure.Kind(e.Kind)
	if len(e.Kind) > 32 || !decl.IsName(e.Kind) {
		kind = failure.Failed
	}
	return &Error{Failure: failure.New(kind, "%s", cmp.Or(e.Message, "the flow failed, and gave no reason")), Trace: e.Trace, Value: e.Value}
}

// CheckResumable returns the reason why no run of the flow can be resumed, or nil.
func (f *Flow) CheckResumable() error {
	if f.Restarts() && !f.KeepsState {
		return fmt.Errorf("a flow in %s starts again from the top, and %s keeps no state to go on from", f.Runner.Language, f.Name)
	}
	return nil
}
