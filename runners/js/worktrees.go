package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/sdk/plugin/runner"
)

// worktrees gives agents a git worktree each, and tells the user of those that are left.
type worktrees struct {
	call      *runner.Call
	display   *display
	workspace int64
	left      []string // a line for each
}

// A worktree is one that a job works in.
type worktree struct {
	ID     int64
	Fields struct{ Workdir string }

	start string // its first commit
}

func (t *worktree) branch() string { return "worktree-" + filepath.Base(t.Fields.Workdir) }

// isolate takes a job's turn in a new worktree. The worktree stays unless it is known to be untouched.
func (w *worktrees) isolate(j *job, turn func(*job, int64, func(*answer, *runner.Error)), done func(*answer, *runner.Error)) {
	w.create(j, func(tree *worktree, fault *runner.Error) {
		if fault != nil {
			done(nil, scriptError("isolation: 'worktree' failed: "+fault.Message))
			return
		}
		turn(j, tree.ID, func(got *answer, fault *runner.Error) {
			if fault != nil { // a resume tries the turn again, in this worktree
				done(nil, fault)
				return
			}
			w.tidy(j, tree, func() { done(got, nil) })
		})
	})
}

// create makes a worktree on a branch of its own, since scripts have later agents merge it by that.
func (w *worktrees) create(j *job, done func(*worktree, *runner.Error)) {
	request(w.call, runner.Method{Object: w.workspace, Name: "worktree", Key: j.key(), Where: j.where, Work: j.number}, func(tree *worktree, fault *runner.Error) {
		if fault != nil {
			done(nil, fault)
			return
		}
		w.left = append(w.left, leftLine(j, tree))
		w.display.line(j.name() + " works in " + tree.Fields.Workdir)
		w.git(j, tree.ID, []string{"rev-parse", "--verify", "--quiet", "HEAD"}, func(commit string) {
			tree.start = commit
			// Without the branch the work is just as safe, so a failure to make it is no reason to stop.
			w.git(j, tree.ID, []string{"switch", "--quiet", "--create", tree.branch()}, func(string) { done(tree, nil) })
		})
	})
}

// tidy removes a worktree that has no changes. hmz first saves whatever else only that folder has, such as an ignored file.
func (w *worktrees) tidy(j *job, tree *worktree, done func()) {
	request(w.call, runner.Method{Object: tree.ID, Name: "changes", Where: j.where, Work: j.number}, func(changes *map[string]string, fault *runner.Error) {
		if fault != nil || len(*changes) > 0 || tree.start == "" {
			done()
			return
		}
		w.call.Request(runner.Method{Object: tree.ID, Name: "remove", Where: j.where, Work: j.number}, func(_ json.RawMessage, fault *runner.Error) {
			if fault != nil {
				done()
				return
			}
			w.left = slices.DeleteFunc(w.left, func(line string) bool { return line == leftLine(j, tree) })
			// This deletes the branch only if it has not moved.
			w.git(j, w.workspace, []string{"update-ref", "-d", "refs/heads/" + tree.branch(), tree.start}, func(string) { done() })
		})
	})
}

// git runs a command, and passes on its output, which is empty if it could not run.
func (w *worktrees) git(j *job, env int64, args []string, then func(stdout string)) {
	command := append([]string{"git", "-c", "core.hooksPath=/dev/null"}, args...)
	exec := runner.Method{Object: env, Name: "exec", Args: []any{command}, Kwargs: map[string]any{"housekeeping": true}, Where: j.where, Work: j.number}
	request(w.call, exec, func(output *struct{ Stdout string }, _ *runner.Error) { then(strings.TrimSpace(output.Stdout)) })
}

func leftLine(j *job, tree *worktree) string {
	return "The work of " + j.name() + " is in the worktree " + tree.Fields.Workdir
}

func (w *worktrees) report() {
	for _, line := range w.left {
		w.display.line(line)
	}
}
