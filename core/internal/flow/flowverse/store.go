package flowverse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/flow/runner"
	"hmz.local/core/internal/fsutil/tree"
)

func builtIn(name string) bool { return name == "local" || name == "user" || name == official }

// changeStore runs change while no other hmz changes any flowverse.
func changeStore(ctx context.Context, change func(all []verse) error) error {
	store, err := storeDir()
	if err != nil {
		return err
	}
	unlock, err := tree.Lock(ctx, filepath.Join(store, ".lock"))
	if err != nil {
		return err
	}
	defer unlock()
	all, err := stored(new(runner.Set)) // what is installed serves every project, so no project's pins hold
	if err != nil {
		return err
	}
	return change(all)
}

// named returns the flowverse of that name among the stored ones.
func named(all []verse, name string) (verse, error) {
	var names []string
	for _, v := range all {
		if v.name == name {
			return v, nil
		}
		names = append(names, v.name)
	}
	switch {
	case name == official:
		return verse{}, errors.New("the official index has not been fetched; run `hmz flowverse fetch official`")
	case builtIn(name):
		return verse{}, fmt.Errorf("%s has no index; `hmz flow list` shows its flows, which need no installing", name)
	case len(names) == 0:
		return verse{}, fmt.Errorf("there is no flowverse %q; add one with `hmz flowverse add URL`", name)
	}
	return verse{}, fmt.Errorf("there is no flowverse %q; %s", name, suggest.Hint(name, names))
}

// Add clones the index at address, which is a git URL, GitHub's owner/repo or a
// folder. It returns the flowverse's name, by default the repository's.
func Add(ctx context.Context, workspace, address, name string) (string, error) {
	if _, err := os.Stat(filepath.Join(workspace, address)); err == nil && address != "" && !filepath.IsAbs(address) {
		address = filepath.Join(workspace, address)
	}
	url, err := gitrepo.Parse(strings.TrimPrefix(address, "git+"))
	if err != nil {
		return "", err
	}
	if name == "" {
		_, name = url.Names()
	}
	if !paths.IsName(name) || builtIn(strings.ToLower(name)) {
		return "", fmt.Errorf("a flowverse cannot be called %q; after the URL give a name of letters, digits, . _ and -, other than local, user and official", name)
	}
	store, err := storeDir()
	if err != nil {
		return "", err
	}
	return name, changeStore(ctx, func([]verse) error {
		index := installedVerse(nil, store, name).indexDir()
		if _, err := os.Lstat(index); err == nil {
			return fmt.Errorf("there is a flowverse %s already; `hmz flowverse fetch %[1]s` renews it, or give another name after the URL", name)
		}
		return cloneIndex(ctx, url, index)
	})
}

// cloneIndex puts a new clone at dir, in place of any that is there.
func cloneIndex(ctx context.Context, url gitrepo.URL, dir string) error {
	err := url.Clone(ctx, dir)
	if err != nil {
		_ = os.Remove(filepath.Dir(dir)) // only if it is empty
	}
	return err
}

// Fetch renews the index of one flowverse, or for "" of each that has one, and
// returns the names of those renewed. It changes nothing that is installed.
func Fetch(ctx context.Context, name string) (fetched []string, err error) {
	err = changeStore(ctx, func(all []verse) error {
		if name == official {
			err := fetchOfficial(ctx)
			if err == nil {
				fetched = []string{official}
			}
			return err
		}
		if name != "" {
			v, err := named(all, name)
			if err != nil {
				return err
			}
			all = []verse{v}
		}
		var faults []error
		for _, v := range all {
			if _, err := os.Lstat(v.indexDir()); err != nil && name == "" || v.name == official && officialIsOff() {
				continue
			}
			err := v.fetch(ctx)
			if err == nil {
				fetched = append(fetched, v.name)
			}
			faults = append(faults, err)
		}
		return errors.Join(faults...)
	})
	return fetched, err
}

func (v verse) fetch(ctx context.Context) error {
	if v.name == official {
		return fetchOfficial(ctx)
	}
	url, err := gitrepo.Origin(ctx, v.indexDir())
	if err != nil {
		return fmt.Errorf("%s has nowhere to fetch from: %w; add it again with `hmz flowverse add URL %[1]s`", v.name, err)
	}
	return url.Refresh(ctx, v.indexDir())
}

// Remove deletes a flowverse, and returns the flows that were installed from it.
func Remove(ctx context.Context, name string) (flows []string, err error) {
	if builtIn(name) {
		return nil, fmt.Errorf("%s is built in, and cannot be removed; `hmz flowverse list` shows the others", name)
	}
	err = changeStore(ctx, func(all []verse) error {
		v, err := named(all, name)
		if err != nil {
			return err
		}
		sources, _ := v.sources() // a damaged one can be removed too
		for _, s := range sources {
			flows = append(flows, s.id())
		}
		return tree.Remove(filepath.Dir(v.dir))
	})
	return flows, err
}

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

func installedVerse(runners *runner.Set, store, name string) verse {
	v := folder(runners, name, filepath.Join(store, name, "installed"))
	v.installed = true
	return v
}

// stored returns the flowverses that have an index or installed flows: official first, then the others by name.
func stored(runners *runner.Set) ([]verse, error) {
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
			all = slices.Insert(all, 0, installedVerse(runners, store, name))
		case paths.IsName(name) && !builtIn(name):
			all = append(all, installedVerse(runners, store, name))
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

// record reads the record of the flow that is installed as id. A record that names another flow or flowverse does not count.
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
	found := source{verse: v, module: path.Base(id), file: id + "/" + entryFile}
	for file := range filesAt(v.runners, id, found.module) {
		if path.Dir(file) == id && v.has(file) {
			found.file = file
			break
		}
	}
	return found, true
}

// installedAt returns the flowverse and the record of the installed flow that holds file.
func installedAt(runners *runner.Set, file string) (verse, record, bool) {
	store, err := storeDir()
	rest, inside := strings.CutPrefix(file, store+"/")
	parts := strings.Split(rest, "/")
	if err != nil || !inside || len(parts) < 4 || parts[1] != "installed" {
		return verse{}, record{}, false
	}
	v := installedVerse(runners, store, parts[0])
	r, ok := v.record(parts[2])
	if !ok {
		r, ok = v.record(parts[2] + "/" + parts[3])
	}
	return v, r, ok
}

func (v verse) offered() ([]string, error) {
	index, err := v.index()
	ids := slices.Collect(maps.Keys(index.Releases))
	for _, s := range index.Skipped {
		ids = append(ids, s.ID)
	}
	return ids, err
}

// state returns what v offers, and what is installed from it.
func (v verse) state() (release.Index, map[string]release.Release, error) {
	index, errIndex := v.index()
	installed, errRecords := v.records()
	return index, installed, errors.Join(errIndex, errRecords)
}

func (v verse) ref(id string) string { return "@" + v.name + "/" + id }

// dropOwner removes an owner's folder if it is empty.
func (v verse) dropOwner(owner string) {
	if owner != "" {
		_ = os.Remove(filepath.Join(v.dir, owner))
	}
}
