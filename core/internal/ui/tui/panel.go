package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/tui/itemlist"
	"hmz.local/core/internal/ui/tui/styled"
)

const maxUndelivered = 5

// A panel is the area above the editor, for whatever needs the user's attention.
type panel struct {
	notice   styled.Span
	release  string        // announces a newer hmz, until enter or esc is pressed
	asking   *confirmation // takes the next key
	leaving  bool          // /exit is asking what to do with the run
	noDaemon bool          // runs started here end with this process
}

// tell shows a notice. Like fail, it returns a nil command so that a handler can end with it.
func (p *panel) tell(text string) tea.Cmd {
	p.notice = styled.Span{Text: text, Style: styled.Yellow}
	return nil
}

// fail shows err, if it is not nil.
func (p *panel) fail(err error) tea.Cmd {
	if err != nil {
		p.notice = styled.Span{Text: secret.HideKeys(err.Error()), Style: styled.Red}
	}
	return nil
}

func (p *panel) dismiss() { p.notice = styled.Span{} }

// lines draws the panel in about room lines. It includes the open question and
// the undelivered lines of conn, which may be nil.
func (p *panel) lines(input *prompt, conn *connection, width, room int) (lines []string) {
	if p.leaving {
		return p.leavingLines(room)
	}
	if p.asking != nil {
		return p.asking.lines(width, room)
	}
	room-- // for the blank line at the top
	if choices := input.choiceLines(width, max(room, 1)); len(choices) > 0 {
		return append([]string{""}, choices...)
	}
	if p.notice.Text != "" {
		rows := p.notice.Style.Rows(p.notice.Text[:min(len(p.notice.Text), 4000)], width-2)
		lines = styled.Texts(styled.Mark(p.notice.Style.Paint("!"), rows[:min(len(rows), max(room, 1))]))
	}
	if conn.live() {
		if q := conn.question(); q != nil && !conn.betweenTurns() {
			lines = append(lines, conn.questions.lines(conn.asker(q), q, width, room-len(lines))...)
		}
		lines = append(undelivered(conn.status.Sessions, conn.log.tab, width, min(room-len(lines), maxUndelivered)), lines...)
	}
	if len(lines) == 0 && p.release != "" {
		rows := styled.Dim.Rows(p.release, width)
		lines = styled.Texts(rows[:min(len(rows), room)])
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{""}, lines...)
}

func (p *panel) leavingLines(room int) []string {
	detach := "leave it running; hmz returns to it"
	if p.noDaemon {
		detach = "leave; runs started here stop, as HUMANIZE_DAEMON is off"
	}
	lines := []string{
		"", (styled.Bold | styled.Yellow).Paint("The run is still going."),
		"  " + accent.Paint("d") + "    " + detach,
		"  " + accent.Paint("s") + "    stop it and leave",
		"  " + accent.Paint("esc") + "  stay",
	}
	return lines[max(len(lines)-room, 0):]
}

// A confirmation says what a command is about to do, and waits for a y.
type confirmation struct {
	title  string
	facts  []string
	answer string // what y does
	yes    func() tea.Cmd
}

func (c *confirmation) lines(width, room int) []string {
	facts := styled.Hang("  ", "  ", styled.Plain.Rows(strings.Join(c.facts, "\n"), width-2))
	lines := slices.Concat([]string{""}, styled.Texts((styled.Bold|styled.Yellow).Rows(c.title, width)), styled.Texts(facts))
	if keep := max(room-2, 2); len(lines) > keep {
		lines = append(lines[:keep-1], "  …")
	}
	return append(lines, "  "+accent.Paint("y")+"    "+c.answer, "  "+accent.Paint("esc")+"  change nothing")
}

// undelivered draws the newest lines that were said to a tab's agents and that their CLIs have not taken yet.
func undelivered(sessions []live.Session, t tab, width, room int) (lines []string) {
	count := 0
	for _, s := range slices.Backward(sessions) {
		if !t.includes(s) {
			continue
		}
		for _, words := range slices.Backward(s.Waiting) {
			count++
			if count <= room {
				lines = append(lines, styled.Ends(styled.Dim.Paint("› ")+styled.Plain.Line(words), styled.Dim.Line("waits for "+itemlist.Shorten(cmp.Or(s.Item, s.Key), maxLabel)), width))
			}
		}
	}
	if room > 1 && count > room {
		lines[room-1] = styled.Dim.Paint(fmt.Sprintf("… %d earlier lines wait too", count-room+1))
	}
	slices.Reverse(lines)
	return lines
}

// A questionPanel shows one of a run's open questions, with a cursor over its options.
type questionPanel struct {
	answered string // the id of the question last answered here, which the run's status may still list
	option   int    // the option under the cursor, counted from 1; 0 is none
}

// pick returns the first open question of a tab's role or item, else the first of all, else nil.
// An item's tab has only that item's questions, so that words for the item do not answer another's.
func (p *questionPanel) pick(open []live.Question, t tab) (first *live.Question) {
	for i, q := range open {
		switch {
		case q.ID == p.answered, t.item != "" && !board.Within(q.Item, t.item):
		case t.role != "" && q.Role == t.role:
			return &open[i]
		case first == nil:
			first = &open[i]
		}
	}
	return first
}

// move moves the cursor up or down, and wraps around at the ends.
func (p *questionPanel) move(q *live.Question, by int) {
	p.option += by
	if p.option < 1 {
		p.option = len(q.Options)
	} else if p.option > len(q.Options) {
		p.option = 1
	}
}

// selected returns the answer that picks the option under the cursor. That is its number,
// since its text may be shown masked, unless the number is itself one of the options.
func (p *questionPanel) selected(q *live.Question) (answer string, ok bool) {
	if p.option < 1 || p.option > len(q.Options) {
		return "", false
	}
	if number := strconv.Itoa(p.option); !slices.Contains(q.Options, number) {
		return number, true
	}
	return q.Options[p.option-1], true
}

// lines draws the question and as many options as fit, the one under the cursor among them.
func (p *questionPanel) lines(asker string, q *live.Question, width, room int) []string {
	shown := max(min(len(q.Options), room-1), 0)
	lines := []string{styled.Yellow.Paint(asker+": ") + styled.Bold.Line(q.Text)}
	top := max(min(p.option, len(q.Options))-shown, 0)
	for i := top; i < top+shown; i++ {
		pointer, style := pointerAt(i+1 == p.option)
		line := pointer + styled.Yellow.Paint(fmt.Sprint(i+1, ". ")) + style.Line(q.Options[i])
		if rest := len(q.Options) - i - 1; i == top+shown-1 && rest > 0 {
			line = styled.Ends(line, styled.Dim.Paint(fmt.Sprintf("↓ %d more", rest)), width)
		}
		lines = append(lines, line)
	}
	return lines
}

// fitsPanel reports whether the panel has room for a question's whole text. If not, the transcript shows it too.
func fitsPanel(asker string, q *live.Question, width int) bool {
	return !strings.Contains(q.Text, "\n") && len(q.Text) < width-len(asker)-2
}

// A flash is a short message that replaces the status line for a moment.
type flash struct {
	text  string
	count int // of the messages so far, so that an old timer does not clear a newer message
}

func (f *flash) show(text string, duration time.Duration) tea.Cmd {
	f.text = text
	f.count++
	count := f.count
	return after(duration, func() {
		if f.count == count {
			f.text = ""
		}
	})
}

// confirm shows a hint, which must start with a key's name. It calls act if that key is pressed again within 3 s.
func (f *flash) confirm(hint string, act func() tea.Cmd) tea.Cmd {
	if f.text != hint {
		return f.show(hint, 3*time.Second)
	}
	f.text = ""
	return act()
}

// keyPressed clears the message, unless it is a hint to press this key again.
func (f *flash) keyPressed(name string) {
	if !strings.HasPrefix(f.text, name+" ") {
		f.text = ""
	}
}
