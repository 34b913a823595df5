// Package editor edits text with readline's keys, for the prompt and for the menus' fields.
//
// The editors of the bubbles library do not serve. Its textarea cuts a paste at
// 10,000 lines, it and textinput replace tabs, and both search PATH at init.
package editor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// A paste over either limit is folded into one cell, so that keys stay fast after it.
const (
	foldBytes = 4 << 10
	foldLines = 50
)

// A cell is what the cursor steps over: a character, or a whole large paste.
type cell struct {
	text, shown string
	width       int
	folded      bool
}

// An Editor holds text that is safe to show. The zero Editor is empty.
type Editor struct {
	// Verbatim turns off the cleaning and folding of inserted text. The caller must then clean what it shows.
	Verbatim bool

	cells  []cell
	cursor int
	killed []cell // what ctrl+y puts back
}

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return len(e.cells) == 0 }

// Text returns all of the text, pastes in full.
func (e *Editor) Text() string { return join(e.cells) }

// Split returns the text before the cursor, the character under it, and the text after it.
func (e *Editor) Split() (before, under, after string) {
	next := min(e.cursor+1, len(e.cells))
	return join(e.cells[:e.cursor]), join(e.cells[e.cursor:next]), join(e.cells[next:])
}

func join(cells []cell) string {
	var text strings.Builder
	for _, c := range cells {
		text.WriteString(c.text)
	}
	return text.String()
}

// Short returns the text if it is short enough to be a command, and otherwise "".
func (e *Editor) Short() string {
	if len(e.cells) > 200 || slices.ContainsFunc(e.cells, func(c cell) bool { return c.folded }) {
		return ""
	}
	return e.Text()
}

// Behind returns the text just before the cursor: at most 400 characters, and no folded paste.
func (e *Editor) Behind() string {
	from := e.cursor
	for from > max(e.cursor-400, 0) && !e.cells[from-1].folded {
		from--
	}
	return join(e.cells[from:e.cursor])
}

// Replace puts text in place of old, which must be the end of [Editor.Behind].
func (e *Editor) Replace(old, text string) {
	from := e.cursor
	for left := len(old); left > 0 && from > 0; left -= len(e.cells[from].text) {
		from--
	}
	e.cut(from, e.cursor)
	e.Insert(text)
}

// StartsWith reports whether the first character is that one.
func (e *Editor) StartsWith(first string) bool {
	return len(e.cells) > 0 && strings.HasPrefix(e.cells[0].text, first)
}

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) {
	e.cut(0, len(e.cells))
	e.Insert(text)
}

// Insert adds text at the cursor.
func (e *Editor) Insert(text string) {
	if !e.Verbatim {
		text = progress.Clean(text)
	}
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; !e.Verbatim && (len(text) > foldBytes || lines > foldLines) {
		shown := fmt.Sprintf("[pasted %s bytes]", progress.Count(int64(len(text))))
		if lines > 1 {
			shown = fmt.Sprintf("[pasted %s lines]", progress.Count(int64(lines)))
		}
		e.put([]cell{{text: text, shown: shown, width: len(shown), folded: true}})
		return
	}
	if e.cursor > 0 && !e.cells[e.cursor-1].folded { // a combining accent joins the character before it
		text = e.cells[e.cursor-1].text + text
		e.cut(e.cursor-1, e.cursor)
	}
	var cells []cell
	for text != "" {
		cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		c := cell{text: cluster, shown: cluster, width: width}
		switch cluster {
		case "\t":
			c.shown, c.width = "    ", 4
		case "\n":
			c.shown, c.width = "", 0
		}
		cells = append(cells, c)
		text = text[len(cluster):]
	}
	e.put(cells)
}

func (e *Editor) put(cells []cell) {
	e.cells = slices.Insert(e.cells, e.cursor, cells...)
	e.cursor += len(cells)
}

func (e *Editor) cut(from, to int) {
	from, to = max(from, 0), min(to, len(e.cells))
	e.cells = slices.Delete(e.cells, from, to)
	e.cursor = from
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = slices.Clone(e.cells[from:to])
		e.cut(from, to)
	}
}

// Key handles an editing key, and reports whether name was one.
func (e *Editor) Key(name string) bool {
	switch name {
	case "left", "ctrl+b":
		e.cursor = max(e.cursor-1, 0)
	case "right", "ctrl+f":
		e.cursor = min(e.cursor+1, len(e.cells))
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.wordStart()
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = e.wordEnd()
	case "home", "ctrl+a":
		e.cursor = e.back(e.cursor, inLine)
	case "end", "ctrl+e":
		e.cursor = e.forward(e.cursor, inLine)
	case "backspace", "shift+backspace", "ctrl+h":
		e.cut(e.cursor-1, e.cursor)
	case "delete", "ctrl+d":
		e.cut(e.cursor, e.cursor+1)
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		e.kill(e.wordStart(), e.cursor)
	case "alt+d":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+u":
		e.kill(e.back(e.cursor, inLine), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, e.forward(e.cursor, inLine))
	case "ctrl+y":
		e.put(e.killed)
	case "shift+enter", "alt+enter", "ctrl+j":
		e.Insert("\n")
	default:
		return false
	}
	return true
}

func inLine(c cell) bool { return c.text != "\n" }
func blank(c cell) bool  { return c.text == " " || c.text == "\t" || c.text == "\n" }
func inWord(c cell) bool { return !blank(c) }

func (e *Editor) wordStart() int { return e.back(e.back(e.cursor, blank), inWord) }
func (e *Editor) wordEnd() int   { return e.forward(e.forward(e.cursor, blank), inWord) }

func (e *Editor) back(at int, over func(cell) bool) int {
	for at > 0 && over(e.cells[at-1]) {
		at--
	}
	return at
}

func (e *Editor) forward(at int, over func(cell) bool) int {
	for at < len(e.cells) && over(e.cells[at]) {
		at++
	}
	return at
}

// starts wraps the text between words, and returns the index of the first cell of each row. It keeps one column free for the cursor.
func (e *Editor) starts(width int) []int {
	starts := []int{0}
	var used, word int // the width of the row so far, and the cell at which its last word starts
	for i, c := range e.cells {
		if start := starts[len(starts)-1]; used+c.width >= width && i > start {
			if word <= start {
				word = i
			}
			starts = append(starts, word)
			used = e.span(word, i)
			if used+c.width >= width && i > word {
				starts = append(starts, i)
				used = 0
			}
		}
		used += c.width
		switch c.text {
		case "\n":
			starts = append(starts, i+1)
			used = 0
		case " ":
			word = i + 1
		}
	}
	return starts
}

func (e *Editor) span(from, to int) (width int) {
	for _, c := range e.cells[from:to] {
		width += c.width
	}
	return width
}

func (e *Editor) locate(starts []int) styled.Point {
	y, exact := slices.BinarySearch(starts, e.cursor)
	if !exact {
		y--
	}
	return styled.Point{X: e.span(starts[y], e.cursor), Y: y}
}

// Climb moves the cursor down by rows, or up if that is negative, and reports whether there was such a row.
func (e *Editor) Climb(rows, width int) bool {
	starts := e.starts(width)
	at := e.locate(starts)
	at.Y += rows
	if at.Y < 0 || at.Y >= len(starts) {
		return false
	}
	last := append(starts, len(e.cells)+1)[at.Y+1] - 1
	for e.cursor = starts[at.Y]; e.cursor < last && e.cells[e.cursor].width <= at.X; e.cursor++ {
		at.X -= e.cells[e.cursor].width
	}
	return true
}

// View returns at most height lines around the cursor, and the cursor's position in them.
func (e *Editor) View(width, height int) (lines []string, cursor styled.Point) {
	starts := e.starts(width)
	cursor = e.locate(starts)
	top := max(min(cursor.Y-height/2, len(starts)-height), 0)
	bounds := slices.Concat(starts, []int{len(e.cells)})
	for y := top; y < min(top+height, len(starts)); y++ {
		var line strings.Builder
		for _, c := range e.cells[bounds[y]:bounds[y+1]] {
			if c.folded {
				c.shown = styled.Blue.Paint(c.shown)
			}
			line.WriteString(c.shown)
		}
		lines = append(lines, line.String())
	}
	cursor.Y -= top
	return lines, cursor
}
