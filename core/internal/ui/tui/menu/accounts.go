package menu

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/setup"
)

func (m *menu) accounts() tea.Cmd {
	const about = "An account is one sign-in or key for one CLI. Without one, a CLI uses its own sign-in."
	return m.shelf("Accounts", "Add an account", about, m.addAccount, func(ctx context.Context, list *page) (rows []row, err error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		for _, report := range slices.Concat(r.SignIns, r.Accounts) {
			a := report.Account
			rows = append(rows, row{
				label: a.String(), cells: []cell{{cmp.Or(a.Recipe, a.Way, "-"), dim}, stateOf(report)}, help: says(aboutAccount(report)),
				verb: "open", do: func() tea.Cmd { return m.open(m.accountPage(list, r, report)) },
			})
		}
		return rows, nil
	})
}

func stateOf(r account.Report) cell {
	switch {
	case r.Err != nil:
		return cell{r.Err.Error(), red}
	case !r.Resting.IsZero():
		return cell{"limited until " + r.Resting.Local().Format("Mon 15:04"), yellow}
	}
	return cell{cmp.Or(progress.Headroom(r.Quota, time.Now()), "ready"), green}
}

// aboutAccount gives names and fingerprints, and never a variable's value.
func aboutAccount(r account.Report) string {
	var about facts
	if r.Err != nil {
		about.add("Fault", r.Err.Error())
	}
	about.add("Quota", progress.Headroom(r.Quota, time.Now()))
	about.add("Route", r.Route)
	about.add("Server", r.Launch.Server())
	about.add("Key", strings.Join(slices.Sorted(maps.Values(r.Launch.Fingerprints())), ", "))
	about.add("Models", strings.Join(slices.Concat(r.Account.Models, r.Account.AddedModels), ", "))
	about.add("Home", cmp.Or(r.Launch.Home, r.Account.Home))
	return about.String()
}

func (m *menu) accountPage(list *page, r *setup.Roster, report account.Report) *page {
	a, name := report.Account, report.Account.String()
	rows := []row{button("Test", func() tea.Cmd {
		return m.wait("Testing", func(ctx context.Context) (step, error) {
			printed, _, err := setup.Hmz(ctx, m.workspace, "", "account", "test", name)
			return func() tea.Cmd { m.notice = printed; return nil }, err
		})
	})}
	if way, err := account.FindWay(r.CLI(a.CLI).Manifest, a.Way); err == nil && len(way.Login) > 0 && report.Launch.Upstream == nil {
		rows = append(rows, button("Sign in", func() tea.Cmd { return m.handOver(list, "Signed "+name+" in.", "account", "login", name) }))
	}
	if a.Stored() || report.Err != nil && a.Name != account.Shell && a.Name != account.Local { // a damaged one can go too
		const about = "Its key and its home are deleted. A folder that it adopted stays."
		rows = append(rows, button("Remove", func() tea.Cmd {
			return m.confirm("Remove", "Remove "+name+"?", about, "Yes, remove", func() tea.Cmd {
				return m.runUnseen(list, "Removing", "", "account", "remove", name)
			})
		}))
	}
	return &page{title: name, about: aboutAccount(report), rows: func() []row { return rows }}
}
