package menu

import (
	"context"
	"math"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/ui/progress"
	"hmz.local/core/internal/ui/tui/styled"
)

// firstEpics is how many epics are shown before the rest are read, so that a long list opens at once.
const firstEpics = 100

// Epics lists the runs of a workspace, or of all, to open or to resume one.
func Epics(workspace string) *Menu {
	m := newMenu(workspace, &page{title: "Epics"})
	m.start = func() tea.Cmd { return m.showEpics(workspace, "") }
	return m
}

// showEpics lists the epics of the workspace scope, or for "" of all. It makes a
// new page each time, so that a slow read cannot fill the list of another scope.
func (m *Menu) showEpics(scope, query string) tea.Cmd {
	p := &page{title: "Epics", empty: "No run is recorded here yet.", filters: true, roomy: true, query: query}
	p.keys = []action{{"ctrl+a", "all", func() tea.Cmd { return m.showEpics("", p.query) }}}
	if scope == "" {
		p.title = "Epics of all workspaces"
		p.empty = "No run is recorded yet."
		p.keys = []action{{"ctrl+a", "here", func() tea.Cmd { return m.showEpics(m.workspace, p.query) }}}
	}
	var read func(limit int) tea.Cmd
	read = func(limit int) tea.Cmd {
		return m.load(p, "Reading", func(ctx context.Context) (step, error) {
			all, err := epic.All(scope)
			if err != nil {
				return nil, err
			}
			var found []row
			for s := range all {
				found = append(found, m.epicRow(s, scope == ""))
				if len(found) == limit || ctx.Err() != nil {
					break
				}
			}
			return func() tea.Cmd {
				p.all = found
				if len(found) == limit {
					return read(math.MaxInt)
				}
				return nil
			}, nil
		})
	}
	m.pages = []*page{p}
	return read(firstEpics)
}

func (m *Menu) epicRow(s epic.Summary, withWorkspace bool) row {
	style := styled.Yellow
	switch s.State {
	case epic.Running:
		style = accent
	case string(event.HowDone):
		style = styled.Green
	case string(event.HowFailed):
		style = styled.Red
	}
	r := row{
		label: s.BeganAt.Local().Format("Jan 02 15:04"), cells: []cell{{epic.Spoken(s.State), style}, {clip(s.Began.Flow, 20), styled.Plain}},
		also: s.Name, help: func() string { return aboutEpic(s) },
		verb: "open", do: func() tea.Cmd { return m.end(Attach{s}) },
	}
	if withWorkspace {
		r.cells = append(r.cells, cell{clip(filepath.Base(s.Began.Workspace), 20), styled.Dim})
	}
	r.cells = append(r.cells, cell{progress.Line(s.Began.Task, 200), styled.Plain})
	if s.Began.Resumable && s.Began.Workspace == m.workspace && s.State != epic.Running && s.State != string(event.HowDone) {
		r.keys = []action{{"ctrl+r", "resume", func() tea.Cmd { return m.end(Resume{s}) }}}
	}
	return r
}

func aboutEpic(s epic.Summary) string {
	var about facts
	about.add("Epic", s.Name)
	about.add("State", strings.TrimSuffix(epic.Spoken(s.State)+": "+clip(s.Reason, 1000), ": "))
	if u := s.Usage; u != nil {
		spent := progress.Seconds(u.Seconds) + ", " + progress.Count(u.OutputTokens) + " output tokens"
		if u.Cost != nil {
			spent += ", " + progress.Money(*u.Cost)
		}
		about.add("Spent", spent)
	}
	if s.Began.Budget.Any() {
		about.add("Budget", s.Began.Budget.String())
	}
	for _, a := range s.Began.Agents {
		about.add(a.Role, spec.Agent{CLI: a.CLI, Account: a.Account, Model: a.Model, Effort: a.Effort}.String())
	}
	if branch := s.Began.Branch; branch != nil {
		about.add("Branch", branch.Name)
	}
	about.add("Pull request", s.PullRequest)
	about.add("Machines", strings.Join(s.Began.Envs, ", "))
	about.add("Resumes", s.Began.PickedUp)
	about.add("Continues", s.Began.Continues)
	about.add("Folder", s.Began.Workspace)
	return paragraphs(about.String(), clip(s.Began.Task, 4*paneLimit))
}
