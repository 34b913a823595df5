package account

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/sdk/plugin"
)

// Login runs the CLI's own sign-in in the launch's home.
func (l Launch) Login(ctx context.Context, listing adapter.Listing, way plugin.Way, in io.Reader, out, errOut io.Writer) error {
	program, err := l.program(listing)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, program, slices.Concat(listing.CLI.Args, way.Login)...)
	// Away from the workspace, whose settings for the CLI an agent may have written.
	command.Dir = "/"
	command.Env, command.Stdin, command.Stdout, command.Stderr = l.Vars, in, out, errOut
	if err := command.Run(); err != nil {
		return fmt.Errorf("`%s %s` failed: %w", program, strings.Join(way.Login, " "), err)
	}
	quota.Forget(listing.Name, l.Name)
	return nil
}
