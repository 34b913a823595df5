package secret

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
)

// An Entry is all that may be shown of a stored secret.
type Entry struct {
	Name        string    `json:"name"`
	Fingerprint string    `json:"fingerprint"`
	Changed     time.Time `json:"changed"`
}

// CheckName refuses what cannot name a secret. It does not repeat the name,
// which may be a key that was typed by mistake.
func CheckName(name string) error {
	const longest = 64
	if LooksLikeKey(name) {
		return errors.New("the secret's name looks like a key; give it a name such as work-key, and store the key with `hmz secret set NAME`")
	}
	if !paths.IsName(name) || len(name) > longest {
		return fmt.Errorf("a secret's name is up to %d letters, digits and ._-, and starts with a letter or a digit", longest)
	}
	return nil
}

// folder returns the folder of the stored secrets. Each has its own file, so writers need no lock.
func folder() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "secrets"), err
}

func file(name string) (string, error) {
	dir, err := folder()
	return filepath.Join(dir, name), errors.Join(CheckName(name), err)
}

// Set stores a secret, or replaces it.
func Set(name, value string) error {
	path, err := file(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(value), 0o600)
}

// Get returns a secret's value. Use it only in a process's environment or a request, and never show it.
func Get(name string) (string, error) {
	path, err := file(name)
	if err != nil {
		return "", err
	}
	text, err := textfile.Read(path, MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("there is no secret %q; store it with `hmz secret set %[1]s`", name)
	}
	return Clean(string(text)), err
}

// Remove deletes a secret.
func Remove(name string) error {
	path, err := file(name)
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no secret %q; `hmz secret list` names them", name)
	}
	return err
}

// List returns the stored secrets, by name.
func List() ([]Entry, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	entries := []Entry{}
	for _, file := range files {
		info, err := file.Info()
		if err != nil || file.IsDir() || CheckName(file.Name()) != nil {
			continue
		}
		value, err := Get(file.Name())
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{file.Name(), Fingerprint(value), info.ModTime().UTC().Truncate(time.Second)})
	}
	return entries, nil
}
