package menu

import (
	"context"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow"
	"hmz.local/core/internal/flow/flowverse"
)

// Flows picks a flow and sets it up. With a name it starts at that flow's setup.
func Flows(workspace, name string) Screen {
	m := newMenu(workspace)
	var rows []row
	list := &page{title: "Flows", filters: true, roomy: true, rows: func() []row { return rows }}
	list.own = func(ref string) row {
		return row{label: flowverse.Shown(ref), cells: []cell{{"as a name, a path or git+URL", dim}}, verb: "set up", do: func() tea.Cmd { return m.setUp(ref) }}
	}
	list.reload = func() tea.Cmd {
		return m.load(list, "Reading the flows", func(ctx context.Context) (step, error) {
			entries, err := flowverse.List(workspace)
			var found []row
			for _, entry := range entries {
				found = append(found, m.flowRow(entry))
			}
			found = append(found, m.offerRows(ctx, list)...)
			last := name
			if user, err := settings.Load(); err == nil && last == "" { // the setup tells of a fault
				last, _ = user.LastFlow(workspace)
			}
			return func() tea.Cmd {
				first := rows == nil && list.query == ""
				rows = found
				if list.all = rows; first {
					list.filter()
					list.point(last)
				}
				return nil
			}, err
		})
	}
	m.pages = []*page{list}
	m.start = func() tea.Cmd {
		if name == "" {
			return list.reload()
		}
		return tea.Batch(list.reload(), m.setUp(name))
	}
	return m
}

func (m *menu) flowRow(e flowverse.Entry) row {
	if e.Err != nil {
		return row{label: e.Name, cells: []cell{{e.Verse, dim}, {"cannot be loaded", red}}, help: says(e.Err.Error())}
	}
	text := e.Flow.Description
	if e.Shadowed {
		text = "(shadowed) " + text
	}
	return row{
		label: e.Name, cells: []cell{{e.Verse, dim}, {text, plain}}, help: func() string { return describe(e.Flow) },
		verb: "set up", do: func() tea.Cmd { return m.setUp(e.Name) },
	}
}

// describe puts what a flow may do before its long text, which could push that out of sight.
func describe(f *flow.Flow) string {
	var about facts
	for _, command := range f.Trusted {
		about.add("Unfenced", command.Name+": "+command.String())
	}
	about.add("Source", f.Path)
	for _, role := range f.Roles {
		about.add("Role "+role.Name, role.Grant.String())
		for _, ref := range role.Skills {
			about.add("Skill", skill.Shown(ref))
		}
	}
	for _, role := range f.Envs {
		about.add("Env "+role.Name, role.Grant.String())
	}
	about.add("Commands", f.Workspace.String())
	if f.Endless {
		about.add("Endless", "it runs until its budget is spent")
	}
	more := strings.TrimPrefix(strings.TrimSpace(f.Doc), f.Description)
	return paragraphs(clip(f.Description, 240), about.String(), reflow(more))
}

// reflow joins the lines of a docstring's plain paragraphs, which were broken for another width.
func reflow(doc string) string {
	parts := strings.Split(clip(doc, paneLimit), "\n\n")
	for i, part := range parts {
		if !strings.Contains(part, "\n ") && !strings.Contains(part, "\n-") && !strings.Contains(part, "\n*") {
			parts[i] = strings.ReplaceAll(part, "\n", " ")
		}
	}
	return strings.Join(parts, "\n\n")
}
