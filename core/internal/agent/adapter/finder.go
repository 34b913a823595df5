// Package adapter finds adapters and their CLIs on this machine, and keeps one
// process of each adapter for a run.
package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/suggest"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/failure"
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

	trustPackage bool // a CLI's version may be read from its npm package
}

func (f Finder) maxAge() time.Duration {
	if f.Afresh {
		return 0
	}
	return program.CacheAge
}

// NewFinder reads the workspace's lock file.
func NewFinder(user *settings.Settings, workspace string) (Finder, error) {
	lock, err := settings.LoadLock(workspace)
	return Finder{Added: user.CLIs, Lock: lock}, err
}

// List returns every adapter, preset and added CLI, by name. A broken one is
// listed with its fault.
func (f Finder) List(ctx context.Context) []Listing {
	adapters := withPresets(f.survey(ctx, surveyPatience))
	f.trustPackage = !f.Afresh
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
	return slices.SortedFunc(maps.Values(byName), func(a, b Listing) int { return strings.Compare(a.Name, b.Name) })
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

// find returns the adapter or the preset with this name or alias. If a binary has the name, it starts no other adapter.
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

// surveyFor is survey, but if the wanted adapter's manifest is cached it starts
// no adapter, so that one which hangs slows no other.
func (f Finder) surveyFor(ctx context.Context, wanted func(Listing) bool) []Listing {
	if known := withPresets(f.survey(ctx, 0)); slices.ContainsFunc(known, wanted) {
		return known
	}
	return withPresets(f.survey(ctx, surveyPatience))
}

// survey describes one adapter of each name, all at once.
func (f Finder) survey(ctx context.Context, timeout time.Duration) []Listing {
	names := f.pins().Names()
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
	l.Path, l.SHA256, l.Err = f.pins().Choose(name)
	if l.Path == "" {
		return l
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	printed, err := program.Cached("describe", l.Path, f.maxAge(), func() ([]byte, error) { return client.Describe(ctx, l.Path) })
	if err == nil {
		l.Manifest, err = client.ParseManifest(printed)
	}
	if err == nil && l.Manifest.Name != name {
		err = fmt.Errorf("its manifest is named %q; rename the file to %s%s", l.Manifest.Name, plugin.BinaryPrefix, l.Manifest.Name)
	}
	if misfit := f.pins().CheckVersion(name, l.Path, l.Manifest.Version); err == nil && misfit != nil {
		return Listing{Name: name, Err: misfit}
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
		return Listing{Name: name, Err: &program.MisfitError{Message: fmt.Sprintf("%s pins the adapter %s, but your settings add a CLI of that name; rename clis.%[2]s", f.Lock.Path, name)}}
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
	if slices.Contains(program.Names(plugin.BinaryPrefix), name) || slices.ContainsFunc(adapters, func(other Listing) bool { return other.Name == name }) {
		l.CLI.Hides = fmt.Sprintf("clis.%s in the settings hides the adapter for %[1]s; remove or rename it to use that", name)
	}
	return l
}

// Alone returns an adapter without looking for its CLI, which reading old logs does not need.
func (f Finder) Alone(ctx context.Context, name string) (Listing, error) {
	found, err := f.find(ctx, name)
	if err != nil {
		return found, err
	}
	return found, found.Usable()
}

// withPresets adds to the adapters those of their presets whose names no adapter has.
func withPresets(adapters []Listing) []Listing {
	all := adapters
	for _, l := range adapters {
		for _, preset := range l.presets() {
			if !slices.ContainsFunc(all, func(other Listing) bool { return other.Name == preset.Name }) {
				all = append(all, preset)
			}
		}
	}
	return all
}

// pins returns the project's pins of adapters.
func (f Finder) pins() program.Pins {
	return program.Pins{Noun: "adapter", Prefix: plugin.BinaryPrefix, File: f.Lock.Path, ByName: f.Lock.Pins}
}

// Installed says where every adapter's CLI keeps its sign-in and settings. silent names the adapters that gave no manifest.
func (f Finder) Installed(ctx context.Context) (places []layout.Places, silent []string) {
	f.Afresh = false
	names := f.pins().Names()
	found := make([][]layout.Places, len(names))
	faults := make([]error, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { found[i], faults[i] = f.places(ctx, name) })
	}
	all.Wait()
	for i, name := range names {
		if faults[i] != nil {
			silent = append(silent, name)
		}
	}
	return slices.Concat(found...), silent
}

// places is Installed for one adapter. It has a cache apart from the manifest's, since every fenced run asks it of all adapters.
func (f Finder) places(ctx context.Context, name string) (places []layout.Places, err error) {
	path, _, _ := f.pins().Choose(name) // an adapter that does not fit its pin is never run
	if path == "" {
		return nil, nil
	}
	encoded, err := program.Cached("places", path, program.CacheAge, func() ([]byte, error) {
		l := f.describeBriefly(ctx, name)
		if l.Err != nil {
			return nil, l.Err
		}
		var all []layout.Places
		for _, cli := range append(l.presets(), l) {
			all = append(all, cli.Places())
		}
		return json.Marshal(all)
	})
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(encoded, &places)
	return places, err
}

// describeBriefly gives an adapter whose manifest is not cached only a moment to
// answer. One that does not answer in time is not asked again for a minute.
func (f Finder) describeBriefly(ctx context.Context, name string) Listing {
	const moment = 500 * time.Millisecond
	l := f.describe(ctx, name, 0)
	if l.Err != nil && l.Path != "" {
		_, _ = program.Cached("was asked", l.Path, time.Minute, func() ([]byte, error) {
			l = f.describe(ctx, name, moment)
			return nil, ctx.Err()
		})
	}
	return l
}

// findCLI sets l.CLI to the first program whose version the project allows.
func (f Finder) findCLI(ctx context.Context, l *Listing) {
	manifest := l.Manifest
	if l.Err != nil || manifest.Program == "" {
		return
	}
	allowed := f.Lock.Pins[l.Name].CLI
	defer func() { l.CLI.Allowed, l.CLI.Args = allowed, manifest.Args }()
	dirs := programDirs()
	if manifest.Program == filepath.Base(l.Path) {
		dirs = []string{filepath.Dir(l.Path)} // the adapter is its own CLI, and no other build may stand in
	}
	var others []string
	for path := range program.Executables(dirs, manifest.Program) {
		l.CLI = f.inspect(ctx, path, manifest)
		switch {
		case allowed.Holds(l.CLI.Version):
			return
		case l.CLI.Err != nil:
			others = append(others, l.CLI.Err.Error())
		default:
			others = append(others, path+" is version "+cmp.Or(l.CLI.Version, "unknown"))
		}
	}
	l.CLI = CLI{Err: failure.New(failure.Missing, "%s is not installed, or not on PATH%s", manifest.Program, installHint(manifest))}
	if len(allowed) > 0 {
		l.CLI.Err = f.pins().Misfit(l.Name, fmt.Sprintf("the CLI %s at version %s", manifest.Program, allowed), others...)
	}
}

// UseProgram has a listing run another build of its CLI, which the project's pin must allow too.
func (f Finder) UseProgram(ctx context.Context, l *Listing, path string) {
	found := f.inspect(ctx, path, l.Manifest)
	allowed := f.Lock.Pins[l.Name].CLI
	l.CLI = CLI{Path: path, Version: found.Version, Err: found.Err, Allowed: allowed, Added: l.CLI.Added, Args: l.CLI.Args}
	if l.CLI.Err == nil && !allowed.Holds(l.CLI.Version) {
		l.CLI.Err = f.pins().Misfit(l.Name, fmt.Sprintf("the CLI %s at version %s", l.Manifest.Program, allowed), path+" is version "+cmp.Or(l.CLI.Version, "unknown"))
	}
}

// inspect finds the version of the CLI at path, and whether it is broken or too old.
func (f Finder) inspect(ctx context.Context, path string, manifest plugin.Manifest) CLI {
	found := CLI{Path: path}
	if len(manifest.VersionArgs) == 0 {
		return found
	}
	// A CLI may have updated itself past its package, so it is asked itself before it is held to a pin or refused.
	if f.trustPackage && len(f.Lock.Pins[manifest.Name].CLI) == 0 {
		found.Version = packagedVersion(path)
		if found.Version != "" && checkAge(found, manifest) == nil {
			return found
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	question := strings.Join(manifest.VersionArgs, " ")
	printed, err := program.Cached(question, path, f.maxAge(), func() ([]byte, error) {
		return client.Query(ctx, os.Environ(), path, manifest.VersionArgs...)
	})
	found.Version = VersionIn(printed)
	found.Err = checkAge(found, manifest)
	if err != nil {
		found.Err = fmt.Errorf("%s is installed but broken: `%s %s` %w%s", manifest.Program, path, question, err, installHint(manifest))
	}
	return found
}
