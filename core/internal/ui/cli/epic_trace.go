package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/trace"
)

func (a *app) traceCommand() *cli.Command {
	return &cli.Command{
		Name: "trace", Usage: "write a run's timeline, for Perfetto to open",
		UsageText: "hmz epic trace [EPIC] [-o FILE]", Description: epicArgument,
		Flags:  []cli.Flag{outputFlag("the epic's traces/")},
		Action: a.action(0, 1, withEpic(a.epicTrace)),
	}
}

func (a *app) epicTrace(c *cli.Context, summary epic.Summary) error {
	write := func(w io.Writer) error { return a.writeTrace(c, summary, w) }
	if c.String("output") == "-" {
		return write(a.jsonOut())
	}
	name := time.Now().UTC().Format("20060102T150405Z") + ".trace.json"
	path, err := output{filepath.Join(summary.Dir, "traces"), name, 0o700}.save(c, write)
	if err != nil {
		return err
	}
	return a.print(path + "\n")
}

func (a *app) writeTrace(c *cli.Context, summary epic.Summary, w io.Writer) error {
	report, err := trace.WriteReporting(c.Context, summary, w)
	if err != nil {
		return fmt.Errorf("cannot trace epic %s: %w", summary.Name, err)
	}
	for _, reason := range report.FromEvents {
		a.tell("hmz epic trace: drawn from the events, with no model calls or tool times: %s", reason)
	}
	if report.Skipped > 0 {
		a.tell("hmz epic trace: lines skipped as cut or unknown: %d", report.Skipped)
	}
	if summary.EndedAt.IsZero() {
		a.tell("hmz epic trace: this epic is %s", summary.State)
	}
	return nil
}
