package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/core/internal/machine/fence/layout"
)

func (a *app) internalCommand() *cli.Command {
	group := a.group("internal", "parts of hmz, on their own", a.anchorCommand(), &cli.Command{
		Name: "fence", Usage: "run one command inside a fence",
		UsageText: "hmz internal fence --policy JSON -- COMMAND [ARGUMENT...]",
		Description: `The policy is an object with these keys, and what it does not grant is hidden:

  read, write  lists of paths
  rules        a list of {"path": PATH, "access": "none"|"read"|"write"}; the deepest decides
  online       true for the whole network
  hosts        what stays reachable offline: host, host:port or *.suffix
  tmp          the folder for TMPDIR and caches; by default a new one, removed afterwards

  hmz internal fence --policy '{"read": ["/"], "write": ["."]}' -- make test

It exits with the command's status, or 126 if the fence does not come up.`,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "policy", Usage: "what the command may touch, as `JSON`"}},
		Action: a.action(1, math.MaxInt, a.runFenced),
	})
	group.Hidden = true
	return group
}

func (a *app) runFenced(c *cli.Context) error {
	if !c.IsSet("policy") {
		return misused("--policy is missing")
	}
	policy, err := fence.Parse(c.String("policy"))
	if err != nil {
		return refused(fmt.Errorf("--policy: %w", err))
	}
	status, err := a.runInFence(c.Context, policy, c.Args().Slice())
	if err != nil {
		status = exitCannotRun
	}
	return &statusError{err, status}
}

// runInFence runs argv in a fence, joined to hmz's own streams by pipes.
func (a *app) runInFence(ctx context.Context, policy fence.Policy, argv []string) (status int, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer watchSignals(stop).close()
	gaps, err := fence.Probe().Gaps(policy)
	if err != nil {
		return 0, err
	}
	for _, gap := range gaps {
		a.tell("hmz: %s", gap)
	}
	if policy.Scratch == "" {
		fences, err := layout.Open()
		if err != nil {
			return 0, err
		}
		defer fences.Close()
		if policy.Scratch, err = fences.Files(); err != nil {
			return 0, err
		}
	}
	dir, noDir := os.Getwd()
	noScratch := os.MkdirAll(policy.Scratch, 0o700)
	policy.Scratch, err = filepath.EvalSymlinks(policy.Scratch)
	if err := errors.Join(noDir, noScratch, err); err != nil {
		return 0, err
	}
	command := machine.Command{
		Argv: argv, Dir: dir, Env: os.Environ(), Stderr: a.Err, Fence: &policy,
		Blocked: func(host string) { a.tell("hmz: the fence blocked %s", host) },
	}
	return machine.Attach(ctx, machine.Local{}, command, a.In, a.Out)
}
