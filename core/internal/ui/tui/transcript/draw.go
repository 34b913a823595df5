package transcript

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/excerpt"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/sdk/plugin/failure"
)

// A View says which of a run's events are shown.
type View struct {
	Role    string // only this role's events; "" shows every agent's and the flow's
	Session string // only the session with this id; "" shows all of the role's
	Item    string // only the events of this item of work, and of those inside it; "" shows all
	Details bool   // also show tool calls, thinking, housekeeping and whole prompts
	// Chat leaves out the flow's questions, since each reply is the next prompt.
	Chat bool
}

// shows reports whether the view includes e. It notes the session's steps in steps,
// because the events that begin a session's first turn have a step but no session id yet.
func (v View) shows(e *event.Event, steps map[int]bool) bool {
	switch {
	case e.Kind == event.Ended:
		return v.Item == ""
	case v.Role != "" && e.Agent != v.Role, v.Item != "" && !board.Within(e.Item, v.Item), e.Housekeeping && !v.Details:
		return false
	case v.Session != "" && e.Session == v.Session:
		steps[e.Step] = true
	case v.Session != "" && (e.Session != "" || !steps[e.Step]):
		return false
	}
	switch e.Kind {
	case event.Tool, event.Reasoning, event.SubagentEnds:
		return v.Details
	case event.ItemBegins:
		return false
	case event.ItemEnds:
		return e.Work != nil && !e.Work.Phase
	case event.Text:
		return v.Details || e.Whose == ""
	case event.Asks, event.Answered:
		return !v.Chat || e.Agent != ""
	}
	return true
}

// maxText is how many bytes of one event's text are kept in memory.
const maxText = 64 << 10

// clip keeps only the start and the end of a long text.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	gap := fmt.Sprintf("\n\n… %d bytes left out; hmz epic log has them all …\n\n", len(text)-maxText)
	return strings.ToValidUTF8(text[:maxText/2]+gap+text[len(text)-maxText/2:], "")
}

const (
	// lookBack is how many earlier entries can bear on how one is drawn.
	lookBack = 64
	// How many rows are shown without details.
	promptRows = 6
	outputRows = 8
)

// drawn returns the rows of entry i, with the blank row and the speaker that go above it.
func (t *Transcript) drawn(i int) []styled.Row {
	e := t.entries[i]
	if e.Kind == event.Asks && e.Question != "" && e.Question == t.HiddenQuestion {
		return nil
	}
	if e.width == t.width {
		return e.rows
	}
	e.rows = t.draw(i)
	e.width = t.width
	sameTurn := i > 0 && e.Kind != event.Begins && t.entries[i-1].Agent == e.Agent && t.entries[i-1].Step == e.Step
	item := t.itemLabel(&e.Event)
	switch {
	case len(e.rows) == 0:
	case !t.view.Chat && e.Agent != "" && !sameTurn:
		e.rows = append([]styled.Row{{}, speaker(&e.Event, item)}, e.rows...)
	case item != "" && e.Kind != event.ItemEnds && (i == 0 || t.entries[i-1].Item != e.Item):
		e.rows = append([]styled.Row{{}, {Text: item}}, e.rows...)
	case !t.tight(i):
		e.rows = append([]styled.Row{{}}, e.rows...)
	}
	return e.rows
}

// tight reports whether an entry belongs with the one before, with no blank row between.
func (t *Transcript) tight(i int) bool {
	switch kind := t.entries[i].Kind; {
	case i == 0, t.entries[i-1].Item != t.entries[i].Item:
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

// itemLabel draws the name of an event's item, less the part that the whole view is of.
func (t *Transcript) itemLabel(e *event.Event) string {
	name := e.Item
	if t.view.Item != "" {
		name = strings.TrimPrefix(strings.TrimPrefix(name, t.view.Item), board.Separator)
	}
	return (styled.Bold | styled.Cyan).Line(name)
}

// speaker draws the heading of a turn. Its item, or else its step number, tells a role's overlapping turns apart.
func speaker(e *event.Event, item string) styled.Row {
	step := ""
	if item != "" {
		item += " "
	} else if e.Step > 0 && e.Item == "" {
		step = fmt.Sprint("step ", e.Step)
	}
	return styled.Row{Text: item + (styled.Bold | styled.Magenta).Line(e.Agent) + " " + styled.Dim.Line(progress.Dotted(AgentName(e.CLI, e.Account, e.Model), step))}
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
	e := &t.entries[i].Event
	width := t.width - 2
	text := strings.TrimSpace(e.Text)
	marked := func(mark string, colour, style styled.Style) []styled.Row {
		return styled.Mark(colour.Paint(mark), style.Rows(text, width))
	}
	switch e.Kind {
	case event.Begins, event.Said, event.Answered:
		if e.Kind == event.Begins && !t.view.Chat { // a prompt that the flow wrote is dimmer and shorter than one that a person typed
			limit := promptRows
			if e.Item != "" && t.view.Item == "" { // the items' prompts are mostly alike
				limit = 1
			}
			return styled.Mark(styled.Dim.Paint("›"), t.shorten(styled.Dim.Rows(text, width), limit))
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
	case event.ItemEnds:
		if t.repeatsEnd(i) {
			return nil
		}
		return itemEnded(e, width)
	case event.Ended:
		return ended(e, width, t.view, t.view.Details || !t.failedInItsWork(i))
	}
	return nil // a later release of hmz may record other kinds
}

// bullet returns a hollow mark for a sub-agent's line, and a solid one for the agent's own.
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
	text := e.Text
	picks := e.Status != 0 && !t.view.Details // show only the lines that explain the failure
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

// repeatsEnd reports whether the item of entry i last ended in the same way, as one does that the flow polls.
func (t *Transcript) repeatsEnd(i int) bool {
	now := t.entries[i]
	for _, e := range slices.Backward(t.entries[max(i-lookBack, 0):i]) {
		if e.Item == now.Item {
			return e.Kind == event.ItemEnds && e.Text == now.Text && e.Work.State == now.Work.State
		}
	}
	return false
}

// itemEnded says how an item of work ended, and what it took.
func itemEnded(e *event.Event, width int) []styled.Row {
	mark, style := "■", styled.Dim
	switch board.State(e.Work.State) {
	case board.Done:
		mark, style = "✓", styled.Green
	case board.Failed:
		mark, style = "✗", styled.Red
	}
	words := strings.TrimSuffix(e.Work.State+": "+e.Text, ": ")
	if board.State(e.Work.State) == board.Queued { // the flow will come back to it
		mark, words = "·", cmp.Or(e.Text, words)
	}
	cost := ""
	if e.Work.Cost != nil && *e.Work.Cost > 0 {
		cost = progress.Money(*e.Work.Cost)
	}
	return styled.Mark(style.Paint(mark), styled.Wrap(width,
		styled.Span{Text: e.Item + " ", Style: styled.Bold},
		styled.Span{Text: words, Style: style},
		styled.Span{Text: " · " + progress.Dotted(progress.Seconds(e.Seconds), cost, e.Work.Changes), Style: styled.Dim}))
}

// failedInItsWork reports whether the ending at entry i is the fault of the work, and not of the flow's
// code: the flow gave a value to fail(), or it passed on the failure of an item.
func (t *Transcript) failedInItsWork(i int) bool {
	const compared = 60 // an item's status is cut short
	ending := t.entries[i].Ending
	if ending == nil || ending.Kind == failure.Script {
		return false
	}
	return hasValue(ending) || slices.ContainsFunc(t.entries[max(i-lookBack, 0):i], func(e *entry) bool {
		return e.Kind == event.ItemEnds && progress.Line(e.Text, compared) == progress.Line(ending.Reason, compared)
	})
}

func hasValue(ending *event.Ending) bool {
	return len(ending.Value) > 0 && string(ending.Value) != "null"
}

func ended(e *event.Event, width int, view View, traced bool) []styled.Row {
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
	if ending.How == event.HowFailed && ending.Trace != "" && traced {
		rows = append(rows, markup.Gutter(styled.Dim.Rows(clip(strings.TrimRight(ending.Trace, "\n")), width-2))...)
	}
	var text string
	switch table := progress.Cells(ending.Value); {
	case view.Chat, !hasValue(ending): // a chat returns its last answer, which is just above
	case table != nil && !view.Details: // the details have every cell in full
		rows = append(append(rows, styled.Row{}), markup.Table(table[0], table[1:], width)...)
	case json.Unmarshal(ending.Value, &text) == nil:
		rows = append(rows, markup.Markdown(clip(text), width)...)
	default:
		rows = append(rows, styled.Plain.Rows(clip(strings.TrimRight(progress.Value(ending.Value), "\n")), width)...)
	}
	return styled.Mark(style.Paint(mark), rows)
}
