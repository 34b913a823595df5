package standalone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/agent/gateway"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// An UnfitError reports a program that cannot be anchored, or a folder that cannot be its mirror.
type UnfitError struct{ error }

// Anchored runs the program here, in a mirror of the workdir, and its shell commands on the target.
func Anchored(ctx context.Context, r Request) (status int, err error) {
	program, err := exec.LookPath(r.Argv[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return 0, MissingError{fmt.Errorf("%w; install it on this machine, or run the target's with --native", err)}
	}
	s, err := prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	site, err := layout.Open()
	if err != nil {
		return 0, err
	}
	defer site.Close()
	loopback, err := gateway.Start()
	if err != nil {
		return 0, err
	}
	defer loopback.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	config := remoteshell.Config{
		Name: r.Target, Target: s.there, Near: machine.Local{Site: site}, Mirrors: &remoteshell.Mirrors{Dir: r.Shadow, Force: r.Force},
		Shell: plugin.Shell{Variable: "SHELL", Path: true}, Private: slices.Concat(r.Private, s.accountVariables()),
		Serve: loopback.Serve, Tell: s.tell, Wait: func() func() { return func() {} }, Lost: stop,
	}
	defer config.Mirrors.Close()
	if s.listing != nil {
		config.Shell = s.listing.Manifest.Shell
	}
	if err := remoteshell.Check(ctx, config.Near, config.Shell); err != nil {
		return 0, UnfitError{fmt.Errorf("%s cannot be anchored: %w; try --native", r.Argv[0], err)}
	}
	if config.Files, err = config.Near.PrivateDir(ctx); err != nil {
		return 0, err
	}
	tie, err := remoteshell.Tie(ctx, config)
	if failure.KindOf(err) == failure.Denied {
		return 0, UnfitError{err}
	} else if err != nil {
		return 0, err
	}
	defer tie.Close()
	command := machine.Command{Argv: append([]string{program}, r.Argv[1:]...), Dir: s.there.Dir, Env: os.Environ(), Files: config.Files}
	if err := s.confine(&command, program); err != nil {
		return 0, err
	}
	tie.Wrap(&command, nil)
	command.Dir = filepath.Join(command.Dir, r.Chdir)
	status, err = s.relay(ctx, config.Near, command)
	if lost := context.Cause(ctx); failure.KindOf(lost) == failure.Dropped {
		return 0, fmt.Errorf("%w; edits that had not crossed stay in %s, and cross the next time", lost, tie.Mirror())
	}
	return status, errors.Join(err, tie.Settle(context.WithoutCancel(ctx)))
}
