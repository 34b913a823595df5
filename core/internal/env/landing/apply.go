package landing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/transfer"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/sdk/plugin/failure"
)

// Applied lists what an apply changed. Its paths are relative to the target's folder.
type Applied struct {
	Files, Conflicts []string
}

// A merge is the target's files before and after, as trees.
type merge struct {
	Source    string   `json:"source"` // the tree of the source's files that the merge was made from
	Before    string   `json:"before"`
	After     string   `json:"after"`
	Conflicts [][]byte `json:"conflicts"` // bytes, since a path need not be UTF-8

	base string // a tree that the target has, and whose objects need no sync
}

// An application is the part of an apply that is kept in the journal, so that a resume can finish it.
type application struct {
	merge
	Process  int           `json:"process,omitempty"` // of the hmz that worked on it last
	Transfer transfer.Plan `json:"transfer,omitzero"`
}

// Apply merges what has changed in source into e's files, and leaves HEAD and the
// index alone. The whole merge is worked out before any file is written.
// What it has written is synced to the disk before it returns. What agents and commands write is not.
func Apply(ctx context.Context, e *environment.Environment, source *environment.Environment, mark bool, memo environment.Memo) (applied Applied, err error) {
	var (
		from         *git.Repo
		base, theirs string
		modes        map[string]fs.FileMode
	)
	// Lock one repository at a time, or two parallel steps could each wait for the other.
	if err := git.With(ctx, source, "take the changes of", func(r *git.Repo) (err error) {
		from = r
		if base, err = r.Base(ctx); err != nil {
			return err
		}
		if theirs, err = r.FilesTree(ctx, base); err != nil {
			return r.BlameNested(ctx, err)
		}
		modes, err = modesOfNew(ctx, r, base, theirs)
		return err
	}); err != nil {
		return applied, err
	}
	err = git.With(ctx, e, "apply changes to", func(r *git.Repo) error {
		plan := new(application)
		t := &transfer.Transfer{Repo: r, Plan: &plan.Transfer, Modes: modes, Save: func() error { return memo.Keep(plan) }}
		finished, err := resumeApply(ctx, r, t, plan, theirs, memo)
		if err != nil {
			return err
		}
		if !finished {
			if plan.merge, err = planApply(ctx, r, from, base, theirs); err != nil {
				return err
			}
		}
		if applied, err = describeApply(ctx, r, plan.merge); err != nil {
			return err
		}
		if len(applied.Conflicts) > 0 && !mark {
			return failure.New(failure.Conflict, `both it and %s changed %s; nothing was changed (conflicts = "mark" leaves markers to resolve)`,
				source.Dir, git.QuoteNames(applied.Conflicts))
		}
		if !finished {
			plan.Transfer = transfer.NewPlan(plan.Before, plan.After)
			if err := r.SyncObjects(ctx, plan.base, plan.Before, plan.After); err != nil {
				return err
			}
			if err := t.Finish(ctx, transfer.Pass{}); err != nil {
				return err
			}
		}
		noteApplied(context.WithoutCancel(ctx), from, appliedRef(r), theirs)
		return nil
	})
	return applied, err
}

// noteApplied records in the source which of its files were last applied. It reports no error, since the files are
// in place by now. Without the record, a later apply of the same source may find a conflict, and then changes
// nothing.
func noteApplied(ctx context.Context, r *git.Repo, ref, files string) {
	if r.UnlockOwnRef(ctx, ref) == nil {
		_ = r.Run(ctx, "update-ref", ref, files)
	}
}

// modesOfNew returns the unusual permissions of the files that are new since base, such as a key's.
func modesOfNew(ctx context.Context, r *git.Repo, base, files string) (map[string]fs.FileMode, error) {
	names, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--name-only", "--diff-filter=A", base, files, "--", git.OutsideHmzDir)
	if err != nil {
		return nil, err
	}
	return r.UnusualModes(names)
}

// resumeApply finishes the plan of an apply that was cut off, and reports whether
// it did. A plan that no longer fits the source or the user's edits is taken back.
func resumeApply(ctx context.Context, r *git.Repo, t *transfer.Transfer, plan *application, theirs string, memo environment.Memo) (finished bool, err error) {
	if memo.Recall(plan) {
		if err := r.Shell(ctx, `rm -f "$1" "$1.lock"`, r.ScratchIndex(plan.Process)); err != nil {
			return false, err
		}
	}
	plan.Process = os.Getpid()
	if err := t.Save(); err != nil {
		return false, err
	}
	if plan.After == "" {
		return false, nil
	}
	if plan.Source != theirs {
		return false, t.TakeBack(ctx, transfer.Pass{})
	}
	if plan.Transfer.Token == "" {
		plan.Transfer = transfer.NewPlan(plan.Before, plan.After)
	}
	err = t.Finish(ctx, transfer.Pass{})
	if failure.KindOf(err) == failure.Conflict {
		return false, nil
	}
	return err == nil, err
}

func describeApply(ctx context.Context, r *git.Repo, plan merge) (applied Applied, err error) {
	changes, err := r.Changes(ctx, plan.Before, plan.After)
	for _, c := range changes {
		applied.Files = append(applied.Files, r.Relative(c.Path))
	}
	for _, name := range plan.Conflicts {
		applied.Conflicts = append(applied.Conflicts, r.Relative(string(name)))
	}
	return applied, err
}

// appliedRef returns the ref at which a source keeps the files that were last applied to r.
func appliedRef(r *git.Repo) string {
	return fmt.Sprintf("refs/worktree/hmz/applied/%.8x", sha256.Sum256([]byte(r.Dir)))
}

// planApply merges the source's changes since its base. Only if that conflicts does it try the changes since the
// last apply, for the target may have been rewound since that apply.
func planApply(ctx context.Context, r *git.Repo, from *git.Repo, base, theirs string) (merge, error) {
	if err := checkNested(ctx, r, from, base, theirs); err != nil {
		return merge{}, err
	}
	plan, err := planMerge(ctx, r, from, base, theirs)
	if err != nil || len(plan.Conflicts) == 0 {
		return plan, err
	}
	if last, err := from.LookUp(ctx, appliedRef(r)); err == nil && last != "" && last != theirs {
		return planMerge(ctx, r, from, last, theirs)
	}
	return plan, nil
}

// planMerge fetches the source's objects, and merges its changes from base to theirs with r's files. It writes no
// file.
func planMerge(ctx context.Context, r *git.Repo, from *git.Repo, base, theirs string) (plan merge, err error) {
	plan.Source = theirs
	if from.Env.Machine == r.Env.Machine && from.GitDir == r.GitDir {
		return plan, errors.New("the source lies in the same worktree; apply a clone() or a worktree()")
	}
	s, err := narrow(ctx, r, from, base, theirs)
	if err != nil {
		return plan, err
	}
	base, theirs = s.base, s.theirs
	plan.base = base
	if err := fetch(ctx, r, from, base, theirs); err != nil {
		return plan, err
	}
	if err := fetchLFS(ctx, r, from, base, theirs); err != nil {
		return plan, err
	}
	if theirs, err = withHmzDirOf(ctx, r, theirs, base); err != nil {
		return plan, err
	}
	if plan.Before, err = r.FilesTree(ctx, base, s.others...); err != nil {
		return plan, err
	}
	after, conflicts, err := r.MergeTrees(ctx, base, plan.Before, theirs)
	plan.After = after
	plan.Conflicts = transfer.ToBytes(conflicts)
	return plan, err
}

// withHmzDirOf returns tree with .hmz as it is in the tree other.
func withHmzDirOf(ctx context.Context, r *git.Repo, tree, other string) (string, error) {
	entries, err := r.List(ctx, "ls-tree", "-z", tree)
	if err != nil {
		return "", err
	}
	kept, err := r.List(ctx, "ls-tree", "-z", other, "--", git.HmzDir)
	if err != nil {
		return "", err
	}
	entries = slices.DeleteFunc(entries, func(entry string) bool {
		_, name, _ := strings.Cut(entry, "\t")
		return name == git.HmzDir
	})
	return r.WithInput(append(entries, kept...), "\x00").Line(ctx, "mktree", "-z", "--missing")
}

// fetch copies the objects of some trees that r lacks. They pass through hmz, so
// the two repositories need not be on one machine.
func fetch(ctx context.Context, r *git.Repo, from *git.Repo, trees ...string) error {
	if from.Env.Machine == r.Env.Machine && from.CommonDir == r.CommonDir {
		return nil
	}
	wanted, err := from.Line(ctx, append([]string{"rev-list", "--objects", "--no-object-names"}, trees...)...)
	if err != nil {
		return err
	}
	answers, err := r.WithInput(strings.Fields(wanted), "\n").Line(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	var missing []string
	for answer := range strings.SplitSeq(answers, "\n") {
		if id, ok := strings.CutSuffix(answer, " missing"); ok {
			missing = append(missing, id)
		}
	}
	if err != nil || len(missing) == 0 {
		return err
	}
	return environment.Pipe(func(pack io.Writer) error {
		return from.WithInput(missing, "\n").Stream(ctx, pack, "pack-objects", "-q", "--window=0", "--stdout")
	}, func(pack io.Reader) error {
		unpack := r.Runner
		unpack.Input = pack
		return unpack.Run(ctx, "unpack-objects", "-q")
	})
}

// largestPointer is the size that Git LFS keeps its pointer files under.
const largestPointer = 1024

// fetchLFS copies the Git LFS objects that the changes from base to tree point at.
// They lie beside git's own objects, so no pack carries them.
func fetchLFS(ctx context.Context, r *git.Repo, from *git.Repo, base, tree string) error {
	if from.Env.Machine == r.Env.Machine && from.CommonDir == r.CommonDir {
		return nil
	}
	source := lfsObjects(ctx, from)
	if !from.Env.Exists(source) {
		return nil
	}
	oids, err := lfsPointers(ctx, from, base, tree)
	if err != nil {
		return err
	}
	target := lfsObjects(ctx, r)
	var missing []string
	for _, oid := range oids {
		name := path.Join(oid[:2], oid[2:4], oid)
		if has, _ := r.Env.Has(target, name); !has { // the folder itself may be missing
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := r.Shell(ctx, `mkdir -p "$1"`, target); err != nil {
		return err
	}
	// An object that the source lacks too is no error: git-lfs will download it.
	if _, err := from.Env.At(source, false).CopyTo(ctx, r.Env.At(target, false), bundle.Choice{Names: missing}); err != nil {
		return fmt.Errorf("copying its LFS objects: %w", err)
	}
	return nil
}

func lfsObjects(ctx context.Context, r *git.Repo) string {
	storage, _ := r.Line(ctx, "config", "--get", "lfs.storage") // it fails if that is not set
	if storage == "" {
		storage = "lfs"
	}
	if !path.IsAbs(storage) {
		storage = path.Join(r.CommonDir, storage)
	}
	return path.Join(storage, "objects")
}

// lfsPointers returns the ids of the objects that the changed files point at.
func lfsPointers(ctx context.Context, r *git.Repo, base, tree string) (oids []string, err error) {
	changes, err := r.Changes(ctx, base, tree)
	if err != nil {
		return nil, err
	}
	var blobs, small []string
	for _, c := range changes {
		if c.After().IsRegular() {
			blobs = append(blobs, c.NewID)
		}
	}
	sizes, err := r.WithInput(blobs, "\n").Line(ctx, "cat-file", "--batch-check=%(objectname) %(objectsize)")
	if err != nil {
		return nil, err
	}
	for line := range strings.SplitSeq(sizes, "\n") {
		id, text, _ := strings.Cut(line, " ")
		if size, err := strconv.Atoi(text); err == nil && size < largestPointer {
			small = append(small, id)
		}
	}
	contents, err := r.WithInput(small, "\n").Line(ctx, "cat-file", "--batch")
	for _, match := range regexp.MustCompile(`(?m)^oid sha256:([0-9a-f]{64})$`).FindAllStringSubmatch(contents, -1) {
		oids = append(oids, match[1])
	}
	return oids, err
}
