package menu

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/budget"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/ui/setup"
)

func (m *menu) fallbacks() tea.Cmd {
	const about = "A fallback says how often a failed turn is tried again, and who takes over after that."
	return m.shelf("Fallbacks", "Add a fallback", about, m.addFallback, func(_ context.Context, list *page) (rows []row, err error) {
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

func (m *menu) addFallback(list *page) tea.Cmd {
	return m.wait("Looking for CLIs", func(ctx context.Context) (step, error) {
		r, err := setup.Survey(ctx, m.workspace)
		if err != nil {
			return nil, err
		}
		return func() tea.Cmd { return m.open(m.fallbackForm(list, r)) }, nil
	})
}

func (m *menu) fallbackForm(list *page, r *setup.Roster) *page {
	var f settings.Fallback
	var tries, timeout string
	placeRow := func(label, otherwise, help string, agent spec.Agent, set func(spec.Agent)) row {
		return row{label: label, cells: shown(agent.String(), "", otherwise, otherwise == ""), help: says(help), verb: "change", do: func() tea.Cmd {
			return m.open(m.agentPage(r, flow.Role{Name: label}, agent, set))
		}}
	}
	fields := func() []row {
		rows := []row{placeRow("When", "", "The place whose turn has failed. With no model, it stands for all of them.", f.Place, func(a spec.Agent) { f.Place = a })}
		for i, next := range append(slices.Clone(f.To), spec.Agent{}) {
			to := placeRow(fmt.Sprint("Then ", i+1), "nobody", "Who takes over.", next, func(a spec.Agent) {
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
				return m.pick("Policy", "default", settings.Policies(), f.Policy, func(policy string) { f.Policy = policy })
			}},
			input("Timeout", &timeout, "none", "For one turn's retries, as 10m.", func(text string) error {
				_, err := budget.ParseDuration(text)
				return err
			}))
	}
	return edits("Add", func() string { return fmt.Sprint(f.Place, f.To, f.Policy, tries, timeout) }, fields, func() tea.Cmd {
		// Both were checked as they were typed, and are 0 if empty.
		f.Tries, _ = strconv.Atoi(tries)
		f.Timeout, _ = budget.ParseDuration(timeout)
		if m.fault = setup.CheckFallback(f); m.fault != nil {
			return nil
		}
		return m.commit(list, "Saved the fallback of "+f.Place.String()+".", func(context.Context) error { return settings.AddFallback(f) })
	})
}
