package flowverse

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse/release"
)

// A Summary is one flowverse.
type Summary struct {
	Name    string `json:"name"`
	URL     string `json:"url"` // of its index, if it has one
	Path    string `json:"path"`
	Flows   int    `json:"flows"`   // ready to run
	Offered int    `json:"offered"` // flows in its index
	Skipped int    `json:"skipped"` // bad manifests
	Error   string `json:"error"`
}

// Verses describes the flowverses, in the order of the search.
func Verses(ctx context.Context, workspace string) ([]Summary, error) {
	all, err := verses(workspace)
	if err != nil {
		return nil, err
	}
	var summaries []Summary
	for i, v := range all {
		if i == 0 || all[i-1].name != v.name { // official may also have installed flows
			summaries = append(summaries, Summary{Name: v.name, Path: v.dir})
		}
		s := &summaries[len(summaries)-1]
		if err := s.count(ctx, v); err != nil {
			s.Error = err.Error()
		}
	}
	return summaries, nil
}

func (s *Summary) count(ctx context.Context, v verse) error {
	sources, err := v.sources()
	if s.Flows += len(sources); err != nil || !v.installed {
		return err
	}
	if _, err := os.Lstat(v.indexDir()); os.IsNotExist(err) {
		return nil
	}
	index, err := v.index()
	if err != nil {
		return err
	}
	url, err := gitrepo.Origin(ctx, v.indexDir())
	s.URL, s.Offered, s.Skipped = url.String(), len(index.Releases), len(index.Skipped)
	return err
}

// An Offer is a manifest of an index.
type Offer struct {
	release.Release
	Flow        string `json:"flow"` // [owner/]name
	Description string `json:"description"`
	License     string `json:"license"`
	Installed   bool   `json:"installed"`
	// Python is known only of a release that has been fetched.
	Python bool   `json:"python"`
	Error  string `json:"error"` // why it is skipped
}

// Offers lists a flowverse's index, the skipped manifests last. It uses no network.
func Offers(name string) ([]Offer, error) {
	all, err := stored()
	if err != nil {
		return nil, err
	}
	v, err := named(all, name)
	if err != nil {
		return nil, err
	}
	index, err := v.index()
	if err != nil {
		return nil, err
	}
	offers := []Offer{}
	for _, id := range slices.Sorted(maps.Keys(index.Releases)) {
		held, _ := v.record(id)
		for _, r := range index.Releases[id] {
			offer := Offer{Release: r, Flow: id, Description: r.Description, License: r.License, Installed: held.Version == r.Version}
			var found source
			if offer.Installed {
				found, _ = v.lookup(id)
			} else if dir, there, _ := r.URL.Pinned(r.Commit); there {
				found, _ = locateIn(dir, r.Subdir, r.Name)
			}
			offer.Python = strings.HasSuffix(found.file, ".py")
			offers = append(offers, offer)
		}
	}
	for _, s := range index.Skipped {
		offers = append(offers, Offer{Release: release.Release{Version: s.Version}, Flow: s.ID, Error: s.Err.Error()})
	}
	return offers, nil
}
