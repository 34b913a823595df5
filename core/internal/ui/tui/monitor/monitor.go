// Package monitor draws what a run is doing now.
package monitor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

// A Monitor is the page that shows a run's status. Its cursor moves over the sessions and then the branches.
type Monitor struct {
	Flat     bool // branches are a list, not a tree
	Expanded bool // the item under the cursor is shown in full
	cursor   int
	top      int
}

// Move moves the cursor, or scrolls the page if the cursor is at the first or last item.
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

// A sheet collects the monitor's lines while they are drawn.
type sheet struct {
	*Monitor
	lines       []string
	width       int
	items, mark int // how many selectable items were drawn so far, and the line of the selected one
}

// Lines draws a status, scrolled so that the cursor shows.
func (m *Monitor) Lines(s *live.Status, now time.Time, width, height int) []string {
	m.cursor = max(min(m.cursor, len(s.Sessions)+len(s.Branches)-1), 0)
	p := &sheet{Monitor: m, width: width, mark: -1}
	p.section("Spend", 1)
	p.spend(s, now)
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
	p.items++
	if chosen {
		pointer = (styled.Bold | styled.Blue).Paint("❯ ")
		p.mark = len(p.lines)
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
		agent := transcript.AgentName(session.CLI, session.Account, session.Model)
		p.item(styled.Pad(styled.Magenta.Line(session.Key), keys)+"  "+progress.Dotted(styled.Cyan.Line(session.Item), styled.Plain.Line(agent)), state, more...)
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

// maxIndent keeps deep recursion from pushing its lines off the screen.
const maxIndent = 8

func (p *sheet) branches(s *live.Status, now time.Time) {
	p.section("Branches", len(s.Branches))
	branches := slices.Clone(s.Branches)
	slices.SortStableFunc(branches, func(a, b live.Branch) int {
		if p.Flat {
			return a.Since.Compare(b.Since)
		}
		return slices.CompareFunc(strings.Split(a.ID, "."), strings.Split(b.ID, "."), func(a, b string) int {
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		})
	})
	drawn := map[string]bool{}
	for _, branch := range branches {
		indent := ""
		if !p.Flat {
			indent = p.ancestors(branch.ID, drawn)
		}
		about := styled.Plain.Line(branch.About)
		if branch.Call != "" {
			about = styled.Dim.Line("in "+branch.Call) + " " + about
		}
		if branch.Item != "" {
			about = styled.Cyan.Line(branch.Item) + " " + about
		}
		left := indent + styled.Dim.Line(branch.ID) + " " + styled.Blue.Line(branch.Op) + " " + about
		p.item(left, styled.Dim.Paint(progress.Elapsed(now.Sub(branch.Since))), progress.Line(branch.About, 1000))
	}
}

// ancestors draws the parents of a branch that have no line yet, and returns the branch's indent.
func (p *sheet) ancestors(id string, drawn map[string]bool) string {
	depth := 0
	indent := func() string { return styled.Dim.Paint(strings.Repeat("│ ", min(depth, maxIndent))) }
	for i, r := range id {
		if r != '.' {
			continue
		}
		if !drawn[id[:i]] {
			p.lines = append(p.lines, "  "+indent()+styled.Dim.Line(id[:i]))
		}
		drawn[id[:i]] = true
		depth++
	}
	drawn[id] = true
	return indent()
}

// Seconds returns the time that has counted against a run's budget.
func Seconds(s *live.Status, now time.Time) float64 {
	if s.Ticking {
		return s.Seconds + max(now.Sub(s.At).Seconds(), 0)
	}
	return s.Seconds
}

func (p *sheet) spend(s *live.Status, now time.Time) {
	line := func(label, text string) { p.lines = append(p.lines, "  "+styled.Dim.Paint(styled.Pad(label, 8))+text) }
	against := func(used, limit string, share float64) string {
		return styled.Pad(used+" of "+limit, 20) + bar(share, min(p.width-32, 40))
	}
	u := s.Usage
	clock := progress.Seconds(Seconds(s, now))
	if limit := s.Budget.Duration; limit != nil {
		clock = against(clock, progress.Elapsed(*limit), Seconds(s, now)/limit.Seconds())
	}
	cost, dollars := "unknown", 0.0
	if u.Cost != nil {
		cost, dollars = progress.Money(*u.Cost), *u.Cost
	}
	if limit := s.Budget.Cost; limit != nil && !math.IsInf(*limit, 1) {
		cost = against(cost, progress.Money(*limit), dollars / *limit)
	}
	output := progress.Count(u.Output)
	if limit := s.Budget.OutputTokens; limit != nil {
		output = against(output, progress.Count(*limit), float64(u.Output)/float64(*limit))
	}
	input := progress.Count(u.Input)
	if u.CacheRead+u.CacheWrite > 0 {
		input += styled.Dim.Paint(" · cache read " + progress.Count(u.CacheRead) + " · written " + progress.Count(u.CacheWrite))
	}
	line("time", clock)
	line("cost", cost)
	line("output", output)
	line("input", input)
	if limit := s.Budget.Quota; limit != nil {
		line("quota", against(quota.Percent(s.QuotaUsed), quota.Percent(*limit), s.QuotaUsed / *limit))
	}
	label := "models"
	for _, model := range slices.Sorted(maps.Keys(u.Tokens)) {
		line(label, progress.Count(u.Tokens[model])+" "+styled.Dim.Line(model))
		label = ""
	}
}

func bar(share float64, width int) string {
	style := styled.Green
	switch {
	case share >= 1 || math.IsNaN(share): // a limit of 0 gives NaN
		style, share = styled.Red, 1
	case share >= 0.8:
		style = styled.Yellow
	}
	width = max(width, 0)
	full := int(math.Round(max(share, 0) * float64(width)))
	return style.Paint(strings.Repeat("━", full)) + styled.Dim.Paint(strings.Repeat("┄", width-full))
}
