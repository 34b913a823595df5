package launch

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/agent/archive"
	"hmz.local/core/internal/agent/gateway"
	"hmz.local/sdk/plugin"
)

// A Visit is a person's use of a CLI's own interface, on a conversation that a run has left.
type Visit struct {
	Agent        Agent // its adapter's manifest must have Interactive
	Conversation archive.Conversation
	Dir          string
	Note         string // for the model; may be ""
}

// Home returns the folder in which the CLI will seek the conversation.
func (v Visit) Home() string { return v.Agent.home(v.Dir) }

// Command returns the CLI's command, which has no fence. If the gateway
// keeps the account's key, it serves the CLI until release is called.
func (v Visit) Command(ctx context.Context, tell func(string)) (_ *exec.Cmd, release func(), err error) {
	listing := v.Agent.Adapter
	how := listing.Manifest.Interactive
	account := v.Agent.Account.WithContext(ctx, listing, v.Agent.Model, true, tell)
	route, release, err := v.route()
	if err != nil {
		return nil, nil, err
	}
	additions := []plugin.Addition{{Args: how.Args}}
	if v.Agent.Model != "" {
		additions = append(additions, plugin.Addition{Args: how.Model})
	}
	if v.Note != "" {
		additions = append(additions, plugin.Addition{Args: how.Note})
	}
	switch {
	case route.url != "" && route.variable != "":
		additions = append(additions, *how.Server, how.Key)
	case route.url != "":
		additions = append(additions, *how.Server)
	case v.Agent.Provider() != "":
		additions = append(additions, how.SignIn)
	}

	fill := strings.NewReplacer(
		plugin.SessionPlaceholder, v.Conversation.ID, plugin.ModelPlaceholder, v.Agent.Model, plugin.DirPlaceholder, v.Dir,
		plugin.NotePlaceholder, v.Note, plugin.URLPlaceholder, route.url, plugin.VariablePlaceholder, route.variable,
	).Replace
	cmd := exec.CommandContext(ctx, listing.CLI.Path, listing.CLI.Args...)
	cmd.Dir = v.Dir
	cmd.Env = slices.Concat(account.Vars, route.vars, []string{"PWD=" + v.Dir})
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it can restore the terminal
	for _, addition := range additions {
		for _, arg := range addition.Args {
			cmd.Args = append(cmd.Args, fill(arg))
		}
		for _, name := range slices.Sorted(maps.Keys(addition.Env)) {
			cmd.Env = append(cmd.Env, name+"="+fill(addition.Env[name]))
		}
	}
	cmd.Args = append(cmd.Args, account.Args...)
	return cmd, release, nil
}

// A visitRoute leads a CLI to its account's server. It is zero if the account names none.
type visitRoute struct {
	url      string
	variable string   // has the key or its token; "" if the server takes none
	vars     []string // to add to the account's
}

func (v Visit) route() (_ visitRoute, release func(), err error) {
	account, manifest := v.Agent.Account, v.Agent.Adapter.Manifest
	switch {
	case v.Agent.Provider() == "" || account.Server() == "":
		return visitRoute{}, func() {}, nil
	case manifest.Interactive.Server == nil:
		return visitRoute{}, nil, fmt.Errorf("hmz cannot lead the interface of %s to the server of %[1]s@%s; use `hmz epic continue`", v.Agent.Adapter.Name, account.Name)
	case !v.Agent.Gated():
		return visitRoute{account.Server(), account.KeyVariable(), []string{manifest.Endpoint + "=" + account.Server()}}, func() {}, nil
	}
	gate, err := gateway.Start()
	if err != nil {
		return visitRoute{}, nil, err
	}
	endpoint, _ := gate.Open(gateway.Route{Dialect: manifest.Dialect, Upstream: *account.Upstream}) // closing the gateway revokes it
	variable := manifest.Keys[0].Variable
	return visitRoute{endpoint.URL, variable, []string{manifest.Endpoint + "=" + endpoint.URL, variable + "=" + endpoint.Token}}, gate.Close, nil
}
