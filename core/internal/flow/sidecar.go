package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.starlark.net/starlark"

	"hmz.local/core/internal/config/paths"
)

// A Sidecar routes some of an agent's programs to another environment.
type Sidecar struct {
	Env      string   `json:"env"`
	Programs []string `json:"programs"`
	Vars     []string `json:"vars,omitempty"` // that go along
	Seconds  float64  `json:"timeout"`
}

func (s Sidecar) String() string {
	text := fmt.Sprintf("runs %s in %s, for up to %s", strings.Join(s.Programs, ", "), s.Env, time.Duration(s.Seconds*float64(time.Second)))
	if len(s.Vars) > 0 {
		text += ", with " + strings.Join(s.Vars, ", ")
	}
	return text
}

// declareSidecar is sidecar(env, programs, vars=, timeout=).
func declareSidecar(c call) (starlark.Value, error) {
	var s Sidecar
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
	return &declared[Sidecar]{s}, nil
}

// sidecarList unpacks a list of sidecar(...).
type sidecarList []Sidecar

func (l *sidecarList) Unpack(v starlark.Value) error {
	items, ok := v.(starlark.Sequence)
	if !ok {
		return fmt.Errorf("got %s, want a list of sidecar(...)", v.Type())
	}
	for value := range starlark.Elements(items) {
		item, ok := value.(*declared[Sidecar])
		if !ok {
			return fmt.Errorf(`got a %s in the list, want sidecar("ENV", ["PROGRAM"])`, value.Type())
		}
		*l = append(*l, item.spec)
	}
	return nil
}

func (f *Flow) checkSidecars() error {
	var faults []error
	for _, role := range f.Roles {
		var routed []string
		for _, s := range role.Sidecars {
			if !slices.ContainsFunc(f.Envs, func(e EnvRole) bool { return e.Name == s.Env && !e.Pool }) {
				faults = append(faults, fmt.Errorf("role %s has the sidecar %q; declare it in envs, and not as a pool", role.Name, s.Env))
			}
			for _, program := range s.Programs {
				if slices.Contains(routed, program) {
					faults = append(faults, fmt.Errorf("role %s routes %s twice; keep one", role.Name, program))
				}
				routed = append(routed, program)
			}
		}
	}
	return errors.Join(faults...)
}
