package interp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/starlib"
	"hmz.local/sdk/plugin/failure"
)

// A Module is a loaded file and the flows that it declares.
type Module struct {
	Name  string
	Flows []*Flow // never empty; in the order declared

	file  *syntax.File
	files []*syntax.File // file, and all that it loads

	foreign *foreignFile // set in place of file and files if a runner has described the module
}

const moduleKey = "module"

// Load executes the source's top level as the module called name, with no effects and within limits. Errors are [*Error].
func (s Source) Load(name string) (*Module, error) { return s.load(name, predeclared()) }

func (s Source) load(name string, builtins starlark.StringDict) (*Module, error) {
	module := &Module{Name: name}
	if _, err := module.declare(s, builtins); err != nil {
		return nil, err
	}
	if len(module.Flows) == 0 {
		return nil, raise(failure.Script, "%s declares no flow; end it with flow(main)", s.Path)
	}
	return module, nil
}

// declare runs the top level, which fills in m.Flows, and returns its globals.
func (m *Module) declare(source Source, builtins starlark.StringDict) (starlark.StringDict, error) {
	entry, files, err := compile(source, builtins)
	if err != nil {
		return nil, err
	}
	m.file = entry.file
	m.files = files
	thread := newDeclaringThread()
	if fault := faultOn(thread, entry.execute(thread, m, builtins)); fault != nil {
		return nil, fault.locate()
	}
	for _, f := range m.Flows {
		f.module = m
		f.function.Freeze() // a closure is not among the globals, which are frozen already
	}
	return entry.globals, nil
}

// Module returns the module that declares f.
func (f *Flow) Module() *Module { return f.module }

// Flow returns the flow with that name. For "" it is the one named like the
// module, else the only one that is not hidden.
func (m *Module) Flow(name string) (*Flow, error) {
	var names []string
	var visible []*Flow
	for _, f := range m.Flows {
		if f.Name == name || name == "" && f.Name == m.Name {
			return f, nil
		}
		names = append(names, f.Name)
		if !f.Hidden || len(m.Flows) == 1 {
			visible = append(visible, f)
		}
	}
	if name != "" {
		return nil, fmt.Errorf("%s has no flow %q; %s", m.Name, name, suggest.Hint(name, names))
	}
	if len(visible) != 1 {
		return nil, fmt.Errorf("%s holds several flows; use one of: %[1]s:%s", m.Name, strings.Join(names, ", "+m.Name+":"))
	}
	return visible[0], nil
}

// docstring returns the string that opens the file, if any.
func (m *Module) docstring() string {
	if first, ok := m.file.Stmts[0].(*syntax.ExprStmt); ok {
		if literal, ok := first.X.(*syntax.Literal); ok && literal.Token == syntax.STRING {
			text, _ := literal.Value.(string)
			return text
		}
	}
	return ""
}

// dedent removes the indentation that a docstring's later lines share.
func dedent(doc string) string {
	lines := strings.Split(strings.TrimSpace(doc), "\n")
	var indents []int
	for _, line := range lines[1:] {
		if text := strings.TrimLeft(line, " \t"); text != "" {
			indents = append(indents, len(line)-len(text))
		}
	}
	if len(indents) > 0 {
		shared := slices.Min(indents)
		for i := 1; i < len(lines); i++ {
			lines[i] = lines[i][min(shared, len(lines[i])):]
		}
	}
	return strings.Join(lines, "\n")
}

// Files returns the paths of the flow's own file and of all that it loads.
func (f *Flow) Files() (paths []string) {
	if f.module.foreign != nil {
		return slices.Clone(f.module.foreign.paths)
	}
	for _, file := range f.module.files {
		paths = append(paths, file.Path)
	}
	return paths
}

// Evaluate executes the top level of a file that need not declare a flow, such as a flow's tests, and returns its globals. The
// file has a flow's built-ins and those in more.
func (s Source) Evaluate(more starlark.StringDict) (starlark.StringDict, error) {
	builtins := maps.Clone(predeclared())
	maps.Copy(builtins, more)
	return (&Module{Name: "test"}).declare(s, builtins)
}

// Compute runs Starlark code under a flow's limits but outside any run. The error is an [*Error] that starts with its position.
func Compute(ctx context.Context, code func(*starlark.Thread) error) error {
	thread := newThread(maxSteps, 1000, nil)
	memory := guardOf(thread).memory
	memory.follow(thread)
	defer memory.follow(nil)
	defer context.AfterFunc(ctx, func() { thread.Cancel("stopped") })()
	return faultOn(thread, code(thread)).locate().orNil()
}

// MaxSource is the size of the largest flow file, in bytes.
const MaxSource = 1 << 20

// A Source is a Starlark file, and the folder that it may load others from.
type Source struct {
	Path string // only labels errors
	Text []byte
	// Read returns a file by its clean, slash-separated path within the folder.
	// If it is nil, nothing can be loaded.
	Read func(file string) ([]byte, error)
}

// A unit is one compiled file.
type unit struct {
	file    *syntax.File
	program *starlark.Program
	loads   map[string]*unit    // by the text in its load statements
	globals starlark.StringDict // nil until the file has run
}

// A compiler compiles a source and all that it loads, before any of it runs.
type compiler struct {
	source   Source
	builtins starlark.StringDict
	units    map[string]*unit
	files    []*syntax.File // the source's own comes first
	chain    []string       // the files whose loads are being followed
}

func compile(source Source, builtins starlark.StringDict) (*unit, []*syntax.File, error) {
	c := &compiler{source: source, builtins: builtins, units: map[string]*unit{}}
	entry, err := c.compile(filepath.Base(source.Path), source.Path, source.Text)
	return entry, c.files, err
}

func (c *compiler) compile(name, label string, text []byte) (*unit, error) {
	if len(text) > MaxSource {
		return nil, raise(failure.Limit, "%s is larger than a flow may be (1 MiB); move a part into a file that it loads", label)
	}
	file, program, err := compileText(label, text, c.builtins)
	if err != nil {
		return nil, compileError(err, text)
	}
	u := &unit{file: file, program: program, loads: map[string]*unit{}}
	c.units[name] = u
	c.files = append(c.files, file)
	c.chain = append(c.chain, name)
	for i := range program.NumLoads() {
		written, position := program.Load(i)
		if u.loads[written], err = c.follow(name, written); err != nil {
			if _, located := errors.AsType[*Error](err); located {
				return nil, err
			}
			kind := failure.Script
			if failure.KindOf(err) == failure.Limit {
				kind = failure.Limit
			}
			return nil, raise(kind, "%s: cannot load %q: %v", position, written, err)
		}
	}
	c.chain = c.chain[:len(c.chain)-1]
	return u, nil
}

// follow compiles the file that a load statement in from names.
func (c *compiler) follow(from, written string) (*unit, error) {
	name := path.Join(path.Dir(from), written)
	switch {
	case path.IsAbs(written) || !fs.ValidPath(name):
		return nil, errors.New("it is outside the flow's folder; copy it there")
	case path.Ext(name) != ".star":
		return nil, errors.New("the name must end in .star")
	case slices.Contains(c.chain, name):
		cycle := strings.Join(c.chain[slices.Index(c.chain, name):], " loads ")
		return nil, fmt.Errorf("%s loads %s; move what they share into a file of its own", cycle, name)
	case c.units[name] != nil:
		return c.units[name], nil
	case c.source.Read == nil:
		return nil, errors.New("this flow has no folder")
	}
	text, err := c.source.Read(name)
	if err != nil {
		return nil, err
	}
	return c.compile(name, filepath.Join(filepath.Dir(c.source.Path), name), text)
}

// compileText returns a file's tree as it was written, and its program, whose strings have the library's formats and methods.
func compileText(label string, text []byte, builtins starlark.StringDict) (*syntax.File, *starlark.Program, error) {
	options := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	file, err := options.Parse(label, text, 0)
	if err != nil {
		return nil, nil, err
	}
	restore := starlib.Extend(file)
	defer restore()
	program, err := starlark.FileProgram(file, builtins.Has)
	return file, program, err
}

// compileError lists a file's syntax or name errors, each with its position.
func compileError(err error, text []byte) *Error {
	if fault, ok := errors.AsType[syntax.Error](err); ok {
		err = starlib.ExplainSyntax(fault, text)
	}
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		const most = 10
		var faults []error
		for _, fault := range list[:min(len(list), most)] {
			faults = append(faults, starlib.ExplainName(fault))
		}
		err = errors.Join(faults...)
	}
	return raise(failure.Script, "%v", err)
}

// execute runs the file's top level, whose calls of flow() add to module. Each loaded
// file runs once, on the same thread, so that all of them share one allowance of steps.
func (u *unit) execute(thread *starlark.Thread, module *Module, builtins starlark.StringDict) (err error) {
	defer thread.SetLocal(moduleKey, thread.Local(moduleKey))
	thread.SetLocal(moduleKey, module)
	outerLoad := thread.Load
	defer func() { thread.Load = outerLoad }()
	thread.Load = func(_ *starlark.Thread, written string) (starlark.StringDict, error) {
		loaded := u.loads[written]
		if loaded.globals == nil {
			// Flows that a loaded file declares do not belong to the file that loads it.
			aside := &Module{Name: strings.TrimSuffix(path.Base(written), ".star"), file: loaded.file}
			if err := loaded.execute(thread, aside, builtins); err != nil {
				return nil, errorOf(err) // keeps the call stack from inside the loaded file
			}
		}
		return loaded.globals, nil
	}
	u.globals, err = u.program.Init(thread, builtins)
	u.globals.Freeze()
	return err
}
