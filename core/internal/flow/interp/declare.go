package interp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/bytesize"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
)

// A declared is the Starlark value that agent(), env(), sidecar() and param.*() return, for flow() to read.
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
func declareFlow(c invocation) (starlark.Value, error) {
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
		forge     bool
		task      string
	)
	if err := c.unpackKeywords(1, "run", &f.function, "name?", &f.Name, "description?", &f.Description,
		"agents?", &roles, "envs?", &envs, "params?", &params, "workspace?", &workspace,
		"trusted?", &trusted, "forge?", &forge, "task?", &task, "endless?", &f.Endless, "hidden?", &f.Hidden); err != nil {
		return nil, err
	}
	f.Ref = module.Name + ":" + f.Name
	f.describe(module)
	if err := errors.Join(module.checkName(f.Name), checkSignature(f.function),
		f.setRoles(roles), f.setEnvs(workspace.spec, envs), f.setParams(params), f.setTrusted(trusted, forge), f.setTask(task, module), f.CheckSidecars()); err != nil {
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
		return nil // a flow that is named like its file may have any name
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

// namedParams counts a function's parameters, without *args and **kwargs.
func namedParams(fn *starlark.Function) int {
	named := fn.NumParams()
	for _, variadic := range []bool{fn.HasVarargs(), fn.HasKwargs()} {
		if variadic {
			named--
		}
	}
	return named
}

// describe sets Doc and Description. The flow named like its file prefers the file's docstring; others, their function's.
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
		f.NeedsTask = true
		f.TakesTask = true
	case "optional":
		f.TakesTask = true
	case "none":
	default:
		return fmt.Errorf("task = %q: %s", mode, suggest.Hint(mode, []string{"required", "optional", "none"}))
	}
	return nil
}

// declareAgent is agent(GRANT, skills=, needs=, cli=, optional=, sidecars=).
func declareAgent(c invocation) (starlark.Value, error) {
	var role decl.Role
	var err error
	role.Grant, err = unpackGrant(c, "skills?", (*stringsArg)(&role.Skills), "needs?", (*stringsArg)(&role.Needs), "cli?", &role.CLI, "optional?", &role.Optional,
		"sidecars?", (*sidecarList)(&role.Sidecars))
	if err != nil {
		return nil, err
	}
	for _, need := range role.Needs {
		if known := decl.Capabilities(); !slices.Contains(known, need) {
			return nil, c.errorf("needs: there is no capability %q; %s", need, suggest.Hint(need, known))
		}
	}
	return &declared[decl.Role]{role}, nil
}

func (f *Flow) setTrusted(commands dictOf[starlark.Value], forge bool) error {
	var faults []error
	for _, entry := range commands {
		var argv stringsArg
		if _, isText := entry.value.(starlark.String); isText || argv.Unpack(entry.value) != nil || len(argv) == 0 || argv[0] == "" {
			faults = append(faults, fmt.Errorf(`trusted: %s is %s; want a program and its arguments, such as ["git", "push"]`, entry.name, entry.value))
		}
		if !decl.IsName(entry.name) {
			faults = append(faults, fmt.Errorf("trusted: %q cannot name a command; use letters, digits and _, then also . and -", entry.name))
		}
		if forge && entry.name == decl.ForgeName {
			faults = append(faults, errors.New("trusted: with forge = True, --allow forge means the forge; give the command another name"))
		}
		f.Trusted = append(f.Trusted, decl.Trusted{Name: entry.name, Argv: argv})
	}
	if forge {
		f.Trusted = append(f.Trusted, decl.Trusted{Name: decl.ForgeName, Argv: []string{}, Forge: true})
	}
	return errors.Join(faults...)
}

// declareEnv is env(GRANT, cpus=, memory=, gpus=, image=, pool=, optional=).
func declareEnv(c invocation) (starlark.Value, error) {
	var role decl.EnvRole
	var err error
	role.Grant, err = unpackGrant(c, "cpus??", &role.Needs.CPUs, "memory??", (*size)(&role.Needs.Memory), "gpus??", &role.Needs.GPUs,
		"image??", &role.Needs.Image, "pool?", &role.Pool, "optional?", &role.Optional)
	if err == nil && min(role.Needs.CPUs, role.Needs.GPUs) < 0 {
		err = c.errorf("cpus= and gpus= cannot be negative")
	}
	return &declared[decl.EnvRole]{role}, err
}

func (f *Flow) setEnvs(workspace decl.EnvRole, envs dictOf[*declared[decl.EnvRole]]) error {
	var faults []error
	f.Workspace = workspace.Grant
	f.WorkspaceNeeds = workspace.Needs
	if workspace.Optional || workspace.Pool || workspace.Needs.Image != "" {
		faults = append(faults, errors.New("the workspace is always the folder that the run starts in; optional=, pool= and image= belong in envs="))
	}
	for _, entry := range envs {
		role := entry.value.spec
		role.Name = entry.name
		f.Envs = append(f.Envs, role)
		faults = append(faults, checkAttrName("role", role.Name))
		if effect.Env(role.Name) == effect.Workspace {
			faults = append(faults, errors.New(`envs: "workspace" is reserved; declare it with workspace = env(...)`))
		}
	}
	return errors.Join(faults...)
}

// size unpacks a number of bytes, or a string such as "16G".
type size int64

func (s *size) Unpack(v starlark.Value) error {
	bytes, err := bytesize.Parse(Str(v))
	if err != nil {
		return fmt.Errorf(`got %.80s, want bytes or a string such as "16G"`, v)
	}
	if bytes > 0 && bytes < 1<<20 {
		return fmt.Errorf(`%.80s is less than 1 MiB; give a unit, as in "16G"`, v)
	}
	*s = size(bytes)
	return nil
}

// declareSidecar is sidecar(env, programs, vars=, timeout=).
func declareSidecar(c invocation) (starlark.Value, error) {
	var s decl.Sidecar
	var timeout duration
	if err := c.unpackKeywords(2, "env", &s.Env, "programs", (*stringsArg)(&s.Programs), "vars?", (*stringsArg)(&s.Vars), "timeout?", &timeout); err != nil {
		return nil, err
	}
	s.Seconds = cmp.Or(timeout.Duration, 10*time.Minute).Seconds()
	if len(s.Programs) == 0 {
		return nil, c.errorf(`name the programs to route, such as ["npm"]`)
	}
	for _, program := range s.Programs {
		if !paths.IsName(strings.ReplaceAll(program, "+", "x")) || slices.Contains([]string{"bash", "dash", "sh", "zsh", "env"}, program) || strings.HasPrefix(program, "hmz") {
			return nil, c.errorf("%q cannot be routed; name a program with no folder, and no shell", program)
		}
	}
	for _, variable := range s.Vars {
		if name, _, hasValue := strings.Cut(variable, "="); hasValue || name == "" {
			return nil, c.errorf("vars takes names alone; give %q its value with --agent-env", name)
		}
	}
	return &declared[decl.Sidecar]{s}, nil
}

// sidecarList unpacks a list of sidecar(...).
type sidecarList []decl.Sidecar

func (l *sidecarList) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Sequence)
	if !ok {
		return fmt.Errorf("got %s, want a list of sidecar(...)", v.Type())
	}
	for value := range starlark.Elements(items) {
		item, ok := value.(*declared[decl.Sidecar])
		if !ok {
			return fmt.Errorf(`got a %s in the list, want sidecar("ENV", ["PROGRAM"])`, value.Type())
		}
		*l = append(*l, item.spec)
	}
	return nil
}

func paramModule() *starlarkstruct.Module {
	members := starlark.StringDict{}
	for _, kind := range []string{decl.TypeInt, decl.TypeFloat, decl.TypeBool, decl.TypeString, decl.TypeChoice, decl.TypeList, decl.TypeDuration, decl.TypeJSON, decl.TypePrivate} {
		members[kind] = builtin("param."+kind, func(c invocation) (starlark.Value, error) { return declareParam(c, kind) })
	}
	return &starlarkstruct.Module{Name: "param", Members: members}
}

// declareParam is param.<kind>(default, help=, …).
func declareParam(c invocation, kind string) (starlark.Value, error) {
	p := decl.Param{Type: kind}
	var fallback, least, most starlark.Value
	pairs := []any{"default?", &fallback}
	positional := 1
	switch kind {
	case decl.TypeInt, decl.TypeFloat, decl.TypeDuration:
		pairs = append(pairs, "min??", &least, "max??", &most)
	case decl.TypeChoice:
		pairs = append(pairs, "choices?", (*stringsArg)(&p.Choices))
		positional = 2
	}
	if err := c.unpackKeywords(positional, append(pairs, "help?", &p.Help, "fixed?", &p.Fixed)...); err != nil {
		return nil, err
	}
	if kind == decl.TypeChoice && len(p.Choices) == 0 {
		return nil, c.errorf(`missing the choices, as in param.choice("fast", ["fast", "thorough"])`)
	}
	if err := setBounds(&p, least, most); err != nil {
		return nil, c.errorf("%w", err)
	}
	if err := setDefault(&p, fallback); err != nil {
		return nil, c.errorf("default: %w", err)
	}
	if kind == decl.TypePrivate && p.Default != nil && p.Default != "" {
		return nil, c.errorf(`only the user can name such a folder; make the default ""`)
	}
	return &declared[decl.Param]{p}, nil
}

func setBounds(p *decl.Param, least, most starlark.Value) (err error) {
	if p.Min, err = bound(p, least); err != nil {
		return fmt.Errorf("min: %w", err)
	}
	if p.Max, err = bound(p, most); err != nil {
		return fmt.Errorf("max: %w", err)
	}
	if p.Min != nil && p.Max != nil && *p.Min > *p.Max {
		return fmt.Errorf("min = %s is above max = %s", least, most)
	}
	return nil
}

func bound(p *decl.Param, v starlark.Value) (*float64, error) {
	if v == nil {
		return nil, nil //nolint:nilnil // nil is no bound
	}
	value, err := convert(p, v)
	if err != nil {
		return nil, err
	}
	if n, ok := value.(int64); ok {
		return new(float64(n)), nil
	}
	return new(value.(float64)), nil
}

func setDefault(p *decl.Param, v starlark.Value) (err error) {
	p.Required = v == nil
	if v == nil || v == starlark.None {
		return nil
	}
	if p.Default, err = convert(p, v); err != nil {
		return err
	}
	return p.Check(p.Default)
}

// convert reads a value that the flow's author wrote.
func convert(p *decl.Param, v starlark.Value) (any, error) {
	switch p.Type {
	case decl.TypeInt:
		return unpackAs[int64](v)
	case decl.TypeBool:
		return unpackAs[bool](v)
	case decl.TypeFloat:
		n, ok := starlark.AsFloat(v)
		if !ok || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, fmt.Errorf("got %s, want a finite number", v)
		}
		return n, nil
	case decl.TypeDuration:
		d, err := unpackAs[duration](v)
		return d.Seconds(), err
	case decl.TypeList:
		items, err := unpackAs[stringsArg](v)
		return []string(items), err
	case decl.TypeJSON:
		return toJSON(new(starlark.Thread), v)
	}
	return unpackAs[string](v)
}

// decode returns a bound value as the flow sees it.
func decode(p *decl.Param, thread *starlark.Thread, encoded json.RawMessage) (starlark.Value, error) {
	value, err := FromJSON(thread, encoded)
	if err != nil {
		return nil, err
	}
	if n, ok := starlark.AsFloat(value); ok && p.Type != decl.TypeInt && p.Type != decl.TypeJSON {
		return starlark.Float(n), nil // JSON does not tell 5.0 from 5
	}
	return value, nil
}

func unpackAs[T any](v starlark.Value) (value T, err error) {
	err = starlark.UnpackArg(v, &value)
	return value, err
}

// readGrant unpacks the keywords of a grant, and any further pairs that the caller gives.
func readGrant(c invocation, more ...any) (g grant.Grant, err error) {
	err = c.unpackKeywords(0, append(more,
		"local?", (*string)(&g.Local), "user?", (*string)(&g.User), "system?", (*string)(&g.System), "online?", (*string)(&g.Online),
		"hosts?", (*stringsArg)(&g.Hosts), "read?", (*stringsArg)(&g.Read), "write?", (*stringsArg)(&g.Write))...)
	return g, err
}

// unpackGrant is readGrant for a declaration: it also fills in the default levels, and checks the result.
func unpackGrant(c invocation, more ...any) (grant.Grant, error) {
	g, err := readGrant(c, more...)
	if err != nil {
		return g, err
	}
	g, err = grant.Complete(g)
	if err != nil {
		return g, c.errorf("%w", err)
	}
	return g, nil
}
