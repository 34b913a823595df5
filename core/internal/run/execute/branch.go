package execute

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"hmz.local/core/internal/env/branchcopy"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/run/pullrequest"
	"hmz.local/sdk/plugin/failure"
)

// A runBranch opens and closes the branch of a run, and opens its pull request.
// For a run that has no branch it does nothing.
type runBranch struct {
	plan   *plan.Plan
	stream *stream.Stream
	record *epic.Writer

	copy     *branchcopy.Copy // nil until it is open
	unopened error            // why it is not
	tip      string           // "" until the work is on the branch
}

// tell emits a notice, since `hmz exec --json` leaves notes out.
func (b *runBranch) tell(format string, args ...any) {
	b.stream.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: fmt.Sprintf(format, args...)})
}

// announce says, before the run waits or detaches, which branch it has and what its copy will lack.
func (b *runBranch) announce() {
	if b.plan.Branch == nil {
		return
	}
	b.tell("working on the branch %s, in a copy", b.plan.Branch.Name)
	for _, warning := range b.plan.Warnings {
		b.tell("%s", warning)
	}
}

// open makes the copy the run's workspace. If it cannot, it stops the run.
func (b *runBranch) open(ctx context.Context, table *envs.Table) {
	if b.plan.Branch == nil {
		return
	}
	if b.unopened = context.Cause(ctx); b.unopened != nil {
		return
	}
	b.copy, b.unopened = table.OpenBranch(ctx, b.message(false), b.record.BranchMoved)
	if b.unopened != nil {
		b.stream.Abort(failure.From(b.unopened))
	}
}

// message returns the message for a commit of what the run has left uncommitted.
func (b *runBranch) message(finished bool) string {
	const longestSubject, longestBody = 72, 4000
	p := b.plan
	task := strings.ToValidUTF8(strings.ReplaceAll(b.stream.Mask(p.Request.Task), "\x00", ""), "")
	task = cmp.Or(strings.TrimSpace(task), "Run the flow "+p.Flow.Name)
	line, _, _ := strings.Cut(task, "\n")
	paragraphs := []string{shortened(strings.TrimSpace(strings.TrimLeft(line, "#")), longestSubject)}
	if paragraphs[0] != task {
		paragraphs = append(paragraphs, shortened(task, longestBody))
	}
	if !finished {
		paragraphs = append(paragraphs, "The run had not finished its work when hmz made this commit.")
	}
	return strings.TrimSpace(strings.Join(append(paragraphs, landing.EpicTrailer+p.Lineage), "\n\n"))
}

// shortened returns text with at most that many characters.
func shortened(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-3]) + "..."
	}
	return text
}

// close puts the run's work on its branch, however the run has ended. It needs the run's fences.
func (b *runBranch) close(ctx context.Context, finished bool) error {
	if b.copy == nil {
		return b.unopened
	}
	tip, left, err := b.copy.Close(context.WithoutCancel(ctx), b.message(finished))
	if err != nil {
		b.tell("the work is not on the branch %s yet, and stays in %s: %v", b.plan.Branch.Name, b.plan.Branch.Root, err)
		return failure.New(cmp.Or(failure.KindOf(err), failure.Failed), "the work is not on the branch %s yet; mend the cause above, and resume", b.plan.Branch.Name)
	}
	b.tip = tip
	if len(left) > 0 {
		b.tell("no commit can take the changes to %s, so they stay in %s", git.QuoteNames(left), b.plan.Branch.Root)
	}
	return nil
}

// deliver says where the work is, and opens the pull request if that was asked for.
// If it cannot, it takes the success out of ended.
func (b *runBranch) deliver(ctx context.Context, ended event.Event) {
	p := b.plan
	if b.copy != nil {
		ended.Ending.Branch = b.stream.Mask(p.Branch.Name)
	}
	if b.tip == "" {
		return
	}
	if b.tip == p.Branch.Start {
		b.tell("the run has changed nothing, so the branch %s is where it began", p.Branch.Name)
		return
	}
	name := shellescape.Quote(p.Branch.Name)
	steps := []string{
		"the work is on the branch " + p.Branch.Name,
		fmt.Sprintf("see it:         git diff %.12s %s", p.Branch.Start, name),
		"take it:        git merge " + name,
		"ask for more:   hmz epic continue " + p.Epic + " TEXT",
	}
	proposes := p.Request.PullRequest && ctx.Err() == nil // a person who stopped the run wants nothing sent
	if !proposes {
		steps = append(steps, "pull request:   hmz epic pr "+p.Epic)
	}
	b.tell("%s", strings.Join(steps, "\n"))
	if !proposes {
		return
	}
	if err := b.propose(ctx, ended); err != nil {
		reason := b.stream.Mask(fmt.Sprintf("no pull request was opened or updated: %v; the work stays on the branch %s, and `hmz epic pr %s` tries again", err, p.Branch.Name, p.Epic))
		if ended.Ending.Reason != "" {
			reason = ended.Ending.Reason + "; " + reason
		}
		ended.Ending.Reason = reason
		ended.Ending.Success = false
	}
}

func (b *runBranch) propose(ctx context.Context, ended event.Event) error {
	run, err := epic.Open(b.record.Dir())
	if err != nil {
		return err
	}
	pull, err := pullrequest.Publish(forge.WithSecrets(ctx, b.plan.Masker), b.plan.Forge, run, ended)
	if err != nil {
		return err
	}
	ended.Ending.PullRequest = b.stream.Mask(pull.URL)
	b.tell("the pull request is %s", pull.URL)
	for _, note := range pull.Notes {
		b.tell("%s", note)
	}
	_ = b.record.Proposed(pull.URL) // the end of the record meets the same fault
	return nil
}
