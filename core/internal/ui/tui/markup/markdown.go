// Package markup draws what agents write: Markdown, diffs and tool calls.
package markup

import (
	"fmt"
	"strings"

	md "github.com/russross/blackfriday/v2"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	// maxParsed is small because some inputs take the parser quadratic time.
	maxParsed = 24 << 10

	extensions = md.NoIntraEmphasis | md.Tables | md.FencedCode | md.Strikethrough | md.SpaceHeadings | md.NoEmptyLineBeforeBlock
)

// Markdown draws text in width cells.
func Markdown(text string, width int) (rows []styled.Row) {
	text = strings.Trim(progress.Clean(text), "\n")
	for _, part := range splitFences(text) {
		if len(rows) > 0 {
			rows = append(rows, styled.Row{})
		}
		if part.fenced {
			indent := strings.Repeat(" ", min(part.indent, 8))
			rows = append(rows, styled.Hang(indent, indent, code(part.info, part.text, width-len(indent)))...)
		} else {
			rows = append(rows, prose(part.text, width)...)
		}
	}
	return rows
}

func prose(text string, width int) (rows []styled.Row) {
	if len(text) > maxParsed {
		return styled.Plain.Rows(text, width)
	}
	defer func() {
		if recover() != nil { // no agent's words may end the interface
			rows = styled.Plain.Rows(text, width)
		}
	}()
	d := &document{numbers: itemNumbers(text)}
	return d.blocks(md.New(md.WithExtensions(extensions)).Parse([]byte(text+"\n")), width, true)
}

// A document has the numbers of its list items, which the parser drops.
type document struct{ numbers []string }

func (d *document) blocks(parent *md.Node, width int, spaced bool) (rows []styled.Row) {
	for node := parent.FirstChild; node != nil; node = node.Next {
		if spaced && len(rows) > 0 {
			rows = append(rows, styled.Row{})
		}
		rows = append(rows, d.block(node, width)...)
	}
	return rows
}

func (d *document) block(node *md.Node, width int) []styled.Row {
	switch node.Type {
	case md.Heading:
		style := styled.Bold
		if node.Level <= 2 {
			style |= styled.Underline
		}
		return styled.Wrap(width, inline(node, style)...)
	case md.BlockQuote:
		bar := styled.Dim.Paint("▎ ")
		return styled.Hang(bar, bar, d.blocks(node, width-2, true))
	case md.List:
		return d.list(node, width)
	case md.CodeBlock:
		return code(string(node.Info), string(node.Literal), width)
	case md.HorizontalRule:
		return []styled.Row{{Text: styled.Dim.Paint(strings.Repeat("─", max(min(width, 40), 1)))}}
	case md.Table:
		return table(node, width)
	case md.HTMLBlock:
		return styled.Plain.Rows(string(node.Literal), width)
	default:
		return styled.Wrap(width, inline(node, styled.Plain)...)
	}
}

func (d *document) list(node *md.Node, width int) (rows []styled.Row) {
	count := 0
	for item := node.FirstChild; item != nil; item = item.Next {
		mark := "• "
		if count++; node.ListFlags&md.ListTypeOrdered != 0 {
			mark = fmt.Sprint(count, ". ")
			if len(d.numbers) > 0 {
				mark, d.numbers = d.numbers[0]+". ", d.numbers[1:]
			}
		}
		indent := strings.Repeat(" ", styled.Width(mark))
		rows = append(rows, styled.Hang(mark, indent, d.blocks(item, width-len(indent), false))...)
	}
	return rows
}

func itemNumbers(text string) (numbers []string) {
	for line := range strings.Lines(text) {
		number, _, found := strings.Cut(strings.TrimLeft(line, " \t>"), ". ")
		if found && number != "" && len(number) < 10 && strings.Trim(number, "0123456789") == "" {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

func inline(parent *md.Node, style styled.Style) (spans []styled.Span) {
	for node := parent.FirstChild; node != nil; node = node.Next {
		switch node.Type {
		case md.Emph:
			spans = append(spans, inline(node, style|styled.Italic)...)
		case md.Strong:
			spans = append(spans, inline(node, style|styled.Bold)...)
		case md.Del:
			spans = append(spans, inline(node, style|styled.Strike)...)
		case md.Code:
			spans = append(spans, styled.Span{Text: string(node.Literal), Style: style | styled.Blue})
		case md.Hardbreak, md.Softbreak:
			spans = append(spans, styled.Span{Text: "\n"})
		case md.Link, md.Image:
			// The address is spelled out, so that a link cannot pass for another.
			label, address := inline(node, style|styled.Underline), string(node.Destination)
			if spans = append(spans, label...); len(label) != 1 || label[0].Text != address {
				spans = append(spans, styled.Span{Text: " (" + address + ")", Style: styled.Dim})
			}
		default:
			spans = append(spans, styled.Span{Text: string(node.Literal), Style: style})
		}
	}
	return spans
}
