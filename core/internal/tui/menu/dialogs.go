package menu

import tea "charm.land/bubbletea/v2"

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
