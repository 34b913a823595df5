package editor

import (
	"slices"
	"strings"

	"hmz.local/core/internal/ui/tui/styled"
)

// starts returns the first cell of each row. One column is kept for the cursor.
func (e *Editor) starts(width int) []int {
	starts, used, word := []int{0}, 0, 0
	for i, c := range e.cells {
		if start := starts[len(starts)-1]; used+c.width >= width && i > start {
			if word <= start {
				word = i
			}
			starts, used = append(starts, word), e.span(word, i)
			if used+c.width >= width && i > word {
				starts, used = append(starts, i), 0
			}
		}
		used += c.width
		switch c.text {
		case "\n":
			starts, used = append(starts, i+1), 0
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

// Climb moves the cursor by rows, and reports whether there was such a row.
func (e *Editor) Climb(rows, width int) bool {
	starts := e.starts(width)
	at := e.locate(starts)
	if at.Y += rows; at.Y < 0 || at.Y >= len(starts) {
		return false
	}
	last := append(starts, len(e.cells)+1)[at.Y+1] - 1
	for e.cursor = starts[at.Y]; e.cursor < last && e.cells[e.cursor].width <= at.X; e.cursor++ {
		at.X -= e.cells[e.cursor].width
	}
	return true
}

// View returns at most height lines around the cursor, and the cursor's place in them.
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
