package mcp

import (
	"context"
	"fmt"
	"strings"

	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/ui/progress"
)

// pageSize is the most bytes of a patch in one result.
const pageSize = 16_000

type diffInput struct {
	Run  string `json:"run" jsonschema:"the run's name"`
	Stat bool   `json:"stat,omitempty" jsonschema:"show only how much of each file changed"`
	Page int    `json:"page,omitempty" jsonschema:"which page of a long patch to show, from 1"`
}

func (t runTools) diff(ctx context.Context, in diffInput) (string, error) {
	found, err := t.find(in.Run)
	if err != nil {
		return "", err
	}
	diff, err := checkpoint.DiffOf(ctx, t.workspace, found, in.Stat)
	if err != nil {
		return "", err
	}
	pages := paginate(diff.Patch)
	page := max(1, in.Page)
	if page > len(pages) {
		return "", fmt.Errorf("there is no page %d; the last is %d", page, len(pages))
	}
	var out lines
	out.add("files changed: %d", len(diff.Files))
	out.add("page %d of %d", page, len(pages))
	var unshown []string
	for _, f := range diff.Files {
		if f.Ignored || f.Omitted {
			unshown = append(unshown, f.Path)
		}
	}
	if len(unshown) > 0 {
		out.add("not in the patch, since git ignores them or they are too large: %s", oneLine(checkpoint.Few(unshown)))
	}
	for _, caveat := range diff.Caveats {
		out.add("note: %s", oneLine(caveat))
	}
	if diff.Masked {
		out.add("note: secrets are masked")
	}
	if diff.Undone {
		out.add("note: the user has undone this run")
	}
	return out.String() + "\n" + pages[page-1], nil
}

// paginate cuts a patch between lines into at least one page. It shortens a line that would fill much of one.
func paginate(patch string) (pages []string) {
	var page strings.Builder
	for line := range strings.Lines(patch) {
		line = shorten(progress.Escaped(line), pageSize/4)
		if page.Len()+len(line) > pageSize {
			pages = append(pages, page.String())
			page.Reset()
		}
		page.WriteString(line)
	}
	return append(pages, page.String())
}
