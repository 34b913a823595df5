package menu

import (
	"context"
	"slices"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/ui/setup"
)

const noAdapter = "No adapter was found; see `hmz doctor`."

func withoutRole(agent spec.Agent) string {
	agent.Role = ""
	return agent.String()
}

// agentPage chooses a CLI, an account, a model and an effort, and calls set after each change.
func (m *menu) agentPage(r *setup.Roster, role flow.Role, agent spec.Agent, set func(spec.Agent)) *page {
	change := func(part *string) func(string) {
		return func(value string) {
			*part = value
			set(agent)
		}
	}
	part := func(label, value, otherwise, help string, do step) row {
		return row{label: label, cells: valueOr(value, otherwise), help: says(help), verb: "change", do: do}
	}
	return &page{title: role.Name, rows: func() []row {
		rows := []row{part("CLI", agent.CLI, "none", "", func() tea.Cmd {
			return m.pickCLI(r, role, agent.CLI, func(name string) {
				if name != agent.CLI { // the account, model and effort belonged to the old CLI
					agent = spec.Agent{Role: agent.Role, CLI: name}
				}
				set(agent)
			})
		})}
		if agent.CLI == "" {
			return rows
		}
		l := r.CLI(agent.CLI)
		rows = append(rows,
			part("Account", agent.Account, "the CLI's own sign-in", "Add others in /settings.", func() tea.Cmd {
				return m.pickAccount(r, l.Name, agent.Account, change(&agent.Account))
			}),
			part("Model", agent.Model, "default", "", func() tea.Cmd { return m.pickModel(r, agent, change(&agent.Model)) }))
		if efforts := l.Manifest.Efforts; len(efforts) > 0 {
			rows = append(rows, part("Effort", agent.Effort, "default", "How hard the model thinks.", func() tea.Cmd {
				named := slices.DeleteFunc(slices.Clone(efforts), func(effort string) bool { return effort == "*" })
				p := m.picker("Effort", "default", named, agent.Effort, change(&agent.Effort))
				if len(named) < len(efforts) { // "*" means that the CLI takes any effort
					p.own = func(text string) row {
						return m.typedPart(spec.Agent{CLI: agent.CLI, Effort: text}, text, change(&agent.Effort))
					}
				}
				return m.open(p)
			}))
		}
		return append(rows, heading(""), button("Done", m.back))
	}}
}

func (m *menu) pickCLI(r *setup.Roster, role flow.Role, now string, set func(string)) tea.Cmd {
	var fit, others []row
	for _, l := range r.CLIs {
		if err := setup.Unfit(l, role); err != nil {
			others = append(others, row{label: l.Name, cells: []cell{{err.Error(), yellow}}, help: says(err.Error())})
		} else {
			fit = append(fit, m.option(l.Name, l.CLI.Version, l.Name, set))
		}
	}
	return m.open(&page{title: "CLI", filters: true, empty: noAdapter, all: append(fit, others...), startAt: now})
}

func (m *menu) pickAccount(r *setup.Roster, cli, now string, set func(string)) tea.Cmd {
	rows := []row{m.option("none", "the CLI's own sign-in", "", set)}
	for _, report := range r.Accounts {
		if name := report.Account.Name; report.Account.CLI == cli && name != account.Local {
			option := m.option(name, "", name, set)
			option.cells = []cell{stateOf(report)}
			option.help = says(aboutAccount(report))
			rows = append(rows, option)
		}
	}
	return m.open(&page{title: "Account", filters: true, all: rows, startAt: now})
}

// typedPart offers a model or an effort that the user typed, if the -a flag could express it.
func (m *menu) typedPart(agent spec.Agent, text string, set func(string)) row {
	if err := setup.CheckAgent(agent); err != nil {
		return unusable(text, err)
	}
	return m.option(text, "as typed", text, set)
}

func (m *menu) pickModel(r *setup.Roster, agent spec.Agent, set func(string)) tea.Cmd {
	p := m.picker("Model", "default", nil, "", set)
	p.own = func(text string) row { return m.typedPart(spec.Agent{CLI: agent.CLI, Model: text}, text, set) }
	p.reload = func() tea.Cmd {
		return m.load(p, "Asking for the models", func(ctx context.Context) (step, error) {
			models, err := r.Models(ctx, agent.CLI, agent.Account, false)
			return does(func() {
				for _, model := range models {
					p.all = append(p.all, m.option(model.Name, "", model.Name, set))
				}
				p.refresh()
				if p.query == "" && p.cursor == 0 { // the user has not moved yet
					p.point(agent.Model)
				}
			}), err
		})
	}
	return m.open(p)
}
