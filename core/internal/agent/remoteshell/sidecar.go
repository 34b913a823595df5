package remoteshell

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// A Sidecar runs some programs in another environment that has the same files.
type Sidecar struct {
	Name           string
	Programs, Vars []string
	Timeout        time.Duration
	// Reach returns the environment, under its grant.
	Reach func(context.Context) (*environment.Environment, error)
}

func (t *Server) routed() (programs []string) {
	for _, sidecar := range t.Sidecars {
		programs = append(programs, sidecar.Programs...)
	}
	return programs
}

func (t *Server) sidecarJob(ctx context.Context, c call) (j job, err error) {
	at := slices.IndexFunc(t.Sidecars, func(s Sidecar) bool { return slices.Contains(s.Programs, c.Program) })
	if at < 0 {
		return j, failure.New(failure.Denied, "no sidecar runs %.80q", c.Program)
	}
	sidecar, root, dir := t.Sidecars[at], t.Target.Root, cmp.Or(c.Dir, t.Target.Dir)
	if t.Target.Derived || !fence.Within(dir, root) {
		return j, fmt.Errorf("%s runs in the sidecar %s, which does not have the folder %s", c.Program, sidecar.Name, dir)
	}
	env, err := sidecar.Reach(ctx)
	if err != nil {
		return j, err
	}
	if !share(t.Target, env) {
		return j, fmt.Errorf("the sidecar %s has other files in %s than %s has; give both the same folder", sidecar.Name, env.Dir, root)
	}
	j = job{on: env.Machine, timeout: sidecar.Timeout}
	j.Argv, j.Dir, j.Env = append([]string{c.Program}, c.Args...), path.Join(env.Dir, path.Clean(dir)[len(root):]), slices.Clone(env.Vars)
	for _, variable := range slices.Concat(t.keptBack(), c.Env) {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(sidecar.Vars, name) {
			j.Env = append(j.Env, variable)
		}
	}
	return j, confine(env, &j.Command, "")
}

// keptBack returns an anchored CLI's variables that its commands lack, less its account's.
// A sidecar that names one gets it from here, so it never passes the target.
func (t *Server) keptBack() []string {
	if t.Mirrors == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.cliVars), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return !secret.Holds(name, value) || slices.Contains(t.Private, name) ||
			slices.ContainsFunc(t.Secrets, func(key string) bool { return key != "" && strings.Contains(value, key) })
	})
}

// share is false of two folders with no name in common. More could not be asked while others write.
func share(ours, theirs *environment.Environment) bool {
	there, here := namesIn(theirs, theirs.Dir), namesIn(ours, ours.Root)
	return len(here) == 0 || slices.ContainsFunc(here, func(name string) bool { _, found := slices.BinarySearch(there, name); return found })
}

func namesIn(env *environment.Environment, folder string) (names []string) {
	dir, err := env.Machine.OpenDir(folder)
	if err != nil {
		return nil // starting the command will say why
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
