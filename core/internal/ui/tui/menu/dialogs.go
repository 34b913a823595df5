package menu

import (
	"context"

	tea "charm.land/bubbletea/v2"
)

// confirm asks before something that cannot be taken back. The cursor starts on no.
func (m *menu) confirm(title, question, about, yes string, do step) tea.Cmd {
	return m.open(&page{title: title, intro: paragraphs(question, about), rows: func() []row {
		return []row{button("No", m.back), button(yes, func() tea.Cmd {
			m.back()
			return do()
		})}
	}})
}

// option is a row that hands set its value and goes back.
func (m *menu) option(label, note, value string, set func(string)) row {
	return row{label: label, cells: []cell{{note, dim}}, verb: "choose", do: func() tea.Cmd {
		set(value)
		return m.back()
	}}
}

// pick offers some words, after a row for none of them if that has a label.
func (m *menu) pick(title, none string, words []string, now string, set func(string)) tea.Cmd {
	p := &page{title: title, filters: true, rows: func() (rows []row) {
		if none != "" {
			rows = append(rows, m.option(none, "", "", set))
		}
		for _, word := range words {
			rows = append(rows, m.option(word, "", word, set))
		}
		return rows
	}}
	defer p.point(now)
	return m.open(p)
}

// edits makes a form whose changes wait for Save. state spells all that it holds.
func edits(title string, state func() string, fields func() []row, save step) *page {
	before := state()
	return &page{
		title: title, keys: []action{{"ctrl+s", "save", save}}, dirty: func() bool { return state() != before },
		rows: func() []row { return append(fields(), heading(""), button("Save", save)) },
	}
}

// shelf is a list of saved things that read gives, above a button that adds one.
func (m *menu) shelf(title, add, about string, adder func(*page) tea.Cmd, read func(context.Context, *page) ([]row, error)) tea.Cmd {
	var rows []row
	p := &page{title: title, about: about, filters: true, rows: func() []row { return rows }}
	p.reload = func() tea.Cmd {
		p.search("") // or what was just added might be hidden
		return m.load(p, "Reading", func(ctx context.Context) (step, error) {
			found, err := read(ctx, p)
			found = append(found, button(add, func() tea.Cmd { return adder(p) }))
			return func() tea.Cmd { rows = found; return nil }, err
		})
	}
	return m.open(p)
}

// remove asks first, and then goes back to the list.
func (m *menu) remove(list *page, name, about string, remove func(context.Context) error) step {
	return func() tea.Cmd {
		return m.confirm("Remove", "Remove "+name+"?", about, "Yes, remove", func() tea.Cmd {
			return m.commit(list, "Removed "+name+".", remove)
		})
	}
}
