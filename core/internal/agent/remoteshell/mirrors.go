package remoteshell

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/mirror"
)

// Mirrors are those of one run. All the CLIs of one machine that work in one
// folder share a mirror. The zero Mirrors is ready for use.
type Mirrors struct {
	// Dir, unless "", is where the one mirror is to be. Force takes it even if it has other files.
	Dir   string
	Force bool

	all sync.Map // mirrorKey → *shared
}

type mirrorKey struct {
	near, far machine.Machine
	target    string
}

type shared struct {
	turn *semaphore.Weighted // guards the rest, so that no mirror closes under another CLI's sync
	*mirror.Mirror
	dir       string
	grant     grant.Grant // of its far end: what any of its CLIs may do with files
	transient bool
}

// take returns t's mirror, which need not be open, for t alone until it releases the turn.
func (m *Mirrors) take(ctx context.Context, t *Server) (*shared, error) {
	key := mirrorKey{t.Near, t.Target.Machine, t.mirrorName()}
	entry, _ := m.all.LoadOrStore(key, &shared{turn: semaphore.NewWeighted(1), dir: m.Dir, grant: t.Target.Grant, transient: t.Transient})
	s := entry.(*shared)
	if s.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func (t *Server) mirrorName() string {
	if t.Target.Grant.Local == grant.None {
		return t.Name + t.Target.Dir + " (hidden)" // it would take all that it cannot see for deleted
	}
	return t.Name + t.Target.Dir
}

// sync opens the mirror anew if an end has gone, or if t may do what its far end may not.
func (s *shared) sync(ctx context.Context, t *Server, full bool) (notices []string, err error) {
	carry := func(full bool) error {
		more, err := s.Sync(ctx, full)
		notices = append(notices, more...)
		return err
	}
	wider, grew := widened(s.grant, t.Target.Grant)
	if isOpen := s.Mirror != nil && !s.Broken(); !isOpen || grew {
		if isOpen {
			_ = carry(false) // or another CLI's removals would be undone; a fault shows again below
		}
		s.grant = wider
		if err := s.open(ctx, t); err != nil {
			return notices, err
		}
	}
	if err := carry(full); err != nil || !full {
		return notices, err
	}
	if !s.Sweep() { // a guard has lapsed, and only a new fence has it again
		return notices, s.open(ctx, t)
	}
	err = carry(false) // what was set aside must leave the mirror, or the CLI's own fence would do it again
	return notices, err
}

func (s *shared) open(ctx context.Context, t *Server) error {
	if s.Mirror != nil {
		s.Close(false)
	}
	config, err := t.mirrorConfig(ctx, mirror.Config{Target: t.mirrorName(), Dir: s.dir, Force: t.Mirrors.Force}, s.grant)
	if s.Mirror = nil; err == nil {
		s.Mirror, err = mirror.Open(ctx, config)
	}
	if err == nil {
		s.dir = s.Dir()
	}
	return err
}

// widened returns g with what other may do in the workdir, and whether that is more.
func widened(g, other grant.Grant) (_ grant.Grant, grew bool) {
	if g.Local == grant.All {
		return g, false
	} else if other.Local == grant.All {
		return other, true
	}
	add := func(list *[]string, names []string) {
		for _, name := range names {
			if !slices.Contains(*list, name) {
				*list, grew = append(slices.Clip(*list), name), true
			}
		}
	}
	add(&g.Read, other.Read)
	add(&g.Write, other.Write)
	return g, grew
}

func (t *Server) mirrorConfig(ctx context.Context, config mirror.Config, g grant.Grant) (mirror.Config, error) {
	vars, usual := os.Environ(), ""
	if far, isFar := t.Near.(machine.Remote); isFar {
		facts, err := far.Facts(ctx)
		if err != nil {
			return config, err
		}
		vars = facts.Env
		usual = path.Join(settings.Environ(vars)["HOME"], ".cache/humanize-mirrors", fmt.Sprintf("%.8x", sha256.Sum256([]byte(config.Target))))
	}
	grafts, err := canGraft(ctx, t.Near)
	if !grafts {
		usual = t.Target.Dir // the only way left for the CLI to see it at that path
	}
	if config.Dir == "" {
		config.Dir = usual
	}
	start := func(ctx context.Context, on machine.Machine, command machine.Command, args []string) (machine.Process, error) {
		self, err := machine.Self(ctx, on)
		if err != nil {
			return nil, err
		}
		command.Argv = append([]string{self}, args...)
		return on.Start(ctx, command)
	}
	config.Near = func(ctx context.Context, args []string) (machine.Process, error) {
		return start(ctx, t.Near, machine.Command{Dir: "/", Env: vars}, args)
	}
	config.Far = func(ctx context.Context, args []string) (machine.Process, error) {
		command := machine.Command{Dir: t.Target.Dir, Env: t.Target.Vars}
		target := *t.Target
		target.Grant = g
		if err := confine(&target, &command, ""); err != nil {
			return nil, err
		}
		return start(ctx, t.Target.Machine, command, args)
	}
	return config, err
}

// Close closes every mirror. No tether may be in use.
func (m *Mirrors) Close() {
	for _, entry := range m.all.Range {
		if s := entry.(*shared); s.Mirror != nil {
			s.Close(s.transient)
		}
	}
}
