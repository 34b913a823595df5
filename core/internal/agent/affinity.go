package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
)

// PrefersAnchor reports whether a role should stay on this machine where nobody has said:
// it would use the CLI's own sign-in, which is here and cannot be lent, and far has no CLI that might have another.
func (a Agent) PrefersAnchor(ctx context.Context, far machine.Remote) bool {
	if a.Abroad.Upstream != nil || a.Provider() != "" || !slices.ContainsFunc(a.Adapter.Manifest.Credentials, a.hasFile) {
		return false
	}
	found, err := a.isOn(ctx, far)
	return err == nil && !found
}

func (a Agent) hasFile(credential string) bool {
	name, inHome := strings.CutPrefix(credential, "home/")
	if rest, inUsers := strings.CutPrefix(credential, "user/"); inUsers {
		name = filepath.Join(os.Getenv("HOME"), rest)
	} else if inHome {
		name = filepath.Join(a.home("/"), name)
	}
	_, err := os.Stat(name)
	return filepath.IsAbs(name) && err == nil
}

func (a Agent) isOn(ctx context.Context, far machine.Remote) (bool, error) {
	facts, err := far.Facts(ctx)
	if err != nil {
		return false, err
	}
	vars := settings.Environ(slices.Concat(facts.Env, a.Abroad.Vars))
	found, _, err := far.Find(ctx, a.programName(vars), vars["PATH"])
	return found != "", err
}

// CheckPlace says why a role's CLIs cannot work in env from near, which is nil for env's own machine.
func (l Lineup) CheckPlace(ctx context.Context, near machine.Machine, env *environment.Environment) error {
	if _, isFar := near.(machine.Remote); near != nil && !isFar {
		if err := remoteshell.CheckRoom(env.Dir); err != nil {
			return err
		}
	}
	for _, a := range l.All() {
		a.Abroad.Vars = slices.Concat(env.Named, a.Abroad.Vars)
		on := env.Machine
		if near != nil {
			if err := remoteshell.Check(ctx, near, a.Adapter.Manifest.Shell); err != nil {
				return fmt.Errorf("%s cannot be anchored: %w", a.Adapter.Name, err)
			}
			on = near
		}
		if err := a.checkProgram(ctx, on); err != nil {
			return err
		}
	}
	return nil
}

func (a Agent) checkProgram(ctx context.Context, on machine.Machine) error {
	far, isFar := on.(machine.Remote)
	if !isFar {
		return a.Adapter.Usable()
	}
	if found, err := a.isOn(ctx, far); found || err != nil {
		return err
	}
	facts, err := far.Facts(ctx)
	if err != nil {
		return err
	}
	_, err = a.sendable(facts, a.Adapter.Manifest.Program, "is not on the PATH of "+facts.Name)
	return err
}
