package environment

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A KeptSnapshot is one snapshot ref, as it was when listed.
type KeptSnapshot struct {
	Ref  string
	Made time.Time

	id string
	in *repository
}

// KeptSnapshots returns the snapshots of e's repository, and the git folder that
// its worktrees share. Outside a repository that is "". e is on this machine.
func (e *Environment) KeptSnapshots(ctx context.Context) (gitDir string, kept []KeptSnapshot, err error) {
	if !belowGit(e.Dir) {
		return "", nil, nil
	}
	r, err := e.audited(ctx)
	if isPlain(err) {
		return "", nil, nil
	} else if err != nil {
		return "", nil, err
	}
	listing, err := r.line(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(committerdate:unix) %(symref)", snapshotRefs)
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) == 3 { // a commit, and no link to another ref
			if seconds, err := strconv.ParseInt(fields[2], 10, 64); err == nil {
				kept = append(kept, KeptSnapshot{Ref: fields[0], Made: time.Unix(seconds, 0), id: fields[1], in: r})
			}
		}
	}
	return r.commonDir, kept, err
}

// alone lists what s has and no ref of the user's does.
func (s KeptSnapshot) alone(ctx context.Context, options ...string) (int64, error) {
	args := slices.Concat([]string{"rev-list"}, options, []string{s.id, "--not", "--exclude=refs/hmz/*"}, sharedRefs, []string{"--"})
	text, err := s.in.line(ctx, args...)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 10, 64)
}

// Size returns the bytes that git can free once the snapshot has gone.
func (s KeptSnapshot) Size(ctx context.Context) (int64, error) {
	return s.alone(ctx, "--objects", "--disk-usage")
}

// HoldsCommits reports whether a commit other than a snapshot's would be lost with it.
func (s KeptSnapshot) HoldsCommits(ctx context.Context) (bool, error) {
	count, err := s.alone(ctx, "--count", "--invert-grep", "--grep=^"+indexSubject+"$", "--grep=^"+snapshotSubject)
	return count > 0, err
}

// Delete fails if the name has been given to another snapshot since.
func (s KeptSnapshot) Delete(ctx context.Context) error {
	return s.in.run(ctx, "update-ref", "--no-deref", "-d", s.Ref, s.id)
}
