package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/checkpoint"
	"hmz.local/core/internal/ui/progress"
)

func (a *app) checkpointCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "diff", Usage: "print all that a run and its resumes changed, as a patch",
			UsageText: "hmz epic diff [EPIC] [--stat]", Description: epicArgument,
			Flags:  []cli.Flag{toggle("stat", "print only how much of each file changed")},
			Action: a.action(0, 1, interruptible(withEpicHere(a.epicDiff))),
		},
		{
			Name: "undo", Usage: "undo a run's changes and commits, and keep your later work",
			UsageText: "hmz epic undo [EPIC]",
			Description: epicArgument + `

If a later change of yours conflicts, nothing is changed. A second undo of the same
epic brings the run back.`,
			Action: a.action(0, 1, interruptible(withEpicHere(a.epicUndo))),
		},
	}
}

// withEpicHere is withEpic that also passes the current workspace, which may have moved since the run.
func withEpicHere(do func(*cli.Context, string, epic.Summary) error) cli.ActionFunc {
	return inWorkspace(func(c *cli.Context, workspace string) error {
		return withEpic(func(c *cli.Context, summary epic.Summary) error { return do(c, workspace, summary) })(c)
	})
}

func (a *app) epicDiff(c *cli.Context, workspace string, summary epic.Summary) error {
	diff, err := checkpoint.DiffOf(c.Context, workspace, summary, c.Bool("stat"))
	if errors.Is(err, checkpoint.ErrNone) {
		if patches, _ := os.ReadDir(filepath.Join(summary.Dir, "diffs")); summary.Imported && len(patches) > 0 {
			err = fmt.Errorf("%w, or read each turn's patch in %s", err, filepath.Join(summary.Dir, "diffs"))
		}
		return refused(err)
	} else if err != nil {
		return err
	}
	out := bufio.NewWriter(a.Out)
	escaped := false
	for line := range strings.Lines(diff.Patch) {
		safe := progress.Escaped(line)
		escaped = escaped || safe != line
		_, _ = out.WriteString(safe) // Flush reports a failure
	}
	if err := out.Flush(); err != nil {
		return err
	}
	notes := diff.Notes()
	if diff.Masked || escaped {
		notes = append(notes, "secrets are masked and control characters spelt out, so this patch will not apply as it is")
	}
	for _, note := range notes {
		a.tell("hmz epic diff: %s", progress.Line(note, cellWidth))
	}
	return nil
}

func (a *app) epicUndo(c *cli.Context, workspace string, summary epic.Summary) error {
	done, err := checkpoint.Undo(c.Context, workspace, summary)
	if _, isRefusal := errors.AsType[checkpoint.RefusalError](err); isRefusal {
		return refused(errors.New(progress.Line(err.Error(), cellWidth)))
	} else if err != nil {
		return errors.New(progress.Line(err.Error(), cellWidth))
	}
	told := progress.Line(done.Told(summary.Name), cellWidth)
	switch {
	case done.IsEmpty():
		a.tell("%s", told)
	case done.Redone:
		a.tell("%s To undo it again: hmz epic undo %s", told, summary.Name)
	default:
		a.tell("%s To bring it back: hmz epic undo %s", told, summary.Name)
	}
	for _, note := range done.Notes() {
		a.tell("hmz epic undo: %s", progress.Line(note, cellWidth))
	}
	return nil
}

// changesOf returns nil for an epic whose checkpoints cannot be read.
func (a *app) changesOf(ctx context.Context, workspace string, summary epic.Summary) *checkpoint.Changes {
	changes, err := checkpoint.ChangesOf(ctx, workspace, summary)
	if err != nil && !errors.Is(err, checkpoint.ErrNone) {
		a.tell("hmz epic show: %v", err) // the summary is still worth having
	}
	return changes
}

// addChanges adds the facts of a run's repository, and returns the list of its files.
func addChanges(facts *table, c *checkpoint.Changes) string {
	const most = 50
	if c == nil {
		return ""
	}
	facts.field("Branch", c.Branch)
	facts.field("Base commit", c.Base)
	if c.EndBranch != c.Branch {
		facts.field("Last branch", cmp.Or(c.EndBranch, "none"))
	}
	if c.EndCommit != c.Base {
		facts.field("Last commit", c.EndCommit)
	}
	if c.Undone {
		facts.field("Undone", "yes")
	}
	var files table
	shown := slices.Concat(
		slices.DeleteFunc(slices.Clone(c.Files), func(f checkpoint.File) bool { return f.Ignored }),
		slices.DeleteFunc(slices.Clone(c.Files), func(f checkpoint.File) bool { return !f.Ignored }))
	for _, f := range shown[:min(len(shown), most)] {
		files.add(f.Status, f.Path, namesOfTrue(map[string]bool{"ignored": f.Ignored, "too large to keep": f.Omitted}))
	}
	if len(c.Files) > most {
		return files.String() + fmt.Sprintf("and %d more; --json has them all", len(c.Files)-most)
	}
	return files.String()
}
