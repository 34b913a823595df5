// Package pullrequest turns a finished run into a pull request. docs/reference/forges.md describes it for users.
package pullrequest

import (
	"cmp"
	"context"
	"fmt"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/env/forge"
	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/record/event"
	"hmz.local/sdk/plugin/failure"
)

// Check refuses, before a run spends anything, a workspace from which no pull request could be opened.
func Check(ctx context.Context, workspace string, remote *epic.Remote, user *settings.Settings, environ []string) (*forge.Forge, error) {
	server, err := forge.OpenRemote(ctx, workspace, remote, user, environ)
	if err != nil {
		return nil, err
	}
	about, err := server.About(ctx)
	if err != nil {
		return nil, err
	}
	// Git reaches the server in a way of its own, which may be ssh.
	commit := ""
	if about.DefaultBranch != "" {
		commit, err = server.Fetch(ctx, about.DefaultBranch)
	}
	if err != nil {
		return nil, err
	}
	if commit == "" {
		return nil, failure.New(failure.NotFound, "%s has no default branch yet; push one first", about.Name)
	}
	return server, nil
}

// Publish pushes the branch of a run, and opens or updates its pull request. ended is the run's last
// event, which the epic may not have yet.
func Publish(ctx context.Context, server *forge.Forge, run epic.Summary, ended event.Event) (Result, error) {
	return Propose(ctx, server, withEnd(run, ended), Options{})
}

// Options are the choices of `hmz epic pr`.
type Options struct {
	Base   string // "" is the branch that the run began from if the server has it, else the default one
	Branch string // the name on the server; "" is the last one that was chosen, else the local one
	Draft  bool
}

// A Result is a pull request, with what the user should know of it.
type Result struct {
	forge.Pull
	Notes []string
	// LocalBranch has the work. It is set with an error too, if the work has been found.
	LocalBranch string
}

// A View is a pull request as `hmz epic pr --json` and `hmz web` give it.
type View struct {
	Number int      `json:"number"`
	URL    string   `json:"url"`
	State  string   `json:"state"`
	Draft  bool     `json:"draft"`
	Title  string   `json:"title"`
	Branch string   `json:"branch"`
	Base   string   `json:"base"`
	Head   string   `json:"head"`
	Notes  []string `json:"notes"`
}

// View returns what a front end shows of r.
func (r Result) View() View {
	return View{
		Number: r.Number, URL: r.URL, State: r.State, Draft: r.Draft, Title: r.Title,
		Branch: r.Branch, Base: r.Base, Head: r.Head, Notes: append([]string{}, r.Notes...),
	}
}

// Open is [Propose] for a run that is over, on the forge of its remote. workspace is where the run's folder is now.
func Open(ctx context.Context, workspace string, run epic.Summary, options Options, environ []string) (Result, error) {
	if err := Refusal(run); err != nil {
		return Result{}, err
	}
	user, err := settings.Load()
	if err != nil {
		return Result{}, RefusalError{err}
	}
	server, err := forge.OpenRemote(ctx, workspace, run.Began.Remote, user, environ)
	if err != nil {
		return Result{}, RefusalError{err}
	}
	result, err := Propose(ctx, server, run, options)
	if err == nil {
		_ = run.Resumes().Last().SetPullRequest(result.URL) // the pull request is open, whether or not the lists can show it
	}
	return result, err
}

// A RefusalError says why a run can have no pull request. Nothing has been sent.
type RefusalError struct{ error }

func (e RefusalError) Unwrap() error { return e.error }

func refuse(format string, args ...any) error { return RefusalError{fmt.Errorf(format, args...)} }

// Propose opens or updates the pull request of a run, with all its resumes and continuations.
// The server's Dir is the run's workspace.
func Propose(ctx context.Context, server *forge.Forge, run epic.Summary, options Options) (Result, error) {
	runs, err := chainOf(run)
	if err != nil {
		return Result{}, err
	}
	secrets, err := runs.secrets(ctx, server.Dir)
	if err != nil {
		return Result{}, err
	}
	secrets.Learn(server.Token)
	repo, err := server.Git(ctx, server.Dir)
	if err != nil {
		return Result{}, err
	}
	defer repo.Close()
	work, err := findWork(ctx, repo, server.Dir, runs, secrets)
	if err != nil {
		return Result{}, err
	}
	text := report{runs: runs, secrets: secrets, moved: work.moved}
	if text.commits, err = repo.Subjects(ctx, work.start, work.commit); err != nil {
		return Result{}, err
	}
	result, err := send(forge.WithSecrets(ctx, secrets), server, repo, work, text, options)
	result.LocalBranch = work.branch
	return result, err
}

func send(ctx context.Context, server *forge.Forge, repo *safegit.Repo, w work, text report, options Options) (r Result, err error) {
	finished := text.runs.isFinished()
	proposal := forge.Proposal{Branch: cmp.Or(options.Branch, text.runs.pushedAs(), w.branch), Title: text.title(), Draft: options.Draft || !finished}
	base, baseCommit, err := chooseBase(ctx, server, repo, options.Base, w.base)
	if err != nil {
		return r, err
	}
	proposal.Base = base
	// The name is remembered once the server has taken it, and before any pull request can have it.
	var remember func() error
	if options.Branch != "" {
		remember = func() error { return text.runs.setPushedAs(options.Branch) }
	}
	if r.Pull, err = server.PublishParts(ctx, server.Dir, w.commit, proposal, text.parts(), remember); err != nil {
		return r, err
	}

	r.Notes = w.notes
	note := func(format string, args ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, args...)) }
	if text.runs.isCut() {
		note("it leaves out %s, which worked somewhere else; `hmz epic pr %[1]s` is for that run's own pull request", earlierName(text.runs[0]))
	}
	switch {
	case r.State == "merged":
		note("it is merged already")
		return r, nil
	case !finished && r.Draft:
		note("it is a draft, because the run %s", text.runs.ending())
	case proposal.Draft && !r.Draft:
		note("it was open already, so hmz has not made it a draft")
	case !proposal.Draft && r.Draft:
		note("it is still a draft; mark it as ready on its page")
	}
	if r.Base != base && options.Base != "" {
		note("it still goes into %s; change that on its page", r.Base)
	}
	if own, _ := repo.Subjects(ctx, baseCommit, w.start); r.Base == base && len(own) > 0 {
		note("it also has %s from before the run, which %s on the server lacks", count(len(own), "commit"), base)
	}
	return r, nil
}

// chooseBase returns the branch of the server to merge into, and its commit.
func chooseBase(ctx context.Context, server *forge.Forge, repo *safegit.Repo, asked, began string) (name, commit string, err error) {
	about, err := server.About(ctx)
	if err != nil {
		return "", "", err
	}
	names := []string{began, about.DefaultBranch}
	if asked != "" {
		names = []string{asked}
	}
	for _, name = range names {
		if name == "" {
			continue
		}
		if commit, err = repo.Fetch(ctx, name); commit != "" || err != nil {
			return name, commit, err
		}
	}
	return name, "", nil // the forge says that it is missing
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
