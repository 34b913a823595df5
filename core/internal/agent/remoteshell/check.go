package remoteshell

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// CheckMirrorPath refuses a workdir at whose path this machine cannot show a mirror.
func CheckMirrorPath(workdir string) error {
	if !filepath.IsAbs(workdir) {
		return nil // a pool has none yet
	} else if fence.Probe().Namespaces {
		_, err := fence.Policy{}.With(fence.Graft{At: workdir})
		return err
	}
	there := workdir
	for _, err := os.Lstat(there); os.IsNotExist(err); _, err = os.Lstat(there) {
		there = filepath.Dir(there)
	}
	project, _ := os.Getwd() // "" is in no folder
	if unix.Access(there, unix.W_OK) != nil || project != "" && fence.Within(fence.Resolved(project), fence.Resolved(workdir)) {
		return failure.New(failure.Unsupported, "without user namespaces the mirror must be at %s, which is in use here or not yours to make; see `hmz doctor`", workdir)
	}
	return nil
}

// Check refuses a CLI whose shell cannot be redirected on a machine.
func Check(ctx context.Context, near machine.Machine, shell plugin.Shell) error {
	grafts, err := canGraft(ctx, near)
	switch {
	case shell == plugin.Shell{}:
		return failure.New(failure.Unsupported, "its adapter does not say how to redirect its shell")
	case err == nil && shell.Login && !grafts:
		return failure.New(failure.Unsupported, "its shell can be redirected only with user namespaces; see `hmz doctor`")
	}
	return err
}

// Workdir returns the folder that a CLI on the machine near finds itself in. That is where
// the target's commands find themselves, if a mirror can be shown there.
func Workdir(ctx context.Context, near machine.Machine, target *environment.Environment) (string, error) {
	grafts, err := canGraft(ctx, near)
	if !grafts {
		return target.Dir, err // the mirror must really lie there, and so never at the path of a copy's original
	}
	return target.Shown(), err
}

func canGraft(ctx context.Context, on machine.Machine) (bool, error) {
	if far, isFar := on.(machine.Remote); isFar {
		facts, err := far.Facts(ctx)
		return facts.Grafts, err
	}
	return fence.Probe().Namespaces, nil
}
