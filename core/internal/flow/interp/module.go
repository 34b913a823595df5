package interp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/config/suggest"
	"hmz.local/sdk/plugin/failure"
)

// A Module is a loaded file and the flows that it declares.
type Module struct {
	Name  string
	Flows []*Flow // never empty; in the order declared

	file  *syntax.File
	files []*syntax.File // file, and all that it loads
}

const moduleKey = "module"

// Load is [Source.Load] for a file that loads no other.
func Load(name, path string, text []byte) (*Module, error) {
	return Source{Path: path, Text: text}.Load(name)
}

// Load executes the source's top level as the module called name. That can have no effect, and its time and memory are bounded.
// Errors are [*Error].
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

// Compute runs Starlark code under a flow's limits but outside any run, so it
// can have no effect. The error is an [*Error] that starts with its position.
func Compute(ctx context.Context, code func(*starlark.Thread) error) error {
	thread := newThread(maxSteps, 1000, nil)
	memory := guardOf(thread).memory
	memory.follow(thread)
	defer memory.follow(nil)
	defer context.AfterFunc(ctx, func() { thread.Cancel("stopped") })()
	return faultOn(thread, code(thread)).locate().orNil()
}
