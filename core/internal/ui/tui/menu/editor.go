package menu

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/config/secret"
)

// A field is a value that is typed. An empty one is always accepted, as "not set".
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
	if r.field.hidden = true; r.field.value != "" {
		r.cells = []cell{{"••••••••", plain}}
	}
	return r
}

// must marks a row whose value is still to be given.
func must(r row, required bool) row {
	if required && r.field.value == "" {
		r.cells = needed()
	}
	return r
}

// An editor is one line being typed. That of bubbles is not used, because its
// clipboard package searches PATH at every start of hmz.
type editor struct {
	*field
	text  []rune
	at    int
	fault error
}

func newEditor(f *field, text string) *editor {
	e := &editor{field: f, text: []rune(text)}
	e.replace(len(e.text), len(e.text), nil)
	return e
}

func (e *editor) entered() string { return strings.TrimSpace(string(e.text)) }

func (e *editor) insert(text string) error {
	if len(text)+len(e.text) > secret.MaxSize {
		return fmt.Errorf("a value here is at most %d KiB, so that paste was left out", secret.MaxSize>>10)
	}
	e.replace(e.at, e.at, []rune(oneLine(strings.Trim(text, "\r\n"))))
	return nil
}

func (e *editor) replace(from, to int, with []rune) {
	e.text, e.at, e.fault = slices.Replace(e.text, from, to, with...), from+len(with), nil
	if text := e.entered(); text != "" && e.check != nil {
		e.fault = e.check(text)
	}
}

func (e *editor) press(key string) {
	before, after := max(e.at-1, 0), min(e.at+1, len(e.text))
	switch key {
	case "left", "ctrl+b":
		e.at = before
	case "right", "ctrl+f":
		e.at = after
	case "alt+left", "ctrl+left", "alt+b":
		e.at = e.wordStart()
	case "home", "ctrl+a":
		e.at = 0
	case "end", "ctrl+e":
		e.at = len(e.text)
	case "backspace", "ctrl+h":
		e.replace(before, e.at, nil)
	case "delete", "ctrl+d":
		e.replace(e.at, after, nil)
	case "ctrl+w", "alt+backspace":
		e.replace(e.wordStart(), e.at, nil)
	case "ctrl+u":
		e.replace(0, e.at, nil)
	case "ctrl+k":
		e.replace(e.at, len(e.text), nil)
	}
}

func (e *editor) wordStart() int {
	word := strings.TrimRightFunc(string(e.text[:e.at]), unicode.IsSpace)
	return len([]rune(strings.TrimRightFunc(word, func(r rune) bool { return !unicode.IsSpace(r) })))
}

// view shows as much around the cursor as fits.
func (e *editor) view(width int) string {
	show := func(from, to int) string {
		part := e.text[max(from, 0):min(to, len(e.text))]
		if e.hidden {
			return strings.Repeat("•", len(part))
		}
		return oneLine(string(part))
	}
	before, under, after := show(e.at-width, e.at), " ", ""
	if e.at < len(e.text) {
		under, after = show(e.at, e.at+1), show(e.at+1, e.at+width+1)
	}
	return tail(before, width-ansi.StringWidth(under)) + reverse.Paint(under) + after
}
