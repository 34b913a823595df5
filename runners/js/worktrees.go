package main

import (
	"encoding/json"
	"path/filepath"
	"slices"

	"hmz.local/sdk/plugin/runner"
)

// worktrees gives agents a git worktree each, and tells the user of those that are left.
type worktrees struct {
	call      *runner.Call
	display   *display
	workspace int64
	left      []string // a line for each
}

type environment struct {
	ID     int64
	Fields struct{ Workdir string }
}

// isolate takes a job's turn in a new worktree, on a branch of its own. The worktree stays unless it is known to be untouched.
func (w *worktrees) isolate(j *job, turn func(*job, int64, func(*answer, *runner.Error)), done func(*answer, *runner.Error)) {
	request(w.call, runner.Method{Object: w.workspace, Name: "worktree", Key: j.key(), Where: j.where}, func(tree *environment, fault *runner.Error) {
		if fault != nil {
			done(nil, scriptError("isolation: 'worktree' failed: "+fault.Message))
			return
		}
		workdir := tree.Fields.Workdir
		branch := "worktree-" + filepath.Base(workdir)
		w.left = append(w.left, leftLine(j, workdir))
		w.display.line(j.name() + " works in " + workdir)
		// Without the branch the work is just as safe, so a failure to make it is no reason to stop.
		w.git(j, tree.ID, []string{"switch", "--quiet", "--create", branch}, func() {
			turn(j, tree.ID, func(got *answer, fault *runner.Error) {
				if fault != nil { // a resume tries the turn again, in this worktree
					done(nil, fault)
					return
				}
				w.tidy(j, tree, branch, func() { done(got, nil) })
			})
		})
	})
}

// tidy removes a worktree that has no changes. hmz first saves whatever else only that folder has, such as an ignored file.
func (w *worktrees) tidy(j *job, tree *environment, branch string, done func()) {
	request(w.call, runner.Method{Object: tree.ID, Name: "changes", Where: j.where}, func(changes *map[string]string, fault *runner.Error) {
		if fault != nil || len(*changes) > 0 {
			done()
			return
		}
		w.call.Request(runner.Method{Object: tree.ID, Name: "remove", Where: j.where}, func(_ json.RawMessage, fault *runner.Error) {
			if fault != nil {
				done()
				return
			}
			w.left = slices.DeleteFunc(w.left, func(line string) bool { return line == leftLine(j, tree.Fields.Workdir) })
			// git refuses to delete a branch that has commits of its own.
			w.git(j, w.workspace, []string{"branch", "--quiet", "--delete", branch}, done)
		})
	})
}

func (w *worktrees) git(j *job, env int64, args []string, then func()) {
	command := append([]string{"git", "-c", "core.hooksPath=/dev/null"}, args...)
	w.call.Request(runner.Method{Object: env, Name: "exec", Args: []any{command}, Where: j.where}, func(json.RawMessage, *runner.Error) { then() })
}

func leftLine(j *job, workdir string) string {
	return "The work of " + j.name() + " is in the worktree " + workdir
}

func (w *worktrees) report() {
	for _, line := range w.left {
		w.display.line(line)
	}
}
