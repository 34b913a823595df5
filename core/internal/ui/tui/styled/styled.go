// Package styled styles and wraps text for a terminal. It uses only the terminal's
// own palette, so that it suits any theme.
package styled

import (
	"math"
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

// parameters holds the terminal's code for each bit of a Style.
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

// Line cleans untrusted text, makes one line of it and styles that.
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

// Ends puts left and right at the two ends of a line. If they do not fit, left is cut.
func Ends(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	return Fit(Pad(left, width-Width(right)-2)+"  "+right, width)
}

// A Span is text in one style. It need not be clean.
type Span struct {
	Text  string
	Style Style
}

// A Row is one styled line of the screen, with what is needed to undo its wrapping when it is copied.
type Row struct {
	Text      string
	Gutter    int  // the cells at its left that are not content
	Continues bool // it is the rest of the row above
	Spaced    bool // a space was dropped where it was wrapped
}

type cell struct {
	text  string
	width int
	style Style
}

// Wrap cleans text and breaks it between words.
func Wrap(width int, spans ...Span) []Row { return wrap(width, true, spans) }

// Fold cleans text and breaks it at the edge, as code needs.
func Fold(width int, spans ...Span) []Row { return wrap(width, false, spans) }

// Rows is [Wrap] for text in one style.
func (s Style) Rows(text string, width int) []Row { return Wrap(width, Span{text, s}) }

func wrap(width int, words bool, spans []Span) (rows []Row) {
	width = max(width, 2) // a wide character must fit
	var line []cell
	for _, span := range spans {
		for text := strings.ReplaceAll(progress.Clean(span.Text), "\t", "    "); text != ""; {
			cluster, cells := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
			text = text[len(cluster):]
			if cluster == "\n" {
				rows = breakLine(rows, line, width, words)
				line = line[:0]
			} else {
				line = append(line, cell{cluster, cells, span.Style})
			}
		}
	}
	return breakLine(rows, line, width, words)
}

func breakLine(rows []Row, line []cell, width int, words bool) []Row {
	var row Row
	for {
		var end, used, gap int
		for ; end < len(line) && (end == 0 || used+line[end].width <= width); end++ {
			used += line[end].width
			// A line may also break after a wide character, since Chinese and Japanese have no spaces.
			if next := end + 1; next < len(line) && line[end].text != " " && (line[next].text == " " || line[end].width > 1) {
				gap = next
			}
		}
		if words && end < len(line) && gap > 0 {
			end = gap
		}
		row.Text = paint(line[:end])
		rows = append(rows, row)
		line = line[end:]
		row = Row{Continues: true}
		for words && len(line) > 0 && line[0].text == " " {
			line = line[1:]
			row.Spaced = true
		}
		if len(line) == 0 {
			return rows
		}
	}
}

func paint(cells []cell) string {
	var line, run strings.Builder
	for i, c := range cells {
		run.WriteString(c.text)
		if i+1 == len(cells) || cells[i+1].style != c.style {
			line.WriteString(c.style.Paint(run.String()))
			run.Reset()
		}
	}
	return line.String()
}

// Hang puts first before the first row and rest before the others, in place.
func Hang(first, rest string, rows []Row) []Row {
	for i := range rows {
		rows[i].Text = first + rows[i].Text
		rows[i].Gutter += Width(first)
		first = rest
	}
	return rows
}

// Mark puts a mark of one cell before the first row, and indents the others to match.
func Mark(mark string, rows []Row) []Row { return Hang(mark+" ", "  ", rows) }

// Texts returns the rows' lines.
func Texts(rows []Row) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = row.Text
	}
	return lines
}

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
