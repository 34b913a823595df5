package update

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/fsutil/textfile"
)

// An Installation is an hmz on disk, with the adapters beside it.
type Installation struct {
	Path    string // of hmz, after links
	Version string
}

// Installed returns the installation that this process was started from.
func Installed() (Installation, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return Installation{}, fmt.Errorf("cannot find hmz's own file: %w", err)
	}
	return Installation{path, version.String()}, nil
}

// Updatable returns why this installation is not hmz's to replace, or nil.
func (i Installation) Updatable() error {
	if manager := i.manager(); manager != nil {
		return fmt.Errorf("%s was installed by %s; %s", i.Path, manager.name, manager.advice)
	}
	if i.fromSource() {
		return fmt.Errorf("this hmz was built from source, as version %q; in its checkout run `git pull && make install PREFIX=%q`", i.Version, filepath.Dir(i.dir()))
	}
	return nil
}

// fromSource covers "dev", and the 0.0.0-dev of an archive that was given no version.
func (i Installation) fromSource() bool { return !version.Newer(i.Version, "0.0.0") }

func (i Installation) dir() string { return filepath.Dir(i.Path) }

// A manager is a package manager, which keeps its own record of what it installed.
type manager struct{ name, advice string }

func (i Installation) manager() *manager {
	marker, err := textfile.Read(filepath.Join(i.dir(), "../share/hmz/installed-by"), 64)
	switch name := strings.ToLower(strings.TrimSpace(string(marker))); {
	case name == "apt":
		return &manager{name, "run `sudo apt upgrade hmz`, or install the newer .deb"}
	case name == "dnf":
		return &manager{name, "run `sudo dnf upgrade hmz`, or install the newer .rpm"}
	case !errors.Is(err, fs.ErrNotExist):
		return &manager{cmp.Or(name, "a package manager"), "update it with your package manager"}
	case strings.Contains(i.Path, "/Cellar/") || strings.Contains(i.Path, "/Caskroom/"):
		return &manager{"Homebrew", "run `brew upgrade hmz`"}
	case strings.HasPrefix(i.Path, "/nix/store/"):
		return &manager{"Nix", "update the profile or the configuration that holds it"}
	}
	return nil
}
