// Package styled styles and wraps text for a terminal. It uses only the terminal's
// own palette, so that any theme holds.
package styled

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
)

// A Style is any of the attributes, and at most one colour.
type Style uint16

// The attributes and the colours.
const (
	Bold Style = 1 << iota
	Dim
	Italic
	Underline
	Reverse
	Strike
	Red
	Green
	Yellow
	Blue
	Magenta
	Cyan

	Plain Style = 0
)

// parameters are in the order of the bits.
var parameters = [...]string{"1", "2", "3", "4", "7", "9", "31", "32", "33", "34", "35", "36"}

// Paint styles one line of clean text.
func (s Style) Paint(text string) string {
	if s == Plain || text == "" {
		return text
	}
	var set []string
	for bit, parameter := range parameters {
		if s&(1<<bit) != 0 {
			set = append(set, parameter)
		}
	}
	return "\x1b[" + strings.Join(set, ";") + "m" + text + "\x1b[m"
}

// Line cleans anybody's text, makes one line of it and styles that.
func (s Style) Line(text string) string { return s.Paint(progress.Line(text, 400)) }

// Width counts the cells of a line, styled or not.
func Width(line string) int { return ansi.StringWidth(line) }

// Fit cuts a line to at most width cells.
func Fit(line string, width int) string { return ansi.Truncate(line, max(width, 0), "…") }

// Pad makes a line exactly width cells.
func Pad(line string, width int) string {
	line = Fit(line, width)
	return line + strings.Repeat(" ", max(width-Width(line), 0))
}

// Ends puts left and right at the two ends of a line. Left gives way.
func Ends(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	return Fit(Pad(left, width-Width(right)-2)+"  "+right, width)
}
