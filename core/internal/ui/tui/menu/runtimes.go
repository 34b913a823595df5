package menu

import (
	"context"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/ui/setup"
)

func (m *menu) runtimes() tea.Cmd {
	const about = "A runtime is a saved machine for a flow's environments: an ssh host, a Docker daemon, a swarm or a Slurm cluster."
	return m.shelf("Runtimes", "Add a runtime", about, m.addRuntime, func(_ context.Context, list *page) (rows []row, err error) {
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
				label: name, cells: []cell{{r.Where, plain}}, help: about.String, verb: "remove",
				do: m.remove(list, name, about.String(), func(context.Context) error { return settings.RemoveRuntime(r.Backend, r.Name) }),
			})
		}
		return rows, nil
	})
}

func (m *menu) addRuntime(list *page) tea.Cmd {
	return m.open(&page{title: "Add", rows: func() (rows []row) {
		for _, backend := range settings.Backends() {
			rows = append(rows, button(backend, func() tea.Cmd { return m.open(m.runtimeForm(list, backend)) }))
		}
		return rows
	}})
}

func (m *menu) runtimeForm(list *page, backend string) *page {
	keys := setup.RuntimeKeys(backend)
	name, values := "", make([]string, len(keys))
	fields := func() []row {
		rows := []row{must(input("Name", &name, "", "A flow's environment is then "+backend+"@NAME.", nil), true)}
		for i, key := range keys {
			rows = append(rows, input(key, &values[i], "-", "Write a list as [a, b] and a mapping as {a: b}. docs/runtimes.md explains each key.", nil))
		}
		return rows
	}
	return edits(backend, func() string { return fmt.Sprint(name, values) }, fields, func() tea.Cmd {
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
