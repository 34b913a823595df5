package account

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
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

// holdsSignIn keeps a login from being shared, whatever a manifest says: a
// token that rotates would be revoked for both.
func holdsSignIn(m plugin.Manifest, entry string) bool {
	return slices.ContainsFunc(m.Credentials, func(place string) bool {
		return fence.Within("/"+place, "/home/"+entry) || fence.Within("/home/"+entry, "/"+place)
	})
}

// gather brings the account's own user/ files into its home, if the CLI seeks
// them there once its home is moved.
func gather(a Account, m plugin.Manifest, home *os.Root) error {
	dir, err := a.folder()
	if err != nil || a.Home != "" {
		return err
	}
	for _, place := range m.Credentials {
		name, outside := strings.CutPrefix(place, "user/")
		if !outside || m.Moves[place] != "" || !slices.Contains(m.Credentials, "home/"+name) {
			continue
		}
		if _, err := home.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		from := filepath.Join(dir, place)
		if info, err := os.Lstat(from); err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := os.ReadFile(from)
		if err == nil {
			err = home.WriteFile(name, content, 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
