package envs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/launch"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/grant"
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
	"hmz.local/sdk/plugin/failure"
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
		delivered: map[string]bool{}, kept: map[string]string{}, keepers: map[string]int{},
	}
	t.plan.Environments = t
	t.Fencer = t.newFencer("")
	if p.Flow.Restarts() {
		t.Fencer = sharingFencer{t.Fencer, t}
	}
	if t.Local.Fences, err = layout.Open(); err != nil {
		return t, err
	}
	if !p.Request.NoFence && fence.Probe().Namespaces {
		t.Local.Fences.Keeper.Warm()
	}
	for role, dir := range p.Workdirs() {
		t.entries[effect.Env(role)] = entry{Environment: t.environment(t.Local, dir, t.Fencer)}
	}
	if err := t.holdBranch(ctx); err != nil {
		return t, err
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

func (t *Table) environment(on machine.Machine, dir string, fencer environment.Fencer) *environment.Environment {
	env := t.plan.Environment(on, dir)
	if !t.plan.Request.NoFence {
		env.Fencer = fencer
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
	env := t.environment(lease, "", t.newFencer("on "+role.choice.Runtime.String()+": "))
	env.Named = role.choice.Vars.Environ()
	env.Hushed = t.plan.Vars.Hushed
	err := inspect(ctx, lease, env, role)
	if err == nil {
		err = t.placeAgents(ctx, role, env)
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
	if len(reached.Withheld) > 0 && env.Fencer != nil {
		env.Fencer.Tell(machine.Notice{Text: scope.Notice(reached.Withheld), Gap: true})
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

// A fencer is the run's [environment.Fencer] on this machine, or on those of one runtime.
type fencer struct {
	plan   *plan.Plan
	stream *stream.Stream
	undone *undoneList
	prefix string   // names another machine before what is said of it
	told   sync.Map // the texts that have been emitted
}

func (t *Table) newFencer(prefix string) *fencer {
	return &fencer{plan: t.plan, stream: t.stream, undone: t.undone, prefix: prefix}
}

func (s *fencer) Complete(request layout.Request) (layout.Request, error) {
	return s.plan.CompleteFence(request)
}

func (s *fencer) Tell(notice machine.Notice) {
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

// A runtime's affinity lists the machines on which a CLI may run. These two entries name no runtime.
const (
	onTarget = "self"  // the environment's machine
	onHost   = "local" // this machine
)

// placeAgents chooses, before any agent starts, where each agent role's CLI runs when it works in env.
func (t *Table) placeAgents(ctx context.Context, role *remoteRole, env *environment.Environment) error {
	runtime := role.choice.Runtime
	for _, lineup := range t.plan.Agents {
		affinity := runtime.Affinity
		if len(affinity) == 0 {
			affinity = []string{onTarget, onHost}
			if lineup.PrefersAnchor(ctx, env.Machine) {
				slices.Reverse(affinity)
			}
		}
		var faults error
		for _, name := range affinity {
			near, err := t.harness(ctx, name)
			if err == nil {
				err = lineup.CheckPlace(ctx, near, env)
			}
			if err == nil {
				role.placements[lineup.Role] = launch.Placement{Near: near, Harness: strings.Replace(name, "native", onTarget, 1)}
				faults = nil
				break
			}
			faults = errors.Join(faults, fmt.Errorf("%s: %w", name, err))
		}
		// With no affinity the agent may never work there. If it does, its first turn says what is missing.
		if faults != nil && len(runtime.Affinity) > 0 {
			return failure.New(failure.Unsupported, "no entry of the affinity of %s will do for role %s; add one that does\n%v", runtime, lineup.Role, faults)
		}
	}
	return nil
}

// harness returns the machine that an entry of an affinity names, or nil for the environment's own.
func (t *Table) harness(ctx context.Context, entry string) (machine.Machine, error) {
	if entry == onHost {
		return t.Local, nil
	}
	backend, name, isRuntime := strings.Cut(entry, ":")
	if !isRuntime {
		return nil, nil //nolint:nilnil // the CLI runs beside its work
	}
	runtime, err := t.plan.Settings.Runtime(backend, name)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	lease := t.harnesses[entry]
	if lease == nil {
		lease = t.addLease(&remoteRole{EnvRole: decl.EnvRole{Name: "harness-" + name}, choice: plan.Choice{Runtime: runtime}}, "")
		t.harnesses[entry] = lease
	}
	t.mu.Unlock()
	_, err = lease.Facts(ctx)
	return lease, err
}

// Placement says where the CLI of a new session runs, if an agent role works in the named environment under a grant.
func (t *Table) Placement(role string, name effect.Env, g grant.Grant) launch.Placement {
	var placement launch.Placement
	if e := t.entry(name); e.role != nil {
		placement = e.role.placements[role]
		placement.Harness = cmp.Or(placement.Harness, onTarget)
		placement.Target = e.role.choice.Runtime.String()
		placement.Transient = e.Derived || e.lease.Leased().Holding != ""
	}
	for _, s := range t.plan.Role(role).Sidecars {
		if t.entry(effect.Env(s.Env)).Environment == nil {
			continue // its environment is optional, and was not filled
		}
		inSidecar := t.declared(s.Env).Grant
		if g.Local != grant.All && inSidecar.Local != grant.None { // or a reviewer could write through the sidecar
			inSidecar = ReadOnly(inSidecar)
			inSidecar.Local = g.Local
		}
		placement.Sidecars = append(placement.Sidecars, remoteshell.Sidecar{
			Name: s.Env, Programs: s.Programs, Vars: s.Vars, Timeout: time.Duration(s.Seconds * float64(time.Second)),
			Reach: func(ctx context.Context) (*environment.Environment, error) {
				return t.sidecar(ctx, effect.Env(s.Env), inSidecar)
			},
		})
	}
	return placement
}

// sidecar is like Get, but keeps only the variables of the environment's machine and runtime.
func (t *Table) sidecar(ctx context.Context, name effect.Env, g grant.Grant) (*environment.Environment, error) {
	env, err := t.Get(ctx, name, g)
	if err != nil {
		return nil, err
	}
	if !env.Machine.IsLocal() {
		shared := slices.Collect(maps.Keys(t.plan.Vars.Scopes.Environment))
		env.Vars = environment.Without(env.Vars, slices.DeleteFunc(shared, func(name string) bool { return name == "PATH" }))
		return env, nil
	}
	env.Vars = slices.DeleteFunc(slices.Clone(env.Vars), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"PATH", "HOME", "USER", "LANG", "TZ"}, name)
	})
	return env, nil
}

// ReadOnly returns a grant that can read all that g can, and write nothing.
func ReadOnly(g grant.Grant) grant.Grant {
	for _, level := range []*grant.Level{&g.Local, &g.User, &g.System} {
		if *level == grant.All {
			*level = grant.Read
		}
	}
	g.Read = slices.Concat(g.Read, g.Write)
	g.Write = nil
	return g
}
