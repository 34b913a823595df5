// Package quota keeps what this machine knows of each account's limits: how much of
// its subscription is used, and until when it rests. Every run shares that record.
package quota

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/fsutil/filelock"
)

// The folders of the two records.
const (
	restsDir    = "resting"
	readingsDir = "quota"
)

// A Payer is what meets a limit: an account, while it has one key.
type Payer struct {
	CLI, Account string
	Key          string // a fingerprint, since a key from the shell changes unannounced
}

func (p Payer) String() string { return p.CLI + "@" + cmp.Or(p.Account, "local") }

// file is named for hmz's home too, since another may have an account of the same name.
func (p Payer) file(folder string) (string, error) {
	dir, err := paths.Machine()
	home, homeErr := paths.Home()
	name := fmt.Sprintf("%s-%.4x", p, sha256.Sum256([]byte(home)))
	return filepath.Join(dir, folder, url.PathEscape(name)), cmp.Or(err, homeErr)
}

// A record is one file.
type record[T any] struct {
	Key   string `json:"key"`
	Value T      `json:"value"`
}

// load returns the zero value unless there is a good record for the payer's key.
func load[T any](payer Payer, folder string) (value T) {
	path, err := payer.file(folder)
	if err != nil {
		return value
	}
	var stored record[T]
	text, _ := os.ReadFile(path) // mostly it is not there
	if json.Unmarshal(text, &stored) != nil || stored.Key != payer.Key {
		return value
	}
	return stored.Value
}

// update changes a record, one process at a time.
func update[T any](payer Payer, folder string, change func(T) T) error {
	path, err := payer.file(folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := filelock.Take(dir, syscall.LOCK_EX); err != nil {
		return err
	}
	text, err := json.Marshal(record[T]{payer.Key, change(load[T](payer, folder))})
	if err != nil {
		return err
	}
	return replace(path, text)
}

// replace does not wait for the disk: a record that a power cut takes is soon learnt again.
func replace(path string, text []byte) error {
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Forget drops all that is known of an account's limits, as when it signs in anew.
func Forget(cli, account string) {
	for _, folder := range []string{restsDir, readingsDir} {
		if path, err := (Payer{CLI: cli, Account: account}).file(folder); err == nil {
			_ = os.Remove(path) // mostly it is not there
		}
	}
}
