package styled

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
)

// A Span is text in one style. It need not be clean.
type Span struct {
	Text  string
	Style Style
}

// A Row is one styled line of the screen, and what a copy needs to unwrap it.
type Row struct {
	Text      string
	Gutter    int  // the cells at its left that are not content
	Continues bool // it is the rest of the row above
	Spaced    bool // and a space was dropped between them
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
			if text = text[len(cluster):]; cluster == "\n" {
				rows, line = breakLine(rows, line, width, words), line[:0]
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
		end, used, gap := 0, 0, 0
		for ; end < len(line) && (end == 0 || used+line[end].width <= width); end++ {
			used += line[end].width
			// Scripts of wide characters put no spaces between words.
			if next := end + 1; next < len(line) && line[end].text != " " && (line[next].text == " " || line[end].width > 1) {
				gap = next
			}
		}
		if words && end < len(line) && gap > 0 {
			end = gap
		}
		row.Text = paint(line[:end])
		rows, line = append(rows, row), line[end:]
		row = Row{Continues: true}
		for words && len(line) > 0 && line[0].text == " " {
			line, row.Spaced = line[1:], true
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

// Mark hangs rows from a mark of one cell and a space.
func Mark(mark string, rows []Row) []Row { return Hang(mark+" ", "  ", rows) }

// Texts returns the rows' lines.
func Texts(rows []Row) []string {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = row.Text
	}
	return lines
}
