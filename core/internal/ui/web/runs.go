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
	"strings"
	"time"

	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/record/board"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/action"
	"hmz.local/core/internal/run/overview"
	"hmz.local/core/internal/run/resume"
	"hmz.local/sdk/plugin/failure"
)

type runPage[Run any] struct {
	Runs []Run `json:"runs"`
	More bool  `json:"more"`
}

// runQuery reads the query of a list, whose status is one of states.
func runQuery(r *http.Request, states []string) (epic.Query, error) {
	asked := r.URL.Query()
	offset, badOffset := wholeNumber("offset", asked.Get("offset"), 0, 0, math.MaxInt)
	limit, badLimit := wholeNumber("limit", asked.Get("limit"), 50, 1, 200)
	q := epic.Query{
		Workspace: asked.Get("workspace"), State: asked.Get("status"), Flow: asked.Get("flow"), Words: asked.Get("q"), Before: asked.Get("before"),
		Offset: offset, Limit: limit,
	}
	if q.State != "" && !slices.Contains(states, q.State) {
		last := len(states) - 1
		return q, fail(http.StatusBadRequest, "no run has the status %.40q; use %s or %s", q.State, strings.Join(states[:last], ", "), states[last])
	}
	return q, cmp.Or(badOffset, badLimit)
}

func listRuns(r *http.Request) (any, error) {
	q, err := runQuery(r, []string{epic.Running, "done", "failed", "stopped", epic.Unfinished})
	if err != nil {
		return nil, err
	}
	runs, more, err := epic.Page(q)
	return runPage[epic.View]{convert(convert(runs, epic.Summary.View), viewForPage), more}, err
}

// listChains lists an epic and its resumes as one run. The first page also has the runs that need a person.
func listChains(r *http.Request) (any, error) {
	q, err := runQuery(r, overview.Standings())
	if err != nil {
		return nil, err
	}
	page := struct {
		Attention []overview.Run `json:"attention"`
		runPage[overview.Run]
	}{Attention: []overview.Run{}}
	if q.Offset == 0 && q.Before == "" {
		if page.Attention, err = overview.Attention(r.Context(), q, time.Now()); err != nil {
			return nil, err
		}
	}
	page.Runs, page.More, err = overview.Page(r.Context(), q)
	page.Attention, page.Runs = convert(page.Attention, runForPage), convert(page.Runs, runForPage)
	return page, err
}

func listLive(r *http.Request) (any, error) {
	runs, err := overview.Live(r.Context())
	return runPage[overview.Run]{Runs: convert(runs, runForPage)}, err
}

func findRun(name string) (epic.Summary, error) {
	return findWith(name, func(name string) (epic.Summary, error) { return epic.Find("", name) })
}

// findHead is findRun for a route whose cost must not grow with the run. See [epic.Heads].
func findHead(name string) (epic.Summary, error) { return findWith(name, epic.FindHead) }

func findWith(name string, find func(string) (epic.Summary, error)) (epic.Summary, error) {
	if name == "" {
		return epic.Summary{}, fail(http.StatusBadRequest, `name the run in "run"; /api/runs lists them`)
	}
	summary, err := find(name)
	if failure.KindOf(err) == failure.NotFound {
		err = &statusError{err, http.StatusNotFound}
	}
	return summary, err
}

// ofRun makes a route of the run that its path names.
func ofRun(find func(string) (epic.Summary, error), do func(*http.Request, epic.Summary) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		summary, err := find(r.PathValue("name"))
		if err != nil {
			return nil, err
		}
		return do(r, summary)
	}
}

// A runDetails is an epic as its own page shows it.
type runDetails struct {
	overview.Run
	Value     json.RawMessage    `json:"value"`
	Table     *valueTable        `json:"table"`
	Resumable bool               `json:"resumable"`
	Actions   action.Offers      `json:"actions"`
	Raise     []resume.Shortfall `json:"raise"`
}

type valueTable struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

func showRun(r *http.Request, s epic.Summary) (any, error) {
	run := s.Resumes()
	details := runDetails{
		Run: runForPage(overview.In(r.Context(), run, s)), Value: s.Value, Actions: action.OffersFor(run, s), Raise: []resume.Shortfall{},
		Resumable: s.State != epic.Running && s.State != "done" && !s.Imported && journal.Exists(s.Dir),
	}
	if columns, rows, ok := board.Table(s.Value); ok {
		details.Table = &valueTable{columns, rows}
	}
	if details.Actions.Resume == "" {
		details.Raise = resume.Shortfalls(s, details.Total)
	}
	return details, nil
}

func showBoard(r *http.Request, head epic.Summary) (any, error) {
	limit, err := wholeNumber("limit", r.URL.Query().Get("limit"), 200, 1, 10_000)
	if err != nil {
		return nil, err
	}
	items, err := board.Read(head.Dir, limit)
	return boardForPage(items), err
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
