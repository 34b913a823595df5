package menu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/styled"
)

const useLabel = "Save and use"

// A form is the page that sets a flow up.
type form struct {
	*Menu
	*setup.Draft
	roster *setup.Roster
}

func (m *Menu) setUp(name string) tea.Cmd {
	return m.wait("Reading "+flowverse.Shown(name), func(ctx context.Context) (step, error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		d, err := setup.NewDraft(m.workspace, name, r.User)
		if d == nil {
			return nil, err
		}
		d.Suggest(m.workspace, r)
		return m.opens(form{m, d, r}.newPage()), err
	})
}

func (f form) newPage() *page {
	state := func() string { return fmt.Sprint(f.Agents, f.Envs, f.Params, f.Destination) }
	before := state()
	missing, _ := f.Lack()
	return &page{
		title: flowverse.Shown(f.Flow), about: describe(f.Declared), rows: f.rows, startAt: cmp.Or(missing, useLabel),
		keys: []action{{"ctrl+s", "save and use", f.use}}, dirty: func() bool { return state() != before },
	}
}

func (f form) rows() []row {
	return slices.Concat(
		[]row{button(useLabel, f.use)},
		section("Agents", f.Declared.Roles, f.roleRow),
		section("Machines", f.Declared.Envs, f.envRow),
		section("Params", f.Declared.Params, f.paramRow),
		f.budgetRows(),
		[]row{heading("Work"), f.destinationRow()})
}

func (f form) destinationRow() row {
	own, project := string(f.Destination), ""
	if f.PresetDestination != setup.InWorkspace {
		project = string(f.PresetDestination)
	}
	set := func(text string) { f.Destination = setup.Destination(text) }
	return row{
		label: "goes to", cells: shown(own, project, string(setup.InWorkspace), false), keys: resets(own, func() { set("") }),
		help: says("On a branch of its own, the run works in a copy and leaves your checkout alone. For a pull request, hmz also pushes that branch."),
		verb: "change", do: func() tea.Cmd {
			return f.open(f.picker("The work goes to", "", setup.Destinations, cmp.Or(own, string(f.PresetDestination)), set))
		},
	}
}

// section returns a heading and a row for each item, or nothing if there are no items.
func section[T any](title string, items []T, each func(T) row) (rows []row) {
	for i, item := range items {
		if i == 0 {
			rows = append(rows, heading(title))
		}
		rows = append(rows, each(item))
	}
	return rows
}

// shown returns the cells for a value: the user's own, else the project's, else "needed" if it is required, else otherwise.
func shown(own, project, otherwise string, required bool) []cell {
	switch {
	case own == "" && project != "":
		return valueOr("", project+" (project)")
	case own == "" && required:
		return needed()
	}
	return valueOr(own, otherwise)
}

// resets returns the key that clears the user's own value, if there is one.
func resets(own string, reset func()) []action {
	if own == "" {
		return nil
	}
	return []action{{"del", "reset", does(reset)}}
}

func (f form) roleRow(role decl.Role) row {
	own, _ := setup.AgentOf(role, f.Agents)
	project, _ := setup.AgentOf(role, f.Preset.Agents)
	var about facts
	about.add("Access", explain(role.Grant))
	about.add("Only", role.CLI)
	about.add("Needs", strings.Join(role.Needs, ", "))
	otherwise := role.CLI
	if role.Optional {
		otherwise = "nobody (optional)"
	}
	return row{
		label: role.Name, cells: shown(withoutRole(own), withoutRole(project), otherwise, otherwise == ""), help: about.String,
		keys: resets(own.CLI, func() { f.SetAgent(spec.Agent{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.agentPage(f.roster, role, f.Agent(role), f.SetAgent)) },
	}
}

func (f form) envRow(role decl.EnvRole) row {
	own := setup.EnvOf(role.Name, f.Envs)
	var about facts
	about.add("Access", explain(role.Grant))
	about.add("Needs", role.Needs.String())
	return row{
		label: role.Name, cells: shown(own, setup.EnvOf(role.Name, f.Preset.Envs), "none (optional)", !role.Optional), help: about.String,
		keys: resets(own, func() { f.SetEnv(spec.Env{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.machines(role.Name)) },
	}
}

func (f form) machines(role string) *page {
	choice := func(text, note string) row {
		env, err := spec.ParseEnv(role, text)
		if err == nil && env.Backend != spec.Local {
			_, err = f.roster.User.Runtime(env.Backend, env.Provider)
		}
		if err != nil {
			return unusable(text, err)
		}
		return f.option(text, note, "", func(string) { f.SetEnv(env) })
	}
	p := &page{
		title: role, filters: true, own: func(text string) row { return choice(text, "as typed") },
		about: "Pick a saved runtime, or type what -e takes: local/PATH, docker/PATH, ssh@NAME/PATH or ssh@[user@host:port]/PATH.",
		empty: "No runtime is saved.",
	}
	for _, saved := range f.roster.User.Runtimes {
		p.all = append(p.all, choice(saved.String(), saved.Workdir))
	}
	return p
}

func (f form) use() tea.Cmd {
	if label, why := f.Lack(); why != nil {
		f.page().point(label)
		f.fault = why
		return nil
	}
	return f.allow(nil)
}

// allow asks about each trusted command, and the forge, in turn. Once all are allowed, it remembers the setup and ends the menu with it.
func (f form) allow(allowed []string) tea.Cmd {
	if len(allowed) < len(f.Declared.Trusted) {
		command := f.Declared.Trusted[len(allowed)]
		question := "The flow runs this command outside the fence, with all your own rights. Allow it for one run?"
		if command.Forge {
			question = "The flow acts in your name on this repository's forge. No agent gets your token. Allow it for one run?"
		}
		return f.take(f.confirm("Allow "+command.Name, question, command.String(), "Yes, allow it", func() tea.Cmd { return f.allow(append(allowed, command.Name)) }))
	}
	chosen := f.Setup
	chosen.Allow = allowed
	return f.wait("Saving", func(context.Context) (step, error) {
		if err := chosen.Remember(f.workspace); err != nil {
			return nil, err
		}
		return func() tea.Cmd { return f.end(Chosen{chosen}) }, nil
	})
}

// valueRow returns the row of a param or a limit. With two choices enter switches between them, and with more it opens a list.
func (f form) valueRow(label, key, otherwise, help string, required bool, choices ...string) row {
	own, project := f.Params[key], f.Preset.Params[key]
	set := func(text string) {
		f.Params[key] = text
		if text == "" {
			delete(f.Params, key)
		}
	}
	r := row{label: label, cells: shown(own, project, otherwise, required), help: says(help), keys: resets(own, func() { set("") })}
	now := cmp.Or(own, project, otherwise)
	switch len(choices) {
	case 0:
		r.field = &field{value: cmp.Or(own, project), set: set, check: func(text string) error { return f.Check(key, text) }}
		if setup.IsSecretParam(key, own) {
			r.help = says(paragraphs(help, "This looks like a secret, so it is not remembered."))
			return hide(r)
		}
	case 2:
		next := choices[0]
		if strings.EqualFold(now, next) {
			next = choices[1]
		}
		r.verb = "switch"
		r.do = does(func() { set(next) })
	default:
		r.verb = "change"
		r.do = func() tea.Cmd { return f.open(f.picker(label, "", choices, now, set)) }
	}
	return r
}

func (f form) paramRow(p decl.Param) row {
	choices := p.Choices
	form := ""
	switch p.Type {
	case "int":
		form = "A whole number"
	case "float":
		form = "A number"
	case "list":
		form = `A list, as a,b or ["a", "b"]`
	case "duration":
		form = "A duration, as 90s or 1h30m"
	case decl.TypePrivate:
		form = "A folder that the agents cannot read"
	case "bool":
		choices = []string{"true", "false"}
	}
	if p.Min != nil {
		form += ", from " + setup.Spell(p, *p.Min)
	}
	if p.Max != nil {
		form += ", up to " + setup.Spell(p, *p.Max)
	}
	if len(p.Choices) > 0 {
		form = "One of " + strings.Join(p.Choices, ", ")
	}
	if form != "" {
		form += "."
	}
	return f.valueRow(p.Name, p.Name, cmp.Or(setup.Spell(p, p.Default), "none"), p.Help+"\n"+form, p.Required, choices...)
}

func (f form) budgetRows() []row {
	title := "Budget"
	if f.Declared.Endless {
		title = "Budget (this flow needs one)"
	}
	limit := func(key, otherwise, help string, required bool, choices ...string) row {
		return f.valueRow(key, spec.BudgetPrefix+key, otherwise, help, required, choices...)
	}
	return []row{
		heading(title),
		limit("duration", "no limit", "How long the run may work, as 45m or 8h.", f.LacksBudget()),
		limit("cost", "no limit", "US dollars at list price, as 20.", false),
		limit("output_tokens", "no limit", "Tokens that the agents may write, as 200k.", false),
		limit("quota", "no limit", "The share of a subscription's week that the run may use, as 30%.", false),
		limit("reserve", "none", "The share of each window of a subscription to leave unused, as 20%.", false),
		limit("graceful", "true", "Whether the turn in flight may finish once the budget is spent.", false, "true", "false"),
	}
}

const noAdapter = "No adapter was found; see `hmz doctor`."

func withoutRole(agent spec.Agent) string {
	agent.Role = ""
	return agent.String()
}

// agentPage chooses a CLI, an account, a model and an effort, and calls set after each change.
func (m *Menu) agentPage(r *setup.Roster, role decl.Role, agent spec.Agent, set func(spec.Agent)) *page {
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

func (m *Menu) pickCLI(r *setup.Roster, role decl.Role, now string, set func(string)) tea.Cmd {
	var fit, others []row
	for _, l := range r.CLIs {
		if err := setup.Unfit(l, role); err != nil {
			others = append(others, row{label: l.Name, cells: []cell{{err.Error(), styled.Yellow}}, help: says(err.Error())})
		} else {
			fit = append(fit, m.option(l.Name, l.CLI.Version, l.Name, set))
		}
	}
	return m.open(&page{title: "CLI", filters: true, empty: noAdapter, all: append(fit, others...), startAt: now})
}

func (m *Menu) pickAccount(r *setup.Roster, cli, now string, set func(string)) tea.Cmd {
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
func (m *Menu) typedPart(agent spec.Agent, text string, set func(string)) row {
	if err := setup.CheckAgent(agent); err != nil {
		return unusable(text, err)
	}
	return m.option(text, "as typed", text, set)
}

func (m *Menu) pickModel(r *setup.Roster, agent spec.Agent, set func(string)) tea.Cmd {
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
