package environment

import (
	"context"
	"fmt"
	"strings"

	"hmz.local/core/internal/excerpt"
	"hmz.local/sdk/plugin/failure"
)

// mostRewrites is how often pre-commit may change files and be run again.
const mostRewrites = 3

// hookScript starts each script that runs hooks, and sets what git commit would.
const hookScript = `
export GIT_EDITOR=: GIT_INDEX_FILE="$(git rev-parse --path-format=absolute --git-path index)"
file=$(git rev-parse --path-format=absolute --git-path COMMIT_EDITMSG)
`

const preCommitScript = hookScript + `git hook run --ignore-missing pre-commit`

// messageScript prints the message as the hooks leave it. Hooks write only to stderr.
const messageScript = hookScript + `
printf '%s\n' "$1" >"$file"
git hook run --ignore-missing prepare-commit-msg -- "$file" message || exit 101
git hook run --ignore-missing commit-msg -- "$file" || exit 102
git stripspace <"$file"`

// runHooks runs a script as any command of the flow runs: fenced, and with the copy's tools.
func (c *committer) runHooks(ctx context.Context, script string, args ...string) (Output, error) {
	env := *c.copy.env
	env.Vars = Without(env.Vars, strayVariables)
	output, err := env.Exec(ctx, Command{Argv: append([]string{"/bin/sh", "-ec", script, "sh"}, args...), Timeout: c.Timeout})
	if err != nil {
		return output, fmt.Errorf("the project's git hooks: %w", err)
	}
	if output.Status != 0 && (saysFullDisk(output.Stderr) || c.copy.isDiskFull()) {
		return output, failure.New(failure.Storage, "the disk is full; free some space, then run hmz exec --resume")
	}
	return output, nil
}

func refusal(hook string, output Output) Committed {
	said := excerpt.Pick(output.Stderr, excerpt.Budget{Lines: 120, Bytes: 8000}) + "\n" + output.Fence
	return Committed{Hook: hook, Refusal: strings.TrimSpace(fmt.Sprintf("the project's %s hook refuses the commit:\n%s", hook, said))}
}

// preCommit runs that hook on tree, and returns the tree with the hook's own edits.
// A hook that changes files and fails, as formatters do, runs again on its edits.
func (c *committer) preCommit(ctx context.Context, tree string) (string, Committed, error) {
	for rewrites := 0; ; rewrites++ {
		if err := c.copy.stage(ctx, c.Base, tree); err != nil {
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
	if err := c.copy.run(ctx, "add", "--update", "--sparse"); err != nil {
		return "", err
	}
	tree, err := c.copy.line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	release, err := c.copy.take(ctx, writing)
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
	return strings.TrimSpace(output.Stdout), Committed{}, nil
}
