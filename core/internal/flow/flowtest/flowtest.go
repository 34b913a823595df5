// Package flowtest runs the tests that authors write beside their flows. A test
// is a Starlark function; it runs a flow in a simulator, where agents, commands and
// people follow scripts, files are in memory and the clock is virtual.
//
// Of the effects that branches wait for, the one that is due first ends first, and of equals the one that began first.
// A reply that is cut off writes nothing, and an answer that does not fit its schema fails at once. A Python flow lives in
// real time, so the clock moves on to the next reply once the flow has asked for nothing more for 50 ms.
package flowtest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
)

// A Result is how one test went.
type Result struct {
	Path string
	Name string // empty if the file itself is at fault
	// Err is nil if the test passed. If Starlark was running, it is a [*interp.Error].
	Err error
	Log []string // what the test and its flows printed
}

// A suite is one file of tests.
type suite struct {
	ctx       context.Context //nolint:containedctx // built-ins have no other way to get it
	workspace string
	file      flowverse.TestFile
	flows     map[string]*interp.Flow // by ref
	testing   bool                    // the file's top level has finished, so run() may be called
	log       []string
}

// Run runs the file's tests whose names contain only, in the order written.
func Run(ctx context.Context, workspace string, file flowverse.TestFile, only string) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		s := &suite{ctx: ctx, workspace: workspace, file: file, flows: map[string]*interp.Flow{}}
		path, tests, err := s.load()
		if err != nil {
			yield(Result{Path: path, Err: err, Log: s.log})
			return
		}
		s.testing = true
		for _, test := range tests {
			if !strings.Contains(test.Name(), only) {
				continue
			}
			s.log = nil
			err := interp.Compute(ctx, func(thread *starlark.Thread) error {
				_, err := starlark.Call(thread, test, nil, nil)
				return err
			})
			if !yield(Result{Path: path, Name: test.Name(), Err: err, Log: s.log}) {
				return
			}
		}
	}
}

func (s *suite) load() (path string, tests []*starlark.Function, err error) {
	source, err := s.file.Open()
	if err != nil {
		return source.Path, nil, err
	}
	globals, err := source.Evaluate(starlark.StringDict{
		"run":    starlark.NewBuiltin("run", s.run),
		"reply":  starlark.NewBuiltin("reply", newReply),
		"print":  starlark.NewBuiltin("print", s.print),
		"assert": assertModule(),
	})
	for name, value := range globals {
		if test, ok := value.(*starlark.Function); ok && strings.HasPrefix(name, "test_") {
			tests = append(tests, test)
		}
	}
	if err == nil && len(tests) == 0 {
		err = fmt.Errorf("%s has no test; write one as: def test_something():", source.Path) //nolint:staticcheck // it ends in code
	}
	slices.SortFunc(tests, func(a, b *starlark.Function) int { return cmp.Compare(a.Position().Line, b.Position().Line) })
	return source.Path, tests, err
}

// print is Starlark's own print, writing to the test's log.
func (s *suite) print(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	thread.Print = func(_ *starlark.Thread, line string) { s.log = append(s.log, line) }
	return starlark.Call(thread, starlark.Universe["print"], args, kwargs)
}

func assertModule() *starlarkstruct.Module {
	return &starlarkstruct.Module{Name: "assert", Members: starlark.StringDict{
		"eq":       assertion("eq", starlark.Equal, true, "got %s, want %s"),
		"contains": assertion("contains", contains, true, "%s does not contain %s"),
		"lacks":    assertion("lacks", contains, false, "%s contains %s"),
		"true":     starlark.NewBuiltin("assert.true", assertTrue),
	}}
}

// assertion returns a built-in of two values that fails unless holds gives want.
func assertion(name string, holds func(a, b starlark.Value) (bool, error), want bool, complaint string) *starlark.Builtin {
	return starlark.NewBuiltin("assert."+name, func(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		var a, b starlark.Value
		if err := starlark.UnpackPositionalArgs(self.Name(), args, kwargs, 2, &a, &b); err != nil {
			return nil, err
		}
		got, err := holds(a, b)
		if err == nil && got != want {
			err = fmt.Errorf(complaint, shorten(a.String()), shorten(b.String()))
		}
		return starlark.None, err
	})
}

func contains(whole, part starlark.Value) (bool, error) {
	found, err := starlark.Binary(syntax.IN, part, whole)
	return found == starlark.True, err
}

func assertTrue(_ *starlark.Thread, self *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var value starlark.Value
	if err := starlark.UnpackPositionalArgs(self.Name(), args, kwargs, 1, &value); err != nil {
		return nil, err
	}
	if !value.Truth() {
		return nil, fmt.Errorf("got %s, want something true", value)
	}
	return starlark.None, nil
}

func shorten(text string) string {
	const most = 2000
	if len(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s… (%d bytes)", most, text, len(text))
}
