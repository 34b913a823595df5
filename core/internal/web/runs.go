package web

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"

	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/export"
	"hmz.local/core/internal/journal"
	"hmz.local/core/internal/trace"
	"hmz.local/sdk/plugin/failure"
)

func init() {
	tables = append(tables, func(s *Server) {
		s.get("runs", listRuns)
		s.get("runs/{name}", ofRun(showRun))
		s.get("runs/{name}/events", ofRun(pageEvents))
		s.get("runs/{name}/events/{offset}", ofRun(wholeEvent))
		s.get("runs/{name}/diffs", ofRun(listDiffs))
		s.get("runs/{name}/diffs/{step}", ofRun(showDiff))
		s.handle(http.MethodGet, "runs/{name}/trace", download(".trace.json", "application/json", trace.Write))
		s.handle(http.MethodGet, "runs/{name}/bundle", download(".epic.tar.gz", "application/gzip", export.Write))
	})
}

type runPage struct {
	Runs []epic.View `json:"runs"`
	More bool        `json:"more"`
}

func newRunPage(runs []epic.Summary, more bool) runPage {
	page := runPage{Runs: []epic.View{}, More: more}
	for _, summary := range runs {
		page.Runs = append(page.Runs, summary.View())
	}
	return page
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
	return newRunPage(runs, more), err
}

func wholeNumber(name, text string, unset, least, most int) (int, error) {
	if text == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least {
		return 0, fail(http.StatusBadRequest, "%s takes a whole number from %d, not %.40q", name, least, text)
	} else if n > most {
		return 0, fail(http.StatusBadRequest, "%s is at most %d; ask for the rest as another page", name, most)
	}
	return n, nil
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

func download(suffix, kind string, write func(context.Context, epic.Summary, io.Writer) error) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		summary, err := findRun(r.PathValue("name"))
		if err != nil {
			return err
		}
		file := &attachment{to: w, name: summary.Name + suffix, kind: kind}
		if err = write(r.Context(), summary, file); err != nil && file.begun {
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
