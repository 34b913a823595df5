package remoteshell

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/mirror"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// CheckMirrorPath refuses a workdir at whose path this machine cannot show a mirror.
func CheckMirrorPath(workdir string) error {
	if !filepath.IsAbs(workdir) {
		return nil // a pool of machines has no workdir yet
	}
	if fence.Probe().Namespaces {
		_, err := fence.Policy{}.With(fence.Graft{At: workdir})
		return err
	}
	existing := workdir
	for _, err := os.Lstat(existing); os.IsNotExist(err); _, err = os.Lstat(existing) {
		existing = filepath.Dir(existing)
	}
	project, _ := os.Getwd() // "" if it is unknown
	if unix.Access(existing, unix.W_OK) != nil || project != "" && fence.Within(fence.Resolved(project), fence.Resolved(workdir)) {
		return failure.New(failure.Unsupported, "without user namespaces the mirror must be at %s, which is in use here or not yours to make; see `hmz doctor`", workdir)
	}
	return nil
}

// Check refuses a CLI whose shell cannot be redirected on a machine.
func Check(ctx context.Context, near machine.Machine, shell plugin.Shell) error {
	facts, err := near.Facts(ctx)
	switch {
	case shell == plugin.Shell{}:
		return failure.New(failure.Unsupported, "its adapter does not say how to redirect its shell")
	case err == nil && shell.Login && !facts.Grafts:
		return failure.New(failure.Unsupported, "its shell can be redirected only with user namespaces; see `hmz doctor`")
	}
	return err
}

// Workdir returns the folder that an anchored CLI on the machine near finds itself in. That is
// the folder that the target's commands see, if near can show a mirror at any path.
func Workdir(ctx context.Context, near machine.Machine, target *environment.Environment) (string, error) {
	facts, err := near.Facts(ctx)
	if !facts.Grafts {
		return target.Dir, err // the mirror must really lie there, so it cannot take the path of a copy's original
	}
	return target.Shown(), err
}

// Mirrors are the mirrors of one run. All the CLIs of one machine that work in one
// folder share a mirror. The zero Mirrors is ready for use.
type Mirrors struct {
	// Dir, unless "", is the folder for the run's only mirror. Force takes it even if it has other files.
	Dir   string
	Force bool

	all sync.Map // mirrorKey → *sharedMirror
}

type mirrorKey struct {
	near, far machine.Machine
	name      string
}

// sync brings a CLI's mirror up to date, and returns its folder.
func (m *Mirrors) sync(ctx context.Context, c *Config, full bool) (dir string, notices []string, err error) {
	name := c.Name + c.Target.Dir
	if c.Target.Grant.Local == grant.None {
		name += " (hidden)" // in a shared mirror, all that this role cannot see would count as deleted
	}
	fresh := &sharedMirror{lock: semaphore.NewWeighted(1), name: name, dir: m.Dir, grant: c.Target.Grant, transient: c.Transient}
	entry, _ := m.all.LoadOrStore(mirrorKey{c.Near, c.Target.Machine, name}, fresh)
	s := entry.(*sharedMirror)
	if s.lock.Acquire(ctx, 1) != nil {
		return "", nil, context.Cause(ctx)
	}
	defer s.lock.Release(1)
	notices, err = s.sync(ctx, c, full)
	return s.dir, notices, err
}

// Close closes every mirror. No server may be in use.
func (m *Mirrors) Close() {
	for _, entry := range m.all.Range {
		if s := entry.(*sharedMirror); s.Mirror != nil {
			s.Close(s.transient)
		}
	}
}

type sharedMirror struct {
	lock           *semaphore.Weighted // guards the rest, so that no mirror closes during another CLI's sync
	*mirror.Mirror                     // nil while it is not open
	name, dir      string
	grant          grant.Grant // of its end on the target, which may do whatever any of its CLIs may do with files
	transient      bool
}

// sync first opens the mirror anew if one of its ends has gone, or if this CLI needs a wider grant.
func (s *sharedMirror) sync(ctx context.Context, c *Config, full bool) (notices []string, err error) {
	carry := func(full bool) error {
		more, err := s.Sync(ctx, full)
		notices = append(notices, more...)
		return err
	}
	wider, grew := widened(s.grant, c.Target.Grant)
	if isOpen := s.Mirror != nil && !s.Broken(); !isOpen || grew {
		if isOpen {
			_ = carry(false) // otherwise another CLI's removals would be undone; a fault shows again below
		}
		s.grant = wider
		if err := s.open(ctx, c); err != nil {
			return notices, err
		}
	}
	if err := carry(full); err != nil || !full {
		return notices, err
	}
	if !s.Sweep() { // the fence of the target's end is no longer whole, so that end needs a new one
		return notices, s.open(ctx, c)
	}
	err = carry(false) // what the sweep set aside must leave the mirror too, or the CLI's own fence would set it aside again
	return notices, err
}

func (s *sharedMirror) open(ctx context.Context, c *Config) error {
	if s.Mirror != nil {
		s.Close(false)
		s.Mirror = nil
	}
	facts, err := c.Near.Facts(ctx)
	if err != nil {
		return err
	}
	usual := "" // on this machine, package mirror chooses
	if !facts.Grafts {
		usual = c.Target.Dir // the only way left for the CLI to see the mirror at that path
	} else if !c.Near.IsLocal() {
		usual = path.Join(settings.Environ(facts.Env)["HOME"], ".cache/humanize-mirrors", fmt.Sprintf("%.8x", sha256.Sum256([]byte(s.name))))
	}
	target := *c.Target
	target.Grant = s.grant
	s.Mirror, err = mirror.Open(ctx, mirror.Config{
		Target: s.name, Dir: cmp.Or(s.dir, usual), Force: c.Mirrors.Force,
		Near: func(ctx context.Context, args []string) (machine.Process, error) {
			return startSelf(ctx, c.Near, machine.Command{Dir: "/", Env: facts.Env}, args)
		},
		Far: func(ctx context.Context, args []string) (machine.Process, error) {
			command := machine.Command{Dir: target.Dir, Env: target.Vars}
			if err := confine(&target, &command, ""); err != nil {
				return nil, err
			}
			return startSelf(ctx, target.Machine, command, args)
		},
	})
	if err == nil {
		s.dir = s.Dir()
	}
	return err
}

// startSelf starts a machine's hmz with args.
func startSelf(ctx context.Context, on machine.Machine, command machine.Command, args []string) (machine.Process, error) {
	self, err := machine.Self(ctx, on)
	if err != nil {
		return nil, err
	}
	command.Argv = append([]string{self}, args...)
	return on.Start(ctx, command)
}

// widened returns g with what other may do in the workdir, and whether that is more.
func widened(g, other grant.Grant) (_ grant.Grant, grew bool) {
	if g.Local == grant.All {
		return g, false
	}
	if other.Local == grant.All {
		return other, true
	}
	add := func(list, names []string) []string {
		for _, name := range names {
			if !slices.Contains(list, name) {
				list = append(slices.Clip(list), name)
				grew = true
			}
		}
		return list
	}
	g.Read = add(g.Read, other.Read)
	g.Write = add(g.Write, other.Write)
	return g, grew
}
