package menu

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/ui/tui/editor"
	"hmz.local/core/internal/ui/tui/styled"
)

// A field is a value that the user types. An empty value is always accepted, and means "not set".
type field struct {
	value  string
	hidden bool
	check  func(string) error // may be nil; it runs at each key, so it must be quick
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
		r.cells = []cell{{"••••••••", plain}}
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
