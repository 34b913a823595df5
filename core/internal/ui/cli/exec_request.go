package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/spec"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/progress"
)

// runRequest reads what to run and with whom.
func runRequest(c *cli.Context) (plan.Request, error) {
	request := plan.Request{
		Flow: c.String("flow"), Agents: c.StringSlice("agents"), Envs: c.StringSlice("envs"), Params: c.StringSlice("params"),
		Fallbacks: c.StringSlice("fallback"), Allow: c.StringSlice("allow"), NoFence: c.Bool("no-fence"), Profile: c.Bool("profile"),
	}
	request.Variables = plan.Variables{
		Files: c.StringSlice("env-file"), Environment: c.StringSlice("var"), Agent: c.StringSlice("agent-env"), Verifier: c.StringSlice("verifier-env"),
		Adopt: os.Setenv,
	}
	var err error
	if request.Resume, err = resume(c); err != nil {
		return request, err
	}
	limits, err := budgetParams(c.StringSlice("budget"))
	if err != nil {
		return request, err
	}
	request.Params = append(request.Params, limits...)
	request.Workspace, err = paths.Workspace(".")
	return request, err
}

// resume returns nil for a run that starts afresh. --redo and --accept-changes
// can mean nothing but a resume.
func resume(c *cli.Context) (*plan.Resume, error) {
	if !c.IsSet("resume") && !c.IsSet("redo") && !c.Bool("accept-changes") {
		return nil, nil
	}
	r := &plan.Resume{Epic: c.String("resume"), AcceptChanges: c.Bool("accept-changes")}
	if word := c.Args().First(); r.Epic == "" && word != "" {
		if found, err := epic.Find("", word); err == nil && len(word) >= 6 {
			return nil, misused("%q would be taken as a new task; write --resume=%s", word, found.Name)
		}
	}
	if text := c.String("redo"); text != "" {
		if r.Redo, _ = strconv.Atoi(text); r.Redo < 1 {
			return nil, misused("--redo=%s is not the number of an effect; `hmz epic show --effects` lists them", text)
		}
	} else if c.IsSet("redo") {
		r.Redo = plan.LastCommand
	}
	return r, nil
}

// budgetParams spells each item of -b as one of -p.
func budgetParams(lists []string) ([]string, error) {
	limits, err := spec.ParseParams(lists)
	if syntax, ok := errors.AsType[*spec.SyntaxError](err); ok {
		syntax.Flag = "-b"
	}
	return each(slices.Sorted(maps.Keys(limits)), func(key string) string {
		return spec.BudgetPrefix + strings.TrimPrefix(key, spec.BudgetPrefix) + "=" + limits[key]
	}), err
}

// attended reports whether there is a person to ask.
func (a *app) attended(c *cli.Context) (bool, error) {
	switch mode := c.String("human"); {
	case !c.IsSet("human"):
		// With stderr in a file, the run would wait at a question that nobody sees.
		return isTerminal(a.In) && isTerminal(a.Err), nil
	case mode == "away":
		return false, nil
	case mode != "wait":
		return false, misused("--human cannot be %q; %s", mode, suggest.Hint(mode, []string{"wait", "away"}))
	case c.String("task-file") == "-" && !isTerminal(a.In) && !c.Bool("detach"):
		return false, errors.New("--human wait and --task-file - both need stdin; put the task in a file")
	}
	return true, nil
}

func (a *app) task(c *cli.Context) (string, error) {
	switch {
	case c.NArg() > 1:
		return "", misused("unexpected argument %q; put the whole task in quotes", progress.Line(c.Args().Get(1), proseWidth))
	case !c.IsSet("task-file"):
		return c.Args().First(), nil
	case c.NArg() > 0:
		return "", misused("give the task or --task-file, not both")
	}
	var (
		task []byte
		err  error
	)
	if path := c.String("task-file"); path == "-" {
		task, err = textfile.ReadFrom(a.In, "standard input", plan.MaxTask)
	} else {
		task, err = textfile.Read(path, plan.MaxTask)
	}
	if err != nil {
		return "", fmt.Errorf("--task-file: %w", err)
	}
	return string(task), nil
}
