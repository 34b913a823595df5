package flowverse

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/flow/interp"
)

// An Entry is a flow, or a module that could not be loaded.
type Entry struct {
	Name  string // the ref to type
	Verse string // local, user, official or an added one
	Path  string
	Flow  *interp.Flow // nil if Err is set
	Err   error
	// Shadowed says that an earlier flowverse has a module of the same name.
	Shadowed bool
}

// List returns every flow that is not hidden, in the order of the search. What
// is broken gets an entry with its error, and hides nothing else.
func List(workspace string) ([]Entry, error) {
	all, err := verses(workspace)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	taken := map[string]bool{}
	for i, v := range all {
		if i > 0 && v.dir == all[i-1].dir {
			continue // the workspace is the home folder, so local and user are the same
		}
		sources, err := v.sources()
		if err != nil {
			entries = append(entries, Entry{Name: "@" + v.name, Verse: v.name, Path: v.dir, Err: err})
		}
		for _, s := range sources {
			entries = append(entries, s.entries(taken[s.id()])...)
			taken[s.id()] = true
		}
	}
	return entries, nil
}

// An EntryView is a flow as `hmz flow list --json` gives it.
type EntryView struct {
	Name        string `json:"name"`
	Verse       string `json:"verse"`
	Path        string `json:"path"`
	Description string `json:"description"`
	Shadowed    bool   `json:"shadowed"`
	Error       string `json:"error"`
}

// View returns the entry as plain data.
func (e Entry) View() EntryView {
	entry := EntryView{Name: e.Name, Verse: e.Verse, Path: e.Path, Shadowed: e.Shadowed}
	if e.Err != nil {
		entry.Error = e.Err.Error()
	}
	if e.Flow != nil {
		entry.Description = e.Flow.Description
	}
	return entry
}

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
		if i == 0 || all[i-1].name != v.name { // official comes twice if flows are installed from an index of that name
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
	s.Flows += len(sources)
	if err != nil || !v.installed {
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
	s.URL = url.String()
	s.Offered = len(index.Releases)
	s.Skipped = len(index.Skipped)
	return err
}

// An Offer is a manifest of an index.
type Offer struct {
	release.Release
	Flow        string `json:"flow"` // [owner/]name
	Description string `json:"description"`
	License     string `json:"license"`
	Installed   bool   `json:"installed"`
	// Python says that the flow is written in Python, which is known only once the release has been fetched.
	Python bool   `json:"python"`
	Error  string `json:"error"` // why the manifest was skipped, if it was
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
