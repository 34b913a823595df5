package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/run/plan"
)

// longestCall is how long any tool may take. Some CLIs give up on a call after 60 s.
const longestCall = 50 * time.Second

// flowTools are the tools that read and test flows.
type flowTools struct{ workspace string }

type flowInput struct {
	Flow string `json:"flow" jsonschema:"a flow's name, or its path in the workspace"`
}

type testInput struct {
	Flow string `json:"flow" jsonschema:"a flow's name, or its path in the workspace"`
	Only string `json:"only,omitempty" jsonschema:"run only the tests whose names contain this"`
}

func (t flowTools) addTo(server *mcp.Server) {
	add(server, &mcp.Tool{
		Name: "list_flows", Annotations: reads(),
		Description: "List the flows of this workspace, of the user and of hmz, and the CLIs that can fill their roles.",
	}, t.list)
	add(server, &mcp.Tool{
		Name: "check_flow", Annotations: reads(),
		Description: "Look for mistakes in a flow without running it, show its roles and params, and say whether start_run would take it.",
	}, t.check)
	add(server, &mcp.Tool{
		Name: "test_flow", Annotations: reads(),
		Description: "Run the tests in NAME_test.star, beside the flow. Agents and commands are scripted, so this costs nothing and changes nothing.",
	}, t.test)
}

func (t flowTools) list(ctx context.Context, _ struct{}) (string, error) {
	flows, err := t.hmzFlow(ctx, nil, "list")
	if err != nil {
		return flows, err
	}
	listings, err := listAdapters(ctx, t.workspace)
	var names []string
	for _, listing := range listings {
		switch {
		case listing.Usable() != nil:
		case listing.Manifest.Modelless:
			names = append(names, listing.Name+" (only for trials, since it calls no model)")
		case listing.Manifest.Program != "":
			names = append(names, listing.Name)
		}
	}
	if len(names) == 0 {
		names = []string{"none; `hmz plugin list` says why"}
	}
	return fmt.Sprintf("Workspace: %s\nCLIs: %s\n\n%s", t.workspace, strings.Join(names, ", "), flows), err
}

func listAdapters(ctx context.Context, workspace string) ([]adapter.Listing, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	finder, err := adapter.NewFinder(user, workspace)
	if err != nil {
		return nil, err
	}
	return finder.List(ctx), nil
}

func (t flowTools) check(ctx context.Context, in flowInput) (string, error) {
	if err := plan.CheckAtHand(ctx, t.workspace, in.Flow); err != nil {
		return "", err
	}
	checked, err := t.hmzFlow(ctx, t.confined(), "check", "--", in.Flow)
	if err != nil {
		return checked, err
	}
	shown, err := t.hmzFlow(ctx, t.confined(), "show", "--", in.Flow)
	if err != nil {
		return checked + shown, err
	}
	shown, _, _ = strings.Cut(shown, "\nTo run it (") // that command is for the user
	return checked + "\n" + shown, plan.CheckDelegable(t.workspace, in.Flow)
}

func (t flowTools) test(ctx context.Context, in testInput) (string, error) {
	if err := plan.CheckAtHand(ctx, t.workspace, in.Flow); err != nil {
		return "", err
	}
	return t.hmzFlow(ctx, t.confined(), "test", "--only="+in.Only, "--", in.Flow)
}

// confined returns the variables that hold all that a check or a test reads to the places of a delegated run.
func (t flowTools) confined() []string { return []string{flowverse.PlaceVariable + "=" + t.workspace} }

// hmzFlow returns what `hmz flow` prints. That is a process of its own, so that
// a flow which never ends or which takes all memory cannot take the server with it.
func (t flowTools) hmzFlow(ctx context.Context, variables []string, args ...string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, longestCall, fmt.Errorf("it took over %s, and was stopped; look for a loop that never ends", longestCall))
	defer cancel()
	said := &machine.Excerpt{Head: maxResult / 2, Tail: maxResult / 4}
	cmd := exec.CommandContext(ctx, self, append([]string{"flow"}, args...)...)
	cmd.Dir = t.workspace
	cmd.Env = append(os.Environ(), gitrepo.ForbiddenVariable+"=hmz mcp fetches nothing; ask the user to install that flow")
	cmd.Env = append(cmd.Env, variables...)
	cmd.Stdout = said
	cmd.Stderr = said
	cmd.WaitDelay = time.Second
	err = cmd.Run()
	if ctx.Err() != nil {
		return said.String(), context.Cause(ctx)
	}
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.Exited() {
		return "", errors.New(said.String())
	}
	return said.String(), err
}
