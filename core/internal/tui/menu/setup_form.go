package menu

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flowverse"
	"hmz.local/core/internal/settings"
	"hmz.local/core/internal/spec"
)

const useLabel = "Save and use"

// A form is the page that sets a flow up.
type form struct {
	*menu
	*draft
	roster *roster
}

func (m *menu) setUp(name string) tea.Cmd {
	return m.wait("Reading "+flowverse.Shown(name), func(ctx context.Context) (step, error) {
		r, err := m.survey(ctx)
		if err != nil {
			return nil, err
		}
		d, err := newDraft(m.workspace, name, r.user)
		if d == nil {
			return nil, err
		}
		f := form{m, d, r}
		f.suggest()
		return func() tea.Cmd { return m.openForm(f) }, err
	})
}

func (m *menu) openForm(f form) tea.Cmd {
	state := func() string { return fmt.Sprint(f.Agents, f.Envs, f.Params) }
	before := state()
	p := &page{
		title: flowverse.Shown(f.Flow), about: describe(f.flow), rows: f.rows,
		keys: []action{{"ctrl+s", "save and use", f.use}}, dirty: func() bool { return state() != before },
	}
	label, _ := f.lack()
	defer p.point(cmp.Or(label, useLabel))
	return m.open(p)
}

// suggest fills the open roles, with the agent last used here if it fits, and else the first CLI that does.
func (f form) suggest() {
	last, _ := f.roster.user.LastFlow(f.workspace) // a suggestion can do without
	used, _, _ := f.roster.user.Remembered(f.workspace, last)
	for _, l := range f.roster.clis {
		used.Agents = append(used.Agents, spec.Agent{CLI: l.Name})
	}
	for _, role := range f.flow.Roles {
		at := slices.IndexFunc(used.Agents, func(a spec.Agent) bool { return unfit(f.roster.cli(a.CLI), role) == nil })
		if at >= 0 && !role.Optional && f.agent(role).CLI == "" {
			agent := used.Agents[at]
			agent.Role = role.Name
			f.setAgent(agent)
		}
	}
}

func (f form) rows() (rows []row) {
	rows = []row{button(useLabel, f.use)}
	section := func(title string, count int, each func(int) row) {
		for i := range count {
			if i == 0 {
				rows = append(rows, heading(title))
			}
			rows = append(rows, each(i))
		}
	}
	section("Agents", len(f.flow.Roles), func(i int) row { return f.roleRow(f.flow.Roles[i]) })
	section("Machines", len(f.flow.Envs), func(i int) row { return f.envRow(f.flow.Envs[i]) })
	section("Params", len(f.flow.Params), func(i int) row { return f.paramRow(f.flow.Params[i]) })
	return append(rows, f.budgetRows()...)
}

// shown gives a row's value: the user's, the project's, or what holds without either.
func shown(own, project, otherwise string, required bool) []cell {
	switch {
	case own == "" && project != "":
		return valueOr("", project+" (project)")
	case own == "" && required:
		return needed()
	}
	return valueOr(own, otherwise)
}

func resets(own string, reset func()) []action {
	if own == "" {
		return nil
	}
	return []action{{"del", "reset", func() tea.Cmd { reset(); return nil }}}
}

func (f form) roleRow(role flow.Role) row {
	own, _ := agentOf(role, f.Agents)
	project, _ := agentOf(role, f.preset.Agents)
	var about facts
	about.add("Grant", role.Grant.String())
	about.add("Only", role.CLI)
	about.add("Needs", strings.Join(role.Needs, ", "))
	otherwise := role.CLI
	if role.Optional {
		otherwise = "nobody (optional)"
	}
	return row{
		label: role.Name, cells: shown(place(own), place(project), otherwise, otherwise == ""), help: about.String,
		keys: resets(own.CLI, func() { f.setAgent(spec.Agent{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.agentPage(f.roster, role, f.agent(role), f.setAgent)) },
	}
}

func (f form) envRow(role flow.EnvRole) row {
	own := envOf(role.Name, f.Envs)
	var about facts
	about.add("Grant", role.Grant.String())
	about.add("Needs", role.Needs.String())
	return row{
		label: role.Name, cells: shown(own, envOf(role.Name, f.preset.Envs), "none (optional)", !role.Optional), help: about.String,
		keys: resets(own, func() { f.setEnv(spec.Env{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.machines(role.Name)) },
	}
}

func (f form) machines(role string) *page {
	choice := func(place, note string) row {
		env, err := spec.ParseEnv(role, place)
		if err == nil && env.Backend != spec.Local {
			_, err = f.roster.user.Runtime(env.Backend, env.Provider)
		}
		if err != nil {
			return row{label: place, cells: []cell{{"cannot be used", red}}, help: says(err.Error())}
		}
		return f.option(place, note, "", func(string) { f.setEnv(env) })
	}
	return &page{
		title: role, filters: true, own: func(text string) row { return choice(text, "as typed") },
		about: "Pick a saved runtime, or type what -e takes: local/PATH, docker/PATH, ssh@NAME/PATH or ssh@[user@host:port]/PATH.",
		empty: "No runtime is saved.",
		rows: func() (rows []row) {
			for _, saved := range f.roster.user.Runtimes {
				rows = append(rows, choice(saved.String(), saved.Workdir))
			}
			return rows
		},
	}
}

// use asks about each trusted command in turn, then remembers the setup and hands it over.
func (f form) use() tea.Cmd {
	if label, why := f.lack(); why != nil {
		f.page().point(label)
		f.fault = why
		return nil
	}
	return f.allow(nil)
}

func (f form) allow(allowed []string) tea.Cmd {
	if len(allowed) < len(f.flow.Trusted) {
		command := f.flow.Trusted[len(allowed)]
		return f.confirm("Allow "+command.Name, "The flow runs this command outside the fence, with all your own rights. Allow it for one run?",
			command.String(), "Yes, allow it", func() tea.Cmd { return f.allow(append(allowed, command.Name)) })
	}
	setup := f.Setup
	setup.Allow = allowed
	return f.wait("Saving", func(context.Context) (step, error) {
		chosen := settings.FlowDefaults{Agents: setup.Agents, Envs: setup.Envs, Params: setup.Params}
		if err := settings.Remember(f.workspace, flowverse.Shown(setup.Flow), chosen); err != nil {
			return nil, err
		}
		return func() tea.Cmd { return f.end(Chosen{setup}) }, nil
	})
}
