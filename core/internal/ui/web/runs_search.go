package web

import (
	"errors"
	"iter"
	"net/http"
	"slices"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/search"
)

// searchRun searches an epic, and those before and after it in its chain of resumes.
func searchRun(r *http.Request, head epic.Summary) (any, error) {
	epics := head.ResumeHeads().Epics
	slices.Reverse(epics)
	return searchIn(r, slices.Values(epics))
}

func searchAll(r *http.Request) (any, error) {
	epics, err := epic.Heads(r.URL.Query().Get("workspace"))
	if err != nil {
		return nil, err
	}
	return searchIn(r, epics)
}

func searchIn(r *http.Request, epics iter.Seq[epic.Summary]) (any, error) {
	asked := r.URL.Query()
	limit, err := wholeNumber("limit", asked.Get("limit"), 20, 1, 200)
	if err != nil {
		return nil, err
	}
	page, err := search.Find(r.Context(), epics, search.Query{
		Phrase: asked.Get("q"), Item: asked.Get("item"), Limit: limit, Cursor: asked.Get("cursor"), Reword: eventForPage,
	})
	if _, isBad := errors.AsType[search.BadQueryError](err); isBad {
		err = &statusError{err, http.StatusBadRequest}
	}
	return page, err
}
