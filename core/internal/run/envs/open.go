package envs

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
	"time"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/config/scope"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/backend"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/remote"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/plan"
)

// A remoteRole is an environment role on other machines, with the runtime that serves it.
type remoteRole struct {
	decl.EnvRole
	choice     plan.Choice
	placements map[string]launch.Placement // where each agent role's CLI runs when it works here
}

// Open brings up the machines of all the plan's environments at once, and checks them.
// After an error, call [Table.Release].
func Open(ctx context.Context, p *plan.Plan, events *stream.Stream) (t *Table, err error) {
	t = &Table{
		Local: new(machine.Local), life: ctx, plan: new(*p), stream: events, undone: new(undoneList),
		entries: map[effect.Env]entry{}, folders: map[location]*folder{}, harnesses: map[string]*remote.Machine{},
	}
	t.Site = t.newSite("")
	if t.Local.Site, err = layout.Open(); err != nil {
		return t, err
	}
	if !p.Request.NoFence && fence.Probe().Namespaces {
		t.Local.Site.Keeper.Warm()
	}
	for role, dir := range p.Workdirs() {
		t.entries[effect.Env(role)] = entry{Environment: t.environment(t.Local, dir, t.Site)}
	}
	var opening sync.WaitGroup
	reached := slices.Clone(p.Envs)
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	for i, env := range p.Envs {
		if choices := p.Runtimes[env.Role]; choices != nil {
			opening.Go(func() {
				var err error
				if reached[i], err = t.openRemote(waiting, t.declared(env.Role), choices); err != nil {
					giveUp(err)
				}
			})
		}
	}
	opening.Wait()
	t.plan.Envs = reached // in the table's own copy
	return t, context.Cause(waiting)
}

func (t *Table) declared(name string) decl.EnvRole {
	return t.plan.Flow.Envs[slices.Index(t.plan.Flow.EnvNames(), name)]
}

func (t *Table) environment(on machine.Machine, dir string, site environment.Site) *environment.Environment {
	env := t.plan.Environment(on, dir)
	if !t.plan.Request.NoFence {
		env.Site = site
	}
	return env
}

// leasePlan says which machine to get: the role's own if instance is "", or else one for that instance.
func (t *Table) leasePlan(role *remoteRole, instance string) remote.Plan {
	key := fmt.Sprintf("%s-%.4x", t.plan.Lineage, sha256.Sum256([]byte(role.Name+" "+instance)))
	want := backend.Want{
		Role: role.Name, CPUs: role.Needs.CPUs, GPUs: role.Needs.GPUs, Memory: role.Needs.Memory, Image: role.Needs.Image,
		Queue: instance != "" || role.Pool, Waiting: t.stream.LogWait,
		Tell: func(text string) { t.stream.Note("environment " + role.Name + ": " + text) },
	}
	if instance == "" {
		want.Workdir = role.choice.Env.Workdir
	}
	return remote.Plan{
		User: t.plan.Settings, Runtime: role.choice.Runtime, Want: want, Key: key,
		Backup: filepath.Join(t.plan.Store, "mirrors", key), Proven: instance != "",
	}
}

// addLease adds a machine beside those of the roles. It is acquired at its first use. t.mu is held.
func (t *Table) addLease(role *remoteRole, instance string) *remote.Machine {
	wanted := t.leasePlan(role, instance)
	for name := range t.plan.Runtimes {
		if opened := t.entries[effect.Env(name)].lease; opened != nil {
			wanted.Want.Beside = append(wanted.Want.Beside, opened.Leased().Holding)
		}
	}
	lease := remote.New(t.life, wanted)
	t.leases = append(t.leases, lease)
	return lease
}

// openRemote takes the first of a role's choices that will do, and returns it with its folder resolved.
func (t *Table) openRemote(ctx context.Context, declared decl.EnvRole, choices []plan.Choice) (spec.Env, error) {
	for ; ; choices = choices[1:] {
		role := &remoteRole{EnvRole: declared, choice: choices[0], placements: map[string]launch.Placement{}}
		err := t.tryRemote(ctx, role)
		switch {
		case err == nil:
			return role.choice.Env, nil
		case len(choices) == 1 || ctx.Err() != nil:
			return role.choice.Env, fmt.Errorf("environment %s: %w", role.Name, err)
		}
		t.stream.Note(fmt.Sprintf("environment %s: %v; trying %s", role.Name, err, choices[1].Runtime))
	}
}

func (t *Table) tryRemote(ctx context.Context, role *remoteRole) error {
	lease := remote.New(t.life, t.leasePlan(role, ""))
	env := t.environment(lease, "", t.newSite("on "+role.choice.Runtime.String()+": "))
	env.Named = role.choice.Vars.Environ()
	env.Hushed = t.plan.Vars.Hushed
	err := inspect(ctx, lease, env, role)
	if err == nil {
		err = t.placeAgents(ctx, role, lease, env)
	}
	if err != nil || role.Pool { // a pool's machine was only a trial, and each instance gets its own
		err = errors.Join(err, lease.Release(ctx))
	}
	if err != nil {
		return err
	}
	t.stream.Note("environment " + strings.Replace(role.choice.Env.String(), "=", " is ", 1))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries[effect.Env(role.Name)] = entry{Environment: env, role: role, lease: lease}
	t.leases = append(t.leases, lease)
	return nil
}

// inspect resolves the folder of env and of role, and refuses a machine that is too small or cannot hold the fence.
func inspect(ctx context.Context, lease *remote.Machine, env *environment.Environment, role *remoteRole) error {
	reached, err := env.Reach(ctx)
	if err != nil {
		return err
	}
	if len(reached.Withheld) > 0 && env.Site != nil {
		env.Site.Tell(machine.Notice{Text: scope.Notice(reached.Withheld), Gap: true})
	}
	leased := lease.Leased()
	dir := cmp.Or(leased.Workdir, "/~")
	if rest, inHome := strings.CutPrefix(dir+"/", "/~/"); inHome {
		dir = path.Join(settings.Environ(reached.Vars)["HOME"], rest)
	}
	if dir, err = reached.Resolve(ctx, dir); err != nil {
		return fmt.Errorf("%s has no folder %s that you can enter; make it, or name another", leased.Name, cmp.Or(leased.Workdir, "~"))
	}
	env.Dir, env.Root = dir, dir
	reached.Dir, reached.Root = dir, dir
	trial := role.Grant
	if role.Pool {
		trial.Local = trial.User.Outside() // the home stands in for an instance
	} else {
		role.choice.Env.Workdir = dir
	}
	if !leased.Contained { // a container's engine has checked the size already
		if err := plan.CheckNeeds(ctx, role.EnvRole, reached); err != nil {
			return err
		}
	}
	_, err = reached.Under(trial).Exec(ctx, environment.Command{Argv: environment.Script(":")})
	return err
}

// A site is the run's [environment.Site] on this machine, or on those of one runtime.
type site struct {
	plan   *plan.Plan
	stream *stream.Stream
	undone *undoneList
	prefix string   // names another machine before what is said of it
	told   sync.Map // the texts that have been emitted
}

func (t *Table) newSite(prefix string) *site {
	return &site{plan: t.plan, stream: t.stream, undone: t.undone, prefix: prefix}
}

func (s *site) Complete(request layout.Request) (layout.Request, error) {
	return s.plan.CompleteFence(request)
}

func (s *site) Tell(notice machine.Notice) {
	if notice.Undone != nil {
		s.undone.add(s.prefix + notice.Undone.Brief())
	}
	e := event.Event{At: time.Now(), Kind: event.Notice, Text: notice.Text}
	if notice.Gap {
		e.Kind = event.Note
		e.Text = s.prefix + e.Text
	}
	if _, told := s.told.LoadOrStore(e.Text, true); !told {
		s.stream.Emit(e)
	}
}

// An undoneList gathers the changes that the fences' sweeps have undone, to repeat them at the run's
// end. A notice in the middle of a long log is easily missed, and a change may have been the user's.
type undoneList struct {
	mu    sync.Mutex
	lines []string
}

func (l *undoneList) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
}

func (l *undoneList) tell(note func(string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) > 0 {
		const lead = "these hooks and settings changed while an agent or a command could write them; if a change was yours, move it back:"
		note(lead + "\n  " + strings.Join(l.lines, "\n  "))
	}
}
