package transcript

import (
	"cmp"
	"fmt"
	"strings"

	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	// lookBack is how many earlier entries can bear on how one is drawn.
	lookBack = 64
	// How many rows are shown without details.
	promptRows = 6
	outputRows = 8
)

func (t *Transcript) drawn(i int) []styled.Row {
	e := t.entries[i]
	if e.Kind == event.Asks && e.Question != "" && e.Question == t.HiddenQuestion {
		return nil
	}
	if e.width == t.width {
		return e.rows
	}
	e.rows, e.width = t.draw(i), t.width
	sameTurn := i > 0 && e.Kind != event.Begins && t.entries[i-1].Agent == e.Agent && t.entries[i-1].Step == e.Step
	if len(e.rows) > 0 && !t.view.Chat && e.Agent != "" && !sameTurn {
		e.rows = append([]styled.Row{{}, speaker(&e.Event)}, e.rows...)
	} else if len(e.rows) > 0 && !t.tight(i) {
		e.rows = append([]styled.Row{{}}, e.rows...)
	}
	return e.rows
}

// tight reports whether an entry belongs with the one before, with no blank row between.
func (t *Transcript) tight(i int) bool {
	switch kind := t.entries[i].Kind; {
	case i == 0:
		return false
	case kind == event.Tool, kind == event.Printed, kind == event.Note:
		return t.entries[i-1].Kind == kind
	case kind == event.Ran:
		return t.entries[i-1].Step == t.entries[i].Step
	case kind == event.Took:
		return t.entries[i-1].Kind == event.Said
	default:
		return kind == event.Answered
	}
}

// speaker gives the step too, which tells a role's overlapping turns apart.
func speaker(e *event.Event) styled.Row {
	step := ""
	if e.Step > 0 {
		step = fmt.Sprint("step ", e.Step)
	}
	return styled.Row{Text: (styled.Bold | styled.Magenta).Line(e.Agent) + " " + styled.Dim.Line(progress.Dotted(AgentName(e.CLI, e.Account, e.Model), step))}
}

// AgentName writes an agent as -a takes it.
func AgentName(cli, account, model string) string {
	return strings.TrimSuffix(strings.TrimSuffix(cli+"@"+account, "@")+"/"+model, "/")
}

// earlier returns the last event of a kind in the same step as entry i, or an empty one.
func (t *Transcript) earlier(i int, kind event.Kind) *event.Event {
	for j := i - 1; j >= max(i-lookBack, 0); j-- {
		if e := t.entries[j]; e.Step == t.entries[i].Step && e.Kind == kind && e.Whose == "" {
			return &e.Event
		}
	}
	return new(event.Event)
}

func (t *Transcript) draw(i int) []styled.Row {
	e, width := &t.entries[i].Event, t.width-2
	text := strings.TrimSpace(e.Text)
	marked := func(mark string, colour, style styled.Style) []styled.Row {
		return styled.Mark(colour.Paint(mark), style.Rows(text, width))
	}
	switch e.Kind {
	case event.Begins, event.Said, event.Answered:
		if e.Kind == event.Begins && !t.view.Chat { // the flow's words, and not a person's
			return styled.Mark(styled.Dim.Paint("›"), t.shorten(styled.Dim.Rows(text, width), promptRows))
		}
		return styled.Mark(styled.Bold.Paint("›"), t.shorten(styled.Bold.Rows(text, width), 3*promptRows))
	case event.Took:
		return []styled.Row{{Text: styled.Fit(styled.Dim.Line("↳ heard: "+text), t.width)}}
	case event.Result:
		if text == strings.TrimSpace(t.earlier(i, event.Text).Text) {
			return nil
		}
		return styled.Mark("●", markup.Markdown(e.Text, width))
	case event.Text:
		return styled.Mark(bullet(e), markup.Markdown(e.Text, width))
	case event.Reasoning:
		return marked("∴", styled.Dim, styled.Dim|styled.Italic)
	case event.Tool, event.Subagent:
		return styled.Mark(styled.Green.Paint(bullet(e)), markup.Tool(text, width))
	case event.SubagentEnds:
		return styled.Mark(styled.Dim.Paint("○"), styled.Dim.Rows("finished: "+progress.Line(text, 160), width))
	case event.Asks:
		return marked("?", styled.Yellow|styled.Bold, styled.Yellow)
	case event.Notice, event.Note:
		return marked("!", styled.Yellow|styled.Bold, styled.Yellow)
	case event.Failed:
		return marked("✗", styled.Red, styled.Red)
	case event.Ends:
		usage := cmp.Or(t.earlier(i, event.Result).Usage, t.earlier(i, event.Failed).Usage)
		return styled.Mark(styled.Dim.Paint("✻"), styled.Dim.Rows(progress.Dotted("Worked for "+progress.Seconds(e.Seconds), spending(usage)), width))
	case event.Printed:
		return styled.Mark(styled.Dim.Paint("·"), styled.Plain.Rows(strings.TrimRight(e.Text, "\n"), width))
	case event.Runs:
		return styled.Mark(styled.Bold.Paint("$"), t.shorten(styled.Bold.Rows(text, width), promptRows))
	case event.Ran:
		return styled.Mark(" ", t.ran(e, width))
	case event.Ended:
		return ended(e, width, t.view.Chat)
	default: // a kind from a later release
		return nil
	}
}

// bullet tells a sub-agent's lines from the agent's own.
func bullet(e *event.Event) string {
	if e.Whose != "" {
		return "○"
	}
	return "●"
}

func (t *Transcript) shorten(rows []styled.Row, limit int) []styled.Row {
	if t.view.Details || len(rows) <= limit+1 {
		return rows
	}
	return append(rows[:limit:limit], styled.Row{Text: styled.Dim.Paint(fmt.Sprintf("… %d more lines", len(rows)-limit))})
}

func (t *Transcript) ran(e *event.Event, width int) (rows []styled.Row) {
	text, picks := e.Text, e.Status != 0 && !t.view.Details
	if picks {
		text = excerpt.Pick(text, excerpt.Budget{Lines: outputRows + 1, Bytes: outputRows * max(width, 160)})
	}
	if output := strings.TrimRight(text, "\r\n"); output != "" {
		rows = styled.Fold(width-2, styled.Span{Text: output, Style: styled.Dim})
	}
	if cut := len(rows) - outputRows; cut > 1 && !picks && !t.view.Details {
		rows = append([]styled.Row{{Text: styled.Dim.Paint(fmt.Sprintf("… %d lines before", cut))}}, rows[cut:]...)
	}
	style := styled.Dim
	if e.Status != 0 || e.Failure != "" {
		style = styled.Red
	}
	outcome := cmp.Or(string(e.Failure), fmt.Sprint("status ", e.Status))
	return append(markup.Gutter(rows), style.Rows(progress.Dotted(outcome, progress.Seconds(e.Seconds)), width)...)
}
