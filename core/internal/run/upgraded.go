package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/journal"
	"hmz.local/core/internal/machine"
)

// isStranded reports whether a resume differs from the journal inside a shipped flow
// whose source the earlier run did not keep. Only the first release kept none.
func (e *earlier) isStranded(changed *journal.ChangedError) bool {
	var kept map[string]flowverse.Texts
	return flowverse.IsShipped(changed.Where) && !e.history.Kept(shippedKey, &kept)
}

// explainStranded says where the work of such a run is, and how to go on.
func (r *Run) explainStranded(ctx context.Context) error {
	e := r.earlier
	lines := []string{
		fmt.Sprintf("%s cannot be resumed: an earlier release of hmz began it, and the shipped flow that it ran has changed since.", e.Name),
		"Its work is kept: what it committed or wrote in the workspace is still there.",
	}
	for _, made := range e.history.Copies() {
		if _, err := os.Lstat(made.Root); err == nil {
			lines = append(lines, fmt.Sprintf("Unfinished work is in the %s %s", made.Kind, made.Root))
		}
	}
	branches, _ := r.environment(machine.Local{}, r.request.Workspace).BranchesUnder(ctx, "hmz") // a plain folder has none
	for _, branch := range branches {
		lines = append(lines, "Work that this run or another did not land is on the branch "+branch)
	}
	lines = append(lines,
		"To go on, take what you want of that work, and start a new run on what is left to do:",
		"  "+e.commandLine(),
		"Or finish this run with the earlier release: hmz exec --resume="+e.Name)
	return errors.New(strings.Join(lines, "\n"))
}

// commandLine returns a command that starts the earlier run anew.
func (e *earlier) commandLine() string {
	const longestTask = 200
	words := []string{"hmz", "exec", "-f", e.Flow}
	for _, agent := range e.Agents {
		words = append(words, "-a", agent)
	}
	for _, env := range e.Envs {
		words = append(words, "-e", env)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Params)) {
		flag := "-p"
		key, isBudget := strings.CutPrefix(name, spec.BudgetPrefix)
		if isBudget {
			flag = "-b"
		}
		words = append(words, flag, key+"="+e.Params[name])
	}
	task := string(e.Task)
	switch {
	case len(task) > longestTask || strings.Contains(task, "\n"):
		return paths.ShellWords(words...) + " TASK    # `hmz epic show " + e.Name + "` has the task"
	case task != "":
		words = append(words, "--", task)
	}
	return paths.ShellWords(words...)
}
