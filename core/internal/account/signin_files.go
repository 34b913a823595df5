package account

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
)

// lowerSignIn moves a sign-in from home/, where the Python humanize kept it, to
// the folder below that some CLIs use. A copy would be revoked at the next rotation.
func (a Account) lowerSignIn(m plugin.Manifest) error {
	dir, err := a.folder()
	if err != nil || m.Home.Sub == "" || a.Home != "" {
		return err
	}
	parent, err := os.OpenRoot(filepath.Join(dir, "home"))
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, place := range m.Credentials {
		name, inHome := strings.CutPrefix(place, "home/")
		to := path.Join(m.Home.Sub, name)
		if _, err := parent.Lstat(to); !inHome || !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := parent.Rename(name, to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
