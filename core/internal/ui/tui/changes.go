package tui

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/markup"
	"hmz.local/core/internal/ui/tui/styled"
)

// This file holds the commands that act on a run's work. Each means the run on the screen, or else the workspace's newest.

// maxPatch is how many bytes of a patch are shown.
const maxPatch = 8 << 20

// changes are what a run or one of its items has done to the files.
type changes struct {
	of    string // the name of the run or the item
	patch string
	notes []string
}

// page returns the changes as a page that starts with the notes.
func (c changes) page() pager {
	p := pager{heading: styled.Bold.Paint("Changes of ") + styled.Bold.Line(c.of)}
	if len(c.patch) > maxPatch {
		c.patch = c.patch[:maxPatch]
		c.notes = append(c.notes, "only the first 8 MiB are shown; hmz epic diff prints it all")
	}
	for _, note := range c.notes {
		p.lines = append(p.lines, styled.Span{Text: "! " + note, Style: styled.Yellow})
	}
	p.lines = append(p.lines, markup.Patch(c.patch)...)
	return p
}

// undoPlan is what an undo of the named run would do.
type undoPlan struct {
	checkpoint.Outcome
	name string
}

func (p undoPlan) question(yes func() tea.Cmd) *confirmation {
	c := &confirmation{title: "Undo the run " + p.name + "?", answer: "undo it; /undo then brings it back", yes: yes}
	if p.Redone {
		c.title = "The run " + p.name + " is undone. Bring it back?"
		c.answer = "bring it back"
	}
	if len(p.Paths) > 0 {
		c.facts = append(c.facts, "This rewrites or removes "+checkpoint.Few(p.Paths)+".")
	}
	if p.Branch != "" {
		c.facts = append(c.facts, "This moves the branch "+p.Branch+".")
	} else if p.Git {
		c.facts = append(c.facts, "This restores git's commits, branches and index too.")
	}
	c.facts = append(c.facts, p.Notes()...)
	return c
}

// epicInView returns the name of the run on the screen, or "".
func (m *model) epicInView() string {
	if m.conn == nil {
		return ""
	}
	return m.conn.epic.Name
}

func (m *model) showDiff(line line) tea.Cmd {
	name, item := m.epicInView(), ""
	if m.conn != nil && m.page == logPage {
		item = m.conn.log.tab.item
	}
	m.launcher.busy = "reading the changes"
	read := func() (pager, error) {
		found, err := m.host.changes(m.ctx, name, item)
		return found.page(), err
	}
	return background(read, func(page pager, err error) tea.Cmd {
		m.launcher.busy = ""
		if err != nil {
			return line.refuse(err)
		}
		m.diff = page
		m.page = diffPage
		return nil
	})
}

// needsEnded returns why a command cannot act on the run on the screen yet, or nil.
func (m *model) needsEnded(command string) error {
	switch {
	case m.conn.chat() && m.conn.live():
		return fmt.Errorf("the chat is still open; end it with /clear, and then use %s", command)
	case m.conn.live():
		return fmt.Errorf("the run is still going; wait for its end or /stop it, and then use %s", command)
	}
	return nil
}

// undo says what an undo would do, and asks before it does that.
func (m *model) undo(line line) tea.Cmd {
	if err := m.needsEnded("/undo"); err != nil {
		return line.refuse(err)
	}
	name := m.epicInView()
	m.launcher.busy = "working out the undo"
	return background(func() (undoPlan, error) { return m.host.planUndo(m.ctx, name) }, func(plan undoPlan, err error) tea.Cmd {
		m.launcher.busy = ""
		switch {
		case err != nil:
			return line.refuse(err)
		case plan.IsEmpty():
			return m.panel.tell(plan.Told(plan.name))
		}
		m.panel.asking = plan.question(func() tea.Cmd { return m.carryOutUndo(plan) })
		return nil
	})
}

func (m *model) carryOutUndo(plan undoPlan) tea.Cmd {
	m.launcher.busy = "undoing"
	return background(func() (checkpoint.Outcome, error) { return m.host.undo(m.ctx, plan) }, func(done checkpoint.Outcome, err error) tea.Cmd {
		m.launcher.busy = ""
		if err != nil {
			return m.panel.fail(err)
		}
		if m.page == diffPage {
			m.page = logPage
		}
		return m.panel.tell(strings.Join(slices.Concat([]string{done.Told(plan.name)}, done.Notes()), "\n"))
	})
}

func (m *model) continueRun(line line) tea.Cmd {
	if err := m.needsEnded("/continue"); err != nil {
		return line.refuse(err)
	}
	if line.argument == "" {
		return line.refuse(errors.New("say what more the run is to do, as in /continue add a test; /resume finishes a run that was cut off"))
	}
	return m.launcher.continueRun(m.epicInView(), draft{line.argument, line.typed})
}

// changesOfRun adds to a run's patch what that does not show.
func changesOfRun(name string, diff checkpoint.Diff) changes {
	return changes{of: progress.Dotted(name, board.Item{Files: len(diff.Files), Added: diff.Added, Removed: diff.Removed}.Changes()), patch: diff.Patch, notes: diff.Notes()}
}
