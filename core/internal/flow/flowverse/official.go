package flowverse

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/flow/runner"
)

const (
	// officialVariable gives another address for the official index, or "off" for none.
	officialVariable = "HUMANIZE_FLOWVERSE"
	officialAddress  = "humanfia/flowverse"
)

func officialIsOff() bool {
	return strings.EqualFold(strings.TrimSpace(os.Getenv(officialVariable)), "off")
}

// fetchOfficial clones or renews the official index. The caller holds the store's lock.
func fetchOfficial(ctx context.Context) error {
	if officialIsOff() {
		return fmt.Errorf("the official index is turned off by %s=off; unset that to fetch it", officialVariable)
	}
	url, err := gitrepo.Parse(strings.TrimPrefix(cmp.Or(os.Getenv(officialVariable), officialAddress), "git+"))
	if err != nil {
		return fmt.Errorf("%s: %w", officialVariable, err)
	}
	store, err := storeDir()
	if err != nil {
		return err
	}
	return cloneIndex(ctx, url, installedVerse(nil, store, official).indexDir())
}

// withOfficial returns the stored flowverses for an install of ref at a version, which may be "". It first
// fetches the official index if that may have the release, and no index at hand does.
func withOfficial(ctx context.Context, all []verse, ref, number string) ([]verse, error) {
	id, named := strings.CutPrefix(ref, officialDir+"/")
	_, isShipped := officialVerse().lookup(id)
	settles := func(v verse) bool {
		index, _ := v.index() // the install reports an index that cannot be read
		if v.name != official {
			return !named && index.Offers(id)
		}
		_, err := index.Pick(id, number)
		return err == nil
	}
	switch {
	case !release.IsID(id) || slices.ContainsFunc(all, settles):
		return all, nil
	case isShipped:
		return nil, errShipped(id)
	case officialIsOff() && !named:
		return all, nil
	}
	if err := fetchOfficial(ctx); err != nil {
		return nil, fmt.Errorf("no index here has %s, and the official one was not fetched: %w", id, err)
	}
	return stored(new(runner.Set))
}

func errShipped(name string) error {
	return fmt.Errorf("%s is part of hmz; `hmz flow fork %[1]s` makes a copy to change", name)
}
