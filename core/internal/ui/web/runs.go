package web

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"slices"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/epic"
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
