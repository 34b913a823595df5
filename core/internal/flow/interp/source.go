package interp

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"hmz.local/sdk/plugin/failure"
)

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
	options := syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}
	file, program, err := starlark.SourceProgramOptions(&options, label, text, c.builtins.Has)
	if err != nil {
		return nil, compileError(err)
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

// compileError lists a file's syntax or name errors, each with its position.
func compileError(err error) *Error {
	if list, ok := errors.AsType[resolve.ErrorList](err); ok {
		const most = 10
		var faults []error
		for _, fault := range list[:min(len(list), most)] {
			faults = append(faults, fault)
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
