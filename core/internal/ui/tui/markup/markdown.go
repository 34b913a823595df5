// Package markup draws what agents write: Markdown, diffs and tool calls.
package markup

import (
	"bytes"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	maxParsed = 80 << 10 // in bytes; a little more than a transcript keeps of one event
	maxCells  = 100_000
	// minNested is the width below which quotes and lists are not indented any further.
	minNested = 8
	columnGap = 2
)

// Markdown draws text in width cells.
func Markdown(text string, width int) (rows []styled.Row) {
	text = strings.Trim(progress.Clean(text), "\n")
	if tooCostly(text) {
		return styled.Plain.Rows(text, width)
	}
	defer func() {
		if recover() != nil { // a parser bug that an agent's text triggers must not end the interface
			rows = styled.Plain.Rows(text, width)
		}
	}()
	source := document(text + "\n")
	p := parser.New(parser.WithParseDelimiterFunc(parseEmphasis), parser.WithExtensions(extension.NewTableParser(), extension.NewStrikethroughParser()))
	return source.blocks(p.Parse(source), width, true)
}

// tooCostly reports whether text could be slow to parse. The parser fills every
// row of a table to the width of its header, so a short text can make millions of cells.
func tooCostly(text string) bool {
	columns := 0
	for line := range strings.Lines(text) {
		columns = max(columns, strings.Count(line, "|"))
	}
	return len(text) > maxParsed || columns*strings.Count(text, "\n") > maxCells
}

// parseEmphasis reads a run of * or _. It departs from CommonMark so that bold
// works next to Chinese punctuation, and so that 2*3*4 keeps its asterisks.
func parseEmphasis(block text.Reader, minimum int, processor parser.DelimiterProcessor, pc parser.Context) ast.Node {
	node := parser.ParseDelimiterSimple(block, minimum, processor, pc)
	if d, ok := node.(*parser.Delimiter); ok && d.Length == 1 {
		next := block.Peek()
		d.CanClose = d.CanClose && (next == text.EOF || util.IsSpace(next) || util.IsPunct(next))
	}
	return node
}

// A document is Markdown source. The parser's nodes hold positions in it.
type document []byte

// blocks draws the children of parent, with blank rows between them if spaced is set, and always around code.
func (d document) blocks(parent ast.Node, width int, spaced bool) (rows []styled.Row) {
	for node := range parent.Children() {
		block := d.block(node, width)
		if len(rows) > 0 && len(block) > 0 && (spaced || node.Kind() == ast.KindCodeBlock || endsInCode(node.PreviousSibling())) {
			rows = append(rows, styled.Row{})
		}
		rows = append(rows, block...)
	}
	return rows
}

func endsInCode(node ast.Node) bool {
	return node != nil && (node.Kind() == ast.KindCodeBlock || endsInCode(node.LastChild()))
}

func (d document) block(node ast.Node, width int) []styled.Row {
	switch node := node.(type) {
	case *ast.Heading:
		style := styled.Bold
		if node.Level <= 2 {
			style |= styled.Underline
		}
		return styled.Wrap(width, d.inline(node, style)...)
	case *ast.Blockquote:
		bar := styled.Dim.Paint("▎ ")
		return d.nested(node, bar, bar, width, true)
	case *ast.List:
		return d.blocks(node, width, false)
	case *ast.ListItem:
		mark := "• "
		if list := node.Parent().(*ast.List); list.IsOrdered() { // keep the number that the agent wrote
			number, _, _ := bytes.Cut(d[node.Pos():], []byte{list.Marker})
			mark = string(bytes.TrimSpace(number)) + string(list.Marker) + " "
		}
		return d.nested(node, mark, strings.Repeat(" ", styled.Width(mark)), width, false)
	case *ast.CodeBlock:
		return code(node.Info.Str(d), node.Value.Str(d), width)
	case *ast.ThematicBreak:
		return []styled.Row{{Text: styled.Dim.Paint(strings.Repeat("─", max(min(width, 40), 1)))}}
	case *extast.Table:
		return d.table(node, width)
	case *ast.HTMLBlock:
		return styled.Plain.Rows(strings.TrimRight(node.Value.Str(d), "\n"), width)
	case *ast.LinkReferenceDefinition:
		return nil
	}
	return styled.Wrap(width, d.inline(node, styled.Plain)...)
}

// nested draws the blocks of a quote or a list item, with first before their first row and rest before the others.
func (d document) nested(node ast.Node, first, rest string, width int, spaced bool) []styled.Row {
	inner := width - styled.Width(first)
	if inner < minNested {
		return d.blocks(node, width, spaced)
	}
	rows := d.blocks(node, inner, spaced)
	if len(rows) == 0 { // an answer such as "42." is an empty list item
		rows = []styled.Row{{}}
	}
	for i, row := range styled.Hang(first, rest, rows) {
		if strings.TrimSpace(row.Text) == "" {
			rows[i] = styled.Row{}
		}
	}
	return rows
}

func (d document) inline(parent ast.Node, style styled.Style) (spans []styled.Span) {
	add := func(text string, style styled.Style) { spans = append(spans, styled.Span{Text: text, Style: style}) }
	// A link's address is spelled out, so that it cannot pass for another.
	link := func(node ast.Node, address string) {
		label := d.inline(node, style|styled.Underline)
		spans = append(spans, label...)
		if !spells(label, address) {
			add(" ("+address+")", styled.Dim)
		}
	}
	for node := range parent.Children() {
		switch node := node.(type) {
		case *ast.Text:
			add(unescape(node.Value.Str(d)), style)
			if node.SoftLineBreak() || node.HardLineBreak() {
				add("\n", styled.Plain)
			}
		case *ast.Emphasis:
			spans = append(spans, d.inline(node, style|styled.Italic)...)
		case *ast.Strong:
			spans = append(spans, d.inline(node, style|styled.Bold)...)
		case *extast.Strikethrough:
			if bytes.HasPrefix(d[node.Pos():], []byte("~~")) {
				spans = append(spans, d.inline(node, style|styled.Strike)...)
			} else { // single tildes are ranges and paths far more often than deletions
				add("~", style)
				spans = append(spans, d.inline(node, style)...)
				add("~", style)
			}
		case *ast.CodeSpan:
			add(node.Value.Value(d), style|styled.Blue)
		case *ast.Link:
			link(node, unescape(node.Destination.Str(d)))
		case *ast.Image:
			link(node, unescape(node.Destination.Str(d)))
		case *ast.AutoLink:
			add(node.Label.Str(d), style|styled.Underline)
		case *ast.RawHTML:
			add(node.Value.Str(d), style)
		}
	}
	return spans
}

func spells(spans []styled.Span, text string) bool {
	var all strings.Builder
	for _, span := range spans {
		all.WriteString(span.Text)
	}
	return all.String() == text
}

// unescape resolves backslash escapes and &amp;. Other entities stay as they were written.
func unescape(raw string) string {
	if strings.Contains(raw, "&") {
		raw = strings.NewReplacer(`\\`, `\\`, `\&`, `\&`, "&amp;", "&amp;", "&", "&amp;").Replace(raw)
	}
	return string(text.NewDecoder().Decode([]byte(raw)))
}

func (d document) table(node *extast.Table, width int) []styled.Row {
	lines := []ast.Node{node.FirstChild()} // the header, and then the rows of the body
	if body := node.FirstChild().NextSibling(); body != nil {
		lines = slices.AppendSeq(lines, body.Children())
	}
	records := make([]record, len(lines))
	style := styled.Bold
	for i, line := range lines {
		for cell := range line.Children() {
			records[i] = append(records[i], d.inline(cell, style))
		}
		style = styled.Plain
	}
	return grid(records, width, 4, stacked)
}
