// Package monitor draws what a run is doing now.
package monitor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

// A Monitor has a cursor that runs over the sessions and then the branches.
type Monitor struct {
	Flat     bool // branches are a list, not a tree
	Expanded bool // what the cursor is on is shown in full
	cursor   int
	top      int
}

// Move moves the cursor, and past either end scrolls what else there is.
func (m *Monitor) Move(s *live.Status, by int) {
	last := max(len(s.Sessions)+len(s.Branches)-1, 0)
	to := min(max(min(m.cursor, last)+by, 0), last)
	if to == m.cursor {
		m.top += by
	}
	m.cursor = to
}

// Session returns the session under the cursor, if it is on one.
func (m *Monitor) Session(s *live.Status) (live.Session, bool) {
	if m.cursor < len(s.Sessions) {
		return s.Sessions[m.cursor], true
	}
	return live.Session{}, false
}

// A sheet is the monitor's lines as they are written.
type sheet struct {
	*Monitor
	lines       []string
	width       int
	items, mark int // how many can take the cursor, and the line that has it
}

// Lines draws a status, scrolled so that the cursor shows.
func (m *Monitor) Lines(s *live.Status, now time.Time, width, height int) []string {
	m.cursor = max(min(m.cursor, len(s.Sessions)+len(s.Branches)-1), 0)
	p := &sheet{Monitor: m, width: width, mark: -1}
	p.section("Spend", 1)
	p.lines = append(p.lines, spend(s, now, width)...)
	p.sessions(s, now)
	p.branches(s, now)
	p.section("Resting accounts", len(s.Resting))
	for _, rest := range s.Resting {
		until := fmt.Sprintf("until %s, in %s", quota.When(rest.Until), progress.Elapsed(rest.Until.Sub(now)))
		p.lines = append(p.lines, "  "+styled.Yellow.Line(rest.Account)+"  "+styled.Dim.Paint(until))
	}
	p.section("Quota", len(s.Quotas))
	for _, q := range s.Quotas {
		p.lines = append(p.lines, "  "+styled.Dim.Line(q.Account)+"  "+progress.Headroom(q.Reading, now))
	}
	p.clients(s)
	if p.mark >= 0 {
		m.top = min(max(m.top, p.mark-height+1), p.mark)
	}
	m.top = max(min(m.top, len(p.lines)-height), 0)
	return p.lines[m.top:min(m.top+height, len(p.lines))]
}

func (p *sheet) section(title string, count int) {
	if count > 0 {
		p.lines = append(p.lines, "", styled.Bold.Paint(title))
	}
}

func (p *sheet) item(left, right string, more ...string) {
	pointer := "  "
	chosen := p.items == p.cursor
	if p.items++; chosen {
		pointer, p.mark = (styled.Bold | styled.Blue).Paint("❯ "), len(p.lines)
	}
	p.lines = append(p.lines, styled.Ends(pointer+left, right, min(p.width, 100)))
	if chosen && p.Expanded {
		p.lines = append(p.lines, styled.Texts(styled.Hang("    ", "    ", styled.Dim.Rows(strings.Join(more, "\n"), p.width-4)))...)
	}
}

func (p *sheet) sessions(s *live.Status, now time.Time) {
	p.section("Sessions", len(s.Sessions))
	keys := 0
	for _, session := range s.Sessions {
		keys = max(keys, min(styled.Width(session.Key), 24))
	}
	for _, session := range s.Sessions {
		state := styled.Dim.Paint("idle")
		if !session.Since.IsZero() {
			state = styled.Green.Paint("working " + progress.Elapsed(now.Sub(session.Since)))
		}
		if count := len(session.Waiting); count > 0 {
			state = progress.Dotted(styled.Yellow.Paint(fmt.Sprint(count, " undelivered")), state)
		}
		more := []string{"id " + cmp.Or(session.ID, "not known yet")}
		for _, words := range session.Waiting {
			more = append(more, "› "+progress.Line(words, 300))
		}
		place := transcript.AgentName(session.CLI, session.Account, session.Model)
		p.item(styled.Pad(styled.Magenta.Line(session.Key), keys)+"  "+styled.Plain.Line(place), state, more...)
	}
}

func (p *sheet) clients(s *live.Status) {
	p.section("Front ends", len(s.Clients))
	for _, client := range s.Clients {
		line := "  " + styled.Plain.Line(client)
		if client == s.Claim {
			line += styled.Yellow.Paint("  has the questions")
		}
		p.lines = append(p.lines, line)
	}
	if s.Away && len(s.Clients) > 0 {
		p.lines = append(p.lines, styled.Yellow.Paint("  away: questions find nobody there"))
	}
}
