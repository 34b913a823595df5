package tui

import (
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/monitor"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

func (m *model) header() string {
	l := m.link
	if l == nil {
		return (styled.Bold | styled.Reverse).Paint(" hmz ") + " " + styled.Dim.Paint("runs flows over coding-agent CLIs")
	}
	title, totals := (styled.Bold|styled.Reverse).Paint(" "+progress.Line(l.epic.Began.Flow, 24)+" ")+" ", ""
	if !l.status.At.IsZero() || l.status.Seconds > 0 {
		totals = progress.Seconds(monitor.Seconds(&l.status, m.clock()))
	}
	if cost := l.status.Usage.Cost; cost != nil && *cost > 0 {
		totals = progress.Dotted(progress.Money(*cost), totals)
	}
	switch tabs := l.tabs(); {
	case m.page == monitorPage:
		title += styled.Bold.Paint("monitor") + " " + styled.Dim.Line(l.epic.Name)
	case len(tabs) > 1:
		title += l.tabLine(tabs, m.width-styled.Width(title)-styled.Width(totals)-2)
	case len(l.epic.Began.Agents) == 1:
		agent := l.epic.Began.Agents[0]
		title += styled.Dim.Line(strings.TrimSuffix(transcript.Place(agent.Backend, agent.Provider, agent.Model)+":"+agent.Effort, ":"))
	}
	return styled.Ends(title, styled.Dim.Paint(totals), m.width)
}

// clock stands still while the run does, so that nothing changes on an idle screen.
func (m *model) clock() time.Time {
	if m.link.live() && m.link.status.Ticking {
		return m.now()
	}
	return m.link.status.At
}

// tabLine drops tabs from the left until the one in view fits.
func (l *link) tabLine(tabs []tab, width int) string {
	width = max(width, 0)
	current := slices.Index(tabs, l.tab)
	first := max(current-width/4, 0)
	var labels []string
	for _, t := range tabs[first:min(len(tabs), current+width/4+1)] {
		style, mark := styled.Dim, ""
		if t == l.tab {
			style = styled.Bold | styled.Underline
		}
		if t.key == "" && l.unread[t.role] {
			mark = styled.Yellow.Paint("+")
		}
		if l.live() && t.role != "" && slices.ContainsFunc(l.status.Sessions, func(s live.Session) bool {
			return !s.Since.IsZero() && s.Role == t.role && (t.key == "" || t.key == s.Key)
		}) {
			mark = styled.Green.Paint("●") + mark
		}
		labels = append(labels, style.Line(t.label())+mark)
	}
	for first < current && styled.Width(strings.Join(labels[:min(current-first+1, len(labels))], "  "))+4 > width && len(labels) > 1 {
		labels, first = labels[1:], first+1
	}
	if first > 0 {
		return styled.Dim.Paint("… ") + strings.Join(labels, "  ")
	}
	return strings.Join(labels, "  ")
}
