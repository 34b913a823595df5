// Package branchcopy gives a run a git branch of its own, and a worktree to work in for it.
// docs/reference/landing.md describes that for users.
//
// The worktree's HEAD is detached, and hmz moves the branch after it. So agents need no right
// to write any ref of the user's, and the user can check the branch out at any time.
package branchcopy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/env/workcopy"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/machine/copies"
	"hmz.local/core/internal/record/epic"
	"hmz.local/sdk/plugin/failure"
)

// A Copy is the worktree of one branch. The caller keeps other runs out of it, by [workcopy.Hold].
// Once it is open, it is safe for concurrent use.
type Copy struct {
	Branch   epic.Branch
	Original *environment.Environment // the user's workspace
	Lineage  string                   // the run that works in it
	Signs    bool                     // the user allows its commits to be signed, outside the fence
	// Moved records where the branch was found, and each move that hmz makes.
	Moved func(epic.BranchMove) error

	state state // the repository's lock guards it
}

// A state is what hmz must know of a copy after a kill. It lies in the copy's side folder, which no
// agent can write. A copy that has none was never finished.
type state struct {
	Lineage string `json:"lineage"`
	// Synced is the latest commit of the branch whose work the copy has.
	Synced string `json:"synced"`
	// Target, unless "", is a commit that was being checked out.
	Target string `json:"target,omitempty"`
	// OwnHead, unless "", is where HEAD was before hmz committed what was uncommitted.
	OwnHead string `json:"own_head,omitempty"`
}

func (c *Copy) statePath() string {
	return filepath.Join(copies.SideOf(c.Original.Store, c.Branch.Root), "branch.json")
}

func (c *Copy) save() error {
	text, _ := json.Marshal(c.state) // it is plain data
	return epic.StorageError(atomicfile.Write(c.statePath(), text, 0o600))
}

// load reads the state, and reports whether the copy is there and whole.
func (c *Copy) load() (whole bool, err error) {
	text, err := os.ReadFile(c.statePath())
	if errors.Is(err, fs.ErrNotExist) || !c.Original.Exists(c.Branch.Root) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := json.Unmarshal(text, &c.state); err != nil {
		return false, fmt.Errorf("%s is damaged (%w); move %s away to have the copy made anew", c.statePath(), err, c.Branch.Root)
	}
	return true, nil
}

func (c *Copy) ref() string { return git.BranchRefs + c.Branch.Name }

func (c *Copy) env() *environment.Environment { return c.Original.In(c.Branch.Root, c.Branch.Workdir) }

// Open makes the branch and the copy where they are missing, and brings into the copy what others
// have committed on the branch. last is where earlier runs left the branch, or "" if none got so far.
// message is for a commit of a killed run's work, should that have to be merged.
func (c *Copy) Open(ctx context.Context, last, message string) error {
	tip, err := c.makeBranch(ctx, last)
	if err != nil {
		return err
	}
	whole, err := c.load()
	if err != nil {
		return err
	}
	if !whole {
		wanted := workcopy.WorktreeSpec{Ref: tip, Dir: c.Branch.Root, SparesRefs: true}
		if err := workcopy.Remake(ctx, c.Original, wanted); err != nil {
			return err
		}
		c.state = state{Lineage: c.Lineage, Synced: tip}
		return c.save()
	}
	return git.With(ctx, c.env(), "go on in", func(r *git.Repo) error { return c.reopen(ctx, r, tip, message) })
}

func (c *Copy) makeBranch(ctx context.Context, last string) (tip string, err error) {
	err = git.With(ctx, c.Original, "work on a branch of", func(r *git.Repo) error {
		tip, err = findTip(ctx, r, c.Branch, last)
		if tip != "" || err != nil {
			return err
		}
		tip = c.Branch.Start
		if err := r.UnlockRef(ctx, c.ref(), tip); err != nil {
			return err
		}
		return r.MoveRef(ctx, "hmz: begin", c.ref(), tip, "") // the empty old value refuses an existing branch
	})
	if err != nil {
		return "", err
	}
	return tip, c.Moved(epic.BranchMove{From: tip, To: tip})
}

// reopen readies a copy that an earlier run has worked in.
func (c *Copy) reopen(ctx context.Context, r *git.Repo, tip, message string) error {
	if err := r.RemoveLeftovers(ctx, "index.lock", "HEAD.lock", "ORIG_HEAD.lock"); err != nil {
		return err
	}
	if err := c.finishCheckout(ctx, r); err != nil {
		return err
	}
	if tip != c.state.Synced {
		if err := c.sync(ctx, r, message); err != nil {
			return err
		}
	}
	head, err := r.LookUp(ctx, "HEAD")
	if err != nil {
		return err
	}
	switch {
	case c.state.Lineage != c.Lineage: // a new task's changes are counted from here
		err = r.SetBase(ctx, "HEAD^{tree}")
	case c.state.OwnHead != "" && head == c.state.Synced: // a resumed agent finds its work uncommitted, as it left it
		err = setHead(ctx, r, c.state.OwnHead)
	}
	if err != nil {
		return err
	}
	c.state.Lineage = c.Lineage
	c.state.OwnHead = ""
	return c.save()
}

// setHead detaches HEAD at a commit, and resets the index to it. It changes no file.
func setHead(ctx context.Context, r *git.Repo, commit string) error {
	if err := r.DetachAt(ctx, commit); err != nil {
		return err
	}
	return r.Run(ctx, "reset", "--quiet", "--mixed", commit, "--")
}

// finishCheckout writes the files of the state's Target, if it has one. All the copy's work is in that commit.
func (c *Copy) finishCheckout(ctx context.Context, r *git.Repo) error {
	if c.state.Target == "" {
		return nil
	}
	err := r.WritingFiles().Script(ctx, `
		GIT_LFS_SKIP_DOWNLOAD_ERRORS=1 quiet_git read-tree --reset -u "$1"
		quiet_git update-ref -m hmz --no-deref HEAD "$1"`, c.state.Target)
	if err != nil {
		return err
	}
	c.state.Target = ""
	return c.save()
}

// Follow moves the branch on to the copy's HEAD, if nothing stands in the way. Otherwise that is left to [Copy.Close].
func (c *Copy) Follow(ctx context.Context) error {
	return git.With(ctx, c.env(), "keep the work of", func(r *git.Repo) error {
		tip, err := r.LookUp(ctx, c.ref())
		if err != nil || tip != c.state.Synced {
			return err
		}
		h, err := c.readHistory(ctx, r)
		if err != nil || !h.fit || !h.ahead {
			return err
		}
		err = c.moveBranch(ctx, r, tip, h.head)
		if failure.KindOf(err) == failure.Conflict {
			return nil
		}
		return err
	})
}

// Close commits what is uncommitted in the copy, and puts all its work on the branch. It returns the
// branch's commit, and the paths whose changes no commit could take. No process may be using the copy.
func (c *Copy) Close(ctx context.Context, message string) (tip string, left []string, err error) {
	err = git.With(ctx, c.env(), "commit the work in", func(r *git.Repo) error {
		if err := c.sync(ctx, r, message); err != nil {
			return err
		}
		left, err = uncommitted(ctx, r)
		return err
	})
	if _, aside := errors.AsType[*AsideError](err); aside {
		err = errors.Unwrap(err) // the work was committed
	}
	return c.state.Synced, left, err
}

// An AsideError says that the work could not go on its branch, and is on another.
type AsideError struct {
	Cause  error
	Branch string
}

func (e *AsideError) Error() string {
	return fmt.Sprintf("%v; meanwhile the run's work is on the branch %s", e.Cause, e.Branch)
}

func (e *AsideError) Unwrap() error { return e.Cause }

// sync commits the copy's work, and brings both the copy and the branch to a commit that has the work of both.
func (c *Copy) sync(ctx context.Context, r *git.Repo, message string) error {
	work, err := c.commitWork(ctx, r, message)
	if err != nil {
		return err
	}
	isNew := work != c.state.Synced
	err = c.join(ctx, r, work)
	if failure.KindOf(err) != failure.Conflict || !isNew {
		return err
	}
	aside := fmt.Sprintf("%s-%.8s", c.Branch.Name, work)
	if err := landing.KeepIn(ctx, r, aside, work); err != nil {
		return err
	}
	return &AsideError{Cause: err, Branch: aside}
}

// join takes the commit that the copy is at, and the branch, to one commit.
func (c *Copy) join(ctx context.Context, r *git.Repo, work string) error {
	tip, err := r.LookUp(ctx, c.ref())
	if err != nil {
		return err
	}
	if tip == "" {
		return goneError(c.Branch.Name, c.state.Synced)
	}
	joined, err := c.merge(ctx, r, tip, work)
	if err != nil {
		return err
	}
	if joined != work {
		if err := r.SyncObjects(ctx, tip, joined); err != nil {
			return err
		}
		c.state = state{Lineage: c.state.Lineage, Synced: tip, Target: joined}
		if err := c.save(); err != nil {
			return err
		}
		if err := c.finishCheckout(ctx, r); err != nil {
			return err
		}
	}
	return c.moveBranch(ctx, r, tip, joined)
}

// moveBranch moves the branch forward to a commit whose work the copy has, unless it is there.
func (c *Copy) moveBranch(ctx context.Context, r *git.Repo, tip, to string) error {
	if to != tip {
		if err := checkFree(ctx, r, c.Branch.Name); err != nil {
			return err
		}
		if err := r.SyncObjects(ctx, tip, to); err != nil {
			return err
		}
		if err := r.UnlockRef(ctx, c.ref(), to); err != nil {
			return err
		}
		if err := r.MoveRef(ctx, "hmz: work", c.ref(), to, tip); err != nil {
			return err
		}
	}
	if to == c.state.Synced {
		return c.save()
	}
	c.state.Synced = to
	if err := c.save(); err != nil {
		return err
	}
	return c.Moved(epic.BranchMove{From: tip, To: to})
}
