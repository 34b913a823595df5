package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"hmz.local/core/internal/env/branchcopy"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/machine/fence"
)

// chooseBranch settles whether the run works on a branch, and whether it opens a pull request.
// Afterwards the request's Branch is nil only for a run in the workspace itself.
func chooseBranch(p *Plan, in *inputs) error {
	request := &p.Request
	asked := request.Branch != nil || request.PullRequest
	if asked && request.NoBranch {
		return errors.New("--no-branch cannot go with --branch or --pr; leave one out")
	}
	if request.PullRequest && request.NoPullRequest {
		return errors.New("give --pr or --no-pr, not both")
	}
	byDefault := in.defaults.Branch
	if previous := p.Previous(); previous != nil {
		had := previous.Began.Branch
		switch {
		case p.Earlier != nil && had == nil && asked:
			return fmt.Errorf("%s worked in the workspace itself, so its resume cannot work on a branch; leave out --branch and --pr", previous.Name)
		case p.Earlier != nil && had != nil && request.NoBranch:
			return fmt.Errorf("%s worked on the branch %s, and so must its resume; leave out --no-branch", previous.Name, had.Name)
		case had != nil && request.Branch != nil && cmp.Or(*request.Branch, had.Name) != had.Name:
			return fmt.Errorf("%s worked on the branch %s, and goes on there; leave out --branch", previous.Name, had.Name)
		}
		byDefault = had != nil
		if previous.Began.PullRequest && !request.NoBranch && !request.NoPullRequest {
			request.PullRequest = true
		}
	}
	if request.Branch == nil && (asked || byDefault && !request.NoBranch) {
		request.Branch = new("")
		in.branchByDefault = !asked && p.Previous() == nil
	}
	return nil
}

// planBranch names the run's branch and its copy, or takes those of the previous run. It makes neither.
func planBranch(ctx context.Context, p *Plan, in *inputs) error {
	if p.Request.Branch == nil {
		return nil
	}
	repository, err := branchcopy.Inspect(ctx, p.local(p.Request.Workspace))
	if err == nil {
		if previous := p.Previous(); previous != nil && previous.Began.Branch != nil {
			err = takeOverBranch(ctx, p, repository)
		} else {
			err = planNewBranch(ctx, p, repository)
		}
	}
	if err == nil {
		err = checkEnvsApart(p, repository.Top())
	}
	if err != nil && in.branchByDefault {
		return fmt.Errorf("%w\n%s has `branch: true`; add --no-branch to work in the workspace itself", err, in.defaults.Path)
	}
	return err
}

func planNewBranch(ctx context.Context, p *Plan, repository branchcopy.Repository) (err error) {
	name := *p.Request.Branch
	if name == "" {
		name = branchcopy.NameFor(p.Masker.Text(cmp.Or(p.Request.Task, p.Flow.Name)), p.Epic)
	}
	if p.Branch, err = repository.Plan(ctx, name, p.Epic); err != nil {
		return err
	}
	if p.Continued != nil && p.Request.PullRequest {
		p.Warnings = append(p.Warnings, p.Continued.Name+" worked in your checkout, so this run gets a pull request of its own")
	}
	lacking, err := repository.Uncommitted(ctx)
	if len(lacking) == 0 {
		return err
	}
	warning := "the run begins at your last commit, so it lacks your uncommitted changes to " + git.QuoteNames(lacking)
	if p.Continued != nil {
		warning += "; those may be the work of " + p.Continued.Name
	}
	p.Warnings = append(p.Warnings, warning)
	return nil
}

func takeOverBranch(ctx context.Context, p *Plan, repository branchcopy.Repository) error {
	previous := p.Previous()
	p.Branch = new(*previous.Began.Branch)
	for _, s := range previous.Chain() {
		if s.Began.Branch != nil && s.Began.Branch.Root == p.Branch.Root {
			p.BranchTip = cmp.Or(p.BranchTip, s.BranchTip())
		}
	}
	if previous.Move != nil {
		p.Branch.Root = previous.Move.Path(p.Branch.Root)
		p.Branch.Workdir = previous.Move.Path(p.Branch.Workdir)
	}
	err := repository.CheckUsable(ctx, *p.Branch, p.BranchTip)
	if err != nil && p.Continued != nil {
		return fmt.Errorf("%w\nOr add --no-branch, to go on in your checkout as it is now", err)
	}
	return err
}

// checkEnvsApart refuses an environment role through which the run would work in the user's checkout after all.
func checkEnvsApart(p *Plan, top string) error {
	var faults []error
	for _, e := range p.Envs {
		isPool := p.Flow.Envs[slices.Index(p.Flow.EnvNames(), e.Role)].Pool
		if !isPool && e.Backend != "ssh" && fence.Within(e.Workdir, top) {
			faults = append(faults, fmt.Errorf("environment %s lies in your checkout, which a run on a branch leaves alone; name a folder outside %s", e.Role, top))
		}
	}
	return errors.Join(faults...)
}
