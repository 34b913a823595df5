package menu

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/ui/setup"
)

const useLabel = "Save and use"

// A form is the page that sets a flow up.
type form struct {
	*menu
	*setup.Draft
	roster *setup.Roster
}

func (m *menu) setUp(name string) tea.Cmd {
	return m.wait("Reading "+flowverse.Shown(name), func(ctx context.Context) (step, error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		d, err := setup.NewDraft(m.workspace, name, r.User)
		if d == nil {
			return nil, err
		}
		f := form{m, d, r}
		d.Suggest(m.workspace, r)
		return func() tea.Cmd { return m.openForm(f) }, err
	})
}

func (m *menu) openForm(f form) tea.Cmd {
	state := func() string { return fmt.Sprint(f.Agents, f.Envs, f.Params) }
	before := state()
	p := &page{
		title: flowverse.Shown(f.Flow), about: describe(f.Declared), rows: f.rows,
		keys: []action{{"ctrl+s", "save and use", f.use}}, dirty: func() bool { return state() != before },
	}
	label, _ := f.Lack()
	defer p.point(cmp.Or(label, useLabel))
	return m.open(p)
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
	section("Agents", len(f.Declared.Roles), func(i int) row { return f.roleRow(f.Declared.Roles[i]) })
	section("Machines", len(f.Declared.Envs), func(i int) row { return f.envRow(f.Declared.Envs[i]) })
	section("Params", len(f.Declared.Params), func(i int) row { return f.paramRow(f.Declared.Params[i]) })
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
	own, _ := setup.AgentOf(role, f.Agents)
	project, _ := setup.AgentOf(role, f.Preset.Agents)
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
		keys: resets(own.CLI, func() { f.SetAgent(spec.Agent{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.agentPage(f.roster, role, f.Agent(role), f.SetAgent)) },
	}
}

func (f form) envRow(role flow.EnvRole) row {
	own := setup.EnvOf(role.Name, f.Envs)
	var about facts
	about.add("Grant", role.Grant.String())
	about.add("Needs", role.Needs.String())
	return row{
		label: role.Name, cells: shown(own, setup.EnvOf(role.Name, f.Preset.Envs), "none (optional)", !role.Optional), help: about.String,
		keys: resets(own, func() { f.SetEnv(spec.Env{Role: role.Name}) }),
		verb: "change", do: func() tea.Cmd { return f.open(f.machines(role.Name)) },
	}
}

func (f form) machines(role string) *page {
	choice := func(place, note string) row {
		env, err := spec.ParseEnv(role, place)
		if err == nil && env.Backend != spec.Local {
			_, err = f.roster.User.Runtime(env.Backend, env.Provider)
		}
		if err != nil {
			return unusable(place, err)
		}
		return f.option(place, note, "", func(string) { f.SetEnv(env) })
	}
	return &page{
		title: role, filters: true, own: func(text string) row { return choice(text, "as typed") },
		about: "Pick a saved runtime, or type what -e takes: local/PATH, docker/PATH, ssh@NAME/PATH or ssh@[user@host:port]/PATH.",
		empty: "No runtime is saved.",
		rows: func() (rows []row) {
			for _, saved := range f.roster.User.Runtimes {
				rows = append(rows, choice(saved.String(), saved.Workdir))
			}
			return rows
		},
	}
}

// use asks about each trusted command in turn, then remembers the setup and hands it over.
func (f form) use() tea.Cmd {
	if label, why := f.Lack(); why != nil {
		f.page().point(label)
		f.fault = why
		return nil
	}
	return f.allow(nil)
}

func (f form) allow(allowed []string) tea.Cmd {
	if len(allowed) < len(f.Declared.Trusted) {
		command := f.Declared.Trusted[len(allowed)]
		return f.confirm("Allow "+command.Name, "The flow runs this command outside the fence, with all your own rights. Allow it for one run?",
			command.String(), "Yes, allow it", func() tea.Cmd { return f.allow(append(allowed, command.Name)) })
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
