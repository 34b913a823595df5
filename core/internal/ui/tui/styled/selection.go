package styled

import (
	"math"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Point is the column and row of a cell.
type Point struct{ X, Y int }

// A Selection runs between two cells, in either order, and includes both.
type Selection struct{ From, To Point }

// columns returns the selected content of row y, as a half-open range.
func (s Selection) columns(row Row, y int) (left, right int, selected bool) {
	from, to := s.From, s.To
	if to.Y < from.Y || to.Y == from.Y && to.X < from.X {
		from, to = to, from
	}
	left, right = row.Gutter, Width(row.Text)
	if y == from.Y {
		left = max(left, from.X)
	}
	if y == to.Y {
		right = min(right, to.X+1)
	}
	return left, max(left, right), from.Y <= y && y <= to.Y
}

// Text returns what is selected, unwrapped and without gutters.
func (s Selection) Text(rows []Row) string {
	var text strings.Builder
	for y, row := range rows {
		left, right, selected := s.columns(row, y)
		switch {
		case !selected:
			continue
		case !row.Continues:
			text.WriteByte('\n')
		case row.Spaced:
			text.WriteByte(' ')
		}
		text.WriteString(ansi.Cut(ansi.Strip(row.Text), left, right))
	}
	return strings.Trim(text.String(), "\n")
}

// Show returns the rows' lines with the selection reversed.
func (s Selection) Show(rows []Row) []string {
	lines := Texts(rows)
	for y, row := range rows {
		if left, right, selected := s.columns(row, y); selected && left < right {
			chosen := ansi.Cut(ansi.Strip(row.Text), left, right)
			lines[y] = ansi.Truncate(row.Text, left, "") + Reverse.Paint(chosen) + ansi.TruncateLeft(row.Text, right, "")
		}
	}
	return lines
}

// WordAt selects what lies between the spaces around a cell of rows.
func WordAt(rows []Row, at Point) Selection {
	line := ansi.Strip(rows[at.Y].Text)
	before, after := ansi.Truncate(line, at.X, ""), ansi.TruncateLeft(line, at.X, "")
	after, _, _ = strings.Cut(after, " ")
	left := Width(before[:strings.LastIndexByte(before, ' ')+1])
	return Selection{Point{left, at.Y}, Point{Width(before+after) - 1, at.Y}}
}

// LineAt selects all the rows of the line that a cell of rows is in.
func LineAt(rows []Row, at Point) Selection {
	top, bottom := at.Y, at.Y
	for top > 0 && rows[top].Continues {
		top--
	}
	for bottom+1 < len(rows) && rows[bottom+1].Continues {
		bottom++
	}
	return Selection{Point{0, top}, Point{math.MaxInt32, bottom}}
}
