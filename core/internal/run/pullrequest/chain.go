package pullrequest

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/account"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/sdk/plugin/failure"
)

// A chain is a run with its resumes and continuations, oldest first. All their work goes into one pull request.
// They are all on one branch, or all in the workspace itself.
type chain []epic.Summary

// withEnd returns the summary of a run as it will be once its last event is recorded.
func withEnd(run epic.Summary, ended event.Event) epic.Summary {
	if ended.Ending == nil {
		return run
	}
	run.State = string(ended.Ending.How)
	run.Reason = ended.Ending.Reason
	run.Kind = ended.Ending.Kind
	run.Value = ended.Ending.Value
	run.EndedAt = ended.At
	run.Usage = &epic.Totals{Seconds: ended.Seconds}
	if ended.Usage != nil {
		run.Usage.Cost = ended.Usage.Cost
		run.Usage.Shares = ended.Usage.Shares
	}
	return run
}

// earlierName returns the name of the epic that a run resumes or continues, or "".
func earlierName(run epic.Summary) string {
	return cmp.Or(run.Began.PickedUp, run.Began.Continues)
}

func branchName(run epic.Summary) string {
	if run.Began.Branch == nil {
		return ""
	}
	return run.Began.Branch.Name
}

// Refusal says why a run can have no pull request, as far as its epics tell. Otherwise it returns nil.
func Refusal(run epic.Summary) error {
	_, err := chainOf(run)
	return err
}

// chainOf returns the chain that a run is part of. It refuses one that is live.
func chainOf(run epic.Summary) (chain, error) {
	if run.Imported {
		return nil, refuse("%s was imported, so its work is not here; open the pull request where it ran", run.Name)
	}
	all, err := epic.All("") // the workspace may have moved between two of the runs
	if err != nil {
		return nil, err
	}
	runs := chain(run.Chain())
	if i := slices.IndexFunc(runs, func(r epic.Summary) bool { return branchName(r) != branchName(run) }); i >= 0 {
		runs = runs[:i]
	}
	slices.Reverse(runs)
	var later []epic.Summary
	for other := range all {
		if other.Name <= run.Name {
			break
		}
		if !other.Imported {
			later = append(later, other)
		}
	}
	for _, other := range slices.Backward(later) {
		if runs.has(earlierName(other)) && branchName(other) == branchName(run) {
			runs = append(runs, other)
		}
	}
	for _, r := range runs {
		if r.State == epic.Running {
			return nil, refuse("%s is still running; wait for its end, or stop it with `hmz epic stop %[1]s`", r.Name)
		}
	}
	return runs, nil
}

func (c chain) has(name string) bool {
	return slices.ContainsFunc(c, func(run epic.Summary) bool { return run.Name == name })
}

func (c chain) last() epic.Summary { return c[len(c)-1] }

// isWhole reports whether none of the chain's epics has been removed.
func (c chain) isWhole() bool { return earlierName(c[0]) == "" || c.isCut() }

// isCut reports whether the chain continues a run that worked somewhere else, and so is no part of it.
func (c chain) isCut() bool { return len(c[0].Chain()) > 1 }

// byTask splits the chain into the first run and each continuation, each with its resumes.
func (c chain) byTask() (tasks []chain) {
	for _, run := range c {
		if run.Began.PickedUp == "" || len(tasks) == 0 {
			tasks = append(tasks, nil)
		}
		tasks[len(tasks)-1] = append(tasks[len(tasks)-1], run)
	}
	return tasks
}

func (c chain) isFinished() bool { return c.last().State == string(event.HowDone) }

// ending says how the last run ended, in words that follow "the run".
func (c chain) ending() string {
	switch last := c.last(); {
	case c.isFinished():
		return "finished"
	case last.State == string(event.HowFailed):
		return "failed"
	case last.Kind == failure.Budget:
		return "used up its budget"
	case last.State == string(event.HowStopped):
		return "was stopped"
	}
	return "was killed"
}

// secrets returns all that the user has stored, and all that the runs met.
func (c chain) secrets(ctx context.Context, workspace string) (secret.Masker, error) {
	known, err := account.Masker()
	if err != nil {
		return known, fmt.Errorf("cannot learn which secrets to keep back: %w", err)
	}
	all := chain(c.last().Chain()) // an agent may remember a secret from before a cut
	slices.Reverse(all)
	for _, run := range all {
		journal.LearnSecrets(known, run)
	}
	for _, task := range all.byTask() {
		found, _ := checkpoint.SecretsOf(ctx, workspace, task.last()) // a run may have no checkpoints
		known.LearnFrom(found)
	}
	return known, nil
}

// shortName returns the hex digits that end the name of the chain's first epic.
func (c chain) shortName() string { return c[0].Name[strings.LastIndexByte(c[0].Name, '-')+1:] }

// pushedAsFile, in an epic, has the name that `hmz epic pr --branch` gave the branch on the server.
const pushedAsFile = "pushed-as"

// pushedAs returns the name that the user last chose for the branch on the server, or "".
func (c chain) pushedAs() string {
	for _, run := range slices.Backward(c) {
		if name, err := os.ReadFile(filepath.Join(run.Dir, pushedAsFile)); err == nil {
			return string(name)
		}
	}
	return ""
}

func (c chain) setPushedAs(name string) error {
	return atomicfile.Write(filepath.Join(c.last().Dir, pushedAsFile), []byte(name), 0o600)
}

// keptTreeFile, in the first epic of runs that had no branch, has the tree of the commit that hmz last made
// of their work. A tree tells whether the user has changed the files, also after an amend or a rebase.
const keptTreeFile = "kept-tree"

// keptTree returns "" if hmz has made no commit of the work.
func (c chain) keptTree() string {
	tree, _ := os.ReadFile(filepath.Join(c[0].Dir, keptTreeFile))
	return string(tree)
}

func (c chain) setKeptTree(tree string) error {
	return atomicfile.Write(filepath.Join(c[0].Dir, keptTreeFile), []byte(tree), 0o600)
}
