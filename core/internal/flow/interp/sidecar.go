package interp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/decl"
)

// declareSidecar is sidecar(env, programs, vars=, timeout=).
func declareSidecar(c call) (starlark.Value, error) {
	var s decl.Sidecar
	var timeout duration
	if err := c.unpackKeywords(2, "env", &s.Env, "programs", (*stringList)(&s.Programs), "vars?", (*stringList)(&s.Vars), "timeout?", &timeout); err != nil {
		return nil, err
	}
	if s.Seconds = cmp.Or(timeout.Duration, 10*time.Minute).Seconds(); len(s.Programs) == 0 {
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
