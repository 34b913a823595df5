package flowverse

import (
	"context"
	"maps"
	"os"
	"slices"

	"hmz.local/core/internal/env/gitrepo"
	"hmz.local/core/internal/flow/flowverse/release"
	"hmz.local/core/internal/flow/interp"
)

// An Entry is a flow, or a module that could not be loaded.
type Entry struct {
	Name  string // the ref to type
	Verse string // local, user, official, an added one, or a folder that a runner names
	Path  string
	Flow  *interp.Flow // nil if Err is set
	Err   error

	Language string
	// Shadowed says that an earlier flowverse has a module of the same name.
	Shadowed bool
}

// List returns every flow that is not hidden, in the order of the search. What
// is broken gets an entry with its error, and hides nothing else.
func List(workspace string) ([]Entry, error) { return ListWithin(context.Background(), workspace) }

// ListWithin is [List], but once ctx has ended it waits for no runner. The flows that are not yet read then get an error.
func ListWithin(ctx context.Context, workspace string) ([]Entry, error) {
	runners := runnersOf(workspace)
	all, err := verses(runners)
	if err != nil {
		return nil, err
	}
	var parts []func() []Entry
	taken := map[string]bool{}
	listed := map[string]bool{} // if the workspace is the home folder, a folder comes twice
	for _, v := range append(all, runnerVerses(runners)...) {
		if listed[v.dir] {
			continue
		}
		listed[v.dir] = true
		sources, err := v.sources()
		if err != nil {
			parts = append(parts, func() []Entry { return []Entry{{Name: "@" + v.name, Verse: v.name, Path: v.dir, Err: err}} })
		}
		for _, s := range sources {
			shadowed := taken[s.id()]
			parts = append(parts, func() []Entry { return s.entries(ctx, shadowed) })
			taken[s.id()] = true
		}
	}
	return slices.Concat(inParallel(parts, func(part func() []Entry) []Entry { return part() })...), nil
}

func (s source) entries(ctx context.Context, shadowed bool) []Entry {
	base := Entry{Name: s.id(), Verse: s.verse.name, Path: s.path(), Language: starlark, Shadowed: shadowed}
	switch {
	case shadowed && s.verse.only != nil:
		base.Name = s.path()
	case shadowed:
		base.Name = "@" + s.verse.name + "/" + s.id()
	}
	if l := s.runner(); l != nil {
		base.Language = l.Language
	}
	module, err := s.load(ctx)
	if err != nil {
		base.Err = err
		return []Entry{base}
	}
	unnamed, _ := module.Flow("") // nil if every flow needs its name
	var entries []Entry
	for _, f := range module.Flows {
		if f.Hidden {
			continue
		}
		entry := base
		entry.Flow = f
		if f != unnamed {
			entry.Name += ":" + f.Name
		}
		entries = append(entries, entry)
	}
	return entries
}

// An EntryView is a flow as `hmz flow list --json` gives it.
type EntryView struct {
	Name        string `json:"name"`
	Verse       string `json:"verse"`
	Path        string `json:"path"`
	Language    string `json:"language"`
	Description string `json:"description"`
	Shadowed    bool   `json:"shadowed"`
	Error       string `json:"error"`
}

// View returns the entry as plain data.
func (e Entry) View() EntryView {
	entry := EntryView{Name: e.Name, Verse: e.Verse, Path: e.Path, Language: e.Language, Shadowed: e.Shadowed}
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
	all, err := verses(runnersOf(workspace))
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
	Error       string `json:"error"` // why the manifest was skipped, if it was
}

// Offers lists a flowverse's index, the skipped manifests last. It uses no network.
func Offers(name string) ([]Offer, error) {
	all, err := stored(nil)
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
			offers = append(offers, offer)
		}
	}
	for _, s := range index.Skipped {
		offers = append(offers, Offer{Release: release.Release{Version: s.Version}, Flow: s.ID, Error: s.Err.Error()})
	}
	return offers, nil
}
