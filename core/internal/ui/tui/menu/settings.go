package menu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/setup"
	"hmz.local/core/internal/ui/tui/styled"
)

// SettingsPages returns the pages that [Settings] can start at.
func SettingsPages() []string {
	return []string{"general", "accounts", "fallbacks", "runtimes", "workspace", "reports"}
}

// Settings edits the user's settings and accounts. It starts at the page whose
// name begins as given, or for "" at the list of them.
func Settings(workspace, name string) *Menu {
	home := &page{title: "Settings"}
	m := newMenu(workspace, home)
	entry := func(label, note string, do step) row {
		return row{label: label, cells: []cell{{note, styled.Dim}}, verb: "open", do: do}
	}
	const forgetQuestion = "Forget the last flow, and how each was set up here? The epics and .hmz/defaults.yaml stay."
	home.all = []row{
		entry("General", "details and notifications", m.general),
		entry("Accounts", "sign-ins and keys", m.accounts),
		entry("Fallbacks", "what follows a failed turn", m.fallbacks),
		entry("Runtimes", "other machines", m.runtimes),
		entry("Workspace", "forget how flows were set up here", m.confirm("Workspace", forgetQuestion, workspace, "Yes, forget", func() tea.Cmd {
			return m.commit(home, "This workspace is forgotten.", func(context.Context) error { return settings.Forget(workspace) })
		})),
		entry("Reports", "whether hmz reports its own faults", m.reports),
	}
	m.start = func() tea.Cmd {
		if name == "" {
			return nil
		}
		for i, known := range SettingsPages() {
			if strings.HasPrefix(known, strings.ToLower(name)) {
				home.cursor = i
				return home.all[i].do()
			}
		}
		m.fault = fmt.Errorf("there is no page %.40q; %s", name, suggest.Hint(name, SettingsPages()))
		return nil
	}
	return m
}

func (m *Menu) general() tea.Cmd {
	return m.wait("Reading", func(context.Context) (step, error) {
		user, err := settings.Load()
		if err != nil {
			return nil, err
		}
		details, notify := user.Details, user.Notify
		fields := func() []row {
			state := valueOr("", "off")
			if details {
				state = valueOr("on", "")
			}
			return []row{
				{label: "Details", cells: state, help: says("Show tool calls and reasoning in transcripts."), verb: "switch", do: does(func() { details = !details })},
				input("Notify", &notify, "no command", "A command to run when a run ends, asks or meets a limit. It gets the event as JSON on stdin.", nil),
			}
		}
		save := func() tea.Cmd {
			return m.commit(m.pages[0], "Saved.", func(context.Context) error { return settings.SetGeneral(details, notify) })
		}
		return m.opens(formPage("General", func() string { return fmt.Sprint(details, notify) }, fields, save)), nil
	})
}

const seeAReport = "`hmz doctor --report` prints what a report holds."

// Consent asks whether hmz may report its own faults. The cursor starts on a row that leaves the question open.
func Consent(status crash.Status) *Menu {
	m := newMenu("", nil)
	m.pages[0] = m.reportsPage(status, "Ask me next time", m.back)
	return m
}

func (m *Menu) reports() tea.Cmd {
	saved := m.backTo(m.pages[0], "Saved.")
	return m.wait("Reading", func(context.Context) (step, error) {
		return m.opens(m.reportsPage(crash.Current(), "Leave it as it is", saved)), nil
	})
}

// reportsPage shows what a report holds. It asks for consent only if it can name the server that would get the reports.
func (m *Menu) reportsPage(status crash.Status, leave string, saved step) *page {
	answer := func(label string, consent bool) row {
		return button(label, func() tea.Cmd {
			return m.wait("Saving", func(context.Context) (step, error) {
				if err := crash.Answer(consent); err != nil {
					return nil, err
				}
				return saved, nil
			})
		})
	}
	intro := status.String()
	rows := []row{button(leave, m.back)}
	if status.Unasked() {
		intro = "May hmz report its own faults to " + status.Server + "?"
	}
	if status.Server != "" {
		rows = append(rows, answer("No, send nothing", false), answer("Yes, send reports", true))
	}
	if status.Override != nil && status.Setting != nil {
		says := " The setting says no."
		if *status.Setting {
			says = " The setting says yes."
		}
		intro += says
	}
	return &page{title: "Error reports", intro: intro, about: paragraphs(crash.Sent, crash.Withheld, seeAReport), all: rows}
}

func (m *Menu) runtimes() tea.Cmd {
	const about = "A runtime is a saved machine for a flow's environments: an ssh host, a Docker daemon, a swarm or a Slurm cluster."
	return m.savedList("Runtimes", "Add a runtime", about, m.addRuntime, func(_ context.Context, list *page) (rows []row, err error) {
		user, err := settings.Load()
		if err != nil {
			return nil, err
		}
		for _, saved := range user.Runtimes {
			r := saved.View()
			name := r.Backend + "@" + r.Name
			var about facts
			about.add("Where", r.Where)
			about.add("Workdir", r.Workdir)
			about.add("Image", r.Image)
			about.add("Fallback", strings.Join(r.Fallback, ", "))
			rows = append(rows, row{
				label: name, cells: []cell{{r.Where, styled.Plain}}, help: about.String, verb: "remove",
				do: m.remove(list, name, about.String(), func(context.Context) error { return settings.RemoveRuntime(r.Backend, r.Name) }),
			})
		}
		return rows, nil
	})
}

func (m *Menu) addRuntime(list *page) tea.Cmd {
	p := &page{title: "Add"}
	for _, backend := range settings.Backends() {
		p.all = append(p.all, button(backend, func() tea.Cmd { return m.open(m.runtimeForm(list, backend)) }))
	}
	return m.open(p)
}

func (m *Menu) runtimeForm(list *page, backend string) *page {
	keys := setup.RuntimeKeys(backend)
	name := ""
	values := make([]string, len(keys))
	fields := func() []row {
		rows := []row{must(input("Name", &name, "", "A flow's environment is then "+backend+"@NAME.", nil), true)}
		for i, key := range keys {
			rows = append(rows, input(key, &values[i], "-", "Write a list as [a, b] and a mapping as {a: b}. docs/reference/machines.md explains each key.", nil))
		}
		return rows
	}
	return formPage(backend, func() string { return fmt.Sprint(name, values) }, fields, func() tea.Cmd {
		if name == "" {
			m.fault = errors.New("the runtime needs a name")
			return nil
		}
		var pairs []string
		for i, key := range keys {
			if values[i] != "" {
				pairs = append(pairs, key+"="+values[i])
			}
		}
		notice := fmt.Sprintf("Saved %s@%s. Try it with `hmz runtime check %[1]s@%[2]s`.", backend, name)
		return m.commit(list, notice, func(context.Context) error { return settings.AddRuntime(backend, name, pairs) })
	})
}

func (m *Menu) fallbacks() tea.Cmd {
	const about = "A fallback says how often a failed turn is tried again, and who takes over after that."
	return m.savedList("Fallbacks", "Add a fallback", about, m.addFallback, func(_ context.Context, list *page) (rows []row, err error) {
		user, err := settings.Load()
		if err != nil {
			return nil, err
		}
		for _, f := range user.Fallbacks {
			var to []string
			for _, next := range f.To {
				to = append(to, "→ "+next.String())
			}
			var about facts
			about.add("Then", strings.Join(to, " "))
			about.add("Retries", strconv.Itoa(f.Tries))
			about.add("Policy", f.Policy)
			if f.Timeout > 0 {
				about.add("Timeout", budget.Limits{Duration: &f.Timeout}.String())
			}
			rows = append(rows, row{
				label: f.Place.String(), cells: valueOr(strings.Join(to, " "), "retries only"), help: about.String, verb: "remove",
				do: m.remove(list, "the fallback of "+f.Place.String(), about.String(), func(context.Context) error { return settings.RemoveFallback(f.Place) }),
			})
		}
		return rows, nil
	})
}

func (m *Menu) addFallback(list *page) tea.Cmd {
	return m.withCLIs(func(r *setup.Roster) *page { return m.fallbackForm(list, r) })
}

func (m *Menu) fallbackForm(list *page, r *setup.Roster) *page {
	var f settings.Fallback
	var tries, timeout string
	agentRow := func(label, otherwise, help string, agent spec.Agent, set func(spec.Agent)) row {
		return row{label: label, cells: shown(agent.String(), "", otherwise, otherwise == ""), help: says(help), verb: "change", do: func() tea.Cmd {
			return m.open(m.agentPage(r, decl.Role{Name: label}, agent, set))
		}}
	}
	fields := func() []row {
		rows := []row{agentRow("When", "", "The agent whose turn has failed. With no model, it stands for all of them.", f.Place, func(a spec.Agent) { f.Place = a })}
		for i, next := range append(slices.Clone(f.To), spec.Agent{}) {
			to := agentRow(fmt.Sprint("Then ", i+1), "nobody", "Who takes over.", next, func(a spec.Agent) {
				f.To = slices.Replace(f.To, i, min(i+1, len(f.To)), a)
			})
			to.keys = resets(next.CLI, func() { f.To = slices.Delete(f.To, i, i+1) })
			rows = append(rows, to)
		}
		return append(rows,
			input("Retries", &tries, "0", "How often the turn is tried again before it moves.", func(text string) error {
				if n, err := strconv.Atoi(text); err != nil || n < 0 {
					return fmt.Errorf("%q is not a whole number from 0", text)
				}
				return nil
			}),
			row{label: "Policy", cells: valueOr(f.Policy, "default"), help: says("How the wait between retries grows."), verb: "change", do: func() tea.Cmd {
				return m.open(m.picker("Policy", "default", settings.Policies(), f.Policy, func(policy string) { f.Policy = policy }))
			}},
			input("Timeout", &timeout, "none", "For one turn's retries, as 10m.", func(text string) error {
				_, err := budget.ParseDuration(text)
				return err
			}))
	}
	return formPage("Add", func() string { return fmt.Sprint(f.Place, f.To, f.Policy, tries, timeout) }, fields, func() tea.Cmd {
		// The two fields were checked as they were typed, and an empty one gives 0.
		f.Tries, _ = strconv.Atoi(tries)
		f.Timeout, _ = budget.ParseDuration(timeout)
		m.fault = setup.CheckFallback(f)
		if m.fault != nil {
			return nil
		}
		return m.commit(list, "Saved the fallback of "+f.Place.String()+".", func(context.Context) error { return settings.AddFallback(f) })
	})
}
