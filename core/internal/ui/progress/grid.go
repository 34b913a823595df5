package progress

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// widestCell is the width past which a cell would push the other columns off the screen.
const widestCell = 64

// A grid is a table whose first row has the titles. Every row has as many cells, and each cell is one clean line.
type grid [][]string

// String aligns the columns, and leaves out the empty ones. A wide cell goes whole on a line below its row.
func (g grid) String() string {
	if len(g) < 2 {
		return ""
	}
	var columns []int
	widths := make([]int, len(g[0]))
	for column := range g[0] {
		if !slices.ContainsFunc(g[1:], func(row []string) bool { return row[column] != "" && !goesBelow(row, column) }) {
			continue
		}
		columns = append(columns, column)
		for _, row := range g {
			if !goesBelow(row, column) {
				widths[column] = max(widths[column], ansi.StringWidth(row[column]))
			}
		}
	}
	var text strings.Builder
	for _, row := range g {
		var line strings.Builder
		for _, column := range columns {
			cell := row[column]
			if goesBelow(row, column) {
				cell = ""
			}
			line.WriteString(cell + strings.Repeat(" ", widths[column]-ansi.StringWidth(cell)+2))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
		for column, cell := range row {
			if goesBelow(row, column) {
				text.WriteString("    " + strings.ToLower(g[0][column]) + ": " + cell + "\n")
			}
		}
	}
	return text.String()
}

// goesBelow reports whether a cell is too wide for its column. The first one names the row, and so stays in it.
func goesBelow(row []string, column int) bool {
	return column > 0 && ansi.StringWidth(row[column]) > widestCell
}
