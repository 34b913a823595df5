package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/trace"
)

func (a *app) traceCommand() *cli.Command {
	return &cli.Command{
		Name: "trace", Usage: "write a run's timeline, for Perfetto to open",
		UsageText: "hmz epic trace [EPIC] [-o FILE]", Description: epicArgument,
		Flags:  []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE` instead of the epic's traces/; - is stdout"}},
		Action: a.action(0, 1, withEpic(a.epicTrace)),
	}
}

func (a *app) epicTrace(c *cli.Context, summary epic.Summary) error {
	name, own := c.String("output"), time.Now().UTC().Format("20060102T150405Z")+".trace.json"
	switch info, err := os.Stat(name); {
	case name == "-":
		return a.writeTrace(c, summary, a.jsonOut())
	case name == "":
		name = filepath.Join(summary.Dir, "traces", own)
		_ = os.Mkdir(filepath.Dir(name), 0o700) // the next step says if it is not there
	case err == nil && info.IsDir():
		name = filepath.Join(name, own)
	case err == nil && !info.Mode().IsRegular():
		return misused("%s is not a regular file; use -o - and redirect it", name)
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return refused(fmt.Errorf("cannot write %s; name another with -o: %w", name, err))
	}
	defer func() { _ = file.Cleanup() }()
	if err := a.writeTrace(c, summary, file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return a.print(name + "\n")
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
