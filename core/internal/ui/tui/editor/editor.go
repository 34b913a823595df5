// Package editor is the multi-line field at the foot of the screen.
package editor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
)

// Text longer than this is held as one cell, so that no key costs more after a large paste.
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

// An Editor holds clean text. The zero Editor is empty.
type Editor struct {
	cells  []cell
	cursor int
	killed []cell // what ctrl+y puts back
}

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return len(e.cells) == 0 }

// Text returns all of the text, pastes in full.
func (e *Editor) Text() string {
	var text strings.Builder
	for _, c := range e.cells {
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

// Set replaces the text, and puts the cursor at its end.
func (e *Editor) Set(text string) {
	e.cells, e.cursor = nil, 0
	e.Insert(text)
}

// Insert adds text at the cursor.
func (e *Editor) Insert(text string) {
	text = progress.Clean(text)
	if lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; len(text) > foldBytes || lines > foldLines {
		shown := fmt.Sprintf("[pasted %s bytes]", progress.Count(int64(len(text))))
		if lines > 1 {
			shown = fmt.Sprintf("[pasted %s lines]", progress.Count(int64(lines)))
		}
		e.put([]cell{{text: text, shown: shown, width: len(shown), folded: true}})
		return
	}
	if e.cursor > 0 && !e.cells[e.cursor-1].folded { // an accent may join what is before it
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
		cells, text = append(cells, c), text[len(cluster):]
	}
	e.put(cells)
}

func (e *Editor) put(cells []cell) {
	e.cells = slices.Insert(e.cells, e.cursor, cells...)
	e.cursor += len(cells)
}

func (e *Editor) cut(from, to int) {
	from, to = max(from, 0), min(to, len(e.cells))
	e.cells, e.cursor = slices.Delete(e.cells, from, to), from
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = slices.Clone(e.cells[from:to])
		e.cut(from, to)
	}
}

// Key obeys one of readline's keys, and reports whether it was one.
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
