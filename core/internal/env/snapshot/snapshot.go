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

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
)

// A snapshot is a commit of the files. Its parent is a commit of the index, whose
// parent is HEAD, if there was one.
const (
	// rewoundRefs hold a snapshot of what each rewind replaced.
	rewoundRefs = "refs/hmz/rewound/"
	// snapshotSubject is followed by a time finer than git's own, to sort by.
	snapshotSubject = "hmz snapshot "
	IndexSubject    = "hmz index"
)

// A state is how a worktree stands.
type state struct {
	files, index string // trees
	head         string // "" before the first commit
	// branch is the ref that HEAD is on. It is "" for a detached HEAD, and in a state that does not tell.
	branch string
	// checkout tells the worktree from the others of its repository.
	checkout string
	modes    map[string]fs.FileMode // of the files whose permissions git cannot give back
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
	s.branch, err = r.Line(ctx, "symbolic-ref", "--quiet", "HEAD")
	if err != nil && environment.ExitStatus(err) != 1 {
		return s, err
	}
	s.head, err = r.LookUp(ctx, "HEAD")
	return s, err
}

// The lines of a snapshot's message that tell what its trees cannot.
const (
	branchLine   = "Branch: %q\n"
	checkoutLine = "Checkout: %q\n"
	modeLine     = "Mode: %o %q\n"
)

// keepState makes a snapshot at ref, which keeps the commits in also from being lost too.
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

// stateAt reads a snapshot. Of any other commit it returns a clean checkout on no branch.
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
