package tether

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"sync"

	"golang.org/x/sync/semaphore"

	"hmz.local/core/internal/grant"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/mirror"
	"hmz.local/core/internal/settings"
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
	turn *semaphore.Weighted // guards the rest
	*mirror.Mirror
	dir               string
	writes, transient bool // writes: the fence of its far end lets it
}

// get opens a mirror anew if an end has gone, or if t may write and its far end may not.
func (m *Mirrors) get(ctx context.Context, t *Tether) (*mirror.Mirror, error) {
	key := mirrorKey{t.Near, t.Target.Machine, t.Name + t.Target.Dir}
	if t.Target.Grant.Local == grant.None {
		key.target += " (hidden)" // it would take all that it cannot see for deleted
	}
	entry, _ := m.all.LoadOrStore(key, &shared{turn: semaphore.NewWeighted(1), dir: m.Dir, transient: t.Transient})
	s, writes := entry.(*shared), t.Target.Grant.Local == grant.All || len(t.Target.Grant.Write) > 0
	if s.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer s.turn.Release(1)
	if s.Mirror != nil && !s.Broken() && (s.writes || !writes) {
		return s.Mirror, nil
	} else if s.Mirror != nil {
		s.Close(false)
	}
	config, err := t.mirrorConfig(ctx, mirror.Config{Target: key.target, Dir: s.dir, Force: m.Force})
	if s.Mirror = nil; err == nil {
		s.Mirror, err = mirror.Open(ctx, config)
	}
	if err == nil {
		s.dir, s.writes = s.Dir(), writes
	}
	return s.Mirror, err
}

func (t *Tether) mirrorConfig(ctx context.Context, config mirror.Config) (mirror.Config, error) {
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
		if err := confine(t.Target, &command, ""); err != nil {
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
