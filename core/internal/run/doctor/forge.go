package doctor

import (
	"context"
	"errors"
	"os"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
)

// forgeOf says why the workspace's forge cannot be used. It says nothing to a user who has set none up, and asks no server.
func forgeOf(ctx context.Context, workspace string, user *settings.Settings) []Finding {
	if len(user.Forges) == 0 {
		return nil
	}
	_, err := forge.Open(ctx, workspace, user, os.Environ())
	if err == nil || errors.Is(err, forge.ErrNoForge) {
		return nil
	}
	return []Finding{{"tools", "forge", Note, "no pull request can be opened from here: " + err.Error()}}
}
