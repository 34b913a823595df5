package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/flow/flowtest"
	"hmz.local/core/internal/flow/flowverse"
	"hmz.local/core/internal/flow/interp"
)

func (a *app) flowTestCommand() *cli.Command {
	return &cli.Command{
		Name: "test", Usage: "run a flow's tests, or all the project's, against scripted agents",
		UsageText: "hmz flow test [FLOW] [--only TEXT]",
		Flags:     []cli.Flag{&cli.StringFlag{Name: "only", Usage: "run only the tests whose names contain `TEXT`"}},
		Action:    a.action(0, 1, inWorkspace(a.flowTest)),
	}
}

func (a *app) flowTest(c *cli.Context, workspace string) error {
	files, err := flowverse.Tests(workspace, c.Args().First())
	if err != nil {
		return refused(err)
	}
	var ran, failed int
	for _, file := range files {
		for result := range flowtest.Run(c.Context, workspace, file, c.String("only")) {
			ran++
			if result.Err != nil {
				failed++
			}
			if err := a.print(strings.ReplaceAll(testReport(result), workspace+"/", "")); err != nil {
				return err
			}
		}
	}
	switch {
	case ran == 0:
		return refused(fmt.Errorf("no test's name contains %q", c.String("only")))
	case failed > 0:
		return fmt.Errorf("%d of %d failed", failed, ran)
	}
	return a.print(fmt.Sprintf("%d passed\n", ran))
}

func testReport(result flowtest.Result) string {
	title := strings.TrimSpace(result.Path + " " + result.Name)
	if result.Err == nil {
		return "ok    " + title + "\n"
	}
	lines := []string{"FAIL  " + title, result.Err.Error()}
	// A stack of one call says no more than the message does.
	if fault, ok := errors.AsType[*interp.Error](result.Err); ok && strings.Count(fault.Trace, "\n") > 1 {
		lines = append(lines, fault.Trace)
	}
	const shown = 20
	for _, line := range result.Log[max(0, len(result.Log)-shown):] {
		lines = append(lines, "printed: "+line)
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n      ") + "\n"
}
