package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/run"
)

// A Roster is the CLIs and accounts of this machine.
type Roster struct {
	User     *settings.Settings
	CLIs     []adapter.Listing
	Accounts []account.Report
	SignIns  []account.Report // the CLIs' own, where a quota or a limit is known
}

// Survey finds them as a run in the workspace would.
func Survey(ctx context.Context, workspace string) (*Roster, error) {
	user, err := settings.Load()
	if err != nil {
		return nil, err
	}
	finder, err := adapter.NewFinder(user, workspace)
	if err != nil {
		return nil, err
	}
	clis := finder.List(ctx)
	accounts := account.Survey(clis, user, os.Environ())
	clis = slices.DeleteFunc(clis, func(l adapter.Listing) bool { return l.Manifest.Generic && l.CLI.Added == nil })
	return &Roster{user, clis, accounts, account.SignIns(clis, user, os.Environ())}, nil
}

// CLI finds one by name or alias. For none, the listing has an error.
func (r *Roster) CLI(name string) adapter.Listing {
	for _, l := range r.CLIs {
		if l.Name == name || slices.Contains(l.Manifest.Aliases, name) {
			return l
		}
	}
	return adapter.Listing{Name: name, Err: fmt.Errorf("no adapter is named %s", name)}
}

// Unfit says why a CLI is not offered for a role. The run has the last word.
func Unfit(l adapter.Listing, role flow.Role) error {
	if err := l.Usable(); err != nil {
		return err
	}
	if reasons := run.Misfits(role, spec.Agent{}, l); len(reasons) > 0 {
		reason, _, _ := strings.Cut(reasons[0], ";") // its advice is for the command line
		return errors.New(reason)
	}
	return nil
}

// Models returns an account's catalogue, which is empty if its CLI can give none.
func (r *Roster) Models(ctx context.Context, cli, name string, afresh bool) ([]account.Model, error) {
	l := r.CLI(cli)
	found, errFind := account.Find(l.Name, name, r.User)
	launch, errResolve := account.Resolve(l, name, r.User, os.Environ())
	if err := cmp.Or(l.Err, errFind, errResolve); err != nil {
		return nil, err
	}
	catalog, err := found.Catalog(ctx, l, launch, afresh)
	if errors.Is(err, errors.ErrUnsupported) {
		err = nil // a name can still be typed
	}
	return catalog.Models, err
}

// Suggest fills the open roles, with the agent last used here if it fits, and else the first CLI that does.
func (d *Draft) Suggest(workspace string, r *Roster) {
	last, _ := r.User.LastFlow(workspace) // a suggestion can do without
	used, _, _ := r.User.Remembered(workspace, last)
	for _, l := range r.CLIs {
		used.Agents = append(used.Agents, spec.Agent{CLI: l.Name})
	}
	for _, role := range d.Declared.Roles {
		at := slices.IndexFunc(used.Agents, func(a spec.Agent) bool { return Unfit(r.CLI(a.CLI), role) == nil })
		if at >= 0 && !role.Optional && d.Agent(role).CLI == "" {
			agent := used.Agents[at]
			agent.Role = role.Name
			d.SetAgent(agent)
		}
	}
}
