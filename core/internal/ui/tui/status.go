package tui

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/run/live"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/monitor"
	"hmz.local/core/internal/ui/tui/styled"
	"hmz.local/core/internal/ui/tui/transcript"
)

const spinEvery = 125 * time.Millisecond

func spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[time.Now().UnixMilli()/spinEvery.Milliseconds()%int64(len(frames))])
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

// header draws the top line: the flow, its tabs or its only agent, and the totals.
func header(c *connection, monitoring bool, width int) string {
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
	switch tabs := c.tabs(); {
	case monitoring:
		title += styled.Bold.Paint("monitor") + " " + styled.Dim.Line(c.epic.Name)
	case len(tabs) > 1:
		var sessions []live.Session
		if c.live() {
			sessions = c.status.Sessions
		}
		title += c.log.tabLine(tabs, sessions, width-styled.Width(title)-styled.Width(totals)-2)
	case len(c.epic.Began.Agents) == 1:
		agent := c.epic.Began.Agents[0]
		title += styled.Dim.Line(strings.TrimSuffix(transcript.AgentName(agent.Backend, agent.Provider, agent.Model)+":"+agent.Effort, ":"))
	}
	return styled.Ends(title, styled.Dim.Paint(totals), width)
}

// activity says, for the status line, what hmz or the run is doing.
func activity(l *launcher, c *connection) string {
	switch {
	case l.busy != "":
		return accent.Paint(spinner()) + " " + l.busy
	case c == nil:
		return styled.Dim.Line(progress.Dotted(l.flowName(), withTilde(l.workspace)))
	case c.betweenTurns():
		return styled.Dim.Line(progress.Dotted(chatFlow, withTilde(l.workspace)))
	case c.over:
		return progress.Dotted(endStyle(c.status.State).Line(c.status.State), styled.Dim.Line(c.epic.Name))
	case c.losses > 0:
		return styled.Yellow.Paint("reconnecting")
	case c.stopping():
		return styled.Yellow.Paint(spinner() + " stopping")
	case c.question() != nil && c.status.Claim != "" && !c.claimed:
		return styled.Yellow.Line("a question waits for " + c.status.Claim)
	case c.question() != nil:
		return styled.Yellow.Paint("a question waits for you")
	}
	return accent.Paint(spinner()) + " " + styled.Plain.Line(working(&c.status, c.clock()))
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
	resting := ""
	if len(status.Resting) > 0 {
		resting = status.Resting[0].Account + " rests"
	}
	return progress.Dotted(who, progress.Elapsed(now.Sub(since)), resting)
}

func withTilde(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path+"/", home+"/") {
		return "~" + path[len(home):]
	}
	return path
}
