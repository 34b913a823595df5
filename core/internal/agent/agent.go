package agent

import (
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/machine/fence/layout"
)

// An Agent is one place at which a role's turns can be taken.
type Agent struct {
	Role, Model, Effort string
	Adapter             adapter.Listing
	Account             account.Launch
	Abroad              account.Launch      // the same for another machine, with only the variables that are named
	Servers             []toolserver.Server // the user's
	Consent             settings.Consent
}

// A Lineup is what fills a role: the agent that was chosen, and where its turns go
// when that one fails.
type Lineup struct {
	Agent
	Fallbacks []Agent
	Chain     failover.Chain // its places are those of All
}

// All returns the chosen agent and then the fallbacks.
func (l Lineup) All() []Agent { return slices.Concat([]Agent{l.Agent}, l.Fallbacks) }

// Gated reports whether the CLI reaches its model through the gateway.
func (a Agent) Gated() bool { return a.Account.Upstream != nil }

// Provider names the account, and is "" for the CLI's own sign-in.
func (a Agent) Provider() string {
	if a.Account.Name == account.Local {
		return ""
	}
	return a.Account.Name
}

// Places returns the CLI's sign-in and settings.
func (a Agent) Places() layout.Places {
	if a.Account.Home != "" {
		return a.Adapter.Places().In(a.Account.Home)
	}
	return a.Adapter.Places()
}

// Needs returns what the CLI needs of a fence when it runs with vars.
func (a Agent) Needs(vars []string) *layout.CLI {
	cli := a.Adapter.Needs(vars)
	cli.Places = a.Places()
	cli.State, cli.Reads = slices.Concat(cli.State, a.Account.Writes), slices.Concat(cli.Reads, a.Account.Reads)
	cli.Hosts = slices.Concat(cli.Hosts, a.Account.Hosts)
	cli.NeedsHost = cli.NeedsHost && !a.Gated() && !a.Relayed()
	return cli
}

func (a Agent) home(workdir string) string { return layout.Home(a.Places().Home, workdir) }

// SignInFile returns the file in the CLI's home that holds its sign-in, or "" if it has none.
func (a Agent) SignInFile(workdir string) string {
	credentials := a.Adapter.Manifest.Credentials
	if len(credentials) == 0 || !strings.HasPrefix(credentials[0], "home/") {
		return ""
	}
	return filepath.Join(a.home(workdir), strings.TrimPrefix(credentials[0], "home/"))
}
