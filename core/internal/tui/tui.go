// Package tui is the terminal interface that bare hmz opens.
//
// Nothing here may import bubbles' textarea or textinput: their clipboard
// package searches PATH at init, which every start of hmz would pay for.
package tui

import (
	_ "charm.land/bubbletea/v2" // the loop
	_ "charm.land/lipgloss/v2"  // styles
)
