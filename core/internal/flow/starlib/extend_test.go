package starlib

import (
	"testing"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// remainders returns a function that runs a loop of % on numbers, with or without the library.
func remainders(tb testing.TB, extended bool) func() {
	tb.Helper()
	file, err := new(syntax.FileOptions).Parse("f.star", "def f():\n  for i in range(1000):\n    x = i % 7\nf()", 0)
	if err != nil {
		tb.Fatal(err)
	}
	if extended {
		Extend(file)
	}
	names := Names(nil)
	program, err := starlark.FileProgram(file, names.Has)
	if err != nil {
		tb.Fatal(err)
	}
	return func() {
		if _, err := program.Init(new(starlark.Thread), names); err != nil {
			tb.Fatal(err)
		}
	}
}

func TestRemainderAllocatesNoMoreThanInPlainStarlark(t *testing.T) {
	plain, extended := testing.AllocsPerRun(3, remainders(t, false)), testing.AllocsPerRun(3, remainders(t, true))
	if extended > plain+10 {
		t.Errorf("%v allocations, and %v without the library", extended, plain)
	}
}

func BenchmarkRemainder(b *testing.B) {
	for name, extended := range map[string]bool{"plain": false, "extended": true} {
		b.Run(name, func(b *testing.B) {
			for run := remainders(b, extended); b.Loop(); {
				run()
			}
		})
	}
}
