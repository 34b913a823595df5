package account

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/machine/fence"
)

const (
	lockTimeout = 30 * time.Second
	lockRetry   = 5 * time.Millisecond
)

// locked runs change, on the account's folder, while no other process changes an account.
func locked(cli, name string, change func(dir string) error) error {
	dir, err := folderOf(cli, name)
	if err != nil {
		return err
	}
	root := filepath.Dir(filepath.Dir(dir))
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(root, ".lock"), flock.SetPermissions(0o600))
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("cannot lock %s: %w; end any other `hmz account` that hangs", lock.Path(), err)
	}
	return change(dir)
}

// CheckFree says why no new account can have this name.
func CheckFree(cli, name string, replace bool) error {
	if _, err := folderOf(cli, name); err != nil {
		return err
	}
	if name == Local || name == Shell {
		return fmt.Errorf("%s@%s is built in; choose another name", cli, name)
	}
	if _, err := read(cli, name); !replace && !errors.Is(err, ErrUnknown) {
		return fmt.Errorf("%s@%s exists; change it with `hmz account update`, or remake it with --replace", cli, name)
	}
	return nil
}

// Add stores an account. One that it replaces leaves its home to it.
func Add(a Account, replace bool) error {
	return locked(a.CLI, a.Name, func(dir string) error {
		if err := CheckFree(a.CLI, a.Name, replace); err != nil {
			return err
		}
		a.Made = time.Now().UTC().Format(time.RFC3339)
		defer quota.Forget(a.CLI, a.Name)
		return write(dir, a)
	})
}

// Update reads an account afresh under the writers' lock, and stores what change makes of it.
func Update(cli, name string, change func(*Account) error) error {
	return locked(cli, name, func(dir string) error {
		a, err := read(cli, name)
		if err != nil {
			return err
		}
		env, home := maps.Clone(a.Env), a.Home
		if err := change(&a); err != nil {
			return err
		}
		if a.Home != home || !maps.Equal(a.Env, env) {
			defer quota.Forget(cli, name)
		}
		return write(dir, a)
	})
}

// Remove deletes an account's folder and catalogue, even if its file is
// damaged. It returns the adopted folder, which stays.
func Remove(cli, name string) (adopted string, err error) {
	err = locked(cli, name, func(dir string) error {
		a, err := read(cli, name)
		if _, missing := os.Lstat(dir); missing != nil {
			return err
		}
		if other := adopterOf(dir); other != "" {
			return fmt.Errorf("%s has adopted a folder in %s; give it another with `hmz account update %[1]s --home DIR` first", other, dir)
		}
		adopted = a.Home
		forgetModels(cli, name)
		quota.Forget(cli, name)
		return os.RemoveAll(dir)
	})
	return adopted, err
}

// adopterOf names an account whose adopted folder is in dir.
func adopterOf(dir string) string {
	for cli, names := range storedNames() {
		for _, name := range names {
			if a, _ := read(cli, name); a.Home != "" && fence.Within(fence.Resolved(a.Home), fence.Resolved(dir)) {
				return a.String()
			}
		}
	}
	return ""
}
