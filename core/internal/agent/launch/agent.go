package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/failover"
	"hmz.local/core/internal/agent/login"
	"hmz.local/core/internal/agent/remoteshell"
	"hmz.local/core/internal/agent/toolserver"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/machine"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin/failure"
)

// An Agent is a CLI, an account and a model that can take a role's turns.
type Agent struct {
	Role, Model, Effort string
	Adapter             adapter.Listing
	Account             account.Launch
	Abroad              account.Launch      // Account as used on another machine, with only the variables that the user named
	Servers             []toolserver.Server // the user's MCP servers
	Consent             settings.Consent
}

// A Lineup fills a role. It has the agent that was chosen, and those that take over when that one fails.
type Lineup struct {
	Agent
	Fallbacks []Agent
	Chain     failover.Chain // has one place for each agent of All, in that order
}

// All returns the chosen agent and then the fallbacks.
func (l Lineup) All() []Agent { return slices.Concat([]Agent{l.Agent}, l.Fallbacks) }

// CheckPlace says why the role's CLIs cannot work in env when they run on near. A nil near is env's own machine.
func (l Lineup) CheckPlace(ctx context.Context, near machine.Machine, env *environment.Environment) error {
	if near != nil && near.IsLocal() {
		if err := remoteshell.CheckMirrorPath(env.Dir); err != nil {
			return err
		}
	}
	for _, a := range l.All() {
		a.Abroad.Vars = slices.Concat(env.Named, a.Abroad.Vars)
		if near != nil {
			if err := remoteshell.Check(ctx, near, a.Adapter.Manifest.Shell); err != nil {
				return fmt.Errorf("%s cannot be anchored: %w", a.Adapter.Name, err)
			}
		}
		if err := a.checkProgram(ctx, cmp.Or(near, env.Machine)); err != nil {
			return err
		}
	}
	return nil
}

// Gated reports whether the CLI reaches its model through the gateway.
func (a Agent) Gated() bool { return a.Account.Upstream != nil }

// Relayed reports whether the gateway keeps keys for a CLI that otherwise runs as its user has set it up.
func (a Agent) Relayed() bool { return len(a.Account.Relays) > 0 }

// Provider names the account, and is "" for the CLI's own sign-in.
func (a Agent) Provider() string {
	if a.Account.Name == account.Local {
		return ""
	}
	return a.Account.Name
}

// Places says where the CLI's sign-in and settings are.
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
	cli.State = slices.Concat(cli.State, a.Account.Writes)
	cli.Reads = slices.Concat(cli.Reads, a.Account.Reads)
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
	return a.credentialPath(credentials[0], workdir)
}

// credentialPath finds an entry of the manifest's Credentials on this machine.
func (a Agent) credentialPath(entry, workdir string) string {
	switch base, rest, _ := strings.Cut(entry, "/"); base {
	case "home":
		return filepath.Join(a.home(workdir), rest)
	case "user":
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	return entry
}

// loginPaths returns the files that the agent's account signs in with.
func (a Agent) loginPaths() (all login.Paths) {
	manifest := a.Adapter.Manifest
	vars := settings.Environ(a.Account.Vars)
	for _, entry := range manifest.Credentials {
		p := login.Path{Local: vars[manifest.Moves[entry]], Remote: entry, OneWay: slices.Contains(manifest.Config, entry)}
		if rest, inHome := strings.CutPrefix(entry, "home/"); inHome {
			p.Local = filepath.Join(a.Account.Home, rest)
			p.Remote = path.Join("home", manifest.Home.Sub, rest)
		}
		if p.Local != "" {
			all = append(all, p)
		}
	}
	return all
}

// PrefersAnchor reports whether the CLI should stay on this machine when no affinity says where it runs. It
// should if it uses its own sign-in, which cannot be lent, and far has no CLI that might have another sign-in.
func (a Agent) PrefersAnchor(ctx context.Context, far machine.Machine) bool {
	signedIn := slices.ContainsFunc(a.Adapter.Manifest.Credentials, func(entry string) bool {
		name := a.credentialPath(entry, "/")
		_, err := os.Stat(name)
		return filepath.IsAbs(name) && err == nil
	})
	if a.Abroad.Upstream != nil || a.Provider() != "" || !signedIn {
		return false
	}
	found, _, err := a.installedOn(ctx, far)
	return err == nil && !found
}

func (a Agent) installedOn(ctx context.Context, far machine.Machine) (bool, machine.Facts, error) {
	facts, err := far.Facts(ctx)
	if err != nil {
		return false, facts, err
	}
	vars := settings.Environ(slices.Concat(facts.Env, a.Abroad.Vars))
	found, _, err := far.Find(ctx, a.programName(vars), vars["PATH"])
	return found != "", facts, err
}

// checkProgram fails unless the CLI is on a machine, or can be sent there.
func (a Agent) checkProgram(ctx context.Context, on machine.Machine) error {
	if on.IsLocal() {
		return a.Adapter.Usable()
	}
	found, facts, err := a.installedOn(ctx, on)
	if found || err != nil {
		return err
	}
	_, err = a.sendable(facts, a.Adapter.Manifest.Program, "is not on the PATH of "+facts.Name)
	return err
}

// programName returns the program to seek on a machine whose variables are vars.
func (a Agent) programName(vars map[string]string) string {
	added := a.Adapter.CLI.Added
	if added == nil {
		return a.Adapter.Manifest.Program
	}
	if rest, inHome := strings.CutPrefix(added.Command[0], "~/"); inHome {
		return path.Join(vars["HOME"], rest)
	}
	return added.Command[0]
}

// sendable returns this machine's copy of the CLI, if it would run on the machine with those facts.
// why says what is wrong with that machine's own copy.
func (a Agent) sendable(facts machine.Facts, name, why string) (string, error) {
	own, _ := filepath.EvalSymlinks(a.Adapter.CLI.Path) // isNative refuses ""
	if !a.Adapter.Manifest.SelfContained || facts.Platform != runtime.GOOS+"/"+runtime.GOARCH || !isNative(own) {
		return "", failure.New(failure.Missing, "%s %s, and cannot be sent there; install it there with: %s", name, why, cmp.Or(a.Adapter.Manifest.Install, "its own installer"))
	}
	return own, nil
}

// isNative reports whether a file is a program of its own, and not a script that starts one.
func isNative(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 2)
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) != "#!"
}
