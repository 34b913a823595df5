package menu

import (
	"context"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
)

// SettingsPages returns the pages that [Settings] can start at.
func SettingsPages() []string {
	return []string{"general", "accounts", "fallbacks", "runtimes", "workspace", "reports"}
}

// Settings edits the user's settings and accounts. It starts at the page whose
// name begins as given, or for "" at the list of them.
func Settings(workspace, name string) Screen {
	m := newMenu(workspace)
	entry := func(label, note string, do step) row {
		return row{label: label, cells: []cell{{note, dim}}, verb: "open", do: do}
	}
	home := &page{title: "Settings"}
	rows := []row{
		entry("General", "details and notifications", m.general),
		entry("Accounts", "sign-ins and keys", m.accounts),
		entry("Fallbacks", "what follows a failed turn", m.fallbacks),
		entry("Runtimes", "other machines", m.runtimes),
		entry("Workspace", "forget how flows were set up here", func() tea.Cmd {
			return m.confirm("Workspace", "Forget the last flow, and how each was set up here? The epics and .hmz/defaults.yaml stay.",
				workspace, "Yes, forget", func() tea.Cmd {
					return m.commit(home, "This workspace is forgotten.", func(context.Context) error { return settings.Forget(workspace) })
				})
		}),
		entry("Reports", "whether hmz reports its own faults", m.reports),
	}
	home.rows = func() []row { return rows }
	m.pages = []*page{home}
	m.start = func() tea.Cmd {
		if name == "" {
			return nil
		}
		for i, known := range SettingsPages() {
			if strings.HasPrefix(known, strings.ToLower(name)) {
				home.cursor = i
				m.refresh()
				return rows[i].do()
			}
		}
		m.fault = fmt.Errorf("there is no page %.40q; %s", name, suggest.Hint(name, SettingsPages()))
		return nil
	}
	return m
}

func (m *menu) general() tea.Cmd {
	return m.wait("Reading", func(context.Context) (step, error) {
		user, err := settings.Load()
		if err != nil {
			return nil, err
		}
		details, notify := user.Details, user.Notify
		fields := func() []row {
			return []row{
				{
					label: "Details", cells: valueOr(map[bool]string{true: "on"}[details], "off"), help: says("Show tool calls and reasoning in transcripts."),
					verb: "switch", do: func() tea.Cmd { details = !details; return nil },
				},
				input("Notify", &notify, "no command", "A command to run when a run ends, asks or meets a limit. It gets the event as JSON on stdin.", nil),
			}
		}
		save := func() tea.Cmd {
			return m.commit(m.pages[0], "Saved.", func(context.Context) error { return settings.SetGeneral(details, notify) })
		}
		return func() tea.Cmd {
			return m.open(edits("General", func() string { return fmt.Sprint(details, notify) }, fields, save))
		}, nil
	})
}
