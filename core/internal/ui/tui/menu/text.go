package menu

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	plain  = styled.Plain
	dim    = styled.Dim
	red    = styled.Red
	green  = styled.Green
	yellow = styled.Yellow
	accent = styled.Bold | styled.Cyan
)

// clip cuts text to about size bytes, so that a huge text is not slow to draw.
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

func widthOf(text string) int { return styled.Width(oneLine(clip(text, 1024))) }

// fit cleans text and cuts it to a width.
func fit(text string, width int) string {
	return ansi.Truncate(oneLine(clip(text, 4096)), max(width, 0), "…")
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-styled.Width(text), 0))
}

// tail returns as much of the end of a clean text as fits.
func tail(text string, width int) string {
	cut := text
	for over := styled.Width(text) - width + 1; styled.Width(cut) > max(width, 1); over++ {
		cut = ansi.TruncateLeft(text, over, "…") // the loop cuts again if this split a wide character
	}
	return cut
}

// wrap cleans text and breaks it into lines. A long line of [facts] continues under its value, and not under its name.
func wrap(text string, width int) (lines []string) {
	text = strings.TrimSpace(progress.Clean(text))
	if text == "" {
		return nil
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", "  "), "\n") {
		head := ""
		if gap := strings.Index(line, "  "); gap >= 0 {
			if at := len(line) - len(strings.TrimLeft(line[gap:], " ")); at <= width/2 {
				head, line = line[:at], line[at:]
			}
		}
		indent := styled.Width(head)
		for part := range strings.SplitSeq(ansi.Wrap(line, max(width-indent, 2), ""), "\n") {
			lines = append(lines, head+part)
			head = strings.Repeat(" ", indent)
		}
	}
	return lines
}

// facts is a table of names and values, for the pane. A fact with no value is left out.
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
		if text := strings.TrimSpace(text); text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}
