package run

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/remote"
)

// openEnvs brings every machine up, at once, and checks it. The table is to be closed, after an error too.
func (r *Run) openEnvs(ctx context.Context, stream *stream) (t *envTable, err error) {
	t = &envTable{places: map[effect.Env]place{}, folders: map[location]*folder{}, harnesses: map[string]*remote.Outpost{}, local: &machine.Local{}, site: &site{run: r, stream: stream}}
	t.newOutpost = func(of *post, name string) *remote.Outpost {
		plan := r.planFor(of.role, of.choices[0], name, stream)
		for _, p := range r.posts {
			if opened := t.places[effect.Env(p.role.Name)]; opened.of != nil {
				plan.Want.Beside = append(plan.Want.Beside, opened.Machine.(*remote.Outpost).Leased().Holding)
			}
		}
		return remote.New(ctx, plan)
	}
	if t.local.Site, err = layout.Open(); err != nil {
		return t, err
	}
	if !r.request.NoFence && fence.Probe().Namespaces {
		t.local.Site.Keeper.Warm()
	}
	for role, dir := range r.workdirs() {
		t.places[effect.Env(role)] = place{Environment: r.fenced(r.environment(t.local, dir), t.site)}
	}
	var opening sync.WaitGroup
	reached := slices.Clone(r.envs)
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	for i, env := range r.envs {
		if p := r.posts[env.Role]; p != nil {
			opening.Go(func() {
				var err error
				if reached[i], err = r.openPost(waiting, ctx, t, p); err != nil {
					giveUp(err)
				}
			})
		}
	}
	opening.Wait()
	r.envs = reached
	return t, context.Cause(waiting)
}

func (r *Run) fenced(env *environment.Environment, s *site) *environment.Environment {
	if !r.request.NoFence {
		env.Site = s
	}
	return env
}

// planFor is for the role's own machine if name is "", and otherwise for an instance's.
func (r *Run) planFor(role flow.EnvRole, c choice, name string, stream *stream) remote.Plan {
	key, needs := fmt.Sprintf("%s-%.4x", r.lineage, sha256.Sum256([]byte(role.Name+" "+name))), role.Needs
	plan := remote.Plan{User: r.user, Runtime: c.Runtime, Key: key, Backup: filepath.Join(r.envStore, "mirrors", key), Proven: name != ""}
	plan.Want = backend.Want{
		Role: role.Name, CPUs: needs.CPUs, GPUs: needs.GPUs, Memory: needs.Memory, Image: needs.Image, Queue: name != "" || role.Pool,
		Tell: func(text string) { stream.note("environment " + role.Name + ": " + text) }, Waiting: stream.awaitRoom,
	}
	if name == "" {
		plan.Want.Workdir = c.env.Workdir
	}
	return plan
}

// openPost takes the first of a post's runtimes that will do. Its machine lasts as long as life.
func (r *Run) openPost(ctx, life context.Context, t *envTable, p *post) (spec.Env, error) {
	for stream := t.site.stream; ; p.choices = p.choices[1:] {
		c := &p.choices[0]
		far := remote.New(life, r.planFor(p.role, *c, "", stream))
		env := r.fenced(r.environment(far, ""), &site{run: r, stream: stream, where: "on " + c.String() + ": "})
		env.Named, env.Hushed = c.vars.Environ(), r.hushed
		err := r.inspect(ctx, far, env, p.role, c)
		if err == nil {
			err = r.placeRoles(ctx, t, p, env)
		}
		if err != nil || p.role.Pool {
			err = errors.Join(err, far.Release(ctx))
		}
		switch {
		case err == nil:
			stream.note("environment " + strings.Replace(c.env.String(), "=", " is ", 1))
			t.mu.Lock()
			defer t.mu.Unlock()
			t.places[effect.Env(p.role.Name)], t.outposts = place{Environment: env, of: p}, append(t.outposts, far)
			return c.env, nil
		case len(p.choices) == 1 || ctx.Err() != nil:
			return c.env, fmt.Errorf("environment %s: %w", p.role.Name, err)
		}
		stream.note(fmt.Sprintf("environment %s: %v; trying %s", p.role.Name, err, p.choices[1].Runtime))
	}
}

// inspect settles the workdir, and refuses a machine that is too small or cannot hold the fence.
func (r *Run) inspect(ctx context.Context, far *remote.Outpost, env *environment.Environment, role flow.EnvRole, c *choice) error {
	reached, err := env.Reach(ctx)
	if err != nil {
		return err
	}
	if len(reached.Withheld) > 0 && env.Site != nil {
		env.Site.Tell(machine.Notice{Text: scope.Notice(reached.Withheld), Gap: true})
	}
	leased := far.Leased()
	dir := cmp.Or(leased.Workdir, "/~")
	if rest, inHome := strings.CutPrefix(dir+"/", "/~/"); inHome {
		dir = path.Join(settings.Environ(reached.Vars)["HOME"], rest)
	}
	if dir, err = reached.Resolve(ctx, dir); err != nil {
		return fmt.Errorf("%s has no folder %s that you can enter; make it, or name another", leased.Name, cmp.Or(leased.Workdir, "~"))
	}
	if env.Dir, env.Root, reached.Dir, reached.Root = dir, dir, dir, dir; !role.Pool {
		c.env.Workdir = dir
	}
	if !leased.Contained { // whose engine has seen to it
		if err := checkNeeds(ctx, role, reached); err != nil {
			return err
		}
	}
	if role.Pool {
		role.Grant.Local = role.Grant.User.Outside() // the home stands in for an instance
	}
	_, err = reached.Under(role.Grant).Exec(ctx, environment.Command{Argv: environment.Script(":")})
	return err
}
