package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"hmz.local/core/internal/record/epic"
)

// A Diff is a run's changes with their patch.
type Diff struct {
	*Changes
	Patch  string `json:"patch"`
	Masked bool   `json:"masked"` // a secret in Patch was overwritten
}

// DiffOf returns the changes of the run that an epic is part of. With stat, the patch is only git's summary.
func DiffOf(ctx context.Context, workspace string, of epic.Summary, stat bool) (d Diff, err error) {
	h, err := open(ctx, workspace, of)
	if err != nil {
		return d, err
	}
	defer h.close()
	if d.Changes, err = h.changes(ctx); err != nil || len(d.Files) == 0 {
		return d, err
	}
	var patch strings.Builder
	if err := h.patch(ctx, &patch, d.Changes, stat); err != nil {
		return d, err
	}
	masker, err := h.masker(d.Changes)
	if err != nil {
		return d, fmt.Errorf("cannot learn which secrets to mask: %w", err)
	}
	d.Patch = masker.Patch(patch.String())
	d.Masked = d.Patch != patch.String()
	return d, nil
}

// patch writes the changes as git diff does, or with stat as git diff --stat does. It
// applies the attributes that git has built in, such as eol, and runs no filter. It masks nothing.
func (h *history) patch(ctx context.Context, w io.Writer, c *Changes, stat bool) error {
	git := h.at(c.before, h.site.repository())
	g, err := h.newScratch(ctx, h.usesSHA256(git))
	if err != nil {
		return err
	}
	defer g.close()
	// An encoding that a file does not have would stop git.
	attributes := h.smallText(h.at(git, "info/attributes")) + "\n* -filter -working-tree-encoding\n"
	if err := g.put(h.forest, "info/attributes", newFile("attributes", 0, []byte(attributes))); err != nil {
		return err
	}
	before, err := h.writeTree(g, "before", c.before, c.Files)
	if err != nil {
		return err
	}
	after, err := h.writeTree(g, "after", c.after, c.Files)
	if err != nil {
		return err
	}
	format := "--patch"
	if stat {
		format = "--stat"
	}
	// The attributes of the start decide what is binary, so that a run cannot hide its changes by setting one.
	return g.stream(w, "before", "", "diff", "--no-ext-diff", "--no-textconv", "--find-renames", format, before, after)
}

// writeTree checks the changed files of one side out into a folder, with the attributes above them, and has git make a tree of them.
func (h *history) writeTree(g *scratch, side string, root *node, files []File) (string, error) {
	if err := os.Mkdir(g.path(side), 0o700); err != nil {
		return "", err
	}
	work, prefix := h.at(root, workName), string(h.site.Prefix)
	var names strings.Builder
	var err error
	written := map[string]bool{}
	put := func(name string, n *node) {
		if !written[name] && err == nil {
			written[name], err = true, g.put(h.forest, path.Join(side, name), n)
		}
	}
	for _, f := range files {
		n := f.before
		if side == "after" {
			n = f.after
		}
		if f.Ignored || f.Omitted || !n.is(file) && !n.is(link) {
			continue
		}
		put(path.Join(prefix, f.Path), n)
		names.WriteString(path.Join(prefix, f.Path) + "\x00")
		for dir := f.Path; dir != "."; {
			dir = path.Dir(dir)
			if name := path.Join(dir, ".gitattributes"); h.at(work, name).is(file) {
				put(path.Join(prefix, name), h.at(work, name))
			}
		}
	}
	for dir := prefix; dir != "" && dir != "."; {
		dir = path.Dir(dir)
		name := path.Join(dir, ".gitattributes")
		put(name, newFile(".gitattributes", 0, []byte(readSmall(path.Join(h.site.top(), name)))))
	}
	if err := errors.Join(err, h.fault); err != nil {
		return "", err
	}
	indexed, err := g.withIndex(h.forest, nil)
	if err != nil {
		return "", err
	}
	if err := indexed.stream(io.Discard, side, names.String(), "-c", "core.looseCompression=0", "update-index", "--add", "-z", "--stdin"); err != nil {
		return "", err
	}
	return indexed.line("", "write-tree")
}
