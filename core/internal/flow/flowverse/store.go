package flowverse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/env/gitrepo"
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
	all, err := stored()
	if err != nil {
		return err
	}
	return change(all)
}

// named returns the flowverse of that name among the stored ones.
func named(all []verse, name string) (verse, error) {
	var names []string
	for _, v := range all {
		if names = append(names, v.name); v.name == name {
			return v, nil
		}
	}
	switch {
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
		index := installedVerse(store, name).indexDir()
		if _, err := os.Lstat(index); err == nil {
			return fmt.Errorf("there is a flowverse %s already; `hmz flowverse fetch %[1]s` renews it, or give another name after the URL", name)
		}
		err := url.Clone(ctx, index)
		if err != nil {
			_ = os.Remove(filepath.Dir(index)) // only if it is empty
		}
		return err
	})
}

// Fetch renews the index of one flowverse, or for "" of each that has one, and
// returns the names of those renewed. It changes nothing that is installed.
func Fetch(ctx context.Context, name string) (fetched []string, err error) {
	err = changeStore(ctx, func(all []verse) error {
		if name != "" {
			v, err := named(all, name)
			if err != nil {
				return err
			}
			all = []verse{v}
		}
		var faults []error
		for _, v := range all {
			if _, err := os.Lstat(v.indexDir()); err != nil && name == "" {
				continue
			}
			url, err := gitrepo.Origin(ctx, v.indexDir())
			if err != nil {
				err = fmt.Errorf("%s has nowhere to fetch from: %w; add it again with `hmz flowverse add URL %[1]s`", v.name, err)
			} else if err = url.Refresh(ctx, v.indexDir()); err == nil {
				fetched = append(fetched, v.name)
			}
			faults = append(faults, err)
		}
		return errors.Join(faults...)
	})
	return fetched, err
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
