package cli

import "github.com/urfave/cli/v2"

func (a *app) execCommand() *cli.Command {
	return &cli.Command{
		Name:  "exec",
		Usage: "run a flow in this directory",
		UsageText: "hmz exec -f FLOW [-a AGENTS]... [-e ENVS]... [-p PARAMS]... [-b BUDGET]...\n" +
			"         [--json] [--result FILE] [--human wait|away] [--task-file FILE | [--] TASK]\n" +
			"         [--fallback PLACES]... [--allow NAME]... [--no-fence] [--env-file FILE]...\n" +
			"         [--var | --agent-env | --verifier-env NAME=value]... [--detach] [--notify CMD]\n" +
			"         [--profile]\n" +
			"hmz exec --resume[=EPIC] [--redo[=N]] [--accept-changes] [OPTIONS]",
		Description: `Answers go to stdout and progress to stderr. Options may come in any order, and
win over .hmz/defaults.yaml. "hmz plugin list" names the CLIs.

  hmz exec -f rlar -a CLI -p check="make test" "fix the failing test"
  hmz exec -f rlar -a actor=CLI/MODEL:high,reviewer=CLI --task-file plan.md
  hmz exec -f ralph_loop -a CLI -b duration=8h --result end.json "speed it up"
  hmz exec --resume -b duration=12h

Exit codes: 0 done, 1 failed, 2 refused before the start, 3 stopped by the budget,
128+N stopped by signal N.`,
		Flags:  execFlags(),
		Action: a.exec,
	}
}

func execFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "flow", Aliases: []string{"f"}, Usage: "the `FLOW` to run: a name or a path"},
		repeated("agents", "a", "`AGENTS` as [role=]cli[@account][/model][:effort]; one with no role fills the rest"),
		repeated("envs", "e", "the flow's `ENVS` as role=backend[@runtime][/workdir], such as box=ssh@gpu/~/app"),
		repeated("params", "p", "the flow's `PARAMS` as key=value"),
		repeated("budget", "b", "the `BUDGET` as duration=8h, output_tokens=200k, cost=20, quota=30%, reserve=20% or graceful=false"),
		&cli.StringFlag{Name: "task-file", Usage: "read the task from `FILE`; - is stdin"},
		&cli.StringFlag{Name: "result", Usage: "write the closing JSON object to `FILE`, however the run ends"},
		&cli.StringFlag{Name: "human", Usage: "`MODE` is wait (for replies on stdin; the default at a terminal) or away"},
		repeated("fallback", "", "`PLACES` as [role=]cli[@account][/model],..., for turns that fail or meet a limit"),
		repeated("env-file", "", "read NAME=VALUE lines from `FILE`, for hmz itself and ${VAR}"),
		repeated("var", "", "give `NAME=value` to agents and commands; a bare NAME passes hmz's own on"),
		repeated("agent-env", "ae", "give `[role:]NAME=value` to agents alone"),
		repeated("verifier-env", "ve", "give `NAME=value` to the flow's exec and verify alone"),
		repeated("allow", "", "let the flow run its trusted command `NAME` outside the fence; sign lets git sign the commits that land"),
		toggle("no-fence", "run agents and commands with all your own rights"),
		optional("resume", "go on with the newest run here, or with `EPIC`; other options change what it had"),
		optional("redo", "on resuming, repeat the last command and what followed, or all from effect `N`"),
		toggle("accept-changes", "on resuming a flow that has changed, go on live from the first difference"),
		toggle("detach", "leave the run going, and print its epic's name; its questions wait for hmz epic answer"),
		&cli.StringFlag{Name: "notify", Usage: "run `CMD` when the run ends, asks or meets a limit, with the event as JSON on stdin"},
		toggle("profile", "sample the run's processes, for hmz epic trace"),
		toggle("json", "print events as JSON, one a line"),
	}
}

func (a *app) exec(c *cli.Context) error {
	x := &execution{Streams: a.Streams, json: c.Bool("json")}
	var unwritable error
	x.result, unwritable = a.openResult(c.String("result"))
	switch {
	case a.misuse != nil:
		return x.refuse(a.misuse)
	case unwritable != nil:
		return x.refuse(unwritable)
	}
	request, err := runRequest(c)
	if err != nil {
		return x.refuse(err)
	}
	if request.Flow == "" && request.Resume == nil {
		return x.refuse(misused(`name a flow with -f; "hmz flow list" shows them`))
	}
	if x.attended, err = a.attended(c); err != nil {
		return x.refuse(err)
	}
	if request.Task, err = a.task(c); err != nil {
		return x.refuse(err)
	}
	if request.Notify = c.String("notify"); c.Bool("detach") {
		request.Away = c.String("human") == "away"
		return x.detach(c.Context, request)
	}
	return x.supervise(c.Context, request)
}
