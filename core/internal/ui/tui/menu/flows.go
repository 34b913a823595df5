package menu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/ui/tui/styled"
)

// Flows picks a flow and sets it up. With a name it starts at that flow's setup.
func Flows(workspace, name string) *Menu {
	list := &page{title: "Flows", filters: true, roomy: true}
	m := newMenu(workspace, list)
	list.own = func(ref string) row {
		return row{label: flowverse.Shown(ref), cells: []cell{{"as a name, a path or git+URL", styled.Dim}}, verb: "set up", do: func() tea.Cmd { return m.setUp(ref) }}
	}
	list.reload = func() tea.Cmd {
		return m.load(list, "Reading the flows", func(ctx context.Context) (step, error) {
			entries, err := flowverse.ListWithin(ctx, workspace)
			var found []row
			for _, entry := range entries {
				found = append(found, m.flowRow(entry))
			}
			found = append(found, m.offerRows(ctx, list)...)
			last := name
			if user, err := settings.Load(); err == nil && last == "" { // the setup page reports an error in the settings
				last, _ = user.LastFlow(workspace)
			}
			return does(func() {
				first := list.all == nil && list.query == ""
				list.all = found
				if first {
					list.filter()
					list.point(last)
				}
			}), err
		})
	}
	m.start = func() tea.Cmd {
		if name == "" {
			return list.reload()
		}
		return tea.Batch(list.reload(), m.setUp(name))
	}
	return m
}

func (m *Menu) flowRow(e flowverse.Entry) row {
	if e.Err != nil {
		return row{label: e.Name, cells: []cell{{e.Verse, styled.Dim}, {"cannot be loaded", styled.Red}}, help: says(e.Err.Error())}
	}
	text := e.Flow.Description
	if e.Shadowed {
		text = "(shadowed) " + text
	}
	return row{
		label: e.Name, cells: []cell{{e.Verse, styled.Dim}, {text, styled.Plain}}, help: func() string { return describe(e.Flow) },
		verb: "set up", do: func() tea.Cmd { return m.setUp(e.Name) },
	}
}

func explain(g grant.Grant) string { return strings.Join(g.Explain(), " ") }

// describe lists what a flow may do before its long description, which could otherwise push that list out of sight.
func describe(f *interp.Flow) string {
	var about facts
	for _, command := range f.Trusted {
		if command.Forge {
			about.add("Forge", command.String())
		} else {
			about.add("Unfenced", command.Name+": "+command.String())
		}
	}
	about.add("Source", f.Path)
	if f.Runner != nil {
		about.add("Language", f.Runner.Language)
		about.add("Resume", flowverse.ResumeOf(f).Words)
	}
	for _, role := range f.Roles {
		about.add("Role "+role.Name, explain(role.Grant))
		for _, ref := range role.Skills {
			about.add("Skill", skill.Shown(ref))
		}
	}
	for _, role := range f.Envs {
		about.add("Env "+role.Name, explain(role.Grant))
	}
	about.add("Commands", explain(f.Workspace))
	if f.Endless {
		about.add("Endless", "it may run until its budget is spent")
	}
	more := strings.TrimPrefix(strings.TrimSpace(f.Doc), f.Description)
	return paragraphs(clip(f.Description, 240), about.String(), reflow(more))
}

// reflow joins the lines of each plain paragraph of a docstring, so that it can be wrapped to the pane's width.
func reflow(doc string) string {
	parts := strings.Split(clip(doc, paneLimit), "\n\n")
	for i, part := range parts {
		if !strings.Contains(part, "\n ") && !strings.Contains(part, "\n-") && !strings.Contains(part, "\n*") {
			parts[i] = strings.ReplaceAll(part, "\n", " ")
		}
	}
	return strings.Join(parts, "\n\n")
}

// offerRows lists the flows that the added flowverses offer and that are not installed.
func (m *Menu) offerRows(ctx context.Context, list *page) (rows []row) {
	broken := func(name string, err error) {
		rows = append(rows, row{label: name, cells: []cell{{"", styled.Dim}, {"cannot be read", styled.Red}}, help: says(err.Error())})
	}
	verses, err := flowverse.Verses(ctx, m.workspace)
	if err != nil {
		broken("flowverses", err)
	}
	for _, verse := range verses {
		if verse.Error != "" {
			broken("@"+verse.Name, errors.New(verse.Error))
		}
		if verse.Offered == 0 {
			continue
		}
		offers, err := flowverse.Offers(verse.Name)
		if err != nil {
			broken("@"+verse.Name, err)
		}
		seen := map[string]bool{}
		for _, offer := range offers {
			seen[offer.Flow] = seen[offer.Flow] || offer.Installed
		}
		for _, offer := range offers {
			if !seen[offer.Flow] && offer.Error == "" {
				seen[offer.Flow] = true
				rows = append(rows, m.offerRow(list, "@"+verse.Name+"/"+offer.Flow, offer))
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return slices.Concat([]row{heading("Not installed")}, rows)
}

func (m *Menu) offerRow(list *page, ref string, offer flowverse.Offer) row {
	var about facts
	about.add("Source", offer.Repo)
	about.add("Licence", offer.License)
	about.add("Needs", strings.Join(offer.Needs(), ", "))
	return row{
		label: ref, cells: []cell{{offer.Version, styled.Dim}, {offer.Description, styled.Plain}},
		help: says(paragraphs(offer.Description, about.String(), "Installing fetches it, starts no agent, and shows what it asks for.")),
		verb: "install", do: func() tea.Cmd { return m.install(list, ref, "") },
	}
}

// install installs a flow. If that would update a dependency to a release that asks for more
// rights, it asks the user first. accepted is the description of those rights that they agreed to.
func (m *Menu) install(list *page, ref, accepted string) tea.Cmd {
	return m.wait("Installing "+ref, func(ctx context.Context) (step, error) {
		wider := accepted
		changes, err := flowverse.Install(ctx, ref, func(changes []flowverse.Change) error {
			wider = describeAsks(changes, true)
			if wider != accepted {
				return errors.New("not accepted")
			}
			return nil
		})
		if wider != accepted {
			again := func() tea.Cmd { return m.install(list, ref, wider) }
			return m.confirm(ref, "It needs a newer release of a flow that you have. Install both?", wider, "Install", again), nil
		}
		if err != nil {
			return list.reload, err // some dependencies may have been installed
		}
		done := m.installed(list, ref, listedAs(m.workspace, ref), changes)
		return func() tea.Cmd { return tea.Batch(list.reload(), m.open(done)) }, nil
	})
}

// describeAsks lists what each change asks for, or with onlyWider what it asks for beyond the installed release.
func describeAsks(changes []flowverse.Change, onlyWider bool) string {
	var texts []string
	for _, change := range changes {
		var asks facts
		for _, ask := range change.Asks {
			if ask.Wider || !onlyWider {
				asks.add(ask.Kind+" "+ask.Name, cmp.Or(strings.Join(ask.Explain(), " "), ask.Text))
			}
		}
		text := " asks for:\n" + cmp.Or(asks.String(), "nothing")
		if onlyWider {
			text = " asks for more than " + change.From + ":\n" + asks.String()
		}
		texts = append(texts, change.Ref+" "+change.Version+text)
	}
	return paragraphs(texts...)
}

// listedAs returns the name under which the list shows a flow, so that its setup is always remembered under the same name.
func listedAs(workspace, ref string) string {
	if f, err := flowverse.Find(workspace, ref); err == nil {
		entries, _ := flowverse.List(workspace) // the list page reports the error
		for _, e := range entries {
			if e.Flow != nil && e.Flow.Path == f.Path && e.Flow.Ref == f.Ref {
				return e.Name
			}
		}
	}
	return ref
}

func (m *Menu) installed(list *page, ref, name string, changes []flowverse.Change) *page {
	return &page{title: ref, intro: "It is installed.", about: describeAsks(changes, false), all: []row{
		button("Set it up", m.backThen(func() tea.Cmd { return m.setUp(name) })),
		button("Uninstall it", func() tea.Cmd {
			return m.commit(list, "Uninstalled "+ref+".", func(ctx context.Context) error {
				_, err := flowverse.Uninstall(ctx, ref)
				return err
			})
		}),
	}}
}
