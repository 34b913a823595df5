package account

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/sdk/plugin"
)

// upgradeKey moves a key from an ask's former variable to its present one, and so to the gateway.
// Such an account was made by having the CLI save the key in its home, where the agent can read it.
// If the home has another key by now, the user put it there, and the account stays as it is.
func (a Account) upgradeKey(m plugin.Manifest) (Account, error) {
	way, _ := FindWay(m, a.Way) // a way that the adapter has dropped asks nothing
	for _, ask := range way.Asks {
		if !a.stored || a.Direct || a.Env[ask.Variable] != "" || !a.eraseFormerKey(m, ask) {
			continue
		}
		err := Update(a.CLI, a.Name, func(stored *Account) error {
			if key := stored.Env[ask.Formerly]; key != "" { // another run may have been first
				stored.SetKey(m, ask.Variable, key)
			}
			a = *stored
			return nil
		})
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// eraseFormerKey replaces the key in ask.Formerly with "${VARIABLE}", in the sign-in files of the
// account's own home. It reports whether a file now has that mark, which an earlier call may have left.
// It leaves alone a folder that the user has named, and a file that it cannot change.
func (a Account) eraseFormerKey(m plugin.Manifest, ask plugin.Ask) (erased bool) {
	const shortestKey = 8 // anything shorter could match other text
	key := []byte(a.Env[ask.Formerly])
	dir, err := a.folder()
	if err != nil || len(key) < shortestKey || a.Home != "" || a.Env[m.Home.Env] != "" {
		return false
	}
	home, err := os.OpenRoot(filepath.Join(dir, "home", m.Home.Sub)) // agents write there, so hmz must not follow a link out of it
	if err != nil {
		return false
	}
	defer home.Close()
	mark := []byte("${" + ask.Variable + "}")
	for _, entry := range m.Credentials {
		name, inHome := strings.CutPrefix(entry, "home/")
		if info, err := home.Lstat(name); !inHome || err != nil || !info.Mode().IsRegular() {
			continue
		}
		content, err := home.ReadFile(name)
		if err == nil && bytes.Contains(content, key) {
			content = bytes.ReplaceAll(content, key, mark)
			err = replaceFile(home, name, content)
		}
		if err == nil && bytes.Contains(content, mark) {
			erased = true
		}
	}
	return erased
}

// replaceFile writes a file under root in one step, so that a crash cannot leave half of it.
func replaceFile(root *os.Root, name string, content []byte) error {
	part := name + "." + rand.Text()
	file, err := root.OpenFile(part, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, root.Remove(part))
	}
	return root.Rename(part, name)
}
