package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/settings"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
	contract "hmz.local/sdk/plugin/runner"
)

// patience is how long a runner may take over its manifest, perhaps on a busy machine.
const patience = 20 * time.Second

// ErrMissing is in the error for a flow whose runner is not installed.
var ErrMissing = errors.New("is neither on PATH nor beside hmz")

// A Listing is a runner as it was found.
type Listing struct {
	Runner       // its Path is "" if none is installed, or none fits the pin
	Err    error // why it is broken, or a [*program.MisfitError]
}

// unfound returns what is known of a runner before it is sought. For another author's runner that is a guess,
// so that a flow whose runner is broken is mostly refused rather than passed over.
func unfound(name string) Listing {
	l := Listing{Runner: Runner{Manifest: contract.Manifest{Name: name, Language: name, Extension: "." + name}}}
	if i := slices.IndexFunc(contract.Bundled(), func(m contract.Manifest) bool { return m.Name == name }); i >= 0 {
		l.Manifest = contract.Bundled()[i]
	}
	return l
}

// Exists reports whether a runner of this name is installed or pinned.
func (l Listing) Exists() bool { return l.Path != "" || l.Err != nil }

// Usable returns why no flow could use this runner, or nil.
func (l Listing) Usable() error {
	switch {
	case !l.Exists():
		return fmt.Errorf("%s%s %w; it comes with hmz, so install it from the same archive or package, or run `make install` in hmz's source",
			contract.Prefix, l.Name, ErrMissing)
	case l.Path != "" && l.Err != nil:
		return fmt.Errorf("runner %s (%s) is broken: %w", l.Name, l.Path, l.Err)
	}
	return l.Err
}

// Pinned reports whether the project pins this runner, and this is that build.
func (l Listing) Pinned() bool { return l.pinned != "" }

// Pin returns old, updated to the runner as it is now.
func (l Listing) Pin(old settings.Pin) (settings.Pin, error) {
	return program.Renew(old, l.Path, l.Version)
}

// A Finder finds runners as one project wants them. The zero Finder takes the first of each name.
type Finder struct {
	Lock settings.Lock
	// Afresh asks each runner again rather than trust the cache.
	Afresh bool
}

func (f Finder) pins() program.Pins {
	return program.Pins{Noun: "runner", Prefix: contract.Prefix, File: f.Lock.Path, ByName: f.Lock.Runners}
}

// List returns every runner that is installed or pinned, by name. A broken one is listed with its fault.
func (f Finder) List(ctx context.Context) []Listing {
	names := f.pins().Names()
	listings := make([]Listing, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() { listings[i] = f.Show(ctx, name) })
	}
	all.Wait()
	return listings
}

// Show returns the runner of that name, which need not exist.
func (f Finder) Show(ctx context.Context, name string) Listing {
	l := unfound(name)
	if !plugin.ValidName(name) {
		return l
	}
	l.Path, l.pinned, l.Err = f.pins().Choose(name)
	if l.Path == "" {
		return l
	}
	manifest, err := f.manifest(ctx, name, l.Path)
	if err != nil {
		l.Err = err
		return l
	}
	l.Manifest = manifest
	if l.Err = f.pins().CheckVersion(name, l.Path, manifest.Version); l.Err != nil {
		l.Path = ""
		return l
	}
	l.SHA256, l.Err = program.Checksum(l.Path)
	return l
}

func (f Finder) manifest(ctx context.Context, name, path string) (manifest contract.Manifest, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	maxAge := program.CacheAge
	if f.Afresh {
		maxAge = 0
	}
	printed, err := program.Cached("manifest", path, maxAge, func() ([]byte, error) { return client.Ask(ctx, path, "manifest") })
	if err != nil {
		return manifest, fmt.Errorf("`manifest` %w", err)
	}
	manifest, err = parseManifest(printed, name)
	if err != nil || !f.Afresh || len(manifest.Variables) == 0 {
		return manifest, err
	}
	// What the runner must read may depend on the variables that it has just named.
	first := Runner{Manifest: manifest}
	printed, err = client.Query(ctx, first.sealedVariables(), path, "manifest")
	if err != nil {
		return manifest, fmt.Errorf("`manifest` %w", err)
	}
	return parseManifest(printed, name)
}

func parseManifest(printed []byte, name string) (m contract.Manifest, err error) {
	err = json.Unmarshal(printed, &m)
	switch {
	case m.Protocol > contract.Protocol:
		return m, fmt.Errorf("it speaks runner protocol %d and this hmz speaks %d; update hmz", m.Protocol, contract.Protocol)
	case err != nil:
		return m, fmt.Errorf("`manifest` printed no manifest: %w", err)
	case m.Protocol != contract.Protocol:
		return m, fmt.Errorf("it speaks runner protocol %d and this hmz speaks %d; update the runner", m.Protocol, contract.Protocol)
	case m.Name != name:
		return m, fmt.Errorf("its manifest is named %.80q, but its file is named for %q; rename the file", m.Name, name)
	case m.Language == "" || m.Version == "":
		return m, errors.New("its manifest needs a language and a version")
	case m.Resume != contract.Replay && m.Resume != contract.Restart:
		return m, fmt.Errorf("its manifest's resume must be %q or %q", contract.Replay, contract.Restart)
	case len(m.Extension) < 2 || filepath.Ext(m.Extension) != m.Extension || m.Extension == starlarkExtension:
		return m, fmt.Errorf("its manifest's extension must be a dot and a name, and not %s", starlarkExtension)
	case m.Entry != "" && (filepath.Base(m.Entry) != m.Entry || filepath.Ext(m.Entry) != m.Extension):
		return m, errors.New("its manifest's entry must be the name of a file with its extension")
	}
	for _, folder := range m.Folders {
		if !filepath.IsLocal(strings.TrimPrefix(folder, "~/")) {
			return m, fmt.Errorf("its manifest's folder %.80q must be inside the workspace, or start with ~/", folder)
		}
	}
	return m, nil
}
