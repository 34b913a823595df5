package branchcopy

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A Repository is the user's, outside a run. It starts no filter and no hook, so it needs no fence.
type Repository struct{ repo *git.Repo }

// Inspect opens the repository that the workspace e lies in.
func Inspect(ctx context.Context, e *environment.Environment) (Repository, error) {
	r, err := git.OpenInert(ctx, e)
	return Repository{r}, e.Cannot("work on a branch of", err)
}

// Top returns the top folder of the user's checkout.
func (r Repository) Top() string { return r.repo.Dir }

// NameFor returns a name for the branch of a run, made of its task's first words and of its epic's last digits.
func NameFor(task, epicName string) string {
	const longest = 40
	slug := strings.ToLower(environment.Slug(task[:min(len(task), 10*longest)], 10*longest))
	name := ""
	for word := range strings.FieldsFuncSeq(slug, func(r rune) bool { return r == '-' }) {
		if len(name)+len(word) > longest {
			break
		}
		name += word + "-"
	}
	return "hmz/" + name + epicName[strings.LastIndexByte(epicName, '-')+1:]
}

// Plan describes a new branch at the user's HEAD, with a copy named by id. It makes neither.
func (r Repository) Plan(ctx context.Context, name, id string) (*epic.Branch, error) {
	start, err := r.repo.LookUp(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	if start == "" {
		return nil, errors.New("the repository has no commit yet, so no branch can begin; make one with git commit")
	}
	if err := errors.Join(r.checkName(ctx, name), landing.CheckCommitter(ctx, r.repo)); err != nil {
		return nil, err
	}
	base, err := r.repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	root := r.repo.Env.StorePath(environment.Worktrees, id)
	return &epic.Branch{Name: name, Base: strings.TrimPrefix(base, git.BranchRefs), Start: start, Root: root, Workdir: path.Join(root, r.repo.Prefix)}, nil
}

// checkName refuses a name that git would not take for a new branch, or would take for something else.
func (r Repository) checkName(ctx context.Context, name string) error {
	const longest = 200 // a file's name has room for a suffix and ".lock" too
	if len(name) > longest || !utf8.ValidString(name) || safegit.CheckBranch(name) != nil {
		return fmt.Errorf("%.80q cannot name a branch; use letters, digits, - and /, as in --branch=fix/login", name)
	}
	first, _, _ := strings.Cut(name, "/")
	listed, err := r.repo.Line(ctx, "for-each-ref", "--format=%(refname:lstrip=2)", git.BranchRefs+first)
	if err != nil {
		return err
	}
	for other := range strings.SplitSeq(listed, "\n") {
		if other == name {
			return existsError(name)
		}
		if strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/") {
			return fmt.Errorf("git cannot have a branch %s beside the branch %s; choose another name with --branch=NAME", name, other)
		}
	}
	return nil
}

// Uncommitted lists the user's changes and untracked files, which a copy lacks. It leaves out
// .hmz, since a run reads its flow and its defaults from the checkout.
func (r Repository) Uncommitted(ctx context.Context) ([]string, error) {
	names, err := uncommitted(ctx, r.repo, "--ignore-submodules=dirty")
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, path.Join(r.repo.Prefix, git.HmzDir)+"/") }), err
}

func uncommitted(ctx context.Context, r *git.Repo, options ...string) (names []string, err error) {
	entries, err := r.List(ctx, append([]string{"status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"}, options...)...)
	for _, entry := range entries {
		names = append(names, entry[len("XY "):])
	}
	return names, err
}

// CheckUsable refuses the branch of an earlier run, if another run could not add to it. last is as for [Copy.Open].
func (r Repository) CheckUsable(ctx context.Context, branch epic.Branch, last string) error {
	if _, err := findTip(ctx, r.repo, branch, last); err != nil {
		return err
	}
	return errors.Join(checkFree(ctx, r.repo, branch.Name), landing.CheckCommitter(ctx, r.repo))
}

// findTip returns the branch's commit, or "" if it can be made at its start with nothing lost.
func findTip(ctx context.Context, r *git.Repo, branch epic.Branch, last string) (string, error) {
	tip, err := r.LookUp(ctx, git.BranchRefs+branch.Name)
	switch {
	case err != nil:
		return "", err
	case tip == "" && last != "" && last != branch.Start:
		return "", goneError(branch.Name, last)
	case tip != "" && last == "" && tip != branch.Start:
		return "", existsError(branch.Name)
	}
	return tip, nil
}

func existsError(name string) error {
	return failure.New(failure.Conflict, "the branch %s exists already; choose another name, or use `hmz epic continue` if a run made it", name)
}

func goneError(name, last string) error {
	return failure.New(failure.Conflict, "the branch %s is gone; bring it back with: git branch %s %.12s", name, shellescape.Quote(name), last)
}

// checkFree refuses a branch that is checked out or is being rebased. To move it would change that checkout.
func checkFree(ctx context.Context, r *git.Repo, name string) error {
	dir, err := r.CheckedOutIn(ctx, git.BranchRefs+name)
	if dir != "" {
		return failure.New(failure.Conflict, "the branch %s is checked out in %s, which hmz leaves alone; switch to another branch there", name, dir)
	}
	return err
}

// undoneRefs keep the commits of runs that have been undone, each under its run's name.
const undoneRefs = "refs/hmz/undone/"

// IsUndone reports whether [Repository.Undo] has taken back a run that ended at the commit last.
func (r Repository) IsUndone(ctx context.Context, run, last string) bool {
	kept, _ := r.repo.LookUp(ctx, undoneRefs+run) // in a repository that cannot be read, nothing was undone
	return kept != "" && kept == last
}

// CheckUndo gives the refusal of [Repository.Undo], or whether that would bring the run back. It changes nothing.
func (r Repository) CheckUndo(ctx context.Context, name string, whole epic.BranchMove) (redoes bool, err error) {
	tip, err := r.repo.LookUp(ctx, git.BranchRefs+name)
	switch {
	case err != nil:
		return false, err
	case tip == "":
		return false, goneError(name, whole.To)
	case tip != whole.To && tip != whole.From:
		return false, fmt.Errorf("the branch %s has moved since the run, so nothing was changed; undo the later runs first, or use git revert %.12s..%.12s on it", name, whole.From, whole.To)
	}
	return tip == whole.From, checkFree(ctx, r.repo, name)
}

// Undo takes a branch back from where a run left it to where the run found it. If that was done
// already it brings the run back, and reports so. It refuses a branch that has moved since.
func (r Repository) Undo(ctx context.Context, name, run string, whole epic.BranchMove) (redone bool, err error) {
	ref := git.BranchRefs + name
	redoes, err := r.CheckUndo(ctx, name, whole)
	if err != nil {
		return false, err
	}
	if redoes {
		if err := r.repo.MoveRef(ctx, "hmz: redo", ref, whole.To, whole.From); err != nil {
			return false, err
		}
		return true, r.repo.Run(ctx, "update-ref", "-d", undoneRefs+run)
	}
	if err := r.repo.MoveRef(ctx, "hmz: undo", undoneRefs+run, whole.To); err != nil {
		return false, err
	}
	return false, r.repo.MoveRef(ctx, "hmz: undo", ref, whole.From, whole.To)
}
