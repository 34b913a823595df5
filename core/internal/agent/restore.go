package agent

import (
	"errors"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/fsutil/filesync"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
)

// restore puts the files of c and of its parents into home, from wherever an
// earlier run left them. They leave home again when this run ends.
func (a *archive) restore(manifest plugin.Manifest, c Conversation, home string) error {
	a.restoring.Lock()
	defer a.restoring.Unlock()
	var places []string
	if c.Home != home {
		places = append(places, c.Home)
	}
	for _, dir := range a.earlier {
		places = append(places, filepath.Join(dir, keptIn(manifest)))
	}
	var faults []error
	for _, id := range slices.Concat([]string{c.ID}, c.Parents) {
		if held := a.hold(manifest, home, id); held && c.Home == home {
			continue // this run's CLI may be writing them
		}
		a.hold(manifest, c.Home, id) // a killed run may have left them in another account's
		for _, place := range places {
			faults = append(faults, copyMatches(plugin.SessionPatterns(manifest.Sessions, id), place, home, filesync.Rewrite(a.unseal).Restore))
		}
	}
	if err := errors.Join(faults...); err != nil {
		return failure.New(failure.Storage, "cannot put conversation %s back into %s: %v", c.ID, home, err)
	}
	return nil
}

// wants reports whether c has files in its home that belong in an epic.
func (a *archive) wants(manifest plugin.Manifest, c Conversation) (found bool) {
	if a.dir != "" {
		_ = copyMatches(plugin.SessionPatterns(manifest.Sessions, c.ID), c.Home, "", func(string, string) error {
			found = true
			return nil
		})
	}
	return found
}
