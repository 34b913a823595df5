package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/export"
	"hmz.local/core/internal/run/trace"
)

func (a *app) exportCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "export", Usage: "pack a run into an archive, without its secrets",
			UsageText: "hmz epic export [EPIC] [-o FILE]", Description: epicArgument,
			Flags:  []cli.Flag{outputFlag(".hmz/EPIC" + export.Suffix)},
			Action: a.action(0, 1, withEpic(a.epicExport)),
		},
		{
			Name: "import", Usage: "load an exported run, so that you can look at it here",
			UsageText: "hmz epic import FILE",
			Action:    a.action(1, 1, inWorkspace(a.epicImport)),
		},
	}
}

func (a *app) epicExport(c *cli.Context, summary epic.Summary) error {
	write := func(w io.Writer) error { return export.Write(c.Context, summary, w) }
	if c.String("output") == "-" {
		if isTerminal(a.Out) {
			return misused("an archive is not for a terminal; pipe it, or name a file")
		}
		return write(a.Out)
	}
	project := paths.Project(summary.Began.Workspace)
	if c.String("output") == "" {
		if err := ignoreArchives(project); err != nil {
			return refused(fmt.Errorf("cannot have git ignore the archive; name another file with -o: %w", err))
		}
	}
	path, err := output{project, summary.Name + export.Suffix, 0o755}.save(c, write)
	if err != nil {
		return err
	}
	a.tell("It holds the run's prompts and code. Secrets are found by value and by shape, so look before you share it.")
	return a.print(path + "\n")
}

// ignoreArchives keeps exports out of commits, since a project's .hmz is meant to be committed.
func ignoreArchives(project string) error {
	const pattern = "*" + export.Suffix
	_ = os.Mkdir(project, 0o755) // if this fails, OpenRoot reports it
	root, err := os.OpenRoot(project)
	if err != nil {
		return err
	}
	defer root.Close()
	text, err := root.ReadFile(".gitignore")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		text = []byte("/.gitignore") // the new file ignores itself, so that git shows no change
	case err != nil:
		return err
	case slices.Contains(strings.Fields(string(text)), pattern):
		return nil
	}
	return root.WriteFile(".gitignore", []byte(strings.TrimSuffix(string(text), "\n")+"\n"+pattern+"\n"), 0o644)
}

func (a *app) epicImport(c *cli.Context, workspace string) error {
	file, err := os.Open(c.Args().First())
	if err != nil {
		return refused(err)
	}
	defer file.Close()
	return interruptible(func(c *cli.Context) error { // catch signals only after the open, which can block on a pipe and cannot be cancelled
		summary, err := export.Import(c.Context, file, workspace)
		if err != nil {
			return refused(fmt.Errorf("cannot import %s: %w", file.Name(), err))
		}
		a.tell("Imported. `hmz epic show %s` sums the run up, and `hmz epic log %[1]s` shows what was said.", summary.Name)
		return a.print(summary.Name + "\n")
	})(c)
}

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
		a.tell("hmz epic trace: this epic is %s", epic.Spoken(summary.State))
	}
	return nil
}

func outputFlag(usual string) cli.Flag {
	return &cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE` instead of " + usual + "; - is stdout"}
}

// An output is a private file that a command writes, unless -o names another file or a folder.
type output struct {
	dir, name string
	dirMode   fs.FileMode
}

// save leaves the whole file or none of it, and returns its path.
func (o output) save(c *cli.Context, write func(io.Writer) error) (string, error) {
	path := c.String("output")
	switch info, err := os.Stat(path); {
	case path == "":
		path = filepath.Join(o.dir, o.name)
		_ = os.Mkdir(o.dir, o.dirMode) // if this fails, creating the file reports it
	case err == nil && info.IsDir():
		path = filepath.Join(path, o.name)
	case err == nil && !info.Mode().IsRegular():
		return "", misused("%s is not a regular file; use -o - and redirect it", path)
	}
	return path, interruptible(func(*cli.Context) error {
		file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
		if err != nil {
			return refused(fmt.Errorf("cannot write %s; name another with -o: %w", path, err))
		}
		defer func() { _ = file.Cleanup() }()
		if err := write(file); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	})(c)
}
