package agent

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/machine"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// A Placement says where a session's CLI runs. The zero one is on its environment's machine.
type Placement struct {
	// Near, unless nil, is another machine, from which the CLI is anchored.
	Near machine.Machine
	// Harness names the CLI's machine for the epic, and Target the environment's.
	Harness, Target string
	Transient       bool // the environment's folder goes with the run
	Sidecars        []remoteshell.Sidecar
}

// Placement returns the one that the session was made with.
func (s *Session) Placement() Placement { return s.placement }

// workdir returns the folder that the CLI finds itself in.
func (s *Session) workdir(ctx context.Context) (string, error) {
	if s.placement.Near == nil {
		return s.env.Shown(), nil
	}
	return remoteshell.Workdir(ctx, s.placement.Near, s.env)
}

// tie lets the CLI that is about to start run commands elsewhere, until the session disconnects.
func (s *Session) tie(ctx context.Context, spec *plugin.Spec) error {
	if spec.Anchored = s.placement.Near != nil; !spec.Anchored && len(s.placement.Sidecars) == 0 {
		return nil
	}
	gate, err := s.crew.gate()
	if err != nil {
		return err
	}
	manifest, account := s.agent.Adapter.Manifest, s.berth.Account
	config := remoteshell.Config{
		Target: s.env, Name: s.placement.Target, Transient: s.placement.Transient, Near: s.on, Files: s.files.scratch, Shell: manifest.Shell, Sidecars: s.placement.Sidecars,
		Private: slices.Concat(manifest.Hush().Hushed, account.Variables, s.env.Hushed, []string{manifest.Home.Env}, slices.Collect(maps.Values(manifest.Moves))),
		Secrets: account.Secrets, Serve: gate.Serve, Tell: s.notice, Wait: s.pauseWatchdog, Lost: s.cut,
	}
	if spec.Anchored {
		config.Mirrors = &s.crew.mirrors
	}
	tied, err := remoteshell.Tie(ctx, config)
	if err != nil {
		return err
	}
	s.locked(func() { s.tether = tied })
	s.releases = append(s.releases, func() {
		tied.Close()
		s.locked(func() { s.tether = nil })
	})
	return nil
}

func (s *Session) tied() (tied *remoteshell.Tether) {
	s.locked(func() { tied = s.tether })
	return tied
}

// sendEdits ends an anchored exchange, however that went.
func (s *Session) sendEdits(ctx context.Context, outcome error) error {
	tied := s.tied()
	if tied == nil || s.placement.Near == nil {
		return outcome
	}
	var err error = failure.New(failure.Dropped, "the link to %s was lost", s.placement.Target)
	if !tied.Stale() {
		err = tied.Settle(context.WithoutCancel(ctx))
	}
	if err != nil {
		s.notice("edits that have not crossed are kept in " + tied.Mirror() + ", and go with the next turn in that folder")
	}
	return cmp.Or(outcome, err)
}
