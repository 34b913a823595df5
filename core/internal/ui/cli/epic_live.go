package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/live"
)

const liveArgument = `EPIC is a run's name, its start, or the hex digits at its end. You can leave it out
if only one run is going in this directory.`

var errNoneLive = errors.New("no run is live in this directory; `hmz epic list --all` shows every run")

func (a *app) liveCommands() []*cli.Command {
	return []*cli.Command{{
		Name: "say", Usage: "speak to an agent of a live run, now or with its next prompt",
		UsageText: "hmz epic say [--to ROLE] [--aside] [EPIC] TEXT", Description: liveArgument,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Usage: "the agent's `ROLE`, a session as ROLE/N, or the name of an item of work; by default the one that is working"},
			toggle("aside", "ask a read-only copy of the agent, unseen by the flow, and print its answer"),
		},
		Action: a.action(1, 2, withLive(1, a.epicSay)),
	}, {
		Name: "answer", Usage: "answer a live run's question; a number picks an option",
		UsageText: "hmz epic answer [--question ID] [EPIC] TEXT", Description: liveArgument,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "question", Usage: "answer only if the open question has this `ID`"}},
		Action: a.action(1, 2, withLive(1, epicAnswer)),
	}, {
		Name: "stop", Usage: "stop a live run, and wait for its end",
		UsageText: "hmz epic stop [--force] [EPIC]", Description: liveArgument,
		Flags:  []cli.Flag{toggle("force", "end the CLIs at once, and do not interrupt them first")},
		Action: a.action(0, 1, withLive(0, a.epicStop)),
	}}
}

// withLive connects to a live run and calls do. own is how many arguments the command takes besides the optional epic, which comes first.
func withLive(own int, do func(c *cli.Context, run live.Run, text string) error) cli.ActionFunc {
	return inWorkspace(func(c *cli.Context, workspace string) error {
		var name string
		if c.NArg() > own {
			name = c.Args().First()
		}
		summary, err := findLive(workspace, name)
		if err != nil {
			return refused(err)
		}
		text := c.Args().Get(max(0, c.NArg()-1))
		if own > 0 && c.NArg() == own && text == summary.Name {
			return misused("the text is missing")
		}
		run, err := live.Attach(c.Context, summary, "cli")
		if err != nil {
			return err
		}
		defer run.Close()
		return do(c, run, text)
	})
}

func findLive(workspace, name string) (epic.Summary, error) {
	if name != "" {
		return epic.Find(workspace, name)
	}
	running, err := epic.Live(workspace)
	switch {
	case err != nil || len(running) == 0:
		return epic.Summary{}, cmp.Or(err, errNoneLive)
	case len(running) > 1:
		return epic.Summary{}, fmt.Errorf("%d runs are live here; name one:\n%s", len(running), strings.TrimSpace(epicTable(each(running, recordedView), false)))
	}
	return running[0], nil
}

func (a *app) epicSay(c *cli.Context, run live.Run, text string) error {
	if !c.Bool("aside") {
		return refused(run.Say(c.Context, c.String("to"), text))
	}
	answer, err := run.Aside(c.Context, c.String("to"), text)
	if err != nil {
		return err
	}
	return a.print(answer + "\n")
}

func epicAnswer(c *cli.Context, run live.Run, text string) error {
	return refused(run.Answer(c.Context, c.String("question"), text))
}

func (a *app) epicStop(c *cli.Context, run live.Run, _ string) error {
	if err := run.Stop(c.Context, c.Bool("force")); err != nil {
		return refused(err)
	}
	var state string
	err := run.Follow(c.Context, live.End, func(u live.Update) error {
		if u.Status != nil {
			state = u.Status.State
		}
		return nil
	})
	if err == nil {
		name := run.Summary().Name
		a.tell("hmz epic stop: %s is %s; go on with: %s", name, epic.Spoken(state), resumeCommand(name, run.Summary().Began.Allowed))
	}
	return err
}
