package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/tree"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/explain"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/core/internal/machine/fence/proxy"
	"hmz.local/core/internal/machine/supervisor"
	"hmz.local/sdk/plugin/failure"
	"hmz.local/sdk/plugin/host/client"
)

// Local is this machine.
type Local struct {
	// Held, if set, stays open in every supervisor, so that a lock on it lasts
	// until the last process of the run is gone.
	Held *os.File
	// Fences holds what the run's fences share. PrivateDir needs it, and so does a command with a Layout.
	Fences *layout.Fences
}

// Start implements [Machine].
func (l Local) Start(ctx context.Context, command Command) (Process, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if l.Fences != nil && command.Layout == nil {
		l.Fences.Sweeper.SweepIn(command.Dir)
		for _, dir := range command.Removes {
			l.vacate(dir)
		}
	}
	guard := new(guard)
	defer command.closeViews()
	start := l.start
	if suitsHelper(&command) {
		start = l.startInHelper
	}
	started, err := start(ctx, &command, guard)
	if err != nil {
		guard.end()
	}
	refused, isRefused := errors.AsType[refusedError](err)
	switch {
	case isRefused:
		return nil, refused.error
	case errors.Is(err, syscall.E2BIG):
		return nil, failure.New(failure.Limit, "the arguments and variables of %s are too long for this system; pass the text in a file", command.Argv[0])
	case errors.Is(err, os.ErrNotExist):
		return nil, failure.New(failure.NotFound, "cannot start %s: the folder %s is gone", command.Argv[0], command.Dir)
	case err != nil:
		return nil, fmt.Errorf("cannot start %s: %w", command.Argv[0], err)
	}
	return started, nil
}

// Purge deletes folders, also read-only ones. Idle helpers let go of them first.
func (l Local) Purge(ctx context.Context, dirs ...string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var errs []error
	for _, dir := range dirs {
		if l.Fences != nil {
			l.vacate(dir)
		}
		errs = append(errs, tree.Purge(dir))
	}
	return errors.Join(errs...)
}

// A refusedError says why a command cannot have its fence, or must not run. It needs no further words.
type refusedError struct{ error }

// start starts the command under a supervisor of its own.
func (l Local) start(ctx context.Context, command *Command, guard *guard) (_ *localProcess, err error) {
	leave, err := awaitStart(ctx, command)
	if err != nil {
		return nil, refusedError{err}
	}
	defer leave()
	var input, output, lifeline pipe
	if err := openPipes(&input, &output, &lifeline); err != nil {
		return nil, err
	}
	defer func() {
		closeAll(input.read, output.write, lifeline.read)
		if err != nil {
			closeAll(input.write, output.read, lifeline.write)
		}
	}()
	var sweepLock *os.File
	if command.Layout != nil {
		sweepLock, err = l.Fences.Sweeper.Open(l.Held, command.tellUndone)
		if err != nil {
			return nil, fence.Failed(err)
		}
	}
	cmd, err := supervisor.Command(command.Argv, lifeline.read, l.Held, sweepLock)
	if err != nil {
		return nil, err
	}
	cmd.Dir = command.Dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input.read, output.write, command.Stderr
	cmd.WaitDelay = time.Second
	release := func() {}
	if !command.isFenced() {
		if err := command.planned(); err != nil {
			return nil, err
		}
		cmd.Env = command.environ()
		err = cmd.Start()
	} else {
		release, err = startFenced(cmd, command, func() error {
			if err := l.prepareFence(command, guard); err != nil {
				return refusedError{err}
			}
			leave() // Planned may wait for another start
			return command.planned()
		})
	}
	if err != nil {
		return nil, err
	}
	p := &localProcess{pid: cmd.Process.Pid, input: input.write, output: output.read, lifeline: lifeline.write, done: make(chan struct{}), guard: guard}
	go func() {
		_ = cmd.Wait() // the wait status, below, has the outcome
		if command.Annex != nil {
			command.Annex.end()
		}
		release()
		p.finish(supervisor.Status(cmd.ProcessState.Sys().(syscall.WaitStatus)))
	}()
	return p, nil
}

func (c *Command) planned() error {
	if c.Planned == nil {
		return nil
	}
	if err := c.Planned(); err != nil {
		return refusedError{err}
	}
	return nil
}

// environ returns the command's variables, with PWD as it is seen inside the fence.
func (c *Command) environ() []string {
	return append(slices.Clip(c.Env), "PWD="+cmp.Or(c.Fence, new(fence.Policy)).Moved(c.Dir))
}

func (c *Command) closeViews() {
	for _, view := range c.views {
		syscall.Close(view.FD)
	}
}

type pipe struct{ read, write *os.File }

// openPipes opens all of the pipes, or none.
func openPipes(pipes ...*pipe) (err error) {
	for i, p := range pipes {
		if p.read, p.write, err = os.Pipe(); err != nil {
			for _, opened := range pipes[:i] {
				closeAll(opened.read, opened.write)
			}
			return err
		}
	}
	return nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// IsLocal implements [Machine].
func (Local) IsLocal() bool { return true }

// Drops implements [Machine].
func (Local) Drops() int { return 0 }

// Facts implements [Machine].
func (Local) Facts(context.Context) (Facts, error) {
	home, err := paths.Home()
	if err != nil {
		return Facts{}, err
	}
	self, _ := os.Executable() // if this fails, so does whatever tries to start hmz
	return Facts{
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
		Root:     os.Geteuid() == 0,
		Self:     self,
		Grafts:   fence.Probe().Namespaces,
		Env:      os.Environ(),
		Store:    fence.Resolved(filepath.Join(home, "envs")),
	}, nil
}

// Find implements [Machine]. It skips the relative folders of pathList.
func (Local) Find(_ context.Context, program, pathList string) (path, resolved string, err error) {
	dirs := filepath.SplitList(pathList)
	if strings.HasPrefix(program, "/") {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && filepath.IsAbs(dir) {
			resolved, err := filepath.EvalSymlinks(path)
			return path, resolved, err
		}
	}
	return "", "", nil
}

// Forward implements [Machine].
func (Local) Forward(_ context.Context, address string) (string, error) { return address, nil }

// Send implements [Machine]. The program is here already.
func (Local) Send(_ context.Context, path, _ string) (string, error) { return path, nil }

// prepareFence gives the command all that its fence is built from.
func (l Local) prepareFence(command *Command, guard *guard) error {
	if command.Layout == nil {
		return graft(command)
	}
	if _, err := l.planFence(command, guard); err != nil {
		return err
	}
	return graft(command)
}

// planFence turns the command's Layout into a policy, adapts its variables to that, and begins its guard.
func (l Local) planFence(command *Command, guard *guard) (*layout.Plan, error) {
	request := *command.Layout
	request.Env = command.Env
	if request.Git == nil { // or the plan would take what a runner has planted for the user's
		l.Fences.Sweeper.SweepLastingIn(request.Workdir)
	}
	plan, err := l.Fences.Prepare(request, command.Files)
	if err != nil {
		return nil, err
	}
	gaps, err := fence.Probe().Gaps(plan.Policy)
	for _, gap := range gaps {
		command.Tell(Notice{Text: gap, Gap: true})
	}
	if command.Annex != nil {
		command.Annex.fences, command.Annex.tell, command.Annex.entered = l.Fences, l.afterUndoing(command), map[string]annexed{}
	}
	command.Fence = &plan.Policy
	command.views = append(command.views, plan.Views...) // before any return, so that Start closes them
	if err != nil {
		return nil, err
	}
	if !plan.Policy.Online {
		command.Env = proxy.WithoutProxies(command.Env)
	}
	if command.Env, err = l.Fences.Relays.Replace(command.Env); err != nil {
		return nil, err
	}
	return plan, guard.begin(l, plan, command)
}

// exit returns the proxy through which the command reaches its allowed hosts when its fence is offline.
func (c *Command) exit() proxy.Exit {
	exit := proxy.Exit{Hosts: c.Fence.Hosts, Network: proxy.OwnNetwork(), Blocked: c.Blocked}
	if tell := c.Tell; tell != nil {
		exit.Failed = func(text string) { tell(Notice{Text: text}) }
	}
	return exit
}

// graft adds the command's grafts to its fence. A command without a fence gets one that allows everything.
func graft(command *Command) (err error) {
	for _, g := range command.Grafts {
		policy := fence.Policy{Rules: []fence.Rule{{Path: "/", Access: fence.Write}}, Online: true}
		if command.Fence != nil {
			policy = *command.Fence
		}
		if policy, err = policy.With(g); err != nil {
			return err
		}
		command.Fence = &policy
	}
	return nil
}

// PrivateDir implements [Machine].
func (l Local) PrivateDir(context.Context) (string, error) { return l.Fences.Files() }

// ReadLog implements [Machine].
func (Local) ReadLog(_ context.Context, query LogQuery) ([]byte, error) {
	files := client.Files{Home: query.Home, Sessions: query.Sessions}
	files.Own(query.ID)
	return files.ReadLog(query.Pattern, query.Offset)
}

// FillCopy implements [Machine].
func (l Local) FillCopy(ctx context.Context, order copies.Order) (copies.Result, error) {
	if l.Fences == nil {
		return copies.Fill(ctx, order, nil)
	}
	return copies.Fill(ctx, order, &l.Fences.Keeper)
}

// ChangeCopy implements [Machine].
func (Local) ChangeCopy(ctx context.Context, side string, change copies.Change) (bool, error) {
	return change.Apply(ctx, side)
}

// layeredCopy returns the record of the copy that contains path, or nil unless that copy has layered folders.
func (l Local) layeredCopy(path string) (*copies.Record, error) {
	home, err := paths.Home()
	if l.Fences == nil || err != nil {
		return nil, nil //nolint:nilerr,nilnil // layers need both a home and the run's fences
	}
	record, err := copies.Find(fence.Resolved(filepath.Join(home, "envs")), path)
	if record == nil || len(record.Layered) == 0 {
		return nil, err
	}
	_, err = os.Lstat(record.Root)
	return record, err
}

// An ExplainQuery asks which of the errors in a failed command's output its fence caused.
type ExplainQuery struct {
	// Layout, Files and Grafts are those of the failed [Command].
	Layout layout.Request
	Files  string
	Grafts []fence.Graft

	Clues explain.Clues
}

// Explain implements [Machine]. It works the fence's policy out again, so that no policy has to be
// kept for the many commands that succeed.
func (l Local) Explain(_ context.Context, query ExplainQuery) ([]explain.Finding, error) {
	resolve := func(request layout.Request) (fence.Policy, error) {
		plan, err := l.Fences.Resolve(request, query.Files)
		if err != nil {
			return fence.Policy{}, err
		}
		command := Command{Fence: &plan.Policy, Grafts: query.Grafts}
		err = graft(&command)
		return *command.Fence, err
	}
	return explain.Judge(explain.Fence{Request: query.Layout, Resolve: resolve, Features: fence.Probe()}, query.Clues)
}
