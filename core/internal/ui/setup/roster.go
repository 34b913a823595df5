package setup

import (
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
	SignIns  []account.Report // the CLIs' own sign-ins, of those whose quota or limit is known
}

// Survey finds the CLIs and accounts that a run in the workspace would find.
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

// CLI finds a CLI by name or alias. If there is none, the listing's Err says so.
func (r *Roster) CLI(name string) adapter.Listing {
	for _, l := range r.CLIs {
		if l.Name == name || slices.Contains(l.Manifest.Aliases, name) {
			return l
		}
	}
	return adapter.Listing{Name: name, Err: fmt.Errorf("no adapter is named %s", name)}
}

// Unfit says why a CLI cannot fill a role, or returns nil. A run checks again when it starts.
func Unfit(l adapter.Listing, role flow.Role) error {
	if err := l.Usable(); err != nil {
		return err
	}
	if reasons := run.Misfits(role, spec.Agent{}, l); len(reasons) > 0 {
		reason, _, _ := strings.Cut(reasons[0], ";") // the advice after the semicolon is for the command line
		return errors.New(reason)
	}
	return nil
}

// Models returns an account's catalogue, which is empty if its CLI can give none.
func (r *Roster) Models(ctx context.Context, cli, name string, afresh bool) ([]account.Model, error) {
	l := r.CLI(cli)
	if l.Err != nil {
		return nil, l.Err
	}
	found, err := account.Find(l.Name, name, r.User)
	if err != nil {
		return nil, err
	}
	launch, err := account.Resolve(l, name, r.User, os.Environ())
	if err != nil {
		return nil, err
	}
	catalog, err := found.Catalog(ctx, l, launch, afresh)
	if errors.Is(err, errors.ErrUnsupported) {
		err = nil // the user can still type a model's name
	}
	return catalog.Models, err
}
