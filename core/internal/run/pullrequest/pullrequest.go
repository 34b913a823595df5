// Package pullrequest turns a finished run into a pull request.
package pullrequest

import (
	"context"
	"errors"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
)

// Check refuses, before a run spends anything, a workspace from which no pull request could be opened.
func Check(ctx context.Context, workspace string, user *settings.Settings, environ []string) (*forge.Forge, error) {
	return nil, errors.ErrUnsupported
}

// Publish pushes the branch of a run, and opens or updates its pull request. ended is the run's last
// event, which the epic may not have yet.
func Publish(ctx context.Context, server *forge.Forge, run epic.Summary, ended event.Event) (forge.Pull, error) {
	return forge.Pull{}, errors.ErrUnsupported
}
