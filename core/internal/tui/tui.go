// Package tui is the terminal interface that bare hmz opens.
package tui

import (
	_ "charm.land/bubbles/v2/textarea"  // the editor
	_ "charm.land/bubbles/v2/textinput" // the menus' fields
	_ "charm.land/bubbletea/v2"         // the loop
	_ "charm.land/lipgloss/v2"          // styles
)
