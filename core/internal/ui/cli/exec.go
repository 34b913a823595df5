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

func (a *app) execCommand() *cli.Command {
	return &cli.Command{
		Name:  "exec",
		Usage: "run a flow in this directory",
		UsageText: "hmz exec -f FLOW [-a AGENTS]... [-e ENVS]... [-p PARAMS]... [-b BUDGET]...\n" +
			"         [--json] [--result FILE] [--human wait|away] [--task-file FILE | [--] TASK]\n" +
			"         [--fallback AGENTS]... [--allow NAME]... [--no-fence] [--env-file FILE]...\n" +
			"         [--var | --agent-env | --verifier-env NAME=value]... [--detach] [--notify CMD]\n" +
			"         [--branch[=NAME] | --no-branch] [--pr] [--at WHEN] [--profile] [--details]\n" +
			"hmz exec --resume[=EPIC] [--redo[=N]] [--accept-changes] [OPTIONS]",
		Description: `Answers go to stdout and progress to stderr. Options may come in any order, and
win over .hmz/defaults.yaml. "hmz plugin list" names the CLIs.

  hmz exec -f rlar -a CLI -p check="make test" "fix the failing test"
  hmz exec -f rlar -a actor=CLI/MODEL:high,reviewer=CLI --task-file plan.md
  hmz exec -f ralph_loop -a CLI -b duration=8h --result end.json "speed it up"
  hmz exec -f rlar -a CLI --pr "handle an empty file"
  hmz exec --resume -b duration=12h

Exit codes: 0 done, 1 failed, 2 refused before the start, 3 stopped by the budget,
128+N stopped by signal N.`,
		Flags:  execFlags(),
		Action: func(c *cli.Context) error { return a.run(c, a.execRequest) },
	}
}

func execFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "flow", Aliases: []string{"f"}, Usage: "the `FLOW` to run: a name or a path"},
		repeated("agents", "a", "the `AGENTS`, as [role=]cli[@account][/model][:effort]; one with no role plays all the other roles"),
		repeated("envs", "e", "where the flow works: `ENVS` as role=backend[@runtime][/workdir], such as box=ssh@gpu/~/app"),
		repeated("params", "p", "the flow's `PARAMS` as key=value"),
		repeated("budget", "b", "the `BUDGET` as duration=8h, output_tokens=200k, cost=20, quota=30%, reserve=20% or graceful=false"),
		&cli.StringFlag{Name: "task-file", Usage: "read the task from `FILE`; - is stdin"},
		&cli.StringFlag{Name: "result", Usage: "write the outcome as JSON to `FILE`, however the run ends"},
		&cli.StringFlag{Name: "human", Usage: "who answers questions: `MODE` is wait (you, on stdin; the default at a terminal), phone (you, from your phone) or away (nobody)"},
		repeated("fallback", "", "the `AGENTS` that take over when a turn fails or hits a limit, as [role=]cli[@account][/model],..."),
		repeated("env-file", "", "read NAME=VALUE lines from `FILE`, for hmz itself and ${VAR}"),
		repeated("var", "", "give `NAME=value` to agents and commands; a bare NAME passes on its value from your shell"),
		repeated("agent-env", "ae", "give `[role:]NAME=value` to agents alone"),
		repeated("verifier-env", "ve", "give `NAME=value` to the flow's exec and verify alone"),
		repeated("allow", "", "let the flow run its trusted command `NAME` outside the fence; sign lets git sign the run's commits, and forge lets the flow use issues and pull requests"),
		toggle("no-fence", "run agents and commands with all your own rights"),
		optional("branch", "work in a copy, on a new branch called `NAME`, and leave your checkout alone"),
		toggle("no-branch", "work in this directory itself, whatever the defaults say"),
		toggle("pr", "work on a branch, and at the end push it and open a pull request"),
		toggle("no-pr", "when you resume or continue a run that had --pr, push nothing"),
		optional("resume", "resume the newest run here, or `EPIC`; other options replace those that it had"),
		optional("redo", "when resuming, run the last command and all after it again, or all from step `N` of hmz epic show --effects"),
		toggle("accept-changes", "resume although the flow has changed, and do the work again from the first difference"),
		toggle("detach", "run in the background, and print the run's name; its questions wait for hmz epic answer"),
		&cli.StringFlag{Name: "notify", Usage: "run `CMD` when the run ends, asks or hits a limit, with the event as JSON on stdin"},
		&cli.StringFlag{Name: "at", Usage: "wait, and start at `WHEN`: a time such as 23:00, or reset for when the quota returns"},
		toggle("profile", "sample the run's processes, for hmz epic trace"),
		detailsFlag(),
		toggle("json", "print events as JSON, one a line"),
	}
}

// run carries out the request that read finds on the command line.
func (a *app) run(c *cli.Context, read func(*cli.Context) (plan.Request, error)) error {
	x := &execution{Streams: a.Streams, json: c.Bool("json"), details: c.Bool("details")}
	var unwritable error
	x.result, unwritable = a.openResult(c.String("result"))
	switch {
	case a.misuse != nil:
		return x.refuse(a.misuse)
	case unwritable != nil:
		return x.refuse(unwritable)
	}
	var err error
	if x.attended, err = a.attended(c); err != nil {
		return x.refuse(err)
	}
	request, err := read(c)
	if err != nil {
		return x.refuse(err)
	}
	request.Notify = c.String("notify")
	request.Phone = c.String("human") == "phone"
	if c.Bool("detach") {
		request.Away = c.String("human") == "away"
		return x.detach(c.Context, request)
	}
	return x.supervise(c.Context, request)
}

// execRequest reads the request of `hmz exec`, with its task.
func (a *app) execRequest(c *cli.Context) (plan.Request, error) {
	request, err := runRequest(c)
	if err != nil {
		return request, err
	}
	if request.Flow == "" && request.Resume == nil {
		return request, misused(`name a flow with -f, since a project's defaults cannot choose one; "hmz flow list" shows them`)
	}
	if request.Branch != nil && *request.Branch == "" && c.NArg() > 1 {
		return request, misused("unexpected argument %q; write --branch=NAME, and put the whole task in quotes", progress.Line(c.Args().Get(1), proseWidth))
	}
	request.Task, err = a.task(c, c.Args().Slice())
	return request, err
}

// runRequest reads what to run and with whom.
func runRequest(c *cli.Context) (plan.Request, error) {
	request := plan.Request{
		Flow: c.String("flow"), Agents: c.StringSlice("agents"), Envs: c.StringSlice("envs"), Params: c.StringSlice("params"),
		Fallbacks: c.StringSlice("fallback"), Allow: c.StringSlice("allow"), NoFence: c.Bool("no-fence"), Profile: c.Bool("profile"), At: c.String("at"),
		NoBranch: c.Bool("no-branch"), PullRequest: c.Bool("pr"), NoPullRequest: c.Bool("no-pr"),
	}
	if c.IsSet("branch") {
		request.Branch = new(c.String("branch"))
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
		r.Redo, _ = strconv.Atoi(text)
		if r.Redo < 1 {
			return nil, misused("--redo=%s is not the number of a step; `hmz epic show --effects` lists them", text)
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
	case mode == "away", mode == "phone":
		return false, nil
	case mode != "wait":
		return false, misused("--human cannot be %q; %s", mode, suggest.Hint(mode, []string{"wait", "away", "phone"}))
	case c.String("task-file") == "-" && !isTerminal(a.In) && !c.Bool("detach"):
		return false, errors.New("--human wait and --task-file - both need stdin; put the task in a file")
	}
	return true, nil
}

// task returns the task, which is the one word among words, or else what --task-file has.
func (a *app) task(c *cli.Context, words []string) (string, error) {
	switch {
	case len(words) > 1:
		return "", misused("unexpected argument %q; put the whole task in quotes", progress.Line(words[1], proseWidth))
	case !c.IsSet("task-file"):
		return strings.Join(words, ""), nil
	case len(words) > 0:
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
