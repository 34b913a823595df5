package transcript

import (
	"fmt"
	"strings"

	"hmz.local/core/internal/record/event"
)

// A View says which of a run's events are shown.
type View struct {
	Role    string // "" is every agent, and the flow
	Session string // the CLI's id; "" is all of the role's
	Details bool   // tool calls, thinking and whole prompts
	// Chat leaves out the flow's questions, since each reply is the next prompt.
	Chat bool
}

// shows is given the steps that are known to be the session's, and adds to them:
// a first turn begins before its session has an id.
func (v View) shows(e *event.Event, steps map[int]bool) bool {
	switch {
	case e.Kind == event.Ended:
		return true
	case v.Role != "" && e.Agent != v.Role:
		return false
	case v.Session != "" && e.Session == v.Session:
		steps[e.Step] = true
	case v.Session != "" && (e.Session != "" || !steps[e.Step]):
		return false
	}
	switch e.Kind {
	case event.Tool, event.Reasoning, event.SubagentEnds:
		return v.Details
	case event.Text:
		return v.Details || e.Whose == ""
	case event.Asks, event.Answered:
		return !v.Chat || e.Agent != ""
	}
	return true
}

// maxText is how much of one event is held.
const maxText = 64 << 10

// clip keeps the two ends of a long text, and lets go of the rest.
func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	gap := fmt.Sprintf("\n\n… %d bytes left out; hmz epic log has them all …\n\n", len(text)-maxText)
	return strings.ToValidUTF8(text[:maxText/2]+gap+text[len(text)-maxText/2:], "")
}
