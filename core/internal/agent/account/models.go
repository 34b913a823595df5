package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hmz.local/core/internal/agent/adapter"
	"hmz.local/core/internal/config/paths"
	"hmz.local/core/internal/config/secret"
	"hmz.local/core/internal/fsutil/atomicfile"
	"hmz.local/core/internal/fsutil/textfile"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

const (
	catalogAge     = 7 * 24 * time.Hour
	catalogTimeout = 20 * time.Second
	catalogLimit   = 8 << 20
	fromCLI        = "cli"
)

// A Catalog is the models that an account can use.
type Catalog struct {
	Asked  time.Time `json:"asked,omitzero"` // zero for the account's own list
	From   string    `json:"from,omitempty"` // a server's URL, or [fromCLI]
	Models []Model   `json:"models"`
}

// A Model is one entry of a catalogue.
type Model struct {
	Name    string   `json:"name"`
	Efforts []string `json:"efforts"`
	Swarms  bool     `json:"swarms"`
}

func (c *Catalog) add(names, efforts []string) {
	known := map[string]bool{"": true}
	for _, model := range c.Models {
		known[model.Name] = true
	}
	for _, name := range names {
		if !known[name] {
			known[name] = true
			c.Models = append(c.Models, Model{Name: name, Efforts: append([]string{}, efforts...)})
		}
	}
}

func catalogPath(cli, name string) (string, error) {
	if name == Local {
		name = "_" + Local
	}
	dir, err := paths.Machine()
	return filepath.Join(dir, "models", cli, name+".json"), err
}

func forgetModels(cli, name string) {
	if path, err := catalogPath(cli, name); err == nil {
		_ = os.Remove(path) // usually there is no cached catalogue
	}
}

// Catalog returns the account's own list of models if it has one. Otherwise it returns
// the cached list, after asking again if that is stale or afresh is set. If asking fails,
// it returns the old list with the error.
func (a Account) Catalog(ctx context.Context, listing adapter.Listing, l Launch, afresh bool) (c Catalog, err error) {
	if len(a.Models) == 0 {
		c, err = a.cachedCatalog(ctx, listing, l, afresh)
	}
	c.Models = append([]Model{}, c.Models...)
	c.add(slices.Concat(a.Models, a.AddedModels), listing.Manifest.Efforts)
	return c, err
}

func (a Account) cachedCatalog(ctx context.Context, listing adapter.Listing, l Launch, afresh bool) (old Catalog, err error) {
	path, err := catalogPath(a.CLI, a.Name)
	if err != nil {
		return old, err
	}
	if text, err := textfile.Read(path, 4*catalogLimit); err != nil || json.Unmarshal(text, &old) != nil {
		old = Catalog{}
	}
	// The settings or the shell may have pointed the account at another server since the list was cached.
	from := l.catalogSource(listing.Manifest)
	if old.From != "" && old.From != from {
		old = Catalog{}
	}
	// The shell's key may differ each time, so its list is always asked for again.
	if age := time.Since(old.Asked); !afresh && !a.isBuiltIn(Shell) && age >= 0 && age < catalogAge {
		return old, nil
	}
	names, err := l.askModels(ctx, listing)
	if err != nil {
		return old, err
	}
	fresh := Catalog{Asked: time.Now().UTC().Truncate(time.Second), From: from}
	fresh.add(names, listing.Manifest.Efforts)
	text, err := json.Marshal(fresh)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(path, append(text, '\n'), 0o644)
	}
	return fresh, err
}

// catalogSource returns whom to ask for models: the URL of the account's server, or [fromCLI].
func (l Launch) catalogSource(m plugin.Manifest) string {
	if l.server != nil && (l.server.URL != m.DefaultURL || len(m.Catalog.Args) == 0) {
		return l.server.URL
	}
	return fromCLI
}

func (l Launch) askModels(ctx context.Context, listing adapter.Listing) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	m := listing.Manifest
	if l.catalogSource(m) != fromCLI {
		return l.askServer(ctx, listing)
	}
	program, err := l.program(listing)
	if err != nil {
		return nil, err
	}
	names, err := client.Models(ctx, m.Catalog, l.Vars, program)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, fmt.Errorf("%w; name them with `hmz account update --models`", err)
	case err != nil: // the error quotes the CLI, which may have printed a key
		return nil, errors.New(secret.Masker{}.With(l.Secrets...).Text(err.Error()))
	}
	return names, nil
}

func (l Launch) program(listing adapter.Listing) (string, error) {
	if l.Program != "" {
		return l.Program, nil
	}
	return listing.CLI.Path, listing.Usable()
}
