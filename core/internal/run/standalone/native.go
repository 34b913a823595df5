package standalone

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine"
)

// Native runs the program on the target, and returns its status.
func Native(ctx context.Context, r Request) (status int, err error) {
	s, err := prepare(ctx, r)
	if err != nil {
		return 0, err
	}
	command := machine.Command{Argv: slices.Clone(r.Argv), Dir: path.Join(s.there.Dir, r.Chdir), Env: s.there.Vars}
	if name := r.Argv[0]; strings.Contains(name, "/") && !path.IsAbs(name) {
		command.Argv[0] = path.Join(command.Dir, name)
	}
	program, _, err := r.Link.Machine(ctx).Find(ctx, command.Argv[0], settings.Environ(command.Env)["PATH"])
	if err != nil {
		return 0, err
	} else if program == "" {
		return 0, MissingError{fmt.Errorf("%s has no %s on its PATH; install it there%s", r.Target, r.Argv[0], strings.TrimSuffix(": "+r.Installs, ": "))}
	}
	command.Env = slices.Concat(command.Env, remoteshell.Markers(r.Target, s.there.Dir))
	for _, name := range s.accountVariables() {
		if value, set := os.LookupEnv(name); set && !slices.Contains(r.Hush, name) && !slices.Contains(r.Private, name) {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	var undo []func() error
	defer func() {
		for _, step := range slices.Backward(undo) {
			err = errors.Join(err, step())
		}
	}()
	var homes []string
	for _, project := range r.Projects {
		home, bringBack, err := s.project(ctx, project.Right)
		if err != nil {
			return 0, fmt.Errorf("--project %s: %w", project.Left, err)
		}
		command.Env, homes, undo = append(command.Env, project.Left+"="+home), append(homes, home), append(undo, bringBack)
	}
	for _, carry := range r.Carries {
		remove, err := s.carry(ctx, carry.Left, carry.Right)
		if undo = append(undo, remove); err != nil {
			return 0, fmt.Errorf("--carry %s: %w", carry.Left, err)
		}
	}
	if err := s.confine(&command, program, homes...); err != nil {
		return 0, err
	}
	return s.relay(ctx, s.there.Machine, command)
}
