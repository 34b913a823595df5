package run

import (
	"slices"
	"strings"
	"sync"

	"hmz.local/core/internal/machine"
)

// undoneList gathers what sweeps have undone, since a notice in the middle of a long log is
// easily missed, and some of it may have been the user's. It is safe for concurrent use.
type undoneList struct {
	mu    sync.Mutex
	lines []string
}

// add takes any notice. where names another machine, or is "".
func (l *undoneList) add(where string, notice machine.Notice) {
	if notice.Undone == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := where + notice.Undone.Brief(); !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
}

// tell is called as the run ends.
func (l *undoneList) tell(note func(string)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.lines) == 0 {
		return
	}
	const lead = "these hooks and settings changed while an agent or a command could write them; if a change was yours, move it back:"
	note(lead + "\n  " + strings.Join(l.lines, "\n  "))
}
