package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/record/epic"
	"hmz.local/core/internal/run/export"
)

func (a *app) exportCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "export", Usage: "pack a run into an archive, less its secrets",
			UsageText: "hmz epic export [EPIC] [-o FILE]", Description: epicArgument,
			Flags:  []cli.Flag{outputFlag(".hmz/EPIC" + export.Suffix)},
			Action: a.action(0, 1, withEpic(a.epicExport)),
		},
		{
			Name: "import", Usage: "add an exported run to this directory's, to look at",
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
			return refused(fmt.Errorf("cannot have git ignore the archive; name a place for it with -o: %w", err))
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
		return a.print(summary.Name + "\n")
	})(c)
}
