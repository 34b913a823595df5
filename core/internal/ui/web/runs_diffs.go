package web

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"net/http"

	"hmz.local/core/internal/record/epic"
)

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
