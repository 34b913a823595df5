package tui

import (
	"cmp"
	"slices"
	"strings"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/itemlist"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

// maxLabel is the most cells that an item's name takes in the line of tabs.
const maxLabel = 24

// A tab selects one item's events, one session's, one role's, or with no field set the whole run's.
type tab struct{ role, key, id, item string }

func sessionTab(s live.Session) tab { return tab{role: s.Role, key: s.Key, id: s.ID} }

// target names the tab's agent as [live.Run.Say] takes it.
func (t tab) target() string { return cmp.Or(t.item, t.key, t.role) }

func (t tab) label() string {
	if t.item == "" {
		return progress.Line(cmp.Or(t.target(), "all"), 400)
	}
	return itemlist.Shorten(t.item, maxLabel)
}

func (t tab) includes(s live.Session) bool {
	return (t.role == "" || t.role == s.Role) && (t.key == "" || t.key == s.Key) && (t.item == "" || board.Within(s.Item, t.item))
}

// A tabbedLog shows the transcript of one of a run's tabs at a time.
type tabbedLog struct {
	*transcript.Transcript
	tab           tab
	chat, details bool
	floor, end    int64           // the offsets of the events to show; /clear raises floor
	unread        map[string]bool // the roles that have written while another's tab was in view
}

// show turns to a tab, whose events are then read afresh from disk.
func (l *tabbedLog) show(t tab) {
	l.tab = t
	// Until a session has an id, its key stands in and matches no event.
	view := transcript.View{Role: t.role, Session: cmp.Or(t.id, t.key), Item: t.item, Details: l.details, Chat: l.chat}
	l.Transcript = transcript.New(view, l.floor, l.end)
	delete(l.unread, t.role)
	if t == (tab{}) {
		clear(l.unread)
	}
}

func (l *tabbedLog) setDetails(on bool) {
	l.details = on
	l.show(l.tab)
}

// clear hides every event so far.
func (l *tabbedLog) clear() {
	l.floor = l.end
	l.show(l.tab)
}

func (l *tabbedLog) add(records []live.Record) {
	// A session's first prompt is recorded before the session has an id. The
	// prompt can be matched to the tab only once a later event carries that id.
	reread := l.tab.id != "" && l.Held() == 0 && slices.ContainsFunc(records, func(r live.Record) bool { return r.Session == l.tab.id })
	l.Append(records)
	for _, record := range records {
		l.end = record.Next
		if l.tab.role != "" && record.Agent != l.tab.role && record.Kind == event.Text {
			l.unread[record.Agent] = true
		}
	}
	if reread {
		l.show(l.tab)
	}
}

// tabs lists the tabs to offer, without those that would show the same as another.
// The items that are at work have tabs, which stand in for those of their sessions.
func (l *tabbedLog) tabs(agents []epic.FilledRole, sessions []live.Session, items []board.Item) []tab {
	tabs := []tab{{}}
	for _, item := range items {
		if !item.Phase && (item.State == board.Running || item.State == board.Waiting || item.Name == l.tab.item) {
			tabs = append(tabs, tab{item: item.Name})
		}
	}
	inItem := func(s live.Session) bool {
		return slices.ContainsFunc(items, func(item board.Item) bool { return !item.Phase && board.Within(s.Item, item.Name) })
	}
	sessions = slices.DeleteFunc(slices.Clone(sessions), inItem)
	for _, agent := range agents {
		if len(agents) > 1 {
			tabs = append(tabs, tab{role: agent.Role})
		}
		for _, s := range sessions {
			sibling := func(other live.Session) bool { return other.Role == s.Role && other.Key != s.Key }
			if s.Role == agent.Role && slices.ContainsFunc(sessions, sibling) {
				tabs = append(tabs, sessionTab(s))
			}
		}
	}
	if !slices.Contains(tabs, l.tab) {
		tabs = append(tabs, l.tab) // a closed session keeps its tab until the user turns away
	}
	return tabs
}

// turn goes to the next of tabs for 1, and to the previous for -1.
func (l *tabbedLog) turn(tabs []tab, by int) {
	l.show(tabs[(slices.Index(tabs, l.tab)+by+len(tabs))%len(tabs)])
}

// tabLine draws the tabs' labels, and drops some from the left until the one in view fits.
func (l *tabbedLog) tabLine(tabs []tab, sessions []live.Session, width int) string {
	width = max(width, 0)
	current := slices.Index(tabs, l.tab)
	first := max(current-width/4, 0)
	var labels []string
	for _, t := range tabs[first:min(len(tabs), current+width/4+1)] {
		style := styled.Dim
		if t == l.tab {
			style = styled.Bold | styled.Underline
		}
		label := style.Paint(t.label())
		working := func(s live.Session) bool { return !s.Since.IsZero() && t.includes(s) }
		if t != (tab{}) && slices.ContainsFunc(sessions, working) {
			label += styled.Green.Paint("●")
		}
		if t.key == "" && t.item == "" && l.unread[t.role] {
			label += styled.Yellow.Paint("+")
		}
		labels = append(labels, label)
	}
	for first < current && styled.Width(strings.Join(labels[:min(current-first+1, len(labels))], "  "))+4 > width && len(labels) > 1 {
		labels = labels[1:]
		first++
	}
	if first > 0 {
		return styled.Dim.Paint("… ") + strings.Join(labels, "  ")
	}
	return strings.Join(labels, "  ")
}
