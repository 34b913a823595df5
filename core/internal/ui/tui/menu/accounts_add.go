package menu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/sdk/plugin"
)

func (m *menu) addAccount(list *page) tea.Cmd {
	return m.wait("Looking for CLIs", func(ctx context.Context) (step, error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		var rows []row
		for _, l := range r.CLIs {
			entry := row{label: l.Name, cells: valueOr("", l.CLI.Version), verb: "choose", do: func() tea.Cmd { return m.open(m.ways(list, l)) }}
			if err := l.Usable(); err != nil {
				entry.cells, entry.help = []cell{{err.Error(), yellow}}, says(err.Error())
			}
			if l.Err != nil {
				entry.do = nil
			}
			rows = append(rows, entry)
		}
		return func() tea.Cmd {
			return m.open(&page{title: "Add", filters: true, empty: "No adapter was found; see `hmz doctor`.", rows: func() []row { return rows }})
		}, nil
	})
}

func (m *menu) ways(list *page, l adapter.Listing) *page {
	entry := func(label, note, help string, a setup.Application) row {
		return row{label: label, cells: valueOr("", note), help: says(help), verb: "choose", do: func() tea.Cmd {
			a.Answers = make([]string, len(a.Way.Asks))
			return m.open(m.accountForm(list, new(a), label))
		}}
	}
	rows := []row{heading("Ways")}
	for _, a := range setup.Applications(l) {
		recipe := a.Recipe
		if a.Name = recipe.Name; recipe.Name == "" {
			rows = append(rows, entry(a.Way.Name, a.Way.Help, a.Way.Help, a))
			continue
		}
		if recipe.Name == l.Manifest.Recipes[0].Name {
			rows = append(rows, heading("Other vendors and local servers"))
		}
		help := strings.Join(slices.Concat([]string{recipe.Description}, recipe.Caveats), "\n")
		rows = append(rows, entry(recipe.Name, recipe.Description, help, a))
	}
	return &page{title: l.Name, filters: true, rows: func() []row { return rows }}
}

func (m *menu) accountForm(list *page, a *setup.Application, title string) *page {
	return edits(title, func() string { return fmt.Sprint(a.Name, a.Models, a.Home, a.Answers) }, func() []row { return accountFields(a) }, func() tea.Cmd {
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
		if ask.Secret {
			r.field.check = nil
			if r = hide(r); a.SignsIn() {
				continue // the command has the terminal, and asks for itself
			}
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
