package web

import (
	"errors"
	"fmt"
	"net/http"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/action"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/run/pullrequest"
	"hmz.local/core/internal/ui/advice"
)

// folderOf returns where a run's folder is now. If that is unknown, the action checks whether
// the folder has moved to the server's own, and says what to do if not.
func (s *Server) folderOf(run epic.Summary) string {
	if run.WorkspaceIsGone() || run.MovedTo(s.workspace) {
		return s.workspace
	}
	return run.Began.Workspace
}

// presentFolderOf is folderOf for an action that would take any folder for the run's.
func (s *Server) presentFolderOf(run epic.Summary) (string, error) {
	if run.WorkspaceIsGone() && !run.MovedTo(s.workspace) {
		return "", fmt.Errorf("%s ran in %s, which is gone; if it has moved, start hmz web there", run.Name, run.Began.Workspace)
	}
	return s.folderOf(run), nil
}

type resumeBody struct {
	address
	Params map[string]string `json:"params"` // those that change, the budget's too
}

func (s *Server) resumeRun(r *http.Request, body resumeBody) (any, error) {
	earlier, err := findRun(body.Run)
	if err != nil {
		return nil, err
	}
	if err := checkParams(body.Params); err != nil {
		return nil, err
	}
	begun, err := action.Resume(r.Context(), s.folderOf(earlier), earlier, body.Params)
	if err != nil {
		return nil, err
	}
	return runForPage(overview.Of(r.Context(), begun)), nil
}

type continueBody struct {
	resumeBody
	Task string `json:"task"`
}

func (s *Server) continueRun(r *http.Request, body continueBody) (any, error) {
	earlier, err := findRun(body.Run)
	if err != nil {
		return nil, err
	}
	if err := checkParams(body.Params); err != nil {
		return nil, err
	}
	begun, err := action.Continue(r.Context(), s.folderOf(earlier), earlier, body.Task, body.Params)
	if err != nil {
		return nil, err
	}
	return runForPage(overview.Of(r.Context(), begun)), nil
}

// An undoPreview is what an undo would do, or why it would be refused.
type undoPreview struct {
	Refusal   string   `json:"refusal"`
	Conflicts []string `json:"conflicts"`
	Nothing   bool     `json:"nothing"` // nothing of the run is left to undo
	Redo      bool     `json:"redo"`    // it would bring the run back
	Files     int      `json:"files"`
	Paths     []string `json:"paths"`
	Git       bool     `json:"git"`
	Branch    string   `json:"branch"`
	Left      []string `json:"left"`
	Replayed  []string `json:"replayed"`
	Caveats   []string `json:"caveats"`
}

// firstNames returns a list that is short enough for a page, and never nil.
func firstNames(names []string) []string { return append([]string{}, names[:min(len(names), 200)]...) }

func (s *Server) previewUndo(r *http.Request, run epic.Summary) (any, error) {
	var planned checkpoint.Outcome
	workspace, err := s.presentFolderOf(run)
	if err == nil {
		planned, err = action.PreviewUndo(r.Context(), workspace, run)
	}
	preview := undoPreview{
		Conflicts: []string{}, Nothing: err == nil && planned.IsEmpty(), Redo: planned.Redone,
		Files: planned.Files, Paths: firstNames(planned.Paths), Git: planned.Git, Branch: planned.Branch,
		Left: firstNames(planned.Left), Replayed: firstNames(planned.Replayed), Caveats: firstNames(planned.Caveats),
	}
	if err != nil {
		preview.Refusal = knownSecrets().Text(advice.ForPage(err.Error()))
	}
	if conflict, ok := errors.AsType[*checkpoint.ConflictError](err); ok {
		preview.Conflicts = firstNames(conflict.Conflicts)
	}
	return preview, nil
}

type undoBody struct {
	address
	Redo bool `json:"redo"` // as the preview said
}

func (s *Server) undoRun(_ *http.Request, body undoBody) (any, error) {
	run, err := findRun(body.Run)
	if err != nil {
		return nil, err
	}
	workspace, err := s.presentFolderOf(run)
	if err != nil {
		return nil, err
	}
	// The server's context is used, so that a page that closes does not cut the undo off.
	done, err := action.UndoAsPreviewed(s.ctx, workspace, run, body.Redo)
	return map[string]any{"told": done.Told(run.Name), "notes": done.Notes()}, err
}

type pullRequestBody struct {
	address
	Draft  bool   `json:"draft"`
	Base   string `json:"base"`
	Branch string `json:"branch"`
}

func (s *Server) proposeRun(r *http.Request, body pullRequestBody) (any, error) {
	run, err := findRun(body.Run)
	if err != nil {
		return nil, err
	}
	workspace, err := s.presentFolderOf(run)
	if err != nil {
		return nil, err
	}
	opened, err := action.PullRequest(r.Context(), workspace, run, pullrequest.Options{Base: body.Base, Branch: body.Branch, Draft: body.Draft})
	if err != nil && opened.LocalBranch != "" {
		err = fmt.Errorf("%w; the work stays on its local branch %s, and it is safe to try again", err, opened.LocalBranch)
	}
	return struct {
		pullrequest.View
		Told string `json:"told"`
	}{opened.View(), "The pull request is " + opened.URL}, err
}
