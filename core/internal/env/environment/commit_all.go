package environment

import (
	"context"
	"errors"
	"path"
)

// commitAllScript moves HEAD on to the commit $2, with no change to any file, and empties the stash.
const commitAllScript = `
	rm -rf "$1/index.lock" "$1/HEAD.lock" "$1/ORIG_HEAD.lock" "$1/rebase-merge" "$1/rebase-apply" "$1/sequencer"
	[ -z "$2" ] || quiet_git reset --quiet --mixed "$2" --
	quiet_git update-ref -d refs/stash`

// CommitAll commits all that is uncommitted in a clone, and empties the clone's stash. An agent
// who tidies up with git then cannot take the user's work away. It reports whether it made a commit.
func (e *Environment) CommitAll(ctx context.Context, message string) (committed bool, err error) {
	err = e.inRepository(ctx, "commit all the files of", func(r *repository) error {
		if !e.Derived || r.commonDir != path.Join(r.dir, ".git") {
			return errors.New("it is no clone()")
		}
		head, err := r.lookUp(ctx, "HEAD")
		if err != nil {
			return err
		}
		before, err := r.lookUp(ctx, "HEAD^{tree}")
		if err != nil {
			return err
		}
		tree, err := r.files(ctx, "")
		if err != nil {
			return err
		}
		var commit string
		committed = tree != before
		if committed {
			if commit, err = r.commitTree(ctx, tree, message, head); err != nil {
				return err
			}
		}
		g := r.git
		g.needs.Files = true
		return g.script(ctx, commitAllScript, r.gitDir, commit)
	})
	return committed, err
}
