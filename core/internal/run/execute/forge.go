package execute

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/landing"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/permit"
	"hmz.local/core/internal/record/event"
	"hmz.local/core/internal/record/stream"
	"hmz.local/core/internal/run/envs"
	"hmz.local/core/internal/run/plan"
	"hmz.local/sdk/plugin/failure"
)

// A forger carries out each [effect.Forge]. It masks all text on its way to the server, and the token in all that comes back.
type forger struct {
	plan   *plan.Plan
	stream *stream.Stream
	envs   *envs.Table
}

func (f *forger) do(ctx context.Context, step effect.Step, e effect.Forge) error {
	ctx = forge.WithSecrets(ctx, f.plan.Masker)
	err := f.perform(ctx, step, f.plan.Forge, answers{secret.Masker{}.With(f.plan.Forge.Token)})
	effect.WithholdStrangers(e)
	return f.plan.Masker.Error(err)
}

func (f *forger) perform(ctx context.Context, step effect.Step, server *forge.Forge, convert answers) (err error) {
	mask := f.plan.Masker.Text
	switch e := step.Effect.(type) {
	case *effect.ForgeRepository:
		about, err := server.About(ctx)
		e.Result = effect.Repository{Name: about.Name, URL: about.URL, DefaultBranch: about.DefaultBranch, User: about.User}
		return err
	case *effect.ForgeIssues:
		issues, err := server.Issues(ctx, mask(e.Label))
		e.Result = convertAll(issues, convert.issue)
		return err
	case *effect.ForgeIssue:
		issue, err := server.Issue(ctx, e.Number)
		e.Result = convert.issue(issue)
		return err
	case *effect.ForgeComment:
		comment, err := f.comment(ctx, step.ID, e)
		e.Result = convert.comment(comment)
		return err
	case *effect.ForgeFetch:
		e.Result, err = f.fetch(ctx, mask(e.Branch))
	case *effect.ForgePublish:
		pull, err := f.publish(ctx, e)
		e.Result = convert.pull(pull)
		return err
	case *effect.ForgeFindPull:
		pull, err := server.FindPull(ctx, mask(e.Branch))
		if pull != nil {
			e.Result = new(convert.pull(*pull))
		}
		return err
	case *effect.ForgePull:
		pull, err := server.Pull(ctx, e.Number)
		e.Result = convert.pull(pull)
		return err
	case *effect.ForgeLog:
		log, err := server.Log(ctx, forge.Check{ID: e.Check.ID, Name: e.Check.Name, State: e.Check.State, Summary: e.Check.Summary, URL: e.Check.URL})
		e.Result = convert.token.Text(log)
		return err
	}
	return err
}

// comment posts under the flow's key, or else under one that the step has in every resume. That
// one includes the text, since after a --redo or an edit the step may be a different comment.
func (f *forger) comment(ctx context.Context, step string, e *effect.ForgeComment) (forge.Comment, error) {
	mask := f.plan.Masker.Text
	key := cmp.Or(e.Key, fmt.Sprintf("%s %s %s", f.plan.Lineage, step, e.Text))
	sum := sha256.Sum256([]byte(mask(key))) // a weak secret could be guessed from its hash
	comment, err := f.plan.Forge.CommentOnce(ctx, e.Number, fmt.Sprintf("%x", sum[:12]), mask(e.Text))
	if err == nil {
		f.tell("commented at %s", comment.URL)
	}
	return comment, err
}

func (f *forger) fetch(ctx context.Context, branch string) (string, error) {
	if branch == "" {
		about, err := f.plan.Forge.About(ctx)
		if err != nil {
			return "", err
		}
		branch = about.DefaultBranch
	}
	return f.plan.Forge.Fetch(ctx, branch)
}

func (f *forger) publish(ctx context.Context, e *effect.ForgePublish) (forge.Pull, error) {
	own := ""
	if f.plan.Branch != nil {
		own = f.plan.Branch.Name
	}
	if err := permit.CheckPublished(e.Branch, own); err != nil {
		return forge.Pull{}, err
	}
	if names := e.Branch + " " + e.Base; f.plan.Masker.Keys(names) != names {
		return forge.Pull{}, failure.New(failure.Denied, "the name of the branch or of its base holds a secret; choose another")
	}
	// The flow may be one that only reads the workspace, but the user has allowed it to publish.
	keeping := f.plan.Flow.Workspace
	keeping.Local = grant.All
	workspace, err := f.envs.Get(ctx, effect.Workspace, keeping)
	if err != nil {
		return forge.Pull{}, err
	}
	kept, err := landing.Advance(ctx, workspace, e.Branch, e.Commit)
	if err != nil {
		return forge.Pull{}, err
	}
	if kept != e.Branch {
		f.tell("the local branch %s has other work or is checked out, so the commit is on %s", e.Branch, kept)
	}
	pull, err := f.propose(ctx, e)
	if err != nil {
		return pull, fmt.Errorf("cannot publish the local branch %s: %w", kept, err)
	}
	f.tell("published %s at %s", e.Branch, pull.URL)
	return pull, nil
}

// propose pushes the commit, and opens or updates the pull request.
func (f *forger) propose(ctx context.Context, e *effect.ForgePublish) (forge.Pull, error) {
	server, mask := f.plan.Forge, f.plan.Masker.Text
	proposal := forge.Proposal{Branch: e.Branch, Base: e.Base, Title: mask(e.Title), Body: mask(e.Body), Draft: e.Draft}
	if untitled := e.CheckNew(); untitled != nil {
		existing, err := server.FindPull(ctx, e.Branch)
		if existing == nil {
			return forge.Pull{}, cmp.Or(err, untitled)
		}
		proposal.Title = existing.Title
	}
	if e.Body == "" {
		return server.PublishParts(ctx, server.Dir, e.Commit, proposal, nil, nil)
	}
	return server.Publish(ctx, server.Dir, e.Commit, proposal)
}

func (f *forger) tell(format string, args ...any) {
	f.stream.Emit(event.Event{At: time.Now(), Kind: event.Notice, Text: fmt.Sprintf(format, args...)})
}

// answers converts the server's answers to the form that flows see and journals store.
type answers struct {
	token secret.Masker // a job's log or a careless comment may hold the token, and a flow would pass it to an agent
}

func (a answers) issue(i forge.Issue) effect.Issue {
	return effect.Issue{
		Number: i.Number, URL: i.URL, Open: i.Open, Title: a.token.Text(i.Title), Body: a.token.Text(i.Body), Author: a.person(i.Author),
		Labels: convertAll(i.Labels, a.label), Comments: convertAll(i.Comments, a.comment), EditedAt: unixOrZero(i.EditedAt),
	}
}

func (answers) person(p forge.Person) effect.Person {
	return effect.Person{Name: p.Name, Trusted: p.Trusted}
}

func (a answers) label(l forge.Label) effect.Label {
	return effect.Label{Name: l.Name, By: a.person(l.By), At: unixOrZero(l.At)}
}

func (a answers) comment(c forge.Comment) effect.Comment {
	return effect.Comment{
		ID: c.ID, URL: c.URL, At: unixOrZero(c.At), Author: a.person(c.Author), Body: a.token.Text(c.Body), Own: forge.IsOwn(c),
		Verdict: c.Verdict, Path: c.Path, Line: c.Line,
	}
}

func (a answers) pull(p forge.Pull) effect.Pull {
	return effect.Pull{
		Number: p.Number, URL: p.URL, State: p.State, Branch: p.Branch, Base: p.Base, Head: p.Head, Draft: p.Draft,
		Title: a.token.Text(p.Title), Body: a.token.Text(p.Body), Checks: convertAll(p.Checks, a.check), Reviews: convertAll(p.Reviews, a.comment),
	}
}

func (a answers) check(c forge.Check) effect.Check {
	return effect.Check{ID: c.ID, Name: a.token.Text(c.Name), State: c.State, Summary: a.token.Text(c.Summary), URL: a.token.Text(c.URL)}
}

func convertAll[From, To any](items []From, convert func(From) To) (all []To) {
	for _, item := range items {
		all = append(all, convert(item))
	}
	return all
}

func unixOrZero(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}
