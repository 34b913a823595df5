package markup

import (
	"strings"

	"hmz.local/core/internal/ui/tui/styled"
)

// A part is prose, or what stood between two fences.
type part struct {
	text, info string
	fenced     bool
	indent     int
}

// splitFences takes fenced code out before the parser sees it. The parser
// garbles a fence that is inside a list or never closed, and agents write both.
func splitFences(text string) (parts []part) {
	var (
		open  part
		fence string
		body  strings.Builder
	)
	flush := func(next part) {
		if open.text = strings.Trim(body.String(), "\n"); strings.TrimSpace(open.text) != "" {
			parts = append(parts, open)
		}
		open = next
		body.Reset()
	}
	for line := range strings.Lines(text) {
		bare := strings.TrimLeft(line, " ")
		indent, info := len(line)-len(bare), strings.TrimLeft(bare, "`~")
		marks := bare[:len(bare)-len(info)]
		switch info = strings.TrimSpace(info); {
		case !open.fenced && len(marks) >= 3 && !strings.Contains(info, "`"):
			fence = marks
			flush(part{fenced: true, info: info, indent: indent})
		case open.fenced && strings.HasPrefix(marks, fence) && info == "":
			flush(part{})
		default:
			body.WriteString(line[min(indent, open.indent):])
		}
	}
	flush(part{})
	return parts
}

func code(info, text string, width int) []styled.Row {
	text = strings.TrimRight(text, "\n")
	if info == "diff" || info == "patch" || info == "" && isDiff(text) {
		return Gutter(diff(text, width-2))
	}
	return Gutter(styled.Fold(width-2, styled.Span{Text: text}))
}

// Gutter sets rows off with a bar of two cells.
func Gutter(rows []styled.Row) []styled.Row {
	bar := styled.Dim.Paint("│ ")
	return styled.Hang(bar, bar, rows)
}

func isDiff(text string) bool {
	return strings.HasPrefix(text, "@@ -") || strings.Contains(text, "\n@@ -") || strings.HasPrefix(text, "*** Begin Patch")
}

func diff(text string, width int) (rows []styled.Row) {
	for line := range strings.SplitSeq(text, "\n") {
		rows = append(rows, styled.Fold(width, styled.Span{Text: line, Style: diffStyle(line)})...)
	}
	return rows
}

func diffStyle(line string) styled.Style {
	for _, header := range []string{"+++ ", "--- ", "*** ", "diff "} {
		if strings.HasPrefix(line, header) {
			return styled.Bold
		}
	}
	switch {
	case strings.HasPrefix(line, "@@"):
		return styled.Cyan
	case strings.HasPrefix(line, "+"):
		return styled.Green
	case strings.HasPrefix(line, "-"):
		return styled.Red
	}
	return styled.Plain
}
