package flowverse

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/fsutil/tree"
)

const recordFile = ".installed.json"

// A record is the .installed.json of an installed flow.
type record struct {
	Verse string `json:"verse"`
	release.Release
	Skills map[string][]string `json:"skills"`
}

// storeDir returns the folder that holds a folder for each added flowverse.
func storeDir() (string, error) {
	home, err := paths.Home()
	return filepath.Join(home, "flowverses"), err
}

func installedVerse(store, name string) verse {
	v := folder(name, filepath.Join(store, name, "installed"))
	v.installed = true
	return v
}

// stored returns the installed flows of each flowverse: official's, then by name.
func stored() ([]verse, error) {
	store, err := storeDir()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(store)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	var all []verse
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.Type().IsRegular():
		case name == official:
			all = slices.Insert(all, 0, installedVerse(store, name))
		case paths.IsName(name) && !builtIn(name):
			all = append(all, installedVerse(store, name))
		}
	}
	return all, nil
}

func (v verse) indexDir() string { return filepath.Join(filepath.Dir(v.dir), "index") }

func (v verse) index() (release.Index, error) {
	return release.Read(v.indexDir(), func(name string) bool {
		_, shipped := officialVerse().lookup(name)
		return shipped
	})
}

// record reads what is installed as id. A record that does not match its place is none.
func (v verse) record(id string) (r record, ok bool) {
	if !release.IsID(id) {
		return r, false
	}
	tree.Recover(filepath.Join(v.dir, id))
	text, err := read(v.files, id+"/"+recordFile, recordFile)
	ok = err == nil && json.Unmarshal(text, &r) == nil && r.Verse == v.name && r.ID() == id
	return r, ok
}

// records returns the installed releases by ID.
func (v verse) records() (map[string]release.Release, error) {
	found := map[string]release.Release{}
	return found, v.gather(found, ".")
}

func (v verse) gather(found map[string]release.Release, owner string) error {
	entries, err := fs.ReadDir(v.files, owner)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		id := path.Join(owner, tree.Aside(entry.Name()))
		if r, ok := v.record(id); ok {
			found[id] = r.Release
		} else if owner == "." && entry.IsDir() && !skipped(entry.Name()) {
			if err := v.gather(found, id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v verse) lookupInstalled(id string) (source, bool) {
	if _, ok := v.record(id); !ok {
		return source{}, false
	}
	file := id + "/" + entryFile
	if _, err := fs.Lstat(v.files, file); err != nil {
		if _, err := fs.Lstat(v.files, id+"/"+pythonEntry); err == nil {
			file = id + "/" + pythonEntry
		}
	}
	return source{v, path.Base(id), file}, true
}

// installedAt returns the flowverse and the record of the installed flow that holds file.
func installedAt(file string) (verse, record, bool) {
	store, err := storeDir()
	rest, inside := strings.CutPrefix(file, store+"/")
	parts := strings.Split(rest, "/")
	if err != nil || !inside || len(parts) < 4 || parts[1] != "installed" {
		return verse{}, record{}, false
	}
	v := installedVerse(store, parts[0])
	r, ok := v.record(parts[2])
	if !ok {
		r, ok = v.record(parts[2] + "/" + parts[3])
	}
	return v, r, ok
}
