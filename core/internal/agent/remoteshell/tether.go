// Package remoteshell lets a CLI on one machine run commands on others: all of them if
// it is anchored, and named programs if it has sidecars. docs/anchored.md has the whole.
//
// To start a program anchored, [Start] it, pass its fenced command through
// [Server.Wrap] and start that on Config.Near. Call [Server.Settle] before the
// program works and after, then [Server.Close] and [Mirrors.Close].
package remoteshell

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
)

// A Config says what to tie together.
type Config struct {
	// Target is where the work is, under the agent's grant. It must have been reached.
	Target *environment.Environment
	// Name is that of the target's machine, the same in every run. Transient has the mirror go with this one.
	Name      string
	Transient bool
	// Near is the CLI's machine, and Files a folder from its PrivateDir that the CLI can read.
	Near  machine.Machine
	Files string
	// Mirrors is nil unless the CLI is anchored. Shell then says how its shell is redirected.
	Mirrors  *Mirrors
	Shell    plugin.Shell
	Sidecars []Sidecar

	// Private names the CLI's variables that stay with it, and Secrets the values that do.
	Private, Secrets []string
	// Serve offers a handler on this machine's loopback, as the gateway's Serve does.
	Serve func(http.Handler) (plugin.Endpoint, func())

	Tell func(text string)
	// Wait is called as files begin to cross, and what it returns when they have.
	Wait func() (over func())
	// Lost is told that a command met a lost link.
	Lost func(error)
}

// A Server serves one CLI's calls. It is safe for concurrent use.
type Server struct {
	Config
	endpoint  plugin.Endpoint
	stop      func()
	near, far outfit // far is where commands run, and zero unless the CLI is anchored
	mirrorDir string
	workdir   string // at which an anchored CLI sees the mirror

	mu      sync.Mutex
	running map[machine.Process]bool
	cliVars []string // as it was started
}

// Start opens the mirror, if there is to be one, and writes the shims.
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	t := &Server{Config: config, running: map[machine.Process]bool{}}
	t.endpoint, t.stop = t.Serve(http.HandlerFunc(t.serve))
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	if t.Mirrors == nil {
		t.near, err = t.equip(ctx, t.Near, t.Files, t.routed())
		return t, err
	}
	if t.workdir, err = Workdir(ctx, t.Near, t.Target); err != nil {
		return nil, err
	}
	if t.near, err = t.equip(ctx, t.Near, t.Files, []string{shellShim, scriptShim}); err != nil {
		return nil, err
	}
	if err = t.redirectLogin(ctx); err != nil {
		return nil, err
	}
	folder, err := t.Target.Machine.PrivateDir(ctx)
	if err != nil {
		return nil, err
	}
	if t.far, err = t.equip(ctx, t.Target.Machine, folder, t.routed()); err != nil {
		return nil, err
	}
	if err = t.Flush(ctx); err != nil { // the fence guards what it finds there
		return nil, err
	}
	return t, nil
}

// Wrap turns a command that is laid out for the target's workdir into one for Near.
// added names further variables that stay with it.
func (t *Server) Wrap(command *machine.Command, added []string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	t.Private, t.cliVars = slices.Concat(t.Private, added), slices.Clone(command.Env)
	t.mu.Unlock()
	if t.Mirrors == nil {
		t.near.lead(command, true)
		return
	}
	t.near.lead(command, false)
	command.Dir, command.Env = t.mirrorDir, append(command.Env, t.shellVariables(command.Env)...)
	if command.Grafts = t.near.grafts; t.mirrorDir != t.workdir {
		command.Grafts = append(slices.Clone(command.Grafts), fence.Graft{From: t.mirrorDir, At: t.workdir})
	}
	if request := command.Layout; request != nil {
		request.Workdir, request.Trees, request.Derived = t.mirrorDir, append(slices.Clone(request.Trees), t.mirrorDir), ""
		request.Copy = "" // that lies on the target
	}
}

// Settle makes the mirror and the target equal, by a look at every file.
func (t *Server) Settle(ctx context.Context) error { return t.sync(ctx, true) }

// Flush does so by the changes that each side has been told of.
func (t *Server) Flush(ctx context.Context) error { return t.sync(ctx, false) }

func (t *Server) sync(ctx context.Context, full bool) error {
	if t == nil || t.Mirrors == nil {
		return nil
	}
	_, err := t.cross(ctx, full)
	return err
}

func (t *Server) cross(ctx context.Context, full bool) (notices []string, err error) {
	if t.Mirrors == nil {
		return nil, nil
	}
	defer t.Wait()()
	s, err := t.Mirrors.take(ctx, t)
	if err != nil {
		return nil, err
	}
	if notices, err = s.sync(ctx, t, full); t.mirrorDir == "" { // only within Start
		t.mirrorDir = s.dir
	}
	s.turn.Release(1)
	for _, notice := range notices {
		t.Tell(notice)
	}
	return notices, err
}

// Mirror returns the mirror's path on Near, or "".
func (t *Server) Mirror() string { return t.mirrorDir }

// CPUTime is what the running commands have used.
func (t *Server) CPUTime() (total time.Duration) {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	running := slices.Collect(maps.Keys(t.running))
	t.mu.Unlock()
	for _, process := range running {
		total += process.CPUTime()
	}
	return total
}

// Close ends the running commands. The mirror stays.
func (t *Server) Close() {
	t.stop()
	if t.far.folder != "" && t.far.drops == dropsOf(t.Target.Machine) {
		_ = machine.RemoveAll(t.Target.Machine, t.far.folder) // or it goes with the link
	}
}

// Stale reports whether a link has been lost since the tying.
func (t *Server) Stale() bool {
	return t != nil && t.Mirrors != nil && t.far.drops != dropsOf(t.Target.Machine)
}

func dropsOf(on machine.Machine) int {
	if far, isFar := on.(machine.Remote); isFar {
		return far.Drops()
	}
	return 0
}

// confine fences a command as the agent's own would be, with a folder of the tether's to write.
func confine(env *environment.Environment, command *machine.Command, folder string) error {
	request := env.Request()
	if request.CLI = new(layout.CLI); folder != "" {
		request.CLI.State = []string{folder}
	}
	return env.Confine(command, request)
}
