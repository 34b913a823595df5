// Package markup draws what agents write: Markdown, diffs and tool calls.
package markup

import (
	"fmt"
	"strings"

	md "github.com/russross/blackfriday/v2"

	"hmz.local/core/internal/progress"
	"hmz.local/core/internal/tui/ink"
)

const (
	// maxParsed is small because some inputs take the parser quadratic time.
	maxParsed = 24 << 10

	extensions = md.NoIntraEmphasis | md.Tables | md.FencedCode | md.Strikethrough | md.SpaceHeadings | md.NoEmptyLineBeforeBlock
)

// Markdown draws text in width cells.
func Markdown(text string, width int) (rows []ink.Row) {
	text = strings.Trim(progress.Clean(text), "\n")
	for _, part := range splitFences(text) {
		if len(rows) > 0 {
			rows = append(rows, ink.Row{})
		}
		if part.fenced {
			indent := strings.Repeat(" ", min(part.indent, 8))
			rows = append(rows, ink.Hang(indent, indent, code(part.info, part.text, width-len(indent)))...)
		} else {
			rows = append(rows, prose(part.text, width)...)
		}
	}
	return rows
}

func prose(text string, width int) (rows []ink.Row) {
	if len(text) > maxParsed {
		return ink.Plain.Rows(text, width)
	}
	defer func() {
		if recover() != nil { // no agent's words may end the interface
			rows = ink.Plain.Rows(text, width)
		}
	}()
	d := &document{numbers: itemNumbers(text)}
	return d.blocks(md.New(md.WithExtensions(extensions)).Parse([]byte(text+"\n")), width, true)
}

// A document has the numbers of its list items, which the parser drops.
type document struct{ numbers []string }

func (d *document) blocks(parent *md.Node, width int, spaced bool) (rows []ink.Row) {
	for node := parent.FirstChild; node != nil; node = node.Next {
		if spaced && len(rows) > 0 {
			rows = append(rows, ink.Row{})
		}
		rows = append(rows, d.block(node, width)...)
	}
	return rows
}

func (d *document) block(node *md.Node, width int) []ink.Row {
	switch node.Type {
	case md.Heading:
		style := ink.Bold
		if node.Level <= 2 {
			style |= ink.Underline
		}
		return ink.Wrap(width, inline(node, style)...)
	case md.BlockQuote:
		bar := ink.Dim.Paint("▎ ")
		return ink.Hang(bar, bar, d.blocks(node, width-2, true))
	case md.List:
		return d.list(node, width)
	case md.CodeBlock:
		return code(string(node.Info), string(node.Literal), width)
	case md.HorizontalRule:
		return []ink.Row{{Text: ink.Dim.Paint(strings.Repeat("─", max(min(width, 40), 1)))}}
	case md.Table:
		return table(node, width)
	case md.HTMLBlock:
		return ink.Plain.Rows(string(node.Literal), width)
	default:
		return ink.Wrap(width, inline(node, ink.Plain)...)
	}
}

func (d *document) list(node *md.Node, width int) (rows []ink.Row) {
	count := 0
	for item := node.FirstChild; item != nil; item = item.Next {
		mark := "• "
		if count++; node.ListFlags&md.ListTypeOrdered != 0 {
			mark = fmt.Sprint(count, ". ")
			if len(d.numbers) > 0 {
				mark, d.numbers = d.numbers[0]+". ", d.numbers[1:]
			}
		}
		indent := strings.Repeat(" ", ink.Width(mark))
		rows = append(rows, ink.Hang(mark, indent, d.blocks(item, width-len(indent), false))...)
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

func inline(parent *md.Node, style ink.Style) (spans []ink.Span) {
	for node := parent.FirstChild; node != nil; node = node.Next {
		switch node.Type {
		case md.Emph:
			spans = append(spans, inline(node, style|ink.Italic)...)
		case md.Strong:
			spans = append(spans, inline(node, style|ink.Bold)...)
		case md.Del:
			spans = append(spans, inline(node, style|ink.Strike)...)
		case md.Code:
			spans = append(spans, ink.Span{Text: string(node.Literal), Style: style | ink.Blue})
		case md.Hardbreak, md.Softbreak:
			spans = append(spans, ink.Span{Text: "\n"})
		case md.Link, md.Image:
			// The address is spelled out, so that a link cannot pass for another.
			label, address := inline(node, style|ink.Underline), string(node.Destination)
			if spans = append(spans, label...); len(label) != 1 || label[0].Text != address {
				spans = append(spans, ink.Span{Text: " (" + address + ")", Style: ink.Dim})
			}
		default:
			spans = append(spans, ink.Span{Text: string(node.Literal), Style: style})
		}
	}
	return spans
}
