package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/sdk/plugin/failure"
)

type runPage struct {
	Runs []epic.View `json:"runs"`
	More bool        `json:"more"`
}

func listRuns(r *http.Request) (any, error) {
	asked := r.URL.Query()
	offset, badOffset := wholeNumber("offset", asked.Get("offset"), 0, 0, math.MaxInt)
	limit, badLimit := wholeNumber("limit", asked.Get("limit"), 50, 1, 200)
	if err := cmp.Or(badOffset, badLimit); err != nil {
		return nil, err
	}
	state := asked.Get("status")
	if !slices.Contains([]string{"", epic.Running, epic.Unfinished, "done", "failed", "stopped"}, state) {
		return nil, fail(http.StatusBadRequest, "no run has the status %.40q; use running, done, failed, stopped or unfinished", state)
	}
	runs, more, err := epic.Page(epic.Query{
		Workspace: asked.Get("workspace"), State: state, Flow: asked.Get("flow"), Words: asked.Get("q"), Before: asked.Get("before"),
		Offset: offset, Limit: limit,
	})
	return runPage{convert(runs, epic.Summary.View), more}, err
}

func listLive(*http.Request) (any, error) {
	runs, err := epic.Live("")
	return runPage{Runs: convert(runs, epic.Summary.View)}, err
}

func findRun(name string) (epic.Summary, error) {
	if name == "" {
		return epic.Summary{}, fail(http.StatusBadRequest, `name the run in "run"; /api/runs lists them`)
	}
	summary, err := epic.Find("", name)
	if failure.KindOf(err) == failure.NotFound {
		err = &statusError{err, http.StatusNotFound}
	}
	return summary, err
}

func ofRun(do func(*http.Request, epic.Summary) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		summary, err := findRun(r.PathValue("name"))
		if err != nil {
			return nil, err
		}
		return do(r, summary)
	}
}

func showRun(_ *http.Request, s epic.Summary) (any, error) {
	return struct {
		epic.View
		Value     json.RawMessage `json:"value"`
		Resumable bool            `json:"resumable"`
	}{s.View(), s.Value, s.State != epic.Running && s.State != "done" && !s.Imported && journal.Exists(s.Dir)}, nil
}

// showChanges gives what `hmz epic diff` prints, beside the changes of `hmz epic show --json`.
func showChanges(r *http.Request, s epic.Summary) (any, error) {
	diff, err := checkpoint.DiffOf(r.Context(), s.Began.Workspace, s, false)
	if errors.Is(err, checkpoint.ErrNone) {
		return nil, fail(http.StatusNotFound, "%v", err)
	}
	return diff, err
}

type diffSize struct {
	Step    int `json:"step"`
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

func listDiffs(r *http.Request, s epic.Summary) (any, error) {
	from, err := wholeNumber("from", r.URL.Query().Get("from"), 1, 1, math.MaxInt)
	if err != nil {
		return nil, err
	}
	sizes := []diffSize{}
	for _, step := range s.Diffs() {
		if step < from {
			continue
		}
		patch, err := s.Diff(step)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, sizeOf(step, patch))
	}
	return sizes, nil
}

func sizeOf(step int, patch []byte) diffSize {
	size, inHunk := diffSize{Step: step}, false
	for line := range bytes.Lines(patch) {
		switch {
		case bytes.HasPrefix(line, []byte("diff --git ")):
			size.Files, inHunk = size.Files+1, false
		case line[0] == '@':
			inHunk = true
		case inHunk && line[0] == '+':
			size.Added++
		case inHunk && line[0] == '-':
			size.Removed++
		}
	}
	return size
}

func showDiff(r *http.Request, s epic.Summary) (any, error) {
	step, err := wholeNumber("the step", r.PathValue("step"), 0, 1, math.MaxInt)
	if err != nil {
		return nil, err
	}
	patch, err := s.Diff(step)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fail(http.StatusNotFound, "step %d has no diff; /api/runs/%s/diffs lists those that have", step, s.Name)
	}
	return map[string]string{"patch": string(patch)}, err
}

func download(suffix, kind string, write func(context.Context, epic.Summary, io.Writer) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		summary, err := findRun(r.PathValue("name"))
		if err != nil {
			return err
		}
		file := &attachment{to: w, name: summary.Name + suffix, kind: kind}
		err = write(r.Context(), summary, file)
		if err != nil && file.begun {
			panic(http.ErrAbortHandler) // so that half a file does not pass for a whole one
		}
		return err
	}
}

// An attachment sends its headers with its first bytes, so that an early error is not saved as the file.
type attachment struct {
	to         http.ResponseWriter
	name, kind string
	begun      bool
}

func (a *attachment) Write(data []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.to.Header().Set("Content-Type", a.kind)
		a.to.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
	return a.to.Write(data)
}

func (s *Server) showUsage(r *http.Request) (any, error) {
	days, err := strconv.Atoi(r.FormValue("days"))
	if !r.Form.Has("days") {
		days = 30
	} else if err != nil || days < 1 || days > 366 {
		return nil, fail(http.StatusBadRequest, "days is a whole number from 1 to 366")
	}
	return s.ledger.Report(r.Context(), time.Now(), days)
}
