package epic

import (
	"path/filepath"
	"slices"
	"strings"
)

// A Query picks a page of epics. An empty string leaves none out.
type Query struct {
	Workspace, State, Flow string
	// Words must all be in the name, flow, task, workspace, reason or agents, in any case.
	Words string
	// Before picks only epics older than the one named. Unlike Offset, it does not shift when a new run begins.
	Before        string
	Offset, Limit int
}

// Page returns the epics that q picks, newest first, and whether more follow.
// It stops reading at the first match after the page.
func Page(q Query) (page []Summary, more bool, err error) {
	dirs, err := folders(q.Workspace)
	if err != nil {
		return nil, false, err
	}
	words := strings.Fields(strings.ToLower(q.Words))
	for dir := range dirs {
		if q.Before != "" && filepath.Base(dir) >= q.Before || q.State == Running && !IsHeld(dir) {
			continue
		}
		s, err := Open(dir)
		switch {
		case err != nil, !s.ranIn(q.Workspace), !s.mentions(words):
		case q.State != "" && s.State != q.State, q.Flow != "" && s.Began.Flow != q.Flow:
		case q.Offset > 0:
			q.Offset--
		case len(page) == q.Limit:
			return page, true, nil
		default:
			page = append(page, s)
		}
	}
	return page, false, nil
}

func (s Summary) mentions(words []string) bool {
	if len(words) == 0 {
		return true
	}
	parts := []string{s.Name, s.Began.Flow, s.Began.Task, s.Began.Workspace, s.Reason}
	for _, a := range s.Began.Agents {
		parts = append(parts, a.Role, a.CLI, a.Model, a.Account)
	}
	text := strings.ToLower(strings.Join(parts, "\n"))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
