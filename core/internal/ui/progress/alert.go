package progress

import (
	"strings"

	"hmz.local/core/internal/record/event"
)

// Alert returns what makes a terminal show a notification (OSC 9) and ring its
// bell, or "" for an event that does not call for one. It moves no cursor.
func Alert(e event.Event) string {
	if !e.Alerts() {
		return ""
	}
	text := e.Text
	switch {
	case e.Kind == event.Asks:
		text = strings.TrimSpace(e.Agent + " asks: " + e.Text)
	case e.Ending != nil:
		text = Dotted(string(e.Ending.How), e.Ending.Reason)
	}
	// The prefix also keeps the text from being read as one of OSC 9's subcommands.
	return "\x1b]9;hmz: " + Line(text, lineWidth) + "\x1b\\\a"
}
