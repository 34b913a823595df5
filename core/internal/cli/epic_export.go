package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"

	"hmz.local/core/internal/epic"
	"hmz.local/core/internal/export"
	"hmz.local/core/internal/paths"
)

func (a *app) exportCommands() []*cli.Command {
	return []*cli.Command{
		{
			Name: "export", Usage: "pack a run into an archive, less its secrets",
			UsageText: "hmz epic export [EPIC] [-o FILE]", Description: epicArgument,
			Flags:  []cli.Flag{&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to `FILE` instead of .hmz/EPIC" + export.Suffix + "; - is stdout"}},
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
	name := c.String("output")
	if name == "-" && isTerminal(a.Out) {
		return misused("an archive is not for a terminal; pipe it, or name a file")
	} else if name == "-" {
		return export.Write(c.Context, summary, a.Out)
	}
	if info, err := os.Stat(name); name == "" || err == nil && info.IsDir() {
		name = filepath.Join(cmp.Or(name, paths.Project(summary.Began.Workspace)), summary.Name+export.Suffix)
		_ = os.Mkdir(filepath.Dir(name), 0o755) // the next step says if it is not there
	} else if err == nil && !info.Mode().IsRegular() {
		return misused("%s is not a regular file; use -o - and redirect it", name)
	}
	file, err := renameio.NewPendingFile(name, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return refused(fmt.Errorf("cannot write %s; name another with -o: %w", name, err))
	}
	defer func() { _ = file.Cleanup() }()
	if err := export.Write(c.Context, summary, file); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	a.tell("It holds the run's prompts and code. Secrets are found by value and by shape, so look before you share it.")
	return a.print(name + "\n")
}

func (a *app) epicImport(c *cli.Context, workspace string) error {
	file, err := os.Open(c.Args().First())
	if err != nil {
		return refused(err)
	}
	defer file.Close()
	summary, err := export.Import(c.Context, file, workspace)
	if err != nil {
		return refused(fmt.Errorf("cannot import %s: %w", file.Name(), err))
	}
	return a.print(summary.Name + "\n")
}
