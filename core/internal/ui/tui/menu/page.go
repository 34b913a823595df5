package menu

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/tui/editor"
	"hmz.local/core/internal/ui/tui/styled"
)

// A page is one list or form. Its texts may come from anywhere, so the view cleans them.
type page struct {
	title   string
	intro   string       // shown above the rows
	about   string       // shown in the pane for a row with no help of its own
	empty   string       // shown if there are no rows
	all     []row        // the rows, before filtering
	rows    func() []row // if set, it rebuilds all after each step
	startAt string       // the label of the row that the cursor starts on
	keys    []action
	reload  step        // run when the page opens, and after a change is saved
	dirty   func() bool // reports whether leaving would lose edits

	filters bool                   // typing narrows the rows
	own     func(query string) row // makes a row that offers the typed text itself
	roomy   bool                   // the pane gets half of the screen
	text    string                 // if set, the page shows this text and no rows

	loading string
	fault   error

	query       string
	shown       []row // the rows that match the query
	widths      []int // of the columns: the label's, and each cell's but the last
	cursor, top int
	wrapped     []string // the text, wrapped for a screen of wrappedAt columns
	wrappedAt   int
}

// A row is an entry, a field or a button.
type row struct {
	label string
	cells []cell
	help  func() string
	gap   bool   // the row cannot be selected, and its label is a heading
	also  string // more text for the filter to search
	verb  string // the word for enter in the hints
	do    step
	field *field
	keys  []action
	// transient keeps the cursor at its index, and not on this row, when the rows change.
	transient bool
}

type cell struct {
	text  string
	style styled.Style
}

// An action is a key, the word for it in the hints, and what it does.
type action struct {
	key, verb string
	do        step
}

func says(text string) func() string { return func() string { return text } }

// does makes a step of a change that needs no command.
func does(change func()) step {
	return func() tea.Cmd {
		change()
		return nil
	}
}

func heading(text string) row { return row{label: text, gap: true} }

func button(label string, do step) row { return row{label: label, verb: "choose", do: do} }

// valueOr shows value, or if that is empty shows otherwise, dimmed.
func valueOr(value, otherwise string) []cell {
	if value == "" {
		return []cell{{otherwise, styled.Dim}}
	}
	return []cell{{value, styled.Plain}}
}

func needed() []cell { return []cell{{"needed", styled.Yellow}} }

// refresh rebuilds the rows. If the row under the cursor has moved, the cursor follows it.
func (p *page) refresh() {
	was := p.current()
	if p.rows != nil {
		p.all = p.rows()
	}
	p.widths = nil
	for _, r := range p.all {
		for i := range r.cells {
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
	same := func(r row) bool { return !r.gap && !r.transient && r.label == was.label }
	if at := slices.IndexFunc(p.shown, same); at >= 0 && !was.transient && !same(p.current()) {
		p.cursor = at
	}
}

// filter shows the rows that contain every word of the query. Rows that match in their label come first.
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
		p.shown = slices.Concat(ranks[:]...)
		if p.own != nil && len(ranks[0]) == 0 {
			own := p.own(query)
			own.transient = true // a real match that loads later should get the cursor
			p.shown = append(p.shown, own)
		}
	}
	p.land(p.cursor, 1)
}

func holdsAll(text string, words []string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// land puts the cursor on the nearest selectable row from at, looking first in direction and then the other way.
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

// point puts the cursor on the row with this label, if there is one.
func (p *page) point(label string) {
	if at := slices.IndexFunc(p.shown, func(r row) bool { return !r.gap && label != "" && r.label == label }); at >= 0 {
		p.cursor = at
	}
}

// unusable is a row that says why what was typed cannot be chosen.
func unusable(label string, why error) row {
	return row{label: label, cells: []cell{{"cannot be used", styled.Red}}, help: says(why.Error())}
}

// press handles a key that moves the cursor or shortens the filter, on a list of the given height.
func (p *page) press(key string, height int) {
	switch key {
	case "up", "ctrl+p", "shift+tab":
		p.move(-1)
	case "down", "ctrl+n", "tab":
		p.move(1)
	case "pgup":
		p.move(-height)
	case "pgdown":
		p.move(height)
	case "home":
		p.move(-math.MaxInt32)
	case "end":
		p.move(math.MaxInt32)
	case "backspace":
		if query := []rune(p.query); len(query) > 0 {
			p.search(string(query[:len(query)-1]))
		}
	case "ctrl+u", "ctrl+w":
		p.search("")
	}
}

func (p *page) search(query string) {
	if query != p.query {
		p.query = query
		p.cursor, p.top = 0, 0
		p.filter()
	}
}

func (p *page) move(by int) {
	if p.text != "" {
		p.top += by
	} else {
		p.land(p.cursor+by, cmp.Compare(by, 0))
	}
}

// scroll keeps the cursor in sight, and the row above it too, which may be its heading.
func (p *page) scroll(height int) {
	count := len(p.wrapped)
	if p.text == "" {
		count = len(p.shown)
		p.top = max(min(p.top, p.cursor-1), p.cursor-height+1)
	}
	p.top = max(min(p.top, count-height), 0)
}

// A field is a value that the user types. An empty value is always accepted, and means "not set".
type field struct {
	value  string
	hidden bool
	check  func(string) error // may be nil; it runs after every key, so it must be quick
	set    func(string)
}

// input is a row that edits a string in place.
func input(label string, value *string, otherwise, help string, check func(string) error) row {
	return row{
		label: label, cells: valueOr(*value, otherwise), help: says(help),
		field: &field{value: *value, check: check, set: func(text string) { *value = text }},
	}
}

// hide keeps a row's value off the screen.
func hide(r row) row {
	r.field.hidden = true
	if r.field.value != "" {
		r.cells = []cell{{"••••••••", styled.Plain}}
	}
	return r
}

// must marks a row as needed if it is required and still empty.
func must(r row, required bool) row {
	if required && r.field.value == "" {
		r.cells = needed()
	}
	return r
}

// A fieldEditor edits the value of a field on one line.
type fieldEditor struct {
	*field
	text  editor.Editor
	fault error // why the text is not a valid value
}

func newFieldEditor(f *field, text string) *fieldEditor {
	e := &fieldEditor{field: f, text: editor.Editor{Verbatim: true}}
	e.text.Set(text)
	e.validate()
	return e
}

func (e *fieldEditor) entered() string { return strings.TrimSpace(e.text.Text()) }

func (e *fieldEditor) validate() {
	e.fault = nil
	if text := e.entered(); text != "" && e.check != nil {
		e.fault = e.check(text)
	}
}

func (e *fieldEditor) insert(text string) error {
	if len(text)+utf8.RuneCountInString(e.text.Text()) > secret.MaxSize {
		return fmt.Errorf("a value here is at most %d KiB, so that paste was left out", secret.MaxSize>>10)
	}
	e.text.Insert(oneLine(strings.Trim(text, "\r\n")))
	e.validate()
	return nil
}

// press handles an editing key, other than those that would add a line or get around the limit on size.
func (e *fieldEditor) press(key string) {
	if !slices.Contains([]string{"shift+enter", "alt+enter", "ctrl+j", "ctrl+y"}, key) {
		e.text.Key(key)
		e.validate()
	}
}

// view shows as much around the cursor as fits.
func (e *fieldEditor) view(width int) string {
	show := oneLine
	if e.hidden {
		show = func(text string) string { return strings.Repeat("•", utf8.RuneCountInString(text)) }
	}
	before, under, after := e.text.Split()
	under = cmp.Or(show(under), " ")
	return tail(show(before), width-styled.Width(under)) + styled.Reverse.Paint(under) + show(after)
}
