// Package itemlist draws a run's board as a list, with a cursor that chooses an item.
package itemlist

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const (
	maxWidth = 120 // keeps an item's figures near its name in a wide window
	maxDepth = 4
	// leastText is the room for names and states. The figures give way to it, the last first.
	leastText = 28
)

// A List is the page that shows a board. Until [List.Hold] is called, its cursor stays on the first item at work.
type List struct {
	OpenOnly bool // the items that are done are left out

	chosen string // the name of the item under the cursor
	held   bool
	top    int
}

// A row is an item, with what its place in the board says about it.
type row struct {
	board.Item
	depth int
	stage string // the title of its latest phase
}

// rows lists the items to draw. An item's own phases get no rows, since its state names the latest.
func (l *List) rows(b *board.Board) (rows []row) {
	at := map[string]int{}    // the row of each item
	depth := map[string]int{} // that of each item's children
	for _, item := range b.Items {
		depth[item.Name] = depth[item.Parent] + 1
		if item.Phase && item.Parent != "" {
			depth[item.Name]--
			if parent, drawn := at[item.Parent]; drawn {
				rows[parent].stage = item.Title
			}
			continue
		}
		if !l.OpenOnly || item.State != board.Done {
			at[item.Name] = len(rows)
			rows = append(rows, row{Item: item, depth: min(depth[item.Parent], maxDepth)})
		}
	}
	return rows
}

// cursor returns the index of the chosen row, and chooses one if there is none.
func (l *List) cursor(rows []row) int {
	at := slices.IndexFunc(rows, func(r row) bool { return r.Name == l.chosen })
	if working := slices.IndexFunc(rows, func(r row) bool { return !r.Phase && atWork(r.State) }); working >= 0 && (at < 0 || !l.held) {
		at = working
	}
	at = max(at, 0)
	if len(rows) > 0 {
		l.chosen = rows[at].Name
	}
	return at
}

func atWork(state board.State) bool { return state == board.Running || state == board.Waiting }

// Hold keeps the cursor on the item that it was last drawn on.
func (l *List) Hold() { l.held = true }

// ToggleDone hides or shows the items that are done.
func (l *List) ToggleDone() {
	l.OpenOnly = !l.OpenOnly
	l.top = 0
}

// Chosen returns the name of the item under the cursor, or "".
func (l *List) Chosen(b *board.Board) string {
	rows := l.rows(b)
	if len(rows) == 0 {
		return ""
	}
	return rows[l.cursor(rows)].Name
}

// Move moves the cursor down by rows, or up if that is negative.
func (l *List) Move(b *board.Board, by int) {
	l.Hold()
	if rows := l.rows(b); len(rows) > 0 {
		l.chosen = rows[min(max(l.cursor(rows)+by, 0), len(rows)-1)].Name
	}
}

// Lines draws the board, scrolled so that the cursor shows. spinner marks the items that are running.
func (l *List) Lines(b *board.Board, now time.Time, spinner string, width, height int) []string {
	width = min(width, maxWidth)
	lines := []string{"", summary(b.Count, width), ""}
	if height < 10 || b.Count.Total == 0 {
		lines = nil
	}
	rows := l.rows(b)
	if len(rows) == 0 {
		return append(lines, styled.Dim.Paint("  Every item is done."))
	}
	cursor := l.cursor(rows)
	reason := whyItFailed(rows, cursor, width)
	room := max(height-len(lines)-len(reason), 1)
	scrolls := len(rows) > room || b.More > 0
	if scrolls {
		room = max(room-1, 1)
	}
	if !l.held {
		l.top = cursor - room/4
	}
	l.top = max(min(max(l.top, cursor-room+1), cursor, len(rows)-room), 0)
	end := min(l.top+room, len(rows))
	layout := measure(rows, now, width)
	for i := l.top; i < end; i++ {
		lines = append(lines, layout.line(rows[i], i == cursor, now, spinner))
	}
	if scrolls {
		lines = append(lines, "  "+styled.Dim.Paint(progress.Dotted(counted("↑ %d more", l.top), counted("↓ %d more", len(rows)-end), counted("%d not listed", b.More))))
	}
	return append(lines, reason...)
}

// whyItFailed spells out the failure of the item under the cursor. On a board with
// any failure it takes the same room for every item, so that the list holds still.
func whyItFailed(rows []row, cursor, width int) []string {
	if !slices.ContainsFunc(rows, func(r row) bool { return r.State == board.Failed }) {
		return nil
	}
	lines := make([]string, 3)
	if r := rows[cursor]; r.State == board.Failed {
		copy(lines[1:], styled.Texts(styled.Hang("  ", "  ", styled.Red.Rows(progress.Line(r.Status, max(2*width-12, 1)), width-2))))
	}
	return lines
}

func counted(format string, count int) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(format, count)
}

// summary draws how far the run has come: the count, a bar, and the time left.
func summary(c board.Count, width int) string {
	count := styled.Bold.Paint(fmt.Sprintf("%d of %d", c.Ended(), c.Total))
	rest := progress.Dotted(styled.Red.Paint(counted("%d failed", c.Failed)), styled.Dim.Paint(c.Left()))
	cells := min(width-styled.Width(count+rest)-6, 30)
	if cells < 8 || c.Total == 0 {
		return "  " + progress.Dotted(count, rest)
	}
	failed := (c.Failed*cells + c.Total - 1) / c.Total
	done := max(c.Ended()*cells/c.Total-failed, 0)
	bar := styled.Green.Paint(strings.Repeat("━", done)) + styled.Red.Paint(strings.Repeat("━", failed)) + styled.Dim.Paint(strings.Repeat("┄", max(cells-done-failed, 0)))
	return "  " + count + "  " + bar + "  " + rest
}

// Line draws an item's state and figures, without its name.
func Line(item board.Item, now time.Time, spinner string) string {
	return mark(item, spinner) + " " + progress.Dotted(append([]string{row{Item: item}.state()}, figuresOf(item, now)...)...)
}

// mark returns the sign of an item's state, in its colour.
func mark(item board.Item, spinner string) string {
	switch {
	case item.Winner:
		return styled.Yellow.Paint("★")
	case item.State == board.Running:
		return styled.Blue.Paint(spinner)
	case item.State == board.Waiting:
		return (styled.Bold | styled.Yellow).Paint("?")
	case item.State == board.Done:
		return styled.Green.Paint("✓")
	case item.State == board.Failed:
		return styled.Red.Paint("✗")
	case item.State == board.Stopped:
		return styled.Dim.Paint("■")
	}
	return styled.Dim.Paint("·")
}

// figuresOf returns an item's time, cost and changes. Each is "" if there is nothing to tell.
func figuresOf(item board.Item, now time.Time) []string {
	figures := make([]string, 3)
	if elapsed := item.Elapsed(now); elapsed > 0 {
		figures[0] = styled.Dim.Paint(progress.Elapsed(elapsed))
	}
	if item.Cost != nil && *item.Cost > 0 {
		figures[1] = styled.Dim.Paint(progress.Money(*item.Cost))
	}
	if item.Files > 0 {
		figures[2] = styled.Green.Paint(fmt.Sprint("+", item.Added)) + " " + styled.Red.Paint(fmt.Sprint("−", item.Removed))
	}
	return figures
}

// A layout holds the widths of the columns. They are measured on all rows, so that they hold still as the list scrolls.
type layout struct {
	name, state int
	figures     []int
}

func measure(rows []row, now time.Time, width int) layout {
	c := layout{figures: make([]int, 3)}
	for _, r := range rows {
		c.name = max(c.name, 2*r.depth+styled.Width(styled.Plain.Line(r.Title)))
		for i, figure := range figuresOf(r.Item, now) {
			if figure != "" {
				c.figures[i] = max(c.figures[i], styled.Width(figure)+2)
			}
		}
	}
	text := width - 4 // less the pointer and the mark
	for i, column := range c.figures {
		if text-column < min(leastText, c.name) {
			c.figures = c.figures[:i]
			break
		}
		text -= column
	}
	c.name = min(c.name, max(text/2, min(text, leastText)))
	c.state = text - c.name
	return c
}

func (c layout) line(r row, chosen bool, now time.Time, spinner string) string {
	pointer, style := "  ", styled.Plain
	switch {
	case chosen:
		style = styled.Bold | styled.Blue
		pointer = style.Paint("❯ ")
	case r.Phase:
		style = styled.Bold
	case r.State == board.Queued, r.State == board.Stopped:
		style = styled.Dim
	}
	indent := strings.Repeat("  ", r.depth)
	name := c.name - len(indent)
	var line strings.Builder
	line.WriteString(pointer + indent + mark(r.Item, spinner) + " " + styled.Pad(style.Paint(Shorten(r.Title, name)), name))
	state := ""
	if c.state >= 8 { // with less room, the mark alone tells the state
		state = "  " + r.state()
	}
	line.WriteString(styled.Pad(state, c.state))
	for i, figure := range figuresOf(r.Item, now)[:len(c.figures)] {
		line.WriteString(strings.Repeat(" ", max(c.figures[i]-styled.Width(figure), 0)) + figure)
	}
	return line.String()
}

// state says what an item is doing, in the flow's words if it gave any.
func (r row) state() string {
	words, style := r.Status, styled.Dim
	switch r.State {
	case board.Failed:
		style = styled.Red
	case board.Waiting:
		return styled.Yellow.Line(progress.Dotted(string(r.State), words))
	case board.Running:
		words, style = progress.Dotted(r.stage, words), styled.Plain
	}
	if r.Winner {
		return styled.Yellow.Line(progress.Dotted("winner", words))
	}
	if words == "" {
		words = string(r.State)
	}
	return style.Line(words)
}

// Shorten cleans a name and cuts out its middle, since the names of one board often differ only at an end.
func Shorten(name string, width int) string {
	name = styled.Plain.Line(name)
	excess := styled.Width(name) - width
	if excess <= 0 || width < 3 {
		return styled.Fit(name, width)
	}
	head := (width - 1) / 3
	return styled.Fit(ansi.Truncate(name, head, "")+"…"+ansi.TruncateLeft(name, head+excess+1, ""), width)
}
