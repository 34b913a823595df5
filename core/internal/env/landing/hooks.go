package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/env/environment"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/fsutil/bundle"
	"hmz.local/core/internal/fsutil/fulldisk"
	"hmz.local/core/internal/record/excerpt"
)

// mostRewrites is how often pre-commit may change files and be run again.
const mostRewrites = 3

// hookScript starts each script that runs hooks, and sets what git commit would.
const hookScript = `
export GIT_EDITOR=: GIT_INDEX_FILE="$(git rev-parse --path-format=absolute --git-path index)"
file=${GIT_INDEX_FILE%/*}/COMMIT_EDITMSG
`

const preCommitScript = hookScript + `git hook run --ignore-missing pre-commit`

// messageScript prints the message as the hooks leave it. Hooks write only to stderr.
const messageScript = hookScript + `
printf '%s\n' "$1" >"$file"
git hook run --ignore-missing prepare-commit-msg -- "$file" message || exit 101
git hook run --ignore-missing commit-msg -- "$file" || exit 102
cat "$file"`

// commitHooks are the hooks that run for a commit.
var commitHooks = []string{"pre-commit", "prepare-commit-msg", "commit-msg"}

// hooksFolder returns where git looks for hooks. It does not expand a ~ in core.hooksPath.
func hooksFolder(ctx context.Context, r *git.Repo) (string, error) {
	settings, err := r.LocationSettings(ctx)
	if err != nil {
		return "", err
	}
	folder := cmp.Or(settings.HooksPath, path.Join(r.CommonDir, "hooks"))
	if !path.IsAbs(folder) {
		folder = path.Join(r.Dir, folder)
	}
	return folder, nil
}

// findHooks notes whether there may be hooks. It also notes a folder of hooks that lies among the original's files but is
// not committed, as husky's is.
func (c *committer) findHooks(ctx context.Context) error {
	settings, err := c.original.LocationSettings(ctx)
	if err != nil {
		return err
	}
	c.hasHooks = c.Hooks && (settings.HooksPath != "" || c.mayHaveHooks(ctx))
	folder := path.Clean(strings.TrimPrefix(settings.HooksPath, c.original.Dir+"/"))
	if folder == "." || !filepath.IsLocal(folder) || strings.HasPrefix(folder, ".git/") || !c.original.Env.Exists(path.Join(c.original.Dir, folder)) {
		return nil
	}
	committed, err := c.copy.LookUp(ctx, c.Base+":"+folder)
	if committed == "" {
		c.looseHooks = folder
	}
	return err
}

// mayHaveHooks reports false only if it is sure that git has no hook to run in the copy. That is so if the
// usual folder has none, and no setting names another folder or a command.
func (c *committer) mayHaveHooks(ctx context.Context) bool {
	if len(c.copy.Env.CheckVars) > 0 {
		return true // the hooks' git gets these variables too, and they may change its settings
	}
	for _, hook := range commitHooks {
		if isThere, err := c.copy.Env.Has(c.copy.CommonDir, path.Join("hooks", hook)); isThere || err != nil {
			return true
		}
	}
	keys, err := c.copy.List(ctx, "config", "-z", "--name-only", "--get-regexp", `^(core\.hookspath|hook\..*)$`)
	return err != nil || len(keys) > 1 // one is git.Quiet's own
}

// passHooks stages tree, and returns it and the message as the hooks leave them, or their refusal.
func (c *committer) passHooks(ctx context.Context, tree, message string) (_, _ string, refused Committed, err error) {
	if !c.hasHooks {
		return tree, stripSpace(message), refused, stage(ctx, c.copy, c.Base, tree)
	}
	supplied, err := c.supplyHooks(ctx)
	if err != nil {
		return "", "", refused, err
	}
	if supplied {
		defer c.withdrawHooks()
	}
	tree, refused, err = c.preCommit(ctx, tree)
	if err == nil && refused.Refusal == "" && tree != c.baseTree {
		message, refused, err = c.messageHooks(ctx, message)
	}
	return tree, stripSpace(message), refused, err
}

// stripSpace tidies a message as git commit does. It drops the spaces that end a line, and leaves one empty
// line where there are several.
func stripSpace(message string) string {
	lines := strings.Split(strings.TrimSpace(message), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t\r")
	}
	lines = slices.CompactFunc(lines, func(a, b string) bool { return a == "" && b == "" })
	return strings.Join(lines, "\n")
}

// supplyHooks copies the uncommitted folder of hooks into a copy that lacks a hook, which git would silently skip.
// The copy may have been made without ignored files, or an agent may have run git clean.
func (c *committer) supplyHooks(ctx context.Context) (supplied bool, err error) {
	if c.looseHooks == "" {
		return false, nil
	}
	for _, hook := range commitHooks {
		name := path.Join(c.looseHooks, hook)
		wanted, _ := c.original.Env.Has(c.original.Dir, name) // a hook that cannot be seen cannot be copied
		present, _ := c.copy.Env.Has(c.copy.Dir, name)
		if wanted && !present {
			choice := bundle.Choice{Names: []string{c.looseHooks}, AnyLink: true}
			_, err := c.original.Env.At(c.original.Dir, false).CopyTo(ctx, c.copy.Env.At(c.copy.Dir, false), choice)
			return true, err
		}
	}
	return false, nil
}

// withdrawHooks removes what supplyHooks copied, which would look like the agent's work.
func (c *committer) withdrawHooks() {
	dir, err := c.copy.Env.Machine.OpenDir(c.copy.Dir)
	if err == nil {
		_ = dir.RemoveAll(c.looseHooks) // no commit takes it, even if it stays
		dir.Close()
	}
}

// runHooks runs a script as any command of the flow runs: fenced, and with the copy's tools.
func (c *committer) runHooks(ctx context.Context, script string, args ...string) (environment.Output, error) {
	env := *c.copy.Env
	env.Vars = environment.Without(env.Vars, git.StrayVariables)
	output, err := env.Exec(ctx, environment.Command{Argv: environment.ShellArgv(script, args...), Timeout: c.Timeout})
	if err != nil {
		return output, fmt.Errorf("the project's git hooks: %w", err)
	}
	if output.Status != 0 && (fulldisk.IsNamedIn(output.Stderr) || c.copy.IsDiskFull()) {
		return output, fulldisk.Failure(errors.New("the project's git hooks have failed"))
	}
	return output, nil
}

func refusal(hook string, output environment.Output) Committed {
	said := excerpt.Pick(output.Stderr, excerpt.Budget{Lines: 120, Bytes: 8000}) + "\n" + output.Fence
	return Committed{Hook: hook, Refusal: strings.TrimSpace(fmt.Sprintf("the project's %s hook refuses the commit:\n%s", hook, said))}
}

// preCommit runs that hook on tree, and returns the tree with the hook's own edits.
// A hook that changes files and fails, as formatters do, runs again on its edits.
func (c *committer) preCommit(ctx context.Context, tree string) (string, Committed, error) {
	for rewrites := 0; ; rewrites++ {
		if err := stage(ctx, c.copy, c.Base, tree); err != nil {
			return "", Committed{}, err
		}
		output, err := c.runHooks(ctx, preCommitScript)
		if err != nil {
			return "", Committed{}, err
		}
		if output.Status == 0 {
			tree, err = c.stagedWork(ctx)
			return tree, Committed{}, err
		}
		edited, err := c.work(ctx)
		if err != nil {
			return "", Committed{}, err
		}
		if edited == tree || rewrites == mostRewrites {
			return tree, refusal("pre-commit", output), nil
		}
		tree = edited
	}
}

// stagedWork returns the tree of the index, with any edits to its files. A new file
// that a passing hook did not stage, such as its report, stays out.
func (c *committer) stagedWork(ctx context.Context) (string, error) {
	if err := c.copy.Run(ctx, "add", "--update", "--sparse"); err != nil {
		return "", err
	}
	tree, err := c.copy.Line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	release, err := c.copy.LockOwn(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	return c.withhold(ctx, tree)
}

// messageHooks returns the message as the hooks leave it.
func (c *committer) messageHooks(ctx context.Context, message string) (string, Committed, error) {
	output, err := c.runHooks(ctx, messageScript, message)
	switch {
	case err != nil:
		return "", Committed{}, err
	case output.Status == 101:
		return "", refusal("prepare-commit-msg", output), nil
	case output.Status == 102:
		return "", refusal("commit-msg", output), nil
	case output.Status != 0:
		return "", Committed{}, fmt.Errorf("git could not run the hooks: %s", strings.TrimSpace(output.Stderr))
	}
	return output.Stdout, Committed{}, nil
}
