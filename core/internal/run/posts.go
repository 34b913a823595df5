package run

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"hmz.local/core/internal/agent"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
)

// A post is an environment role on other machines.
type post struct {
	role       flow.EnvRole
	choices    []choice                   // the runtime, then its fallbacks; once the run has begun, the one that serves
	placements map[string]agent.Placement // by agent role
}

type choice struct {
	settings.Runtime
	env  spec.Env
	vars scope.Set
}

// choosePost looks a runtime up, and reaches nothing yet.
func (r *Run) choosePost(role flow.EnvRole, chosen spec.Env) error {
	first, err := r.user.Runtime(chosen.Backend, chosen.Provider)
	if err != nil {
		return err
	}
	fallbacks, err := r.user.FallbacksOf(first)
	if r.earlier != nil {
		fallbacks = nil // the work so far is not there
	}
	if first, _, _ := strings.Cut(strings.TrimPrefix(chosen.Workdir, "/"), "/"); first == "." || first == ".." {
		chosen.Workdir = path.Join(r.request.Workspace, chosen.Workdir)
	}
	p := &post{role: role}
	for i, runtime := range append([]settings.Runtime{first}, fallbacks...) {
		c := choice{Runtime: runtime, env: chosen}
		saved := runtime.Workdir
		if strings.HasPrefix(saved, "~") {
			saved = "/" + saved
		}
		if c.env.Workdir = cmp.Or(chosen.Workdir, saved); i > 0 {
			c.env = spec.Env{Role: role.Name, Backend: runtime.Backend, Provider: runtime.Name, Workdir: cmp.Or(saved, p.choices[0].env.Workdir)}
		}
		if role.Pool {
			c.env.Workdir = ""
		} else if c.env.Workdir == "" {
			return fmt.Errorf("%s has no workdir; write %s/PATH, or save one with the runtime", runtime, chosen)
		}
		var varsErr error
		c.vars, varsErr = r.scopes.On(runtime.Env)
		p.choices, err = append(p.choices, c), errors.Join(err, varsErr)
	}
	r.posts[role.Name], r.envs = p, append(r.envs, p.choices[0].env)
	return err
}
