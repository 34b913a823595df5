// Package checkpoint keeps the state of a workspace as a run starts and ends, says
// what the run changed, and takes it back. docs/checkpoints.md describes it for users.
//
// A checkpoint is a tree of [node]s: the workspace with its .git, as plain files. Content
// lies in packs that checkpoints share, and an epic's record names its trees. To undo a
// run is to merge three trees, the run's end, the present and the run's start, and then to
// write the difference to the disk. Nothing here runs git in the user's repository.
package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"hmz.local/core/internal/record/epic"
)

// A Start says what the checkpoint at the start of a run found.
type Start struct {
	// Omitted are the paths that were too large to keep, or could not be read. A folder's ends in a slash.
	Omitted []string
	// Undone says that the run that this one resumes has been undone.
	Undone bool
}

// Begin keeps the workspace as the epic in dir finds it. earlier names the epic that it resumes, or is "".
// The secrets are not stored, but a diff will mask them.
func Begin(ctx context.Context, workspace, dir, earlier string, secrets []string) (start Start, err error) {
	s, err := openStore(ctx, workspace)
	if err != nil {
		return start, err
	}
	defer s.close()
	where := findSite(workspace)
	killed := slices.DeleteFunc(slices.Clone(s.latest.Open), epic.IsHeld)
	if spans, err := readRecord(s.dir, earlier); err == nil {
		where, start.Undone = spans[0].Site.movedTo(workspace), spans[len(spans)-1].Event == undoing
		killed = append(killed, earlier)
	}
	for _, other := range killed { // or this run's changes would be booked to those
		if err := s.end(ctx, workspace, filepath.Base(other), true); err != nil {
			return start, err
		}
	}
	s.latest.Open = append(s.latest.Open, dir)
	taken, root, err := s.take(ctx, where, "")
	if err != nil {
		return start, err
	}
	start.Omitted = s.omissions(where, root)
	return start, s.write(filepath.Base(dir), entry{Event: started, Site: where, Before: taken, Secrets: fingerprints(secrets)})
}

// End keeps the workspace as the epic in dir leaves it. It returns the paths that
// were too large to keep, and have been deleted or changed.
func End(ctx context.Context, workspace, dir string) (lost []string, err error) {
	s, err := openStore(ctx, workspace)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.end(ctx, workspace, filepath.Base(dir), false); err != nil {
		return nil, err
	}
	spans, err := readRecord(s.dir, filepath.Base(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	run := spans[0]
	s.compare(workName, s.at(run.Before.root(), workName), s.at(run.After.root(), workName), func(name string, was, _ *node) {
		if was.omitted() && !inGit(name) {
			lost = append(lost, run.Site.named(name, was))
		}
	})
	return append(lost, changedFolders(run)...), nil
}

// end does nothing for an epic that has an end, or no start.
func (s *store) end(ctx context.Context, workspace, name string, late bool) error {
	s.latest.Open = slices.DeleteFunc(s.latest.Open, func(dir string) bool { return filepath.Base(dir) == name })
	spans, err := readRecord(s.dir, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !spans[0].open {
		return nil
	} else if err != nil {
		return err
	}
	where := spans[0].Site.movedTo(workspace)
	taken, root, err := s.take(ctx, where, "", spans[0].Before.root())
	if err != nil {
		return err
	}
	changed := s.changedOmittedFolders(ctx, where, spans[0], root)
	return s.write(name, entry{Event: ended, After: taken, Late: late, ChangedFolders: changed})
}

func (f *forest) omissions(where site, root *node) (omitted []string) {
	var visit func(prefix string, n *node)
	visit = func(prefix string, n *node) {
		for _, child := range f.list(n) {
			if child.omitted() {
				omitted = append(omitted, where.named(prefix+child.name, child))
			} else if child.kind == folder {
				visit(prefix+child.name+"/", child)
			}
		}
	}
	visit("", root)
	return omitted
}
