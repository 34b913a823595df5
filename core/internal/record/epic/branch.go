package epic

import (
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/fsutil/atomicfile"
)

// A BranchMove is a move of a run's branch from one commit to another. A run's first has
// the commit at which it found the branch, twice.
type BranchMove struct {
	From string `json:"from"`
	To   string `json:"to"`
}

type pullRequest struct {
	URL string `json:"url"`
}

// BranchMoved records a move of the run's branch.
func (w *Writer) BranchMoved(move BranchMove) error {
	return w.appendTo(nil, struct {
		header
		BranchMove
	}{newHeader("branch", time.Now()), move})
}

// Proposed records the address of the run's pull request.
func (w *Writer) Proposed(url string) error {
	return w.appendTo(nil, struct {
		header
		pullRequest
	}{newHeader("pull_request", time.Now()), pullRequest{url}})
}

// pullRequestFile has the address of a pull request that was opened after the epic's end.
const pullRequestFile = "pull-request"

// SetPullRequest is [Writer.Proposed] for an epic that is over.
func (s Summary) SetPullRequest(url string) error {
	return atomicfile.Write(filepath.Join(s.Dir, pullRequestFile), []byte(url), 0o600)
}

// BranchTip returns the commit at which s left its branch, or "" if it never reached one.
func (s Summary) BranchTip() string {
	if len(s.BranchMoves) == 0 {
		return ""
	}
	return s.BranchMoves[len(s.BranchMoves)-1].To
}

// Chain returns s, and then the epics that it resumed or continued, newest first.
// It ends before one that has been removed.
func (s Summary) Chain() []Summary {
	chain := []Summary{s}
	for {
		dir := chain[len(chain)-1].PreviousDir()
		if dir == "" || slices.ContainsFunc(chain, func(known Summary) bool { return known.Dir == dir }) {
			return chain
		}
		previous, err := Open(dir)
		if err != nil {
			return chain
		}
		chain = append(chain, previous)
	}
}
