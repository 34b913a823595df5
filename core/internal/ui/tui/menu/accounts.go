package menu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/sdk/plugin"
)

func (m *Menu) accounts() tea.Cmd {
	const about = "An account is one sign-in or key for one CLI. Without one, a CLI uses its own sign-in."
	return m.savedList("Accounts", "Add an account", about, m.addAccount, func(ctx context.Context, list *page) (rows []row, err error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		for _, report := range r.Accounts {
			a := report.Account
			rows = append(rows, row{
				label: a.String(), cells: []cell{{cmp.Or(a.Recipe, a.Way, "-"), styled.Dim}, stateOf(report)}, help: says(aboutAccount(report)),
				verb: "open", do: func() tea.Cmd { return m.open(m.accountPage(list, r, report)) },
			})
		}
		return rows, nil
	})
}

func stateOf(r account.Report) cell {
	switch {
	case r.Err != nil:
		return cell{r.Err.Error(), styled.Red}
	case !r.Refused.IsZero():
		return cell{"key refused", styled.Red}
	case !r.Resting.IsZero():
		return cell{"limited until " + quota.When(r.Resting), styled.Yellow}
	}
	return cell{cmp.Or(progress.Headroom(r.Quota, time.Now()), "ready"), styled.Green}
}

// aboutAccount describes an account. It shows fingerprints of keys, and never the keys themselves.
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

func (m *Menu) accountPage(list *page, r *setup.Roster, report account.Report) *page {
	a := report.Account
	name := a.String()
	rows := []row{button("Test", func() tea.Cmd {
		return m.wait("Testing", func(ctx context.Context) (step, error) {
			printed, _, err := setup.Hmz(ctx, m.workspace, "", "account", "test", name)
			return does(func() { m.notice = printed }), err
		})
	})}
	if way, err := account.FindWay(r.CLI(a.CLI).Manifest, a.Way); err == nil && len(way.Login) > 0 && report.Launch.Upstream == nil {
		rows = append(rows, button("Sign in", func() tea.Cmd { return m.handOver(list, "Signed "+name+" in.", "account", "login", name) }))
	}
	if a.Stored() || report.Err != nil && a.Name != account.Shell && a.Name != account.Local { // a damaged account can be removed too
		const about = "Its key and its home are deleted. A folder that it adopted stays."
		rows = append(rows, button("Remove", m.confirm("Remove", "Remove "+name+"?", about, "Yes, remove", func() tea.Cmd {
			return m.runUnseen(list, "Removing", "", "account", "remove", name)
		})))
	}
	return &page{title: name, about: aboutAccount(report), all: rows}
}

func (m *Menu) addAccount(list *page) tea.Cmd {
	return m.withCLIs(func(r *setup.Roster) *page {
		p := &page{title: "Add", filters: true, empty: noAdapter}
		for _, l := range r.CLIs {
			entry := row{label: l.Name, cells: valueOr("", l.CLI.Version), verb: "choose"}
			if err := l.Usable(); err != nil {
				entry.cells = []cell{{err.Error(), styled.Yellow}}
				entry.help = says(err.Error())
			}
			if l.Err == nil {
				entry.do = func() tea.Cmd { return m.open(m.ways(list, l)) }
			}
			p.all = append(p.all, entry)
		}
		return p
	})
}

func (m *Menu) ways(list *page, l adapter.Listing) *page {
	entry := func(label, note, help string, a setup.Application) row {
		return row{label: label, cells: valueOr("", note), help: says(help), verb: "choose", do: func() tea.Cmd {
			a.Answers = make([]string, len(a.Way.Asks))
			return m.open(m.accountForm(list, new(a), label))
		}}
	}
	rows := []row{heading("Ways")}
	for _, a := range setup.Applications(l) {
		recipe := a.Recipe
		a.Name = recipe.Name
		if recipe.Name == "" {
			rows = append(rows, entry(a.Way.Name, a.Way.Help, a.Way.Help, a))
			continue
		}
		if recipe.Name == l.Manifest.Recipes[0].Name {
			rows = append(rows, heading("Other vendors and local servers"))
		}
		help := strings.Join(slices.Concat([]string{recipe.Description}, recipe.Caveats), "\n")
		rows = append(rows, entry(recipe.Name, recipe.Description, help, a))
	}
	return &page{title: l.Name, filters: true, all: rows}
}

func (m *Menu) accountForm(list *page, a *setup.Application, title string) *page {
	return formPage(title, func() string { return fmt.Sprint(a.Name, a.Models, a.Home, a.Answers) }, func() []row { return accountFields(a) }, func() tea.Cmd {
		args, stdin, err := a.Command()
		switch {
		case err != nil:
			m.fault = err
			return nil
		case a.SignsIn() && a.Home == "":
			return m.handOver(list, "Added "+a.CLI+"@"+a.Name+".", args...)
		}
		return m.runUnseen(list, "Adding", stdin, args...)
	})
}

func accountFields(a *setup.Application) []row {
	rows := []row{must(input("Name", &a.Name, "", "The account is then "+a.CLI+"@NAME.", a.Public("NAME")), true)}
	for i, ask := range a.Way.Asks {
		r := input(ask.Prompt, &a.Answers[i], cmp.Or(ask.Default, "none"), ask.Prompt+"\nIt becomes "+ask.Variable+".", a.Public(ask.Variable))
		if ask.Secret && a.SignsIn() {
			continue // the sign-in command gets the terminal, and asks for the secret itself
		}
		if ask.Secret {
			r.field.check = nil
			r = hide(r)
		}
		rows = append(rows, must(r, !ask.Optional && ask.Default == ""))
	}
	if a.Free() {
		add := input("Add a variable", new(string), "", "Type its name. Its value comes next, unseen.", func(name string) error {
			if !plugin.ValidVariable(name) {
				return errors.New("a variable's name is letters, digits and _")
			}
			return nil
		})
		add.field.set = func(name string) {
			if name != "" && !slices.ContainsFunc(a.Way.Asks, func(ask plugin.Ask) bool { return ask.Variable == name }) {
				a.Way.Asks = append(slices.Clip(a.Way.Asks), plugin.Ask{Variable: name, Prompt: name, Secret: true, Optional: true})
				a.Answers = append(a.Answers, "")
			}
		}
		add.transient = true
		rows = append(rows, add)
	}
	if a.SignsIn() {
		return append(rows, input("Folder", &a.Home, "a new one", "A folder that is signed in already. Without one, Save starts the CLI's own sign-in.", a.Public("DIR")))
	}
	models := input("Models", &a.Models, cmp.Or(strings.Join(a.Recipe.Models, ","), "the server's own list"),
		"Its whole list of models, as A,B. The first is the default.", a.Public("MODELS"))
	return append(rows, must(models, a.Recipe.Name != "" && len(a.Recipe.Models) == 0))
}

// handOver runs an hmz command with the terminal, and then goes back to list.
func (m *Menu) handOver(list *page, notice string, args ...string) tea.Cmd {
	var told strings.Builder
	cmd := setup.Self(m.ctx, m.workspace, args)
	cmd.Stderr = io.MultiWriter(&told, os.Stderr) // keep a copy, since the menu will draw over it
	return tea.ExecProcess(cmd, func(err error) tea.Msg {
		return finished{m, func() tea.Cmd {
			m.fault = setup.Cause(err, told.String())
			return m.take(m.backTo(list, notice))
		}}
	})
}

// runUnseen runs an hmz command without the terminal, and then goes back to list and shows its message.
func (m *Menu) runUnseen(list *page, label, stdin string, args ...string) tea.Cmd {
	return m.wait(label, func(ctx context.Context) (step, error) {
		_, told, err := setup.Hmz(ctx, m.workspace, stdin, args...)
		if err != nil {
			return list.reload, err // the account exists even if its sign-in failed
		}
		return m.backTo(list, told), nil
	})
}
