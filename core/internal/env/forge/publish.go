package forge

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/env/forge/pulltext"
	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/sdk/plugin/failure"
)

// Fetch brings a branch of the server into the local repository's objects, and returns its commit,
// or "" if the server has no such branch. It moves no local branch.
func (f *Forge) Fetch(ctx context.Context, branch string) (commit string, err error) {
	repo, err := f.Git(ctx, f.Dir)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	return repo.Fetch(ctx, branch)
}

// Git opens the repository that dir lies in, with this server as its only remote. The caller closes it.
func (f *Forge) Git(ctx context.Context, dir string) (*safegit.Repo, error) {
	scratch, err := stateFolder("scratch")
	if err != nil {
		return nil, err
	}
	remote := safegit.Remote{URL: f.GitURL, User: "x-access-token", Token: f.Token}
	if f.Kind == GitLab {
		remote.User = "oauth2"
	}
	path := newUserTools(f.Dir, os.Environ()).folders
	return safegit.Open(ctx, safegit.Options{Dir: dir, Scratch: scratch, Path: path, Program: findIn(path, "git"), Remote: remote})
}

// Publish pushes a commit of the repository that dir lies in to the proposal's branch, and opens or
// updates the one pull request from that branch. It is safe to repeat, also after a kill. An empty Base
// is the default branch. It pushes only to a branch that is new or that hmz made, never to the default
// one, and never overwrites a commit. commit is a full id.
//
// It refuses commits that hold a secret, and masks the text. Give it a run's secrets with [WithSecrets].
func (f *Forge) Publish(ctx context.Context, dir, commit string, proposal Proposal) (Pull, error) {
	return f.PublishParts(ctx, dir, commit, proposal, []pulltext.Part{{Name: "summary", Text: proposal.Body}}, nil)
}

// PublishParts is [Forge.Publish] with a text in several parts, in place of the proposal's Body.
// pushed, unless nil, is called once the server has taken the branch, and before a pull request is opened or updated.
func (f *Forge) PublishParts(ctx context.Context, dir, commit string, proposal Proposal, parts []pulltext.Part, pushed func() error) (Pull, error) {
	p := &publication{server: f, secrets: f.knownSecrets(ctx), commit: commit, proposal: proposal, pushed: pushed}
	p.proposal.Title = pulltext.Title(maskText(p.secrets, proposal.Title))
	for _, part := range parts {
		part.Text = maskText(p.secrets, part.Text)
		p.parts = append(p.parts, part)
	}
	pull, err := p.run(ctx, dir)
	if err != nil && ctx.Err() != nil {
		return Pull{}, context.Cause(ctx)
	}
	return pull, p.secrets.Error(err)
}

// A publication is one try to push a branch and to open or update its pull request.
type publication struct {
	server   *Forge
	secrets  secret.Masker
	commit   string
	proposal Proposal
	parts    []pulltext.Part
	pushed   func() error // may be nil

	repo   *safegit.Repo
	record *writeRecord
	base   string // the commit of the proposal's Base on the server
}

func (p *publication) run(ctx context.Context, dir string) (Pull, error) {
	err := p.checkProposal(ctx)
	if err != nil {
		return Pull{}, err
	}
	if p.record, err = p.server.lockRecord(ctx, "branch "+p.proposal.Branch); err != nil {
		return Pull{}, err
	}
	defer p.record.close()
	if p.repo, err = p.server.Git(ctx, dir); err != nil {
		return Pull{}, err
	}
	defer p.repo.Close()
	p.repo.Held = p.record.lock
	if !p.repo.HasCommit(ctx, p.commit) {
		return Pull{}, failure.New(failure.NotFound, "the repository has no commit %.80q; give the full id of one that it has", p.commit)
	}

	find := func() (*Pull, error) { return p.server.FindPull(ctx, p.proposal.Branch) }
	existing, err := findSettled(ctx, p.record, find)
	if err != nil {
		return Pull{}, err
	}
	if existing != nil && existing.State != "open" {
		return p.ended(ctx, *existing)
	}
	if existing != nil {
		p.proposal.Base = cmp.Or(existing.Base, p.proposal.Base) // a person may have changed it
	}
	if err := p.fetchBase(ctx, existing == nil); err != nil {
		return Pull{}, err
	}
	if err := p.push(ctx); err != nil {
		return Pull{}, err
	}
	if p.pushed != nil {
		if err := p.pushed(); err != nil {
			return Pull{}, err
		}
	}
	if existing != nil {
		return p.update(ctx)
	}

	p.proposal.Body = pulltext.Fill(p.repo.Template(ctx, p.base, pulltext.TemplatePaths(p.server.Kind)), p.parts)
	p.proposal.Title = cmp.Or(p.proposal.Title, p.proposal.Branch)
	p.record.Title = p.proposal.Title
	return createOnce(p.record, find, func() (Pull, error) { return p.server.OpenPull(ctx, p.proposal) })
}

// checkProposal refuses what hmz never does, and fills in the base.
func (p *publication) checkProposal(ctx context.Context) error {
	branch := p.proposal.Branch
	if err := safegit.CheckBranch(branch); err != nil {
		return err
	}
	if p.secrets.Keys(branch) != branch {
		return failure.New(failure.Denied, "the name of the branch holds a secret; choose another name")
	}
	about, err := p.server.About(ctx)
	if err != nil {
		return err
	}
	p.proposal.Base = cmp.Or(p.proposal.Base, about.DefaultBranch)
	switch {
	case about.DefaultBranch == "":
		return failure.New(failure.NotFound, "%s has no default branch yet; push one first", about.Name)
	case strings.EqualFold(branch, about.DefaultBranch):
		return failure.New(failure.Denied, "%s is the default branch of %s, and hmz never pushes to that; choose another branch", branch, about.Name)
	case branch == p.proposal.Base:
		return failure.New(failure.Denied, "a pull request cannot go from %s into itself; choose another base", branch)
	}
	return nil
}

// ended answers for a branch whose pull request is merged or closed. It pushes nothing.
func (p *publication) ended(ctx context.Context, pull Pull) (Pull, error) {
	if pull.State != "merged" {
		return Pull{}, failure.New(failure.Denied, "the pull request from %s has been closed (%s), and hmz neither reopens it nor opens a second; "+
			"reopen it and try again, or publish under another branch name", pull.Branch, pull.URL)
	}
	if pull.Head == p.commit || p.repo.Contains(ctx, pull.Head, p.commit) {
		return pull, nil
	}
	return Pull{}, failure.New(failure.Denied, "the pull request from %s is merged already (%s), without the newest commits; "+
		"publish them under another branch name", pull.Branch, pull.URL)
}

// fetchBase fetches the base. For a new pull request it also checks that the commit adds something to the base.
func (p *publication) fetchBase(ctx context.Context, isNew bool) (err error) {
	name := p.proposal.Base
	p.base, err = p.repo.Fetch(ctx, name)
	switch {
	case err != nil:
		return err
	case p.base == "":
		return failure.New(failure.NotFound, "the server has no branch %s to merge into; push it, or choose another base", name)
	case isNew && p.repo.Contains(ctx, p.base, p.commit):
		return failure.New(failure.Failed, "%s on the server has all of this work already, so there is nothing to propose", name)
	case p.repo.Unrelated(ctx, p.base, p.commit):
		return failure.New(failure.Denied, "the work shares no history with %s on the server; choose another base", name)
	}
	return nil
}

// push brings the server's branch up to the commit, unless the branch has it already.
func (p *publication) push(ctx context.Context) error {
	branch := p.proposal.Branch
	tip, err := p.repo.Fetch(ctx, branch)
	if err != nil {
		return err
	}
	// If hmz was killed during its first push, the branch is its own only if that push arrived.
	own := tip != "" && (p.record.Made || p.repo.Contains(ctx, tip, p.record.Pushing))
	switch {
	case tip == "":
	case own && p.repo.Contains(ctx, tip, p.commit):
		return p.record.savePush(true, p.record.Pushing)
	case tip == p.commit:
		return nil // the user has pushed it, so it does not become hmz's
	case !own:
		return failure.New(failure.Denied, "the server has a branch %s that hmz did not make from this machine, so it does not push there; "+
			"push it yourself, or publish under another branch name", branch)
	case !p.repo.Contains(ctx, p.commit, tip):
		return safegit.Diverged(branch)
	}

	outgoing := safegit.Outgoing{Commit: p.commit, Base: p.base, Tip: tip, Secrets: p.secrets.Values()}
	largeFiles, err := p.repo.Inspect(ctx, outgoing)
	if err != nil {
		return err
	}
	if err := p.repo.PushLFS(ctx, largeFiles); err != nil {
		return err
	}
	if err := p.record.savePush(own, p.commit); err != nil {
		return err
	}
	if err := p.repo.Push(ctx, p.commit, branch, tip == ""); err != nil {
		return err
	}
	return p.record.savePush(true, p.commit)
}

// update rewrites hmz's parts of the text, and the title unless a person has changed it.
func (p *publication) update(ctx context.Context) (Pull, error) {
	// Read it again, since a person may have edited it during the push.
	pull, err := p.server.FindPull(ctx, p.proposal.Branch)
	if err != nil {
		return Pull{}, err
	}
	if pull == nil {
		return Pull{}, failure.New(failure.NotFound, "the pull request from %s has just been deleted; try again to open a new one", p.proposal.Branch)
	}
	if pull.State != "open" {
		return p.ended(ctx, *pull)
	}
	title := pull.Title
	if title == p.record.Title {
		title = cmp.Or(p.proposal.Title, title)
		p.record.Title = title
	}
	// A caller with no new text gives none, or gives back all that the server has.
	whole := maskText(p.secrets, pull.Body)
	isOld := func(part pulltext.Part) bool { return part.Text == "" || part.Text == whole }
	body := pulltext.Update(pull.Body, slices.DeleteFunc(p.parts, isOld))
	if title != pull.Title || body != pull.Body {
		if *pull, err = p.server.EditPull(ctx, pull.Number, title, body); err != nil {
			return Pull{}, err
		}
	}
	if pull.Head != p.commit && !p.repo.Contains(ctx, pull.Head, p.commit) {
		pull.Head = p.commit // a server may take a moment to notice a push
	}
	return *pull, p.record.save()
}
