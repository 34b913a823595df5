package account

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/machine/fence"
	"hmz.local/sdk/plugin"
)

// chooseHome gives the launch a home, and sets in own the variables that lead the CLI
// there. If no variable can move the CLI's home, it keeps the user's.
func (l *Launch) chooseHome(a Account, m plugin.Manifest, own map[string]string) error {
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
	l.byVariable = named != "" && a.Home == ""
	if named != "" {
		if err := checkHome(m, own[m.Home.Env]); err != nil {
			return err
		}
	}
	l.Home = filepath.Join(own[m.Home.Env], m.Home.Sub)
	l.Writes = []string{l.Home}
	for _, entry := range m.Credentials {
		if variable := m.Moves[entry]; variable != "" && own[variable] == "" {
			own[variable] = filepath.Join(dir, entry)
			top, _, _ := strings.Cut(entry, "/")
			if folder := filepath.Join(dir, top); !slices.Contains(l.Writes, folder) {
				l.Writes = append(l.Writes, folder)
			}
		}
	}
	return nil
}

// checkHome refuses a home that would expose the user's home or hmz's, since an agent can read and write its own.
func checkHome(m plugin.Manifest, dir string) error {
	own, err := paths.Home()
	user, _ := os.UserHomeDir()
	if home := fence.Resolved(dir); fence.Within(fence.Resolved(own), home) || fence.Within(fence.Resolved(user), home) || fence.Within(home, fence.Resolved(own)) {
		return fmt.Errorf("%s would show an agent your home or hmz's keys; give the CLI's own folder, such as %s-work", dir, m.Home.Default)
	}
	return err
}

// prepareHome creates the home, and links the user's shared settings into it. users is the CLI's usual home.
func (l *Launch) prepareHome(a Account, m plugin.Manifest, users string) error {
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
	if err := a.migrateSignIn(m); err != nil {
		return err
	}
	home, err := os.OpenRoot(l.Home) // agents write there, so hmz must not follow a link out of it
	if err != nil {
		return err
	}
	defer home.Close()
	if err := copyUserFiles(a, m, home); err != nil {
		return err
	}
	if a.Private {
		return nil
	}
	for _, entry := range m.Shared {
		source := filepath.Join(users, entry)
		if holdsSignIn(m, entry) {
			continue
		}
		if linked := share(home, entry, source); linked {
			l.Reads = append(l.Reads, source)
		}
	}
	return nil
}

// seed writes the settings files that the CLI would otherwise create, and that the fence
// would then set aside as an agent's work. Errors are ignored, since that is all they cost.
func seed(m plugin.Manifest, dir string) {
	if m.SeedDefault {
		_ = os.MkdirAll(dir, 0o700) // the folder is missing if the CLI has never run
	}
	home, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer home.Close()
	for entry, content := range m.Seeds {
		name := strings.TrimPrefix(entry, "home/")
		_ = home.MkdirAll(path.Dir(name), 0o700) // if this fails, so does OpenFile
		if file, err := home.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, _ = file.WriteString(content)
			_ = file.Close()
		}
	}
}

// share links an entry of the home to the user's, unless the home has its own. It reports whether the link is there.
func share(home *os.Root, entry, source string) (linked bool) {
	target, _ := home.Readlink(entry)
	if _, err := os.Stat(source); err != nil {
		if target == source {
			_ = home.Remove(entry) // a dangling link would trouble the CLI; if this fails, the next start tries again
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

// absolute expands a leading ~, and makes the path absolute.
func absolute(name string) (string, error) {
	name, err := paths.Expand(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(name)
}

// migrateSignIn moves a sign-in from home/, where the Python humanize kept it, to the subfolder
// that some CLIs use. It does not copy, because a rotated token would revoke the other copy.
func (a Account) migrateSignIn(m plugin.Manifest) error {
	dir, err := a.folder()
	if err != nil || m.Home.Sub == "" || a.Home != "" {
		return err
	}
	parent, err := os.OpenRoot(filepath.Join(dir, "home"))
	if err != nil {
		return err
	}
	defer parent.Close()
	for _, entry := range m.Credentials {
		name, inHome := strings.CutPrefix(entry, "home/")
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

// holdsSignIn reports whether an entry of the home overlaps a credential. Such an entry is
// never shared, whatever the manifest says: rotating its token would revoke the other user's.
func holdsSignIn(m plugin.Manifest, entry string) bool {
	return slices.ContainsFunc(m.Credentials, func(credential string) bool {
		return fence.Within("/"+credential, "/home/"+entry) || fence.Within("/home/"+entry, "/"+credential)
	})
}

// copyUserFiles copies the credentials in the account's user/ folder into its home,
// if the CLI looks for them there once its home is moved.
func copyUserFiles(a Account, m plugin.Manifest, home *os.Root) error {
	dir, err := a.folder()
	if err != nil || a.Home != "" {
		return err
	}
	for _, entry := range m.Credentials {
		name, outside := strings.CutPrefix(entry, "user/")
		if !outside || m.Moves[entry] != "" || !slices.Contains(m.Credentials, "home/"+name) {
			continue
		}
		if _, err := home.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		from := filepath.Join(dir, entry)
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
