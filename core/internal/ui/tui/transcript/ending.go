package transcript

import (
	"encoding/json"
	"strings"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

// spending writes what was used, or "" if the CLI reported nothing.
func spending(u *event.Usage) string {
	if u == nil {
		return ""
	}
	tokens, cost := "", ""
	if read := u.Input + u.CacheRead + u.CacheWrite; read+u.Output > 0 {
		tokens = progress.Dotted("input "+progress.Count(read), "output "+progress.Count(u.Output))
	}
	if u.Cost != nil && *u.Cost > 0 {
		cost = progress.Money(*u.Cost)
	}
	return progress.Dotted(tokens, cost)
}

func ended(e *event.Event, width int, chat bool) []styled.Row {
	ending := e.Ending
	if ending == nil {
		return nil
	}
	mark, style := "✗", styled.Red
	switch {
	case ending.Success:
		mark, style = "✓", styled.Green
	case ending.How == event.HowStopped:
		mark, style = "■", styled.Yellow
	}
	head := []styled.Span{{Text: string(ending.How), Style: style | styled.Bold}}
	if ending.Reason != "" {
		head = append(head, styled.Span{Text: ": " + clip(ending.Reason), Style: style})
	}
	if spent := spending(e.Usage); spent != "" {
		head = append(head, styled.Span{Text: " · " + spent, Style: styled.Dim})
	}
	rows := styled.Wrap(width, head...)
	if ending.How == event.HowFailed && ending.Trace != "" {
		rows = append(rows, markup.Gutter(styled.Dim.Rows(clip(strings.TrimRight(ending.Trace, "\n")), width-2))...)
	}
	var text string
	switch {
	case chat, len(ending.Value) == 0: // a chat returns its last answer, which is just above
	case json.Unmarshal(ending.Value, &text) == nil:
		rows = append(rows, markup.Markdown(clip(text), width)...)
	default:
		rows = append(rows, styled.Plain.Rows(clip(string(ending.Value)), width)...)
	}
	return styled.Mark(style.Paint(mark), rows)
}
