package tui

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

const spinEvery = 125 * time.Millisecond

func (m *model) spinner() string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return string(frames[m.now().UnixMilli()/spinEvery.Milliseconds()%int64(len(frames))])
}

// statusLine drops hints from the left until the rest fit.
func (m *model) statusLine() string {
	if m.armed != "" {
		return styled.Yellow.Paint(m.armed)
	}
	left := progress.Dotted(append(m.modes(), m.activity())...)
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
	if m.link.live() && m.link.status.Away {
		modes = append(modes, styled.Yellow.Paint("afk"))
	}
	if m.link.live() && m.link.claimed {
		modes = append(modes, styled.Yellow.Paint("claimed"))
	}
	if m.details {
		modes = append(modes, styled.Blue.Paint("details"))
	}
	return modes
}

func (m *model) activity() string {
	l := m.link
	switch {
	case m.starting != "":
		return accent.Paint(m.spinner()) + " " + m.starting
	case l == nil || l.betweenTurns():
		return styled.Dim.Line(progress.Dotted(m.shownFlow(), m.directory()))
	case l.over:
		style := cmp.Or(map[string]styled.Style{"done": styled.Green, "stopped": styled.Yellow}[l.status.State], styled.Red)
		return progress.Dotted(style.Line(l.status.State), styled.Dim.Line(l.epic.Name))
	case l.losses > 0:
		return styled.Yellow.Paint("reconnecting")
	case l.stopping():
		return styled.Yellow.Paint(m.spinner() + " stopping")
	case l.question() != nil && l.status.Claim != "" && !l.claimed:
		return styled.Yellow.Line("a question waits for " + l.status.Claim)
	case l.question() != nil:
		return styled.Yellow.Paint("a question waits for you")
	}
	return accent.Paint(m.spinner()) + " " + styled.Plain.Line(l.doing(m.clock()))
}

func (m *model) shownFlow() string {
	if m.link.chat() {
		return chatFlow
	}
	return m.flowName()
}

// doing names who works, or else what the flow waits for.
func (l *link) doing(now time.Time) string {
	var roles []string
	since, count := now, 0
	for _, s := range l.status.Sessions {
		if s.Since.IsZero() {
			continue
		}
		if count++; s.Since.Before(since) {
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
	case count == 0 && len(l.status.Branches) > 0:
		branch := l.status.Branches[0]
		who, since = branch.Op+" "+progress.Line(branch.About, 24), branch.Since
	case count == 0:
		return "running"
	}
	resting := ""
	if len(l.status.Resting) > 0 {
		resting = l.status.Resting[0].Account + " rests"
	}
	return progress.Dotted(who, progress.Elapsed(now.Sub(since)), resting)
}

func (m *model) directory() string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(m.workspace+"/", home+"/") {
		return "~" + m.workspace[len(home):]
	}
	return m.workspace
}

func (m *model) hints() (hints []string) {
	switch l := m.link; {
	case m.leaving:
		return nil
	case len(m.choices()) > 0:
		return []string{fmt.Sprintf("↑↓ %d of %d", m.completion.cursor+1, len(m.choices())), "tab complete", "esc close"}
	case !m.editor.Empty():
		return []string{"ctrl+c clear", "ctrl+j newline", "enter send"}
	case m.page == monitorPage:
		return []string{"ctrl+t tree/list", "space expand", "enter open", "→ back"}
	case m.page != logPage:
		return []string{"pgup/pgdn scroll", "esc back"}
	case l == nil:
		return []string{"$ flows", "/ commands", "/help"}
	case l.stopping():
		return []string{"ctrl+c force"}
	case len(l.tabs()) > 1:
		hints = []string{"shift+tab agents"}
	}
	return slices.Concat([]string{"ctrl+o details"}, hints, []string{"← monitor", "/help"})
}
