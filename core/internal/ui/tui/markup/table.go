package markup

import (
	"slices"
	"strings"

	md "github.com/russross/blackfriday/v2"

	"hmz.local/core/internal/ui/tui/styled"
)

const columnGap = 2

// table narrows its widest columns until it fits, and wraps their cells.
func table(node *md.Node, width int) (rows []styled.Row) {
	var (
		records [][][]styled.Span
		widths  []int
	)
	node.Walk(func(n *md.Node, entering bool) md.WalkStatus {
		switch {
		case entering && n.Type == md.TableRow:
			records = append(records, nil)
		case entering && n.Type == md.TableCell:
			style, record := styled.Plain, &records[len(records)-1]
			if n.IsHeader {
				style = styled.Bold
			}
			spans, column := inline(n, style), len(*record)
			if *record = append(*record, spans); column == len(widths) {
				widths = append(widths, 2)
			}
			widths[column] = max(widths[column], styled.Width(styled.Wrap(width, spans...)[0].Text))
		}
		return md.GoToNext
	})
	total := -columnGap
	for _, w := range widths {
		total += w + columnGap
	}
	for ; total > width; total-- {
		widest := slices.Max(widths)
		if widest <= 4 {
			return stacked(records, width)
		}
		widths[slices.Index(widths, widest)]--
	}
	for i, record := range records {
		if rows = append(rows, tableRow(record, widths)...); i == 0 {
			rows = append(rows, styled.Row{Text: styled.Dim.Paint(strings.Repeat("─", max(total, 0)))})
		}
	}
	return rows
}

func tableRow(record [][]styled.Span, widths []int) (rows []styled.Row) {
	left := 0
	for column, spans := range record {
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

// stacked is for more columns than fit: each record is a paragraph.
func stacked(records [][][]styled.Span, width int) (rows []styled.Row) {
	for _, record := range records {
		var spans []styled.Span
		for _, cell := range record {
			spans = append(append(spans, cell...), styled.Span{Text: " | ", Style: styled.Dim})
		}
		rows = append(rows, styled.Wrap(width, spans...)...)
	}
	return rows
}
