package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"hmz.local/core/internal/agent/skill"
	"hmz.local/core/internal/config/grant"
	"hmz.local/core/internal/env/git"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/core/internal/flow/effect"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin/failure"
)

// This file has the rules of a delegated run, which another agent has asked for. That agent may have written
// the flow, the params and the project's defaults, so none of them counts as the user's word. A called
// flow needs no check of its grants, since package permit holds it to those of the run's own flow.

var errNested = errors.New("no run can be started from inside a run that another agent started, or while hmz reads a flow; " +
	"do the work here, or let the flow call() another")

// forbidden returns the refusal of something that only the user may ask for.
func forbidden(format string, args ...any) error {
	return fmt.Errorf("a run that another agent starts cannot "+format, args...)
}

// delegate settles whether the run is delegated, and if so checks the request and gives it a branch.
func delegate(p *Plan) error {
	request := &p.Request
	if previous := p.Previous(); previous != nil {
		if request.Delegated && !previous.Began.Delegated {
			return fmt.Errorf("the user started %s, so only the user can go on with it", previous.Name)
		}
		request.Delegated = previous.Began.Delegated
	}
	if !request.Delegated {
		return nil
	}
	if !fence.CanMark() {
		return errors.New("this machine's fence cannot keep a run from starting more runs, so only the user can start one here; `hmz doctor` has the fix")
	}
	if flags := usersOwnFlags(*request); len(flags) > 0 {
		return fmt.Errorf("a run that another agent started keeps its limits, so it cannot have %s; "+
			"start the flow anew with `hmz exec`, or use `hmz epic pr` for a pull request", strings.Join(flags, ", "))
	}
	if request.Branch == nil {
		request.Branch = new("")
	}
	p.Sources.localOnly = true
	p.Sources.pins.Admit = func(path string) error { return checkPlace(request.Workspace, path) }
	p.note("another agent started this run through `hmz mcp`, so it keeps to the default grant, its branch and its budget")
	return nil
}

// usersOwnFlags names the parts of a request that a delegated run may not have.
func usersOwnFlags(r Request) (flags []string) {
	for flag, given := range map[string]bool{
		"--no-fence": r.NoFence, "--allow": len(r.Allow) > 0, "--pr": r.PullRequest, "--no-branch": r.NoBranch,
		"--notify": r.Notify != "", "--envs": len(r.Envs) > 0, "--env-file": len(r.Variables.Files) > 0,
		"--var": len(r.Variables.Environment) > 0, "--agent-env": len(r.Variables.Agent) > 0, "--verifier-env": len(r.Variables.Verifier) > 0,
	} {
		if given {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// findFlow returns the flow that find gives for ref, unless the run may not have it.
func (p *Plan) findFlow(ref string, find func() (*interp.Flow, error)) (*interp.Flow, error) {
	if err := checkUnfetched(ref); err != nil && p.Request.Delegated {
		return nil, err
	}
	return find()
}

// checkUnfetched refuses a flow that would be fetched, which happens outside the fence and with the user's keys.
func checkUnfetched(ref string) error {
	if flowverse.IsGit(ref) {
		return denied(forbidden("fetch %s; ask the user to install that flow", flowverse.Shown(ref)))
	}
	return nil
}

// checkPlace refuses a flow from elsewhere on this machine.
func checkPlace(workspace, path string) error {
	if err := flowverse.CheckPlace(workspace, path); err != nil {
		return denied(err)
	}
	return nil
}

// CheckAtHand refuses a flow that no other agent may have hmz read. It lets a ref pass that names no flow.
func CheckAtHand(ctx context.Context, workspace, ref string) error {
	if err := checkUnfetched(ref); err != nil {
		return err
	}
	path, err := flowverse.PathOf(ctx, workspace, ref)
	if err != nil {
		return nil //nolint:nilerr // whoever reads the flow meets the same fault
	}
	return checkPlace(workspace, path)
}

// checkSkillsAtHand refuses the skills that shelf would have to fetch.
func checkSkillsAtHand(shelf *skill.Shelf, refs []string) error {
	for _, ref := range refs {
		if skill.IsURL(ref) && len(shelf.Installed[skill.Shown(ref)]) == 0 {
			return forbidden("fetch the skill %s; put it in skills/ beside the flow", skill.Shown(ref))
		}
	}
	return nil
}

// CheckDelegable returns the reasons, if any, for which no other agent could start a flow that has passed [CheckAtHand].
func CheckDelegable(workspace, ref string) error {
	found, err := flowverse.Find(workspace, ref)
	if err != nil {
		return err
	}
	return checkDeclaration(&found.Flow)
}

// checkDelegated checks the flow of a delegated run and its environments, before anything acts on them.
func checkDelegated(p *Plan, in *inputs) error {
	if !p.Request.Delegated {
		return nil
	}
	faults := []error{checkDeclaration(&p.Flow.Flow)}
	for _, e := range in.preset.Envs {
		faults = append(faults, forbidden("use the environment %s, which %s names; remove it there", e.Role, in.defaults.Path))
	}
	return errors.Join(faults...)
}

func checkDeclaration(f *decl.Flow) error {
	faults := []error{checkGrant("the flow's commands", f.Workspace)}
	for _, role := range f.Roles {
		faults = append(faults, checkGrant("role "+role.Name, role.Grant))
	}
	for _, role := range f.Envs {
		faults = append(faults, checkGrant("environment "+role.Name, role.Grant))
		if !role.Optional {
			faults = append(faults, forbidden("fill the environment %s; work in the workspace, or in a worktree, a clone or a scratch folder of it", role.Name))
		}
	}
	for _, command := range f.Trusted {
		if command.Forge {
			faults = append(faults, forbidden("use the forge; remove forge = True, or ask the user to start the flow"))
		} else {
			faults = append(faults, forbidden("run the trusted command %s outside the fence; remove it, or ask the user to start the flow", command.Name))
		}
	}
	return errors.Join(faults...)
}

func checkGrant(holder string, wanted grant.Grant) error {
	if grant.Default().Covers(wanted) {
		return nil
	}
	return forbidden("give %s %s; keep within the default, %s, and name no path in read= or write=", holder, wanted, grant.Default())
}

// holdDelegatedParams checks the params and the budget of a delegated run, once they are bound.
func holdDelegatedParams(p *Plan) error {
	if !p.Request.Delegated {
		return nil
	}
	p.Budget.Hard = true // a graceful budget lets any number of turns go on for as long as their prompts say
	var faults []error
	if limits := p.Budget; limits.Duration == nil && limits.OutputTokens == nil && limits.Quota == nil && !limits.CapsCost() {
		faults = append(faults, forbidden("go without a finite budget; give a duration, a cost, output_tokens or a quota"))
	}
	for _, param := range p.Flow.Params {
		if dir, _ := p.Params[param.Name].(string); param.Type == decl.TypePrivate && dir != "" {
			faults = append(faults, forbidden("name a private folder, as param %s does; leave it empty", param.Name))
		}
	}
	return errors.Join(faults...)
}

// CheckLanding refuses a step with which a delegated run would have hmz's own git change a branch of the user's.
func (p *Plan) CheckLanding(step effect.Effect) error {
	if !p.Request.Delegated {
		return nil
	}
	switch e := step.(type) {
	case *effect.Land:
		if ref := string(e.Ref); ref != "HEAD" && ref != git.BranchRefs+p.Branch.Name {
			return denied(forbidden("land commits on %.200q, which is not its branch", ref))
		}
	case *effect.Keep:
		if e.Drop { // it may hold the only copy of another run's work
			return denied(forbidden("delete the branch %.200q", e.Name))
		}
		// The branches that hmz names for whole runs lie directly under hmz/.
		if rest, isHmzs := strings.CutPrefix(e.Name, "hmz/"); !isHmzs || !strings.Contains(rest, "/") {
			return denied(forbidden("make the branch %.200q; name it hmz/FLOW/NAME", e.Name))
		}
	}
	return nil
}

// denied gives a refusal the kind that a running flow's failures have.
func denied(err error) error { return failure.New(failure.Denied, "%v", err) }
