package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/self/crash"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/itemlist"
	"hmz.local/core/internal/ui/tui/monitor"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

const (
	accent        = styled.Bold | styled.Blue
	maxEditorRows = 10
	// defaultCursor is encoded as the terminal's own cursor shape. Bubble Tea's
	// default is a blinking block, which it does not undo at exit.
	defaultCursor = tea.CursorBlock - 1
)

// A frame divides the screen between the body, which shows the page, and the foot below it.
type frame struct {
	foot       []string     // the panel, the editor and the status line
	cursor     styled.Point // within foot
	bodyHeight int
}

func (m *model) View() tea.View {
	defer crash.Notice()
	view := tea.View{AltScreen: true, ReportFocus: true, MouseMode: tea.MouseModeCellMotion}
	view.WindowTitle = "hmz · " + progress.Line(filepath.Base(m.workspace), 40)
	if m.menu != nil {
		view.Content = m.menu.View()
		return view
	}
	f := m.frame()
	body := m.selection.lines()
	if m.selection.rows == nil {
		body = styled.Texts(m.body(f.bodyHeight))
	}
	body = append(body, make([]string, f.bodyHeight)...)[:f.bodyHeight]
	lines := slices.Concat([]string{header(m.conn, m.page, m.width)}, body, f.foot)
	lines = lines[max(len(lines)-m.height, 0):] // a tiny window loses the top, and keeps the editor
	for i, line := range lines {
		lines[i] = styled.Fit(line, m.width)
	}
	view.Content = strings.Join(lines, "\n")
	if y := len(lines) - len(f.foot) + f.cursor.Y; !m.panel.leaving && m.panel.asking == nil && y >= 0 {
		view.Cursor = &tea.Cursor{Position: tea.Position{X: min(f.cursor.X, m.width-1), Y: y}, Shape: defaultCursor}
	}
	return view
}

func (m *model) frame() frame {
	text, cursor := m.prompt.View(m.width-2, max(min(maxEditorRows, m.height/3), 1))
	mark, style, placeholder := m.promptLook()
	if m.prompt.Empty() {
		text = []string{styled.Dim.Line(placeholder)}
	}
	conn := m.conn
	if !m.page.showsRun() {
		conn = nil
	}
	foot := m.panel.lines(&m.prompt, conn, m.width, max((m.height-len(text)-4)*2/3, 1))
	label := ""
	if conn != nil && m.page == logPage && conn.log.Scrolled() {
		label = " ↓ newer below · esc "
	}
	foot = append(foot, rule(style, label, m.width))
	cursor = styled.Point{X: cursor.X + 2, Y: cursor.Y + len(foot)}
	for _, line := range text {
		foot = append(foot, (style&^styled.Dim|styled.Bold).Paint(mark)+" "+line)
		mark = " "
	}
	foot = append(foot, rule(style, "", m.width), m.statusLine())
	return frame{foot, cursor, max(m.height-1-len(foot), 0)}
}

func rule(style styled.Style, label string, width int) string {
	return style.Paint(strings.Repeat("─", max(width-styled.Width(label)-2, 0))) + accent.Paint(label) + style.Paint("──")
}

// promptLook returns the editor's mark, colour and placeholder, which say what a plain line would do now.
func (m *model) promptLook() (mark string, style styled.Style, placeholder string) {
	c := m.conn
	switch q := c.question(); {
	case m.prompt.StartsWith("!"):
		return "›", styled.Magenta, ""
	case m.page == asidePage:
		return "›", styled.Cyan, "Ask on the side"
	case c.betweenTurns(), !c.live() && m.launcher.flowName() == chatFlow:
		return "›", styled.Dim, "Send a message"
	case !c.live():
		return "›", styled.Dim, "Give " + m.launcher.flowName() + " a task"
	case q != nil && len(q.Options) > 0 && q.Role == "": // the flow's own question accepts only its options
		return "?", styled.Yellow, "Pick with a number or ↑↓"
	case q != nil && len(q.Options) > 0:
		return "?", styled.Yellow, "Pick with a number or ↑↓, or answer in your own words"
	case q != nil:
		return "?", styled.Yellow, "Type your answer"
	case m.page == boardPage && c.chosenItem() != "":
		return "›", styled.Dim, "Steer " + c.chosenItem()
	case c.log.tab.target() != "":
		return "›", styled.Dim, "Steer " + c.log.tab.target()
	case c.status.Board.Count.Running > 1:
		return "›", styled.Dim, "To steer an item, choose it on the board"
	}
	return "›", styled.Dim, "Steer the agent that is working"
}

func (m *model) body(height int) (rows []styled.Row) {
	switch {
	case m.page == helpPage:
		rows = help(m.width)
		m.helpOffset = max(min(m.helpOffset, len(rows)-height), 0)
		rows = rows[m.helpOffset:]
	case m.page == diffPage:
		rows = m.diff.rows(m.width, height)
	case m.page == jobPage:
		rows = m.job.rows(m.width, height)
	case m.conn == nil:
		rows = m.welcome.rows(m.launcher.flowName(), m.width, m.height-4) // sized without the panel, so that it holds still when one opens
	case m.page == asidePage:
		rows = m.conn.asides.rows(m.width, height)
	case m.page == monitorPage:
		rows = asRows(m.monitor.Lines(&m.conn.status, m.conn.clock(), m.width, height))
	case m.page == boardPage:
		rows = asRows(m.conn.items.Lines(&m.conn.status.Board, m.conn.clock(), m.conn.spinner(), m.width, height))
	default:
		m.conn.log.Resize(m.width, height)
		rows = m.conn.log.Rows()
	}
	return rows[:min(len(rows), height)]
}

func asRows(lines []string) (rows []styled.Row) {
	for _, line := range lines {
		rows = append(rows, styled.Row{Text: line})
	}
	return rows
}

// statusLine draws the last line. It drops hints from the left until the rest fit.
func (m *model) statusLine() string {
	if m.flash.text != "" {
		return styled.Yellow.Paint(m.flash.text)
	}
	left := progress.Dotted(append(m.modes(), activity(&m.launcher, m.conn, m.page))...)
	hints := m.hints()
	for len(hints) > 0 && min(styled.Width(left), m.width*2/3)+2+styled.Width(progress.Dotted(hints...)) > m.width {
		hints = hints[1:]
	}
	return styled.Ends(left, styled.Dim.Paint(progress.Dotted(hints...)), m.width)
}

func (m *model) modes() (modes []string) {
	if m.page == asidePage {
		modes = append(modes, styled.Cyan.Paint("btw"))
	}
	if m.job.running() && m.page != jobPage {
		modes = append(modes, styled.Magenta.Paint("! runs"))
	}
	if m.conn.live() && m.conn.status.Away {
		modes = append(modes, styled.Yellow.Paint("afk"))
	}
	if m.conn.live() && m.conn.claimed {
		modes = append(modes, styled.Yellow.Paint("claimed"))
	}
	if m.details {
		modes = append(modes, styled.Blue.Paint("details"))
	}
	return modes
}

func (m *model) hints() (hints []string) {
	switch c := m.conn; {
	case m.panel.leaving, m.panel.asking != nil:
		return nil
	case len(m.prompt.choices()) > 0:
		return []string{fmt.Sprintf("↑↓ %d of %d", m.prompt.cursor+1, len(m.prompt.choices())), "tab complete", "esc close"}
	case m.prompt.StartsWith("!"):
		return []string{"your shell, with no fence", "enter run"}
	case !m.prompt.Empty():
		return []string{"ctrl+c clear", "ctrl+j newline", "enter send"}
	case m.page == monitorPage:
		return []string{"ctrl+t tree/list", "space expand", "enter open", "→ back"}
	case m.page == boardPage && c.items.OpenOnly:
		return []string{"← monitor", "→ transcript", "space show done", "enter follow"}
	case m.page == boardPage:
		return []string{"← monitor", "→ transcript", "space hide done", "enter follow"}
	case m.page == jobPage && m.job.running():
		return []string{"pgup/pgdn scroll", "esc interrupt"}
	case m.page != logPage:
		return []string{"pgup/pgdn scroll", "esc back"}
	case c == nil:
		return []string{"! shell", "@ files", "$ flows", "/ commands", "/help"}
	case c.stopping():
		return []string{"ctrl+c force"}
	case len(c.tabs()) > 1:
		hints = []string{"shift+tab agents"}
	}
	if m.conn.hasBoard() {
		return slices.Concat([]string{"ctrl+o details"}, hints, []string{"/help", "← board"})
	}
	return slices.Concat([]string{"ctrl+o details"}, hints, []string{"← monitor", "/help"})
}

const spinEvery = 125 * time.Millisecond

func spinner() string { return spinnerAt(time.Now()) }

// spinner stands still with the run's clock.
func (c *connection) spinner() string { return spinnerAt(c.clock()) }

func spinnerAt(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[max(now.UnixMilli(), 0)/spinEvery.Milliseconds()%int64(len(frames))])
}

// header draws the top line: the flow, its tabs or its only agent, and the totals.
func header(c *connection, shown page, width int) string {
	const badge = styled.Bold | styled.Reverse
	if c == nil {
		return badge.Paint(" hmz ") + " " + styled.Dim.Paint("runs flows over coding-agent CLIs")
	}
	title := badge.Paint(" "+progress.Line(c.epic.Began.Flow, 24)+" ") + " "
	totals := ""
	if !c.status.At.IsZero() || c.status.Seconds > 0 {
		totals = progress.Seconds(monitor.Seconds(&c.status, c.clock()))
	}
	if cost := c.status.Usage.Cost; cost != nil && *cost > 0 {
		totals = progress.Dotted(progress.Money(*cost), totals)
	}
	if count := c.status.Board.Count; count.Total > 1 && shown != boardPage && width >= 70 {
		totals = progress.Dotted(count.Progress(), totals)
	}
	switch tabs := c.tabs(); {
	case shown == boardPage:
		title += styled.Bold.Paint("board") + " " + styled.Dim.Line(c.epic.Began.Task)
	case shown == monitorPage:
		title += styled.Bold.Paint("monitor") + " " + styled.Dim.Line(c.epic.Name)
	case len(tabs) > 1:
		var sessions []live.Session
		if c.live() {
			sessions = c.status.Sessions
		}
		title += c.log.tabLine(tabs, sessions, width-styled.Width(title)-styled.Width(totals)-2)
	case len(c.epic.Began.Agents) == 1:
		agent := c.epic.Began.Agents[0]
		title += styled.Dim.Line(strings.TrimSuffix(transcript.AgentName(agent.CLI, agent.Account, agent.Model)+":"+agent.Effort, ":"))
	}
	return styled.Ends(title, styled.Dim.Paint(totals), width)
}

// activity says, for the status line, what hmz or the run is doing.
func activity(l *launcher, c *connection, shown page) string {
	switch {
	case l.busy != "":
		return accent.Paint(spinner()) + " " + l.busy
	case c == nil:
		return styled.Dim.Line(progress.Dotted(l.flowName(), withTilde(l.workspace)))
	case c.betweenTurns():
		return styled.Dim.Line(progress.Dotted(chatFlow, withTilde(l.workspace)))
	case c.over:
		return progress.Dotted(endStyle(c.status.State).Line(epic.Spoken(c.status.State)), styled.Dim.Line(c.epic.Name))
	case c.losses > 0:
		return styled.Yellow.Paint("reconnecting")
	case c.stopping():
		return styled.Yellow.Paint(spinner() + " stopping")
	case c.question() != nil && c.status.Claim != "" && !c.claimed:
		return styled.Yellow.Line("a question waits for " + c.status.Claim)
	case c.question() != nil:
		return styled.Yellow.Paint("a question waits for you")
	case c.log.tab.item != "":
		return followed(c)
	case c.status.Board.Count.Running > 0:
		return accent.Paint(spinner()) + " " + styled.Plain.Line(itemsAtWork(&c.status, shown))
	}
	return accent.Paint(spinner()) + " " + styled.Plain.Line(working(&c.status, c.clock()))
}

// itemsAtWork counts the running items, and gives the time left unless the page does.
func itemsAtWork(status *live.Status, shown page) string {
	left := ""
	if shown != boardPage {
		left = status.Board.Count.Left()
	}
	return progress.Dotted(fmt.Sprint(status.Board.Count.Running, " running"), left, resting(status))
}

// followed says how the item in view stands, and that a question waits elsewhere if one does.
func followed(c *connection) string {
	asked := ""
	if len(c.status.Questions) > 0 {
		asked = styled.Yellow.Paint("a question waits on the board")
	}
	items := c.status.Board.Items
	if i := slices.IndexFunc(items, func(item board.Item) bool { return item.Name == c.log.tab.item }); i >= 0 {
		return progress.Dotted(asked, itemlist.Line(items[i], c.clock(), c.spinner()))
	}
	return asked
}

func endStyle(state string) styled.Style {
	switch state {
	case "done":
		return styled.Green
	case "stopped":
		return styled.Yellow
	}
	return styled.Red
}

// working names the agents at work, or else what the flow waits for, and says for how long.
func working(status *live.Status, now time.Time) string {
	var roles []string
	since := now
	count := 0
	for _, s := range status.Sessions {
		if s.Since.IsZero() {
			continue
		}
		count++
		if s.Since.Before(since) {
			since = s.Since
		}
		if !slices.Contains(roles, s.Role) {
			roles = append(roles, s.Role)
		}
	}
	who := strings.Join(roles, ", ")
	switch {
	case count > len(roles):
		who = fmt.Sprint(count, " sessions")
	case count == 0 && len(status.Branches) > 0:
		branch := status.Branches[0]
		who = branch.Op + " " + progress.Line(branch.About, 24)
		since = branch.Since
	case count == 0:
		return "running"
	}
	return progress.Dotted(who, progress.Elapsed(now.Sub(since)), resting(status))
}

func resting(status *live.Status) string {
	if len(status.Resting) == 0 {
		return ""
	}
	return status.Resting[0].Account + " rests"
}

func withTilde(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", home+"/") {
		return "~" + path[len(home):]
	}
	return path
}
