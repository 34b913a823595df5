package menu

import (
	"slices"
	"strings"
)

// A page is one list or form. All its text may be a stranger's; the view cleans it.
type page struct {
	title  string
	intro  string       // above the rows
	about  string       // in the pane, for a row with no help of its own
	empty  string       // in place of no rows
	rows   func() []row // called after each step
	keys   []action
	reload step        // called on opening, and after a change
	dirty  func() bool // there are edits that leaving would lose

	filters bool                   // typing narrows the rows
	own     func(query string) row // a row for what was typed
	roomy   bool                   // the pane gets half of the screen
	text    string                 // makes it a page to read, with no rows

	loading string
	fault   error

	query       string
	all, shown  []row
	widths      []int // of the label and the cells
	cursor, top int
	wrapped     []string // text, at wrappedAt columns
	wrappedAt   int
}

// A row is an entry, a field or a button.
type row struct {
	label string
	cells []cell
	help  func() string
	gap   bool   // it cannot be selected, and its label is a heading
	also  string // more text for the filter to search
	verb  string // what enter does
	do    step
	field *field
	keys  []action
	// transient lets the cursor stay behind, on a row that takes this one's place.
	transient bool
}

type cell struct {
	text string
	tone tone
}

// An action is a key other than enter.
type action struct {
	key, verb string
	do        step
}

func says(text string) func() string { return func() string { return text } }

func heading(text string) row { return row{label: text, gap: true} }

func button(label string, do step) row { return row{label: label, verb: "choose", do: do} }

// valueOr shows a value, or dimly what stands in for none.
func valueOr(value, otherwise string) []cell {
	if value == "" {
		return []cell{{otherwise, dim}}
	}
	return []cell{{value, plain}}
}

func needed() []cell { return []cell{{"needed", yellow}} }

// refresh rebuilds the rows, and keeps the cursor on its own if that has moved.
func (m *menu) refresh() {
	p := m.page()
	if p.rows == nil {
		return
	}
	was := p.current()
	p.all, p.widths = p.rows(), nil
	for _, r := range p.all {
		for i := range r.cells { // the last cell takes what is left
			text := r.label
			if i > 0 {
				text = r.cells[i-1].text
			}
			if i == len(p.widths) {
				p.widths = append(p.widths, 0)
			}
			p.widths[i] = max(p.widths[i], widthOf(text))
		}
	}
	p.filter()
	if same := func(r row) bool { return !r.gap && !r.transient && r.label == was.label }; !was.transient && !same(p.current()) {
		if at := slices.IndexFunc(p.shown, same); at >= 0 {
			p.cursor = at
		}
	}
}

// filter keeps the rows that hold every word typed, those that have it in their label first.
func (p *page) filter() {
	p.shown = p.all
	if query := strings.TrimSpace(p.query); query != "" {
		words := strings.Fields(strings.ToLower(query))
		var ranks [3][]row
		for _, r := range p.all {
			texts := []string{r.label, r.also}
			for _, c := range r.cells {
				texts = append(texts, c.text)
			}
			switch {
			case r.gap:
			case strings.EqualFold(r.label, query):
				ranks[0] = append(ranks[0], r)
			case holdsAll(r.label, words):
				ranks[1] = append(ranks[1], r)
			case holdsAll(strings.Join(texts, " "), words):
				ranks[2] = append(ranks[2], r)
			}
		}
		if p.shown = slices.Concat(ranks[:]...); p.own != nil && len(ranks[0]) == 0 {
			own := p.own(query)
			own.transient = true // a match that is still loading will be the better one
			p.shown = append(p.shown, own)
		}
	}
	p.land(p.cursor, 1)
}

func holdsAll(text string, words []string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// land puts the cursor on the first row from at that can be selected, or else turns round.
func (p *page) land(at, direction int) {
	p.cursor = max(0, min(at, len(p.shown)-1))
	for _, d := range []int{direction, -direction} {
		for i := p.cursor; i >= 0 && i < len(p.shown); i += d {
			if !p.shown[i].gap {
				p.cursor = i
				return
			}
		}
	}
}

func (p *page) current() row {
	if p.cursor < len(p.shown) {
		return p.shown[p.cursor]
	}
	return row{gap: true}
}

// point puts the cursor on the row with this label.
func (p *page) point(label string) {
	if at := slices.IndexFunc(p.shown, func(r row) bool { return !r.gap && r.label == label }); at >= 0 {
		p.cursor = at
	}
}

// unusable is a row that says why what was typed cannot be chosen.
func unusable(label string, why error) row {
	return row{label: label, cells: []cell{{"cannot be used", red}}, help: says(why.Error())}
}
