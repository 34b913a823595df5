package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/plan"
	"hmz.local/core/internal/ui/progress"
)

func (a *app) continueCommand() *cli.Command {
	notHere := []string{"flow", "resume", "redo", "accept-changes"}
	return &cli.Command{
		Name:      "continue",
		Usage:     "ask a run for more: run its flow again on a new task, where it left off",
		UsageText: "hmz epic continue [EPIC] [OPTIONS] (TEXT | --task-file FILE)",
		Description: epicArgument + `

The agents, params, environments, budget and branch are that run's, unless an option
changes them. Each role that can write goes on in its last conversation.

  hmz epic continue "good, but also handle an empty file"`,
		Flags:  slices.DeleteFunc(execFlags(), func(flag cli.Flag) bool { return slices.Contains(notHere, flag.Names()[0]) }),
		Action: func(c *cli.Context) error { return a.run(c, a.continueRequest) },
	}
}

// continueRequest reads the run to continue, and its new task.
func (a *app) continueRequest(c *cli.Context) (plan.Request, error) {
	request, err := runRequest(c)
	if err != nil {
		return request, err
	}
	request.Continue = new(plan.Continue)
	words := c.Args().Slice()
	switch {
	case len(words) > 2:
		return request, misused("unexpected argument %q; put the whole text in quotes", progress.Line(words[2], proseWidth))
	case len(words) == 2, len(words) == 1 && (c.IsSet("task-file") || namesEpic(words[0])):
		request.Continue.Epic = words[0]
		words = words[1:]
	}
	if request.Task, err = a.task(c, words); err != nil {
		return request, err
	}
	if strings.TrimSpace(request.Task) == "" {
		return request, misused("say what more the run is to do; to finish a run that was cut off, use hmz exec --resume")
	}
	return request, nil
}

// namesEpic reports whether a word in the place of a task is more likely meant as an epic's name.
func namesEpic(word string) bool {
	_, err := epic.Find("", word)
	return err == nil && len(word) >= 6
}
