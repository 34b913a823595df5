// Package snapshot keeps a checkout's HEAD, index and files at a git ref, and rewinds a checkout to one.
package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"strconv"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
)

// A snapshot is a commit of the files. Its parent is a commit of the index, whose
// parent is HEAD, if there was one.
const (
	// rewoundRefs hold a snapshot of what each rewind replaced.
	rewoundRefs = "refs/hmz/rewound/"
	// snapshotSubject begins a snapshot's message. A time finer than git's own follows it, to sort by.
	snapshotSubject = "hmz snapshot "
	// IndexSubject is the message of a commit that holds an index.
	IndexSubject = "hmz index"
)

// A state is all that a snapshot records of a worktree.
type state struct {
	files, index string // trees
	head         string // "" before the first commit
	// branch is the ref that HEAD is on. It is "" for a detached HEAD, and if a snapshot does not record it.
	branch string
	// checkout identifies the worktree: it is the path from the shared git folder to its own.
	checkout string
	modes    map[string]fs.FileMode // of the files whose permissions git cannot give back
}

// Take keeps HEAD, the index and the files at a ref, and changes nothing else.
func Take(ctx context.Context, e *environment.Environment, name string) (ref string, err error) {
	err = git.With(ctx, e, "snapshot", func(r *git.Repo) error {
		ref = git.SnapshotRefs + cmp.Or(name, environment.NewStamp())
		if err := r.Run(ctx, "check-ref-format", ref); environment.ExitStatus(err) != 0 {
			return fmt.Errorf("%.200q cannot name a snapshot; use a name that a branch could have", name)
		}
		now, err := currentState(ctx, r)
		if err != nil {
			return err
		}
		return keepState(ctx, r, ref, now)
	})
	return ref, err
}

// List returns the refs of the repository's snapshots, oldest first.
func List(ctx context.Context, e *environment.Environment) (refs []string, err error) {
	err = git.With(ctx, e, "list the snapshots of", func(r *git.Repo) error {
		listing, err := r.Line(ctx, "for-each-ref", "--sort=subject", "--sort=committerdate", "--format=%(refname)", git.SnapshotRefs)
		refs = strings.FieldsFunc(listing, func(r rune) bool { return r == '\n' })
		return err
	})
	return refs, err
}

func currentState(ctx context.Context, r *git.Repo) (s state, err error) {
	var names []string
	err = r.WithIndex(ctx, func(g git.Runner) (err error) {
		s.index, _ = g.Line(ctx, "write-tree") // an index with conflicts has no tree
		if s.files, err = r.AddAllButCarried(ctx, g); err != nil {
			return r.BlameNested(ctx, err)
		}
		names, err = g.List(ctx, "ls-files", "-z")
		return err
	})
	if err != nil {
		return s, err
	}
	s.index = cmp.Or(s.index, s.files)
	s.checkout, _ = filepath.Rel(r.CommonDir, r.GitDir) // it cannot fail for two absolute paths
	if s.modes, err = r.UnusualModes(names); err != nil {
		return s, err
	}
	if s.branch, err = r.Head(ctx); err != nil {
		return s, err
	}
	s.head, err = r.LookUp(ctx, "HEAD")
	return s, err
}

// The lines of a snapshot's message, which hold what its trees cannot.
const (
	branchLine   = "Branch: %q\n"
	checkoutLine = "Checkout: %q\n"
	modeLine     = "Mode: %o %q\n"
)

// keepState makes a snapshot of s at ref. The commits in also become its further parents, so git keeps them too.
func keepState(ctx context.Context, r *git.Repo, ref string, s state, also ...string) error {
	var message strings.Builder
	message.WriteString(snapshotSubject + time.Now().UTC().Format("2006-01-02T15:04:05.000000000Z") + "\n\n")
	fmt.Fprintf(&message, branchLine+checkoutLine, s.branch, s.checkout)
	for _, name := range slices.Sorted(maps.Keys(s.modes)) {
		fmt.Fprintf(&message, modeLine, s.modes[name], name)
	}
	staged, err := r.CommitTree(ctx, s.index, IndexSubject, s.head)
	if err != nil {
		return err
	}
	commit, err := r.CommitTree(ctx, s.files, message.String(), append([]string{staged}, also...)...)
	if err != nil {
		return err
	}
	if err := r.SyncObjects(ctx, s.head, commit); err != nil {
		return err
	}
	return r.MoveRef(ctx, "hmz snapshot", ref, commit)
}

// stateAt returns the state that a snapshot records. For any other commit it returns a clean checkout on no
// branch.
func stateAt(ctx context.Context, r *git.Repo, commit string) (s state, isSnapshot bool, err error) {
	text, err := r.Line(ctx, "rev-list", "-1", "--no-commit-header", "--format=%T %ae %B", commit, "--")
	if err != nil {
		return s, false, err
	}
	tree, text, _ := strings.Cut(text, " ")
	s = state{files: tree, index: tree, head: commit, modes: map[string]fs.FileMode{}}
	if !strings.HasPrefix(text, git.AuthorEmail+" "+snapshotSubject) {
		return s, false, nil
	}
	for line := range strings.Lines(text) {
		// Each line fits at most one of the forms.
		_, _ = fmt.Sscanf(line, branchLine, &s.branch)
		_, _ = fmt.Sscanf(line, checkoutLine, &s.checkout)
		var mode fs.FileMode
		var name string
		if _, err := fmt.Sscanf(line, modeLine, &mode, &name); err == nil {
			s.modes[name] = mode.Perm()
		}
	}
	if !strings.HasPrefix(s.branch, "refs/heads/") {
		s.branch = ""
	}
	if s.index, err = r.LookUp(ctx, commit+"~1^{tree}"); err != nil {
		return s, true, err
	}
	s.head, err = r.LookUp(ctx, commit+"~2")
	return s, true, err
}

// A Kept is a snapshot's ref as it was when it was listed. hmz gc judges these.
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
	}
	if err != nil {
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

// usersRefs are the arguments for git rev-list that select the refs which hmz never removes.
var usersRefs = append([]string{"--exclude=refs/hmz/*"}, git.SharedRefs...)

// alone runs git rev-list on what s has and no ref of the user's does.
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
	}
	if commit != "" {
		return "it has commits that are on no branch or tag", nil
	}
	blobs, err := s.ownBlobs(ctx)
	if err == nil {
		blobs, err = notOnDisk(ctx, s.in, blobs)
	}
	if err != nil {
		return "", err
	}
	for _, b := range blobs { // this version may have been committed since, and then changed again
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

// Delete deletes the ref. It fails if the name has been given to another snapshot since.
func (s Kept) Delete(ctx context.Context) error {
	return s.in.Run(ctx, "update-ref", "--no-deref", "-d", s.Ref, s.id)
}
