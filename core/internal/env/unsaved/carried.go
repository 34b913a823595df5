package unsaved

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/workcopy"
)

// leastSpared is from how many bytes it is worth giving a bundle's commits new IDs, to leave out the user's files.
const leastSpared = 1 << 20

// spareUsersFiles looks at the commit that [workcopy.CommitAll] made of a clone's uncommitted files. If the
// origin still has them all, that commit is no loss. held are the commits that origin keeps.
func (h *history) spareUsersFiles(ctx context.Context, c *comparison, origin *git.Repo, held []string) error {
	id, err := h.r.LookUp(ctx, workcopy.CommittedRef)
	if err != nil || !slices.Contains(h.tips, id) {
		return err
	}
	commit, err := h.r.ReadCommit(ctx, id)
	if err != nil {
		return err
	}
	before := commit.Parent
	if before == "" {
		if before, err = h.r.Line(ctx, "mktree"); err != nil {
			return err
		}
	}
	changes, err := h.r.AllChanges(ctx, before, id)
	if err != nil {
		return err
	}
	theirs, err := environment.FilesAmong(c.origin, git.Paths(changes))
	if err != nil {
		return err
	}
	inOrigin := &comparison{copy: c.origin}
	hasAll, size := true, int64(0)
	spared := map[string]git.Entry{}
	for _, change := range changes {
		if !inOrigin.isAmong(theirs[change.Path], []git.Entry{change.After()}) {
			hasAll = false
		} else if !change.Before().Exists() {
			spared[change.Path] = change.After()
			size += theirs[change.Path].Size
		}
	}
	if size >= leastSpared {
		h.spared = spared
	}
	if hasAll && commit.Parent != "" {
		isSaved, err := reaches(ctx, origin, held, []string{commit.Parent})
		if err != nil || !isSaved[commit.Parent] {
			return err
		}
	}
	if hasAll {
		h.tips = slices.DeleteFunc(h.tips, func(tip string) bool { return tip == id })
	}
	return nil
}

// withoutSpared makes the commits up to tips again, less the spared files, and returns the new tips.
func (h history) withoutSpared(ctx context.Context, tips []string) ([]string, error) {
	if len(h.spared) == 0 {
		return tips, nil
	}
	commits, err := h.r.WithInput(slices.Concat(tips, excluding(h.known)), "\n").Line(ctx, "rev-list", "--reverse", "--topo-order", "--stdin", "--")
	if err != nil {
		return nil, err
	}
	remade := map[string]string{}
	for id := range strings.FieldsSeq(commits) {
		if remade[id], err = h.remake(ctx, id, remade); err != nil {
			return nil, err
		}
	}
	newTips := map[string]bool{}
	for _, id := range tips {
		if remade[id] != "" {
			id = remade[id]
		}
		newTips[id] = true
	}
	return slices.Sorted(maps.Keys(newTips)), nil
}

// remake returns a commit like id, but without the spared files, and on the remade parents.
func (h history) remake(ctx context.Context, id string, remade map[string]string) (string, error) {
	entries, err := h.r.List(ctx, "ls-tree", "-r", "-z", id)
	if err != nil {
		return "", err
	}
	removed := map[string]git.Entry{}
	for _, entry := range entries {
		facts, name, _ := strings.Cut(entry, "\t")
		if spared := h.spared[name]; facts == spared.Mode+" blob "+spared.ID {
			removed[name] = git.Entry{}
		}
	}
	text, err := h.r.Line(ctx, "cat-file", "commit", id)
	if err != nil {
		return "", err
	}
	header, message, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(header, "\n")
	for i, line := range lines {
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "tree":
			if value, err = h.r.Amended(ctx, value, removed); err != nil {
				return "", err
			}
			lines[i] = "tree " + value
		case key == "parent" && remade[value] != "":
			lines[i] = "parent " + remade[value]
		}
	}
	return h.r.WithInput(append(lines, "", message), "\n").Line(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
}

// sparedNote tells what a bundle lacks, or returns "".
func (h history) sparedNote() string {
	if len(h.spared) == 0 {
		return ""
	}
	return fmt.Sprintf("Its commits have new IDs, since they leave out untracked files that you still had: %s.\n", git.QuoteNames(slices.Sorted(maps.Keys(h.spared))))
}
