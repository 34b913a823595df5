package transcript

import (
	"encoding/json"
	"strings"

	"hmz.local/core/internal/event"
	"hmz.local/core/internal/progress"
	"hmz.local/core/internal/tui/ink"
	"hmz.local/core/internal/tui/markup"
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

func ended(e *event.Event, width int, chat bool) []ink.Row {
	ending := e.Ending
	if ending == nil {
		return nil
	}
	mark, style := "✗", ink.Red
	switch {
	case ending.Success:
		mark, style = "✓", ink.Green
	case ending.How == event.HowStopped:
		mark, style = "■", ink.Yellow
	}
	head := []ink.Span{{Text: string(ending.How), Style: style | ink.Bold}}
	if ending.Reason != "" {
		head = append(head, ink.Span{Text: ": " + clip(ending.Reason), Style: style})
	}
	if spent := spending(e.Usage); spent != "" {
		head = append(head, ink.Span{Text: " · " + spent, Style: ink.Dim})
	}
	rows := ink.Wrap(width, head...)
	if ending.How == event.HowFailed && ending.Trace != "" {
		rows = append(rows, markup.Gutter(ink.Dim.Rows(clip(strings.TrimRight(ending.Trace, "\n")), width-2))...)
	}
	var text string
	switch {
	case chat, len(ending.Value) == 0: // a chat returns its last answer, which is just above
	case json.Unmarshal(ending.Value, &text) == nil:
		rows = append(rows, markup.Markdown(clip(text), width)...)
	default:
		rows = append(rows, ink.Plain.Rows(clip(string(ending.Value)), width)...)
	}
	return ink.Mark(style.Paint(mark), rows)
}
