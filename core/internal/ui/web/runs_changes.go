package web

import (
	"errors"
	"net/http"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/checkpoint"
)

// showChanges gives what `hmz epic diff` prints, beside the changes of `hmz epic show --json`.
func showChanges(r *http.Request, s epic.Summary) (any, error) {
	diff, err := checkpoint.DiffOf(r.Context(), s.Began.Workspace, s, false)
	if errors.Is(err, checkpoint.ErrNone) {
		return nil, fail(http.StatusNotFound, "%v", err)
	}
	return diff, err
}
