package epic

import (
	"iter"
	"slices"
	"strings"
)

// A Run is an epic with its resumes, which a user thinks of as one run.
type Run struct {
	// Epics are oldest first, and at least one. They begin after one that has been removed.
	Epics []Summary
	// ContinuedBy names the epic that went on from the last with a new task, or is "".
	ContinuedBy string
}

// Last returns the newest epic, whose state is the run's.
func (r Run) Last() Summary { return r.Epics[len(r.Epics)-1] }

// Resumes returns the run that s is part of, with the epics before and after s.
func (s Summary) Resumes() Run { return s.resumes(Open) }

// ResumeHeads is [Summary.Resumes] for a caller that needs only what [Heads] gives.
func (s Summary) ResumeHeads() Run { return s.resumes(openHead) }

func (s Summary) resumes(open func(dir string) (Summary, error)) Run {
	run := s.withEarlier(open)
	for _, later := range slices.Backward(s.followers()) {
		switch {
		case !run.has(later.PreviousDir()):
		case later.Began.PickedUp == "":
			run.ContinuedBy = later.Name
		default:
			if whole, err := open(later.Dir); err == nil {
				run.Epics = append(run.Epics, whole)
			}
		}
	}
	return run
}

// withEarlier returns the run that ends with s.
func (s Summary) withEarlier(open func(dir string) (Summary, error)) Run {
	run := Run{Epics: []Summary{s}}
	for dir := s.EarlierDir(); dir != "" && !run.has(dir); dir = run.Epics[0].EarlierDir() {
		earlier, err := open(dir)
		if err != nil || earlier.Imported != s.Imported {
			break // hmz gc or the user has removed it
		}
		run.Epics = slices.Insert(run.Epics, 0, earlier)
	}
	return run
}

// followers returns the heads of the epics after s that resume or continue any other, newest first.
func (s Summary) followers() (later []Summary) {
	heads, err := Heads("") // a resume may be in a workspace that has moved
	if err != nil {
		return nil
	}
	for other := range heads {
		if other.Name <= s.Name {
			break
		}
		if other.PreviousDir() != "" && other.Imported == s.Imported {
			later = append(later, other)
		}
	}
	return later
}

func (r Run) has(dir string) bool {
	return slices.ContainsFunc(r.Epics, func(s Summary) bool { return s.Dir == dir })
}

// EachRun yields the runs of a workspace, or of every workspace for "", by their last epics and newest first.
// It reads each only when asked.
func EachRun(workspace string) (iter.Seq[Run], error) {
	heads, err := Heads("") // a resume may be in a workspace that has moved
	if err != nil {
		return nil, err
	}
	return func(yield func(Run) bool) {
		resumed, continuedBy := map[string]bool{}, map[string]string{}
		for head := range heads {
			if head.Began.PickedUp == "" && !head.Imported {
				continuedBy[head.PreviousDir()] = head.Name
			}
			if resumed[head.Dir] {
				continue
			}
			for _, s := range head.withEarlier(openHead).Epics {
				resumed[s.Dir] = true
			}
			if !head.ranIn(workspace) {
				continue
			}
			last, err := Open(head.Dir)
			if err != nil {
				continue
			}
			run := last.withEarlier(Open)
			run.ContinuedBy = continuedBy[last.Dir]
			if !yield(run) {
				return
			}
		}
	}, nil
}

// Runs is [Page] with one entry for an epic and its resumes. The query's State, Flow and Before look at the last epic.
func Runs(q Query) (page []Run, more bool, err error) {
	return RunsWhere(q, func(Run) bool { return true })
}

// RunsWhere is [Runs] of those that keep also accepts.
func RunsWhere(q Query, keep func(Run) bool) (page []Run, more bool, err error) {
	runs, err := EachRun(q.Workspace)
	if err != nil {
		return nil, false, err
	}
	for run := range runs {
		switch {
		case !q.Picks(run), !keep(run):
		case q.Offset > 0:
			q.Offset--
		case len(page) == q.Limit:
			return page, true, nil
		default:
			page = append(page, run)
		}
	}
	return page, false, nil
}

// Picks reports whether a run fits q's State, Flow, Words and Before.
func (q Query) Picks(run Run) bool {
	last, words := run.Last(), strings.Fields(strings.ToLower(q.Words))
	if q.Before != "" && last.Name >= q.Before || q.State != "" && last.State != q.State || q.Flow != "" && last.Began.Flow != q.Flow {
		return false
	}
	return slices.ContainsFunc(run.Epics, func(s Summary) bool { return s.mentions(words) })
}
