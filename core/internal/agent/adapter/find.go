// Package adapter finds adapters and their CLIs on this machine, and keeps one
// process of each adapter for a run.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

const (
	// surveyPatience keeps one hanging adapter from holding up a listing.
	surveyPatience = 1500 * time.Millisecond
	// patience is for a program that was asked for by name, perhaps on a busy machine.
	patience = 20 * time.Second
)

// A Finder finds adapters as one user and one project want them. The zero
// Finder takes the first of each name.
type Finder struct {
	Added map[string]settings.AddedCLI
	Lock  settings.Lock
	// Afresh asks programs again rather than trust the cache, which cannot see
	// through a version manager's shim.
	Afresh bool

	glance bool // a CLI's package may answer for it
}

func (f Finder) maxAge() time.Duration {
	if f.Afresh {
		return 0
	}
	return cacheAge
}

// NewFinder reads the workspace's lock file.
func NewFinder(user *settings.Settings, workspace string) (Finder, error) {
	lock, err := settings.LoadLock(workspace)
	return Finder{Added: user.CLIs, Lock: lock}, err
}

// A Listing is an adapter as it was found.
type Listing struct {
	Name     string // the adapter's, or that of a preset or an added CLI which it serves
	Path     string
	Manifest plugin.Manifest
	SHA256   string // "" unless the project pins it
	Err      error  // why the adapter is broken, or a [*MisfitError]
	CLI      CLI
	Preset   bool // Manifest is that of one of the adapter's presets

	held *os.File // closed when it is collected
}

// Usable returns why no run could use this adapter, or nil.
func (l Listing) Usable() error {
	switch {
	case l.Path == "":
		return l.Err
	case l.Err != nil:
		return fmt.Errorf("adapter %s (%s) is broken: %w", l.Name, l.Path, l.Err)
	case l.Manifest.Generic && l.CLI.Added == nil:
		return fmt.Errorf("%s serves the CLIs that you add; in settings.yaml write `clis: {NAME: [program, arguments]}`, then use NAME", l.Name)
	}
	return l.CLI.Err
}

// List returns every adapter, preset and added CLI, by name. A broken one is
// listed with its fault.
func (f Finder) List(ctx context.Context) []Listing {
	adapters := withPresets(f.survey(ctx, surveyPatience))
	f.glance = !f.Afresh
	var sought sync.WaitGroup
	for i := range adapters {
		if _, added := f.Added[adapters[i].Name]; !added {
			sought.Go(func() { f.findCLI(ctx, &adapters[i]) })
		}
	}
	sought.Wait()
	byName := map[string]Listing{}
	for _, l := range adapters {
		byName[l.Name] = l
	}
	for name := range f.Added {
		byName[name] = f.serve(name, adapters)
	}
	var all []Listing
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

// Show returns the added CLI, the adapter or the preset with this name or alias. The error
// says that there is none.
func (f Finder) Show(ctx context.Context, name string) (Listing, error) {
	if _, added := f.Added[name]; added {
		found := f.serve(name, f.surveyFor(ctx, serves(f.Added[name])))
		found.hold()
		return found, nil
	}
	found, err := f.find(ctx, name)
	if err == nil {
		found.hold()
		f.findCLI(ctx, &found)
	}
	return found, err
}

// find starts no other adapter when the name is a binary's own.
func (f Finder) find(ctx context.Context, name string) (Listing, error) {
	if plugin.ValidName(name) {
		if found := f.describe(ctx, name, patience); found.Path != "" || found.Err != nil {
			return found, nil
		}
	}
	meant := func(l Listing) bool {
		return l.Err == nil && (l.Name == name || slices.Contains(l.Manifest.Aliases, name))
	}
	known := slices.Sorted(maps.Keys(f.Added))
	for _, other := range f.surveyFor(ctx, meant) {
		if meant(other) {
			return other, nil
		}
		known = append(known, other.Name)
	}
	missing := fmt.Errorf("no adapter for the CLI %q: %s%s is neither on PATH nor beside hmz", name, plugin.BinaryPrefix, name)
	if hint := suggest.Hint(name, known); hint != "" {
		return Listing{}, fmt.Errorf("%w; %s", missing, hint)
	}
	return Listing{}, fmt.Errorf("%w; `make build` in hmz's source builds the adapters", missing)
}

// surveyFor starts no adapter if a cached manifest is wanted, so that one
// which hangs slows no other.
func (f Finder) surveyFor(ctx context.Context, wanted func(Listing) bool) []Listing {
	if known := withPresets(f.survey(ctx, 0)); slices.ContainsFunc(known, wanted) {
		return known
	}
	return withPresets(f.survey(ctx, surveyPatience))
}

// names are those of the adapters that are installed or pinned.
func (f Finder) names() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(installedNames(), f.Lock.Names()...))))
}

// survey describes one adapter of each name, all at once.
func (f Finder) survey(ctx context.Context, timeout time.Duration) []Listing {
	names := f.names()
	listings := make([]Listing, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { listings[i] = f.describe(ctx, name, timeout) })
	}
	all.Wait()
	return listings
}

// describe returns a listing with neither Path nor Err if there is no such adapter.
func (f Finder) describe(ctx context.Context, name string, timeout time.Duration) Listing {
	l := Listing{Name: name}
	if l.Path, l.SHA256, l.Err = f.choose(name); l.Path == "" {
		return l
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	printed, err := cached("describe", l.Path, f.maxAge(), func() ([]byte, error) { return client.Describe(ctx, l.Path) })
	if err == nil {
		l.Manifest, err = client.ParseManifest(printed)
	}
	if err == nil && l.Manifest.Name != name {
		err = fmt.Errorf("its manifest is named %q; rename the file to %s%s", l.Manifest.Name, plugin.BinaryPrefix, l.Manifest.Name)
	}
	if pin, pinned := f.Lock.Pins[name]; err == nil && pinned && l.Manifest.Version != pin.Version {
		return Listing{Name: name, Err: f.misfit(name, "version "+pin.Version+" of the adapter", l.Path+" is version "+l.Manifest.Version)}
	}
	l.Err = err
	return l
}

// serves returns a test of whether an adapter can drive the added CLI.
func serves(added settings.AddedCLI) func(Listing) bool {
	return func(l Listing) bool {
		return l.Err == nil && l.Manifest.Generic && (added.Text == nil || l.Manifest.ServesText)
	}
}

// serve gives an added CLI to the first adapter that can drive it.
func (f Finder) serve(name string, adapters []Listing) Listing {
	i := slices.IndexFunc(adapters, serves(f.Added[name]))
	if _, pinned := f.Lock.Pins[name]; pinned && (i < 0 || adapters[i].Name != name) {
		return Listing{Name: name, Err: &MisfitError{fmt.Sprintf("%s pins the adapter %s, but your settings add a CLI of that name; rename clis.%[2]s", f.Lock.Path, name)}}
	}
	if i < 0 {
		faults := []error{fmt.Errorf("no adapter serves the added CLI %s; `make build` in hmz's source builds one", name)}
		for _, l := range adapters {
			if l.Err != nil {
				faults = append(faults, l.Usable())
			}
		}
		return Listing{Name: name, Err: errors.Join(faults...)}
	}
	l := adapters[i]
	l.Name = name
	l.CLI = findAdded(name, f.Added[name])
	if text := l.TextCommand(); text != nil {
		l.Manifest = narrowToText(l.Manifest, *text)
	}
	if slices.Contains(installedNames(), name) || slices.ContainsFunc(adapters, func(other Listing) bool { return other.Name == name }) {
		l.CLI.Hides = fmt.Sprintf("clis.%s in the settings hides the adapter for %[1]s; remove or rename it to use that", name)
	}
	return l
}
