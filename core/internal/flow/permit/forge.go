package permit

import (
	"errors"
	"slices"
	"strings"

	"hmz.local/core/internal/env/forge/safegit"
	"hmz.local/core/internal/flow/decl"
	"hmz.local/sdk/plugin/failure"
)

// BranchPrefix begins the name of each branch that a flow may publish, besides the run's own.
const BranchPrefix = "hmz/"

// CheckDeclaresForge returns an error unless f may use ctx.forge.
func CheckDeclaresForge(f *decl.Flow) error {
	if !f.UsesForge() {
		return errors.New("the flow does not declare the forge; add forge = True to flow(), and run it with --allow forge")
	}
	return nil
}

// CheckPublished refuses a branch that is not a flow's to publish. own is the run's --branch, or "". Whoever
// carries out a publish calls it, since a flow may catch this error, while one from a [Queue] ends the run.
func CheckPublished(branch, own string) error {
	if branch != "" && branch == own {
		return nil
	}
	if !strings.HasPrefix(branch, BranchPrefix) {
		return failure.New(failure.Denied, "a flow cannot publish the branch %q; use a name that begins with %s, or the run's own --branch", branch, BranchPrefix)
	}
	return safegit.CheckBranch(branch)
}

// checkForge holds a step on the forge to its flow's declaration. The run's own flow
// declares the forge too, because [CheckCallee] has passed every call on the way to it.
func (q *Queue) checkForge(in *call) error {
	if err := CheckDeclaresForge(in.flow); err != nil {
		return err
	}
	if !slices.Contains(q.allowed, decl.ForgeName) {
		return errors.New("the user has not allowed the forge")
	}
	return nil
}
