package account

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hmz.local/core/internal/agent/quota"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/filelock"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/core/internal/machine/fence"
)

const (
	fileName    = "provider.json"
	sizeLimit   = 1 << 20
	lockTimeout = 30 * time.Second
)

func storeRoot() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "providers"), err
}

func folderOf(cli, name string) (string, error) {
	if !paths.IsName(cli) {
		return "", fmt.Errorf("%.100q cannot name a CLI; write CLI@NAME", cli)
	}
	root, err := storeRoot()
	return filepath.Join(root, cli, name), cmp.Or(CheckName(name), err)
}

func storedNames() map[string][]string {
	names := map[string][]string{}
	root, err := storeRoot()
	if err != nil {
		return names
	}
	files, _ := fs.Glob(os.DirFS(root), "*/*/"+fileName) // only a bad pattern gives an error
	for _, file := range files {
		dir := filepath.Dir(file)
		if cli, name := filepath.Dir(dir), filepath.Base(dir); paths.IsName(cli) && paths.IsName(name) {
			names[cli] = append(names[cli], name)
		}
	}
	return names
}

func read(cli, name string) (a Account, err error) {
	dir, err := folderOf(cli, name)
	if err != nil {
		return a, err
	}
	path := filepath.Join(dir, fileName)
	text, err := textfile.Read(path, sizeLimit)
	if errors.Is(err, fs.ErrNotExist) {
		return a, fmt.Errorf("%s has %w %q", cli, ErrUnknown, name)
	}
	if err != nil {
		return a, err
	}
	if err := json.Unmarshal(text, &a); err != nil {
		return Account{}, fmt.Errorf("%s%s; mend it, or remake it with `hmz account add %s@%s --replace`", path, jsonFault(text, err), cli, name)
	}
	a.CLI, a.Name = cli, name
	a.Way = cmp.Or(a.Way, FreeWay)
	a.stored = true
	return a, nil
}

// jsonFault says where a file is wrong. The parser's own error would quote the file, which holds keys.
func jsonFault(text []byte, err error) string {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf(": %s has the wrong type", cmp.Or(mismatch.Field, "the whole"))
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		text = text[:syntax.Offset]
	}
	return fmt.Sprintf(":%d: this is not JSON", 1+bytes.Count(text, []byte("\n")))
}

func write(dir string, a Account) error {
	if a.Env == nil {
		a.Env = map[string]string{}
	}
	a.Args = append([]string{}, a.Args...)
	text, err := json.MarshalIndent(a, "", "  ")
	if err != nil {
		return err
	}
	if len(text) >= sizeLimit {
		return fmt.Errorf("%s would be over the limit of %d MiB", a, sizeLimit>>20)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, fileName)
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	forgetModels(a.CLI, a.Name)
	return atomicfile.Write(path, append(text, '\n'), 0o600)
}

// locked calls change with the account's folder, while no other process can change any account.
func locked(cli, name string, change func(dir string) error) error {
	dir, err := folderOf(cli, name)
	if err != nil {
		return err
	}
	root := filepath.Dir(filepath.Dir(dir))
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	path := filepath.Join(root, ".lock")
	lock, err := filelock.Hold(ctx, path)
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w; end any other `hmz account` that hangs", path, err)
	}
	defer lock.Close()
	return change(dir)
}

// CheckFree returns an error if a new account cannot have this name.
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

// Add stores an account. If it replaces another, it keeps that one's home folder.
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
		before := a
		before.Env = maps.Clone(a.Env)
		if err := change(&a); err != nil {
			return err
		}
		if a.Home != before.Home || !maps.Equal(a.Env, before.Env) {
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

// adopterOf names an account whose adopted folder is inside dir, or returns "".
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

// Known returns every stored secret's value, and as NAME=value the variables of every account.
func Known() (secrets, variables []string, err error) {
	stored, err := secret.List()
	if err != nil {
		return nil, nil, err
	}
	user, err := settings.Load()
	if err != nil {
		return nil, nil, err
	}
	for _, entry := range stored {
		if value, err := secret.Get(entry.Name); err == nil {
			secrets = append(secrets, value)
		}
	}
	for cli, names := range Names(user) {
		for _, name := range names {
			a, _ := Find(cli, name, user) // an account that cannot be read has no variables
			for variable, value := range a.Env {
				variables = append(variables, variable+"="+strings.TrimSpace(value))
			}
		}
	}
	return secrets, variables, nil
}

// Masker masks what [Known] finds, and this process's own secrets.
func Masker() (secret.Masker, error) {
	secrets, variables, err := Known()
	return secret.FromEnviron(append(os.Environ(), variables...), nil).With(secrets...), err
}
