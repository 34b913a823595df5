package markup

import (
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/ui/tui/styled"
)

const maxTableRows = 200

// A record is one row of a table, with the spans of each cell.
type record [][]styled.Span

// Table draws plain cells under the names of their columns. In a window too narrow for that, each row becomes a list.
func Table(columns []string, cells [][]string, width int) []styled.Row {
	used := make([]bool, len(columns)) // a column with no text in it is left out
	for _, texts := range cells {
		for column, text := range texts {
			used[column] = used[column] || text != "" || column == 0
		}
	}
	var records []record
	style := styled.Bold
	for _, texts := range slices.Concat([][]string{columns}, cells[:min(len(cells), maxTableRows)]) {
		var row record
		for column, text := range texts {
			if used[column] {
				row = append(row, []styled.Span{{Text: text, Style: style}})
			}
		}
		records = append(records, row)
		style = styled.Plain
	}
	rows := grid(records, width, 14, listed)
	if more := len(cells) - maxTableRows; more > 0 {
		rows = append(rows, styled.Dim.Rows(fmt.Sprintf("… %d more rows; hmz epic show --json has them all", more), width)...)
	}
	return rows
}

// listed draws each record as its first cell, and then the others under their columns' names.
func listed(records []record, width int) (rows []styled.Row) {
	for _, cells := range records[1:] {
		rows = append(rows, styled.Bold.Rows(cells[0][0].Text, width)...)
		for column := 1; column < len(cells); column++ {
			name := styled.Span{Text: records[0][column][0].Text + ": ", Style: styled.Dim}
			if value := cells[column][0]; value.Text != "" {
				rows = append(rows, styled.Hang("  ", "    ", styled.Wrap(width-4, name, value))...)
			}
		}
	}
	return rows
}

// grid narrows the widest columns until the table fits, and wraps their cells. If that would
// leave a column fewer than least cells, otherwise draws the table. The first record is the header.
func grid(records []record, width, least int, otherwise func([]record, int) []styled.Row) (rows []styled.Row) {
	widths := slices.Repeat([]int{2}, len(records[0]))
	for _, cells := range records {
		for column, spans := range cells {
			widths[column] = max(widths[column], styled.Width(styled.Wrap(width, spans...)[0].Text))
		}
	}
	total := -columnGap
	for _, w := range widths {
		total += w + columnGap
	}
	for ; total > width; total-- {
		widest := slices.Max(widths)
		if widest <= least {
			return otherwise(records, width)
		}
		widths[slices.Index(widths, widest)]--
	}
	for i, cells := range records {
		rows = append(rows, tableRow(cells, widths)...)
		if i == 0 {
			rows = append(rows, styled.Row{Text: styled.Dim.Paint(strings.Repeat("─", max(total, 0)))})
		}
	}
	return rows
}

func tableRow(cells record, widths []int) (rows []styled.Row) {
	left := 0
	for column, spans := range cells {
		for y, row := range styled.Wrap(widths[column], spans...) {
			if y == len(rows) {
				rows = append(rows, styled.Row{})
			}
			rows[y].Text = styled.Pad(rows[y].Text, left) + row.Text
		}
		left += widths[column] + columnGap
	}
	return rows
}

// stacked draws each record as a paragraph, for a table with too many columns to fit.
func stacked(records []record, width int) (rows []styled.Row) {
	for _, cells := range records {
		var spans []styled.Span
		for _, cell := range cells {
			spans = append(append(spans, cell...), styled.Span{Text: " | ", Style: styled.Dim})
		}
		rows = append(rows, styled.Wrap(width, spans...)...)
	}
	return rows
}
