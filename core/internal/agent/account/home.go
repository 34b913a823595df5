package account

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
)

// locate gives the launch a home, and sets the variables that lead the CLI
// there. A CLI whose home no variable moves keeps the user's.
func (l *Launch) locate(a Account, m plugin.Manifest, own map[string]string) error {
	if m.Home.Env == "" {
		return nil
	}
	dir, err := a.folder()
	if err != nil {
		return err
	}
	named := cmp.Or(a.Home, own[m.Home.Env])
	if own[m.Home.Env], err = absolute(cmp.Or(named, filepath.Join(dir, "home"))); err != nil {
		return err
	}
	if l.byVariable = named != "" && a.Home == ""; named != "" {
		if err := checkHome(m, own[m.Home.Env]); err != nil {
			return err
		}
	}
	l.Home = filepath.Join(own[m.Home.Env], m.Home.Sub)
	l.Writes = []string{l.Home}
	for _, place := range m.Credentials {
		if variable := m.Moves[place]; variable != "" && own[variable] == "" {
			own[variable] = filepath.Join(dir, place)
			top, _, _ := strings.Cut(place, "/")
			if folder := filepath.Join(dir, top); !slices.Contains(l.Writes, folder) {
				l.Writes = append(l.Writes, folder)
			}
		}
	}
	return nil
}

// checkHome refuses a folder that an agent may not have, since it can read and write its home.
func checkHome(m plugin.Manifest, dir string) error {
	own, err := paths.Home()
	user, _ := os.UserHomeDir()
	if home := fence.Resolved(dir); fence.Within(fence.Resolved(own), home) || fence.Within(fence.Resolved(user), home) || fence.Within(home, fence.Resolved(own)) {
		return fmt.Errorf("%s would show an agent your home or hmz's keys; give the CLI's own folder, such as %s-work", dir, m.Home.Default)
	}
	return err
}

// furnish makes the home ready. users is the CLI's usual one.
func (l *Launch) furnish(a Account, m plugin.Manifest, users string) error {
	if l.Home == "" {
		return nil
	}
	if _, err := os.Stat(a.Home); a.Home != "" && err != nil {
		return fmt.Errorf("its adopted folder is gone: %w; bring it back, or give another with `hmz account update %s --home DIR`", err, a)
	}
	for _, dir := range l.Writes {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if l.byVariable || fence.Resolved(l.Home) == fence.Resolved(users) {
		return nil
	}
	if err := a.lowerSignIn(m); err != nil {
		return err
	}
	home, err := os.OpenRoot(l.Home) // agents write there, so no link in it may lead hmz out
	if err != nil {
		return err
	}
	defer home.Close()
	if err := gather(a, m, home); err != nil {
		return err
	}
	if a.Private {
		return nil
	}
	for _, entry := range m.Shared {
		if source := filepath.Join(users, entry); !holdsSignIn(m, entry) && share(home, entry, source) {
			l.Reads = append(l.Reads, source)
		}
	}
	return nil
}

// seed writes the settings that the CLI would make by itself, which the fence
// would then set aside. That is all that a failure here costs.
func seed(m plugin.Manifest, dir string) {
	if m.SeedDefault {
		_ = os.MkdirAll(dir, 0o700) // the CLI may never have started
	}
	home, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer home.Close()
	for place, content := range m.Seeds {
		name := strings.TrimPrefix(place, "home/")
		_ = home.MkdirAll(path.Dir(name), 0o700) // or the next step fails
		if file, err := home.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, _ = file.WriteString(content)
			_ = file.Close()
		}
	}
}

// share links an entry to the user's, unless the home has one of its own.
func share(home *os.Root, entry, source string) (linked bool) {
	target, _ := home.Readlink(entry)
	if _, err := os.Stat(source); err != nil {
		if target == source {
			_ = home.Remove(entry) // the CLI would stumble on it, and the next start tries again
		}
		return false
	}
	if target == "" && home.MkdirAll(path.Dir(entry), 0o700) == nil {
		_ = home.Symlink(source, entry) // it fails if the home has its own, or another run was first
		target, _ = home.Readlink(entry)
	}
	return target == source
}

// Unshare takes the links to the user's settings out of a launch's home.
func (l Launch) Unshare(m plugin.Manifest, users string) error {
	if l.Home == "" {
		return nil
	}
	home, err := os.OpenRoot(l.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	var faults []error
	for _, entry := range m.Shared {
		if target, _ := home.Readlink(entry); target == filepath.Join(users, entry) {
			faults = append(faults, home.Remove(entry))
		}
	}
	return errors.Join(faults...)
}

// absolute reads ~ as the user's home, and a relative path as from here.
func absolute(name string) (string, error) {
	name, err := paths.Expand(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(name)
}
