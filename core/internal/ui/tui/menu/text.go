package menu

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

type tone = styled.Style

const (
	plain   = styled.Plain
	bold    = styled.Bold
	dim     = styled.Dim
	reverse = styled.Reverse
	red     = styled.Red
	green   = styled.Green
	yellow  = styled.Yellow
	accent  = styled.Bold | styled.Cyan
)

// clip bounds the work that a huge text can cause.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' {
			return ' '
		}
		return r
	}, progress.Clean(text))
}

func widthOf(text string) int { return ansi.StringWidth(oneLine(clip(text, 1024))) }

// fit cleans text and cuts it to a width.
func fit(text string, width int) string {
	return ansi.Truncate(oneLine(clip(text, 4096)), max(width, 0), "…")
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// tail returns as much of the end of a clean text as fits.
func tail(text string, width int) string {
	cut := text
	for over := ansi.StringWidth(text) - width + 1; ansi.StringWidth(cut) > max(width, 1); over++ {
		cut = ansi.TruncateLeft(text, over, "…") // again if that split a wide character
	}
	return cut
}

// wrap cleans text and breaks it into lines. A line of [facts] goes on under its value.
func wrap(text string, width int) (lines []string) {
	if text = strings.TrimSpace(progress.Clean(text)); text == "" {
		return nil
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "  "), "\n") {
		head := ""
		if gap := strings.Index(line, "  "); gap >= 0 {
			if at := len(line) - len(strings.TrimLeft(line[gap:], " ")); at <= width/2 {
				head, line = line[:at], line[at:]
			}
		}
		indent := ansi.StringWidth(head)
		for part := range strings.SplitSeq(ansi.Wrap(line, max(width-indent, 2), ""), "\n") {
			lines, head = append(lines, head+part), strings.Repeat(" ", indent)
		}
	}
	return lines
}

// facts are names and values, for the pane.
type facts [][2]string

func (f *facts) add(name, value string) {
	if value != "" {
		*f = append(*f, [2]string{oneLine(name), oneLine(value)})
	}
}

func (f facts) String() string {
	var width int
	for _, fact := range f {
		width = max(width, min(widthOf(fact[0]), 24))
	}
	var text strings.Builder
	for _, fact := range f {
		fmt.Fprintf(&text, "%s  %s\n", pad(fact[0], width), fact[1])
	}
	return text.String()
}

// paragraphs joins the texts that are not empty.
func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text = strings.TrimSpace(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}
