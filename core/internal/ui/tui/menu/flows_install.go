package menu

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/flow/flowverse"
)

// offerRows lists what the added flowverses offer and is not installed.
func (m *menu) offerRows(ctx context.Context, list *page) (rows []row) {
	broken := func(name string, err error) {
		rows = append(rows, row{label: name, cells: []cell{{"", dim}, {"cannot be read", red}}, help: says(err.Error())})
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
			if !seen[offer.Flow] && offer.Error == "" && !offer.Python {
				seen[offer.Flow], rows = true, append(rows, m.offerRow(list, "@"+verse.Name+"/"+offer.Flow, offer))
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return slices.Concat([]row{heading("Not installed")}, rows)
}

func (m *menu) offerRow(list *page, ref string, offer flowverse.Offer) row {
	var about facts
	about.add("Source", offer.Repo)
	about.add("Licence", offer.License)
	about.add("Needs", strings.Join(offer.Needs(), ", "))
	return row{
		label: ref, cells: []cell{{offer.Version, dim}, {offer.Description, plain}},
		help: says(paragraphs(offer.Description, about.String(), "Installing fetches it, runs nothing, and shows what it asks for.")),
		verb: "install", do: func() tea.Cmd { return m.install(list, ref, "") },
	}
}

// install asks first if a dependency would become wider than accepted says.
func (m *menu) install(list *page, ref, accepted string) tea.Cmd {
	return m.wait("Installing "+ref, func(ctx context.Context) (step, error) {
		wider := accepted
		changes, err := flowverse.Install(ctx, ref, func(changes []flowverse.Change) error {
			wider = describeWider(changes)
			if wider != accepted {
				return errors.New("not accepted")
			}
			return nil
		})
		if wider != accepted {
			again := func() tea.Cmd { return m.install(list, ref, wider) }
			return func() tea.Cmd {
				return m.confirm(ref, "It needs a newer release of a flow that you have. Install both?", wider, "Install", again)
			}, nil
		}
		if err != nil {
			return list.reload, err // some of what it needs may be there now
		}
		page := m.installed(list, ref, listedAs(m.workspace, ref), changes)
		return func() tea.Cmd { return tea.Batch(list.reload(), m.open(page)) }, nil
	})
}

func describeWider(changes []flowverse.Change) string {
	var texts []string
	for _, change := range changes {
		var asks facts
		for _, ask := range change.Asks {
			if ask.Wider {
				asks.add(ask.Kind+" "+ask.Name, ask.Text)
			}
		}
		texts = append(texts, change.Ref+" "+change.Version+" asks for more than "+change.From+":\n"+asks.String())
	}
	return paragraphs(texts...)
}

// listedAs returns the list's name for a flow, so that it is remembered under one name.
func listedAs(workspace, ref string) string {
	if f, err := flowverse.Find(workspace, ref); err == nil {
		entries, _ := flowverse.List(workspace) // the list shows a fault
		for _, e := range entries {
			if e.Flow != nil && e.Flow.Path == f.Path && e.Flow.Ref == f.Ref {
				return e.Name
			}
		}
	}
	return ref
}

func (m *menu) installed(list *page, ref, name string, changes []flowverse.Change) *page {
	var texts []string
	for _, change := range changes {
		var asks facts
		for _, ask := range change.Asks {
			asks.add(ask.Kind+" "+ask.Name, ask.Text)
		}
		texts = append(texts, change.Ref+" "+change.Version+" asks for:\n"+cmp.Or(asks.String(), "nothing"))
	}
	return &page{title: ref, intro: "It is installed.", about: paragraphs(texts...), rows: func() []row {
		return []row{
			button("Set it up", func() tea.Cmd { m.back(); return m.setUp(name) }),
			button("Uninstall it", func() tea.Cmd {
				return m.commit(list, "Uninstalled "+ref+".", func(ctx context.Context) error {
					_, err := flowverse.Uninstall(ctx, ref)
					return err
				})
			}),
		}
	}}
}
