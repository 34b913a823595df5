package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
)

// usersRefs are those that hmz never removes, as rev-list takes them.
var usersRefs = append([]string{"--exclude=refs/hmz/*"}, git.SharedRefs...)

// alone lists what s has and no ref of the user's does.
func (s Kept) alone(ctx context.Context, options ...string) (string, error) {
	return s.in.Line(ctx, slices.Concat([]string{"rev-list"}, options, []string{s.id, "--not"}, usersRefs, []string{"--"})...)
}

// Size returns the bytes that git can free once the snapshot has gone.
func (s Kept) Size(ctx context.Context) (int64, error) {
	text, err := s.alone(ctx, "--objects", "--disk-usage")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// Unsaved says what work would be lost with the snapshot, or returns "".
func (s Kept) Unsaved(ctx context.Context) (string, error) {
	commit, err := s.alone(ctx, "--max-count=1", "--invert-grep", "--grep=^"+IndexSubject+"$", "--grep=^"+snapshotSubject)
	if err != nil {
		return "", err
	} else if commit != "" {
		return "it has commits that are on no branch or tag", nil
	}
	blobs, err := s.ownBlobs(ctx)
	if err == nil {
		blobs, err = notOnDisk(ctx, s.in, blobs)
	}
	if err != nil {
		return "", err
	}
	for _, b := range blobs { // it may have been committed since, and changed again
		search := []string{"log", "--max-count=1", "--format=%H", "--no-patch", "--no-show-signature", "--full-history", "--find-object=" + b.id}
		if commit, err := s.in.Line(ctx, slices.Concat(search, usersRefs, []string{"--", ":(top,literal)" + b.name})...); commit == "" || err != nil {
			return fmt.Sprintf("it has the only copy of an uncommitted %q", b.name), err
		}
	}
	return "", nil
}

type blob struct{ id, name string }

// ownBlobs returns the files of s that are at the tip of no ref of the user's.
func (s Kept) ownBlobs(ctx context.Context) (blobs []blob, err error) {
	listing, err := s.alone(ctx, "--objects-edge-aggressive", "--filter=object:type=blob")
	for line := range strings.SplitSeq(listing, "\n") {
		if id, name, named := strings.Cut(line, " "); named {
			blobs = append(blobs, blob{id, name})
		}
	}
	return blobs, err
}

// notOnDisk leaves out the blobs that the repository's files still hold.
func notOnDisk(ctx context.Context, r *git.Repo, blobs []blob) ([]blob, error) {
	dir, err := r.Env.Machine.OpenDir(r.Dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var names []string
	for _, b := range blobs {
		if info, err := dir.Lstat(b.name); err == nil && info.Mode().IsRegular() {
			names = append(names, b.name)
		}
	}
	ids, err := r.HashFiles(ctx, names)
	onDisk := map[string]bool{}
	for _, id := range ids {
		onDisk[id] = true
	}
	return slices.DeleteFunc(blobs, func(b blob) bool { return onDisk[b.id] }), err
}

// Delete fails if the name has been given to another snapshot since.
func (s Kept) Delete(ctx context.Context) error {
	return s.in.Run(ctx, "update-ref", "--no-deref", "-d", s.Ref, s.id)
}

// A Kept is one snapshot ref, as it was when listed.
type Kept struct {
	Ref  string
	Made time.Time

	id string
	in *git.Repo
}

// ListKept returns the snapshots of e's repository, and the git folder that
// its worktrees share. Outside a repository that is "". e is on this machine.
func ListKept(ctx context.Context, e *environment.Environment) (gitDir string, kept []Kept, err error) {
	if !git.MayBeRepository(e.Dir) {
		return "", nil, nil
	}
	r, err := git.OpenInert(ctx, e)
	if git.IsNoRepository(err) {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	listing, err := r.Line(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix) %(symref)", git.SnapshotRefs, rewoundRefs)
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 3 { // a commit, and no link to another ref
			if seconds, err := strconv.ParseInt(fields[2], 10, 64); err == nil {
				kept = append(kept, Kept{Ref: fields[0], Made: time.Unix(seconds, 0), id: fields[1], in: r})
			}
		}
	}
	return r.CommonDir, kept, err
}
