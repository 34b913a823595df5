package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const maxUndelivered = 5

// panel returns at most room lines, of what needs the person's eye.
func (m *model) panel(room int) (lines []string) {
	if m.leaving {
		detach := "leave it running; hmz returns to it"
		if m.held {
			detach = "leave; runs started here stop, as HUMANIZE_DAEMON is off"
		}
		lines = []string{
			"", (styled.Bold | styled.Yellow).Paint("The run is still going."),
			"  " + accent.Paint("d") + "    " + detach,
			"  " + accent.Paint("s") + "    stop it and leave",
			"  " + accent.Paint("esc") + "  stay",
		}
		return lines[max(len(lines)-room, 0):]
	}
	if choices := m.choices(); len(choices) > 0 {
		return append([]string{""}, m.choiceLines(choices, max(room-1, 1))...)
	}
	if m.notice.Text != "" {
		rows := m.notice.Style.Rows(m.notice.Text[:min(len(m.notice.Text), 4000)], m.width-2)
		lines = styled.Texts(styled.Mark(m.notice.Style.Paint("!"), rows[:min(len(rows), max(room-1, 1))]))
	}
	if m.link.live() && m.page == logPage {
		if q := m.link.question(); q != nil && !m.link.betweenTurns() {
			lines = append(lines, m.questionLines(q, room-1-len(lines))...)
		}
		lines = append(m.undelivered(min(room-1-len(lines), maxUndelivered)), lines...)
	}
	if len(lines) == 0 && m.newer != "" && room > 1 {
		rows := styled.Dim.Rows(m.newer, m.width)
		lines = styled.Texts(rows[:min(len(rows), room-1)])
	}
	if len(lines) == 0 {
		return nil
	}
	return append([]string{""}, lines...)
}

// fitsPanel reports whether the panel shows all of a question. Otherwise the transcript does.
func (m *model) fitsPanel(q *live.Question) bool {
	return !strings.Contains(q.Text, "\n") && len(q.Text) < m.width-len(m.asker(q))-2
}

func (m *model) asker(q *live.Question) string {
	title := progress.Line(cmp.Or(q.Role, m.link.epic.Began.Flow), 24) + " asks"
	if more := len(m.link.status.Questions) - 1; more > 0 {
		title += fmt.Sprintf(" (%d more wait)", more)
	}
	return title
}

// questionLines keeps the cursor's option in view.
func (m *model) questionLines(q *live.Question, room int) []string {
	shown := max(min(len(q.Options), room-1), 0)
	lines := []string{styled.Yellow.Paint(m.asker(q)+": ") + styled.Bold.Line(q.Text)}
	top := max(min(m.link.option, len(q.Options))-shown, 0)
	for i := top; i < top+shown; i++ {
		pointer, style := pointerAt(i+1 == m.link.option)
		line := pointer + styled.Yellow.Paint(fmt.Sprint(i+1, ". ")) + style.Line(q.Options[i])
		if rest := len(q.Options) - i - 1; i == top+shown-1 && rest > 0 {
			line = styled.Ends(line, styled.Dim.Paint(fmt.Sprintf("↓ %d more", rest)), m.width)
		}
		lines = append(lines, line)
	}
	return lines
}

func (m *model) undelivered(room int) (lines []string) {
	l, count := m.link, 0
	for _, s := range slices.Backward(l.status.Sessions) {
		if l.tab.role != "" && s.Role != l.tab.role || l.tab.key != "" && s.Key != l.tab.key {
			continue
		}
		for _, words := range slices.Backward(s.Waiting) {
			if count++; count <= room {
				lines = append(lines, styled.Ends(styled.Dim.Paint("› ")+styled.Plain.Line(words), styled.Dim.Line("waits for "+s.Key), m.width))
			}
		}
	}
	if room > 1 && count > room {
		lines[room-1] = styled.Dim.Paint(fmt.Sprintf("… %d earlier lines wait too", count-room+1))
	}
	slices.Reverse(lines)
	return lines
}
