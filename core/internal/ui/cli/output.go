package cli

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/urfave/cli/v2"
)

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
