package checkpoint

import (
	"context"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/record/epic"
)

// Work is a run's changes in a form that git can apply.
type Work struct {
	*Changes
	// Patch has binary files too, and is not masked. Never show or store it.
	Patch string
}

// WorkOf returns the work of the run that an epic is part of. Files that git ignores are left out.
func WorkOf(ctx context.Context, workspace string, of epic.Summary) (w Work, err error) {
	h, err := open(ctx, workspace, of)
	if err != nil {
		return w, err
	}
	defer h.close()
	if w.Changes, err = h.changes(ctx); err != nil {
		return w, err
	}
	w.Patch, err = h.binaryPatch(ctx, w.Changes)
	return w, err
}

// SecretsOf returns the secrets that a run knew of. Those that are stored nowhere, as from --var, it finds only in
// the files that the run changed.
func SecretsOf(ctx context.Context, workspace string, of epic.Summary) (secret.Masker, error) {
	h, err := open(ctx, workspace, of)
	if err != nil {
		return secret.Masker{}, err
	}
	defer h.close()
	changes, err := h.changes(ctx)
	if err != nil {
		return secret.Masker{}, err
	}
	return h.masker(changes)
}

// binaryPatch is [history.patch] for git to read: it has all content, and no renames.
func (h *history) binaryPatch(ctx context.Context, c *Changes) (string, error) {
	g, err := h.newScratch(ctx, h.usesSHA256(h.at(c.before, h.location.repository())))
	if err != nil {
		return "", err
	}
	defer g.close()
	before, err := h.writeTree(g, "before", c.before, c.Files)
	if err != nil {
		return "", err
	}
	after, err := h.writeTree(g, "after", c.after, c.Files)
	if err != nil {
		return "", err
	}
	return g.output("", "diff-tree", "-r", "--binary", before, after)
}
