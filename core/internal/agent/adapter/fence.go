package adapter

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
)

// addressEndings mark the variables of a manifest that hold an address.
var addressEndings = []string{"_URL", "_BASE", "_HOST", "_ENDPOINT", "_ORIGIN", "_ISSUER"}

// Places returns the CLI's sign-in and settings.
func (l Listing) Places() layout.Places {
	m := l.Manifest
	return layout.Places{
		Name: l.Name, Home: m.Home, Credentials: m.Credentials, Config: m.Config, Rewrites: m.Rewrites,
		Restores: m.Restores, SharedConfig: m.SharedConfig, Command: m.Program,
	}
}

// Needs returns what the CLI needs of a fence when it runs with vars. Only its
// own variables open a host.
func (l Listing) Needs(vars []string) *layout.CLI {
	values := map[string]string{}
	for _, variable := range vars {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	getenv := func(name string) string { return values[name] }

	m := l.Manifest
	cli := &layout.CLI{Places: l.Places(), Program: l.CLI.Path, State: m.State, Reads: m.Reads, Hosts: slices.Clone(m.Hosts)}
	cli.NeedsHost = !m.Modelless
	if m.Keychain && runtime.GOOS == "darwin" {
		cli.State = append(slices.Clip(cli.State), "user/Library/Keychains") // a refresh writes it
	}
	if added := l.CLI.Added; added != nil {
		cli.State, cli.Hosts = slices.Concat(cli.State, added.State), append(cli.Hosts, added.Hosts...)
	}
	endpoints := slices.DeleteFunc(slices.Clone(m.Hushed), func(name string) bool {
		return !slices.ContainsFunc(addressEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	})
	for _, cloud := range m.Clouds {
		if endpoints = slices.DeleteFunc(endpoints, func(name string) bool { return name == cloud.Endpoint }); cloud.On(getenv) {
			endpoints = append(endpoints, cloud.Endpoint)
			cli.Reads, cli.Hosts = slices.Concat(cli.Reads, cloud.Reads), append(cli.Hosts, cloud.RegionalHosts(getenv)...)
		}
	}
	for _, name := range append(endpoints, m.Endpoint) {
		if host := hostOf(getenv(name)); host != "" && !slices.Contains(cli.Hosts, host) {
			cli.Hosts = append(cli.Hosts, host)
		}
	}
	return cli
}

// hostOf returns the host, and any port, of a URL or a bare address. It leaves out a password.
func hostOf(address string) string {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "https://" + address
	}
	return plugin.HostIn(address)
}

// Installed returns the places of every adapter's CLI. silent names the adapters that gave no manifest.
func (f Finder) Installed(ctx context.Context) (places []layout.Places, silent []string) {
	f.Afresh = false
	names := f.names()
	found, faults := make([][]layout.Places, len(names)), make([]error, len(names))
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

// places are cached apart from the manifests, since every fenced run wants those of all adapters.
func (f Finder) places(ctx context.Context, name string) (places []layout.Places, err error) {
	path, _, _ := f.choose(name) // a misfit is never run
	if path == "" {
		return nil, nil
	}
	encoded, err := cached("places", path, cacheAge, func() ([]byte, error) {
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

// describeBriefly gives a manifest that is not cached only a moment, and leaves an
// adapter that misses it alone for a minute.
func (f Finder) describeBriefly(ctx context.Context, name string) Listing {
	const moment = 500 * time.Millisecond
	l := f.describe(ctx, name, 0)
	if l.Err != nil && l.Path != "" {
		_, _ = cached("was asked", l.Path, time.Minute, func() ([]byte, error) {
			l = f.describe(ctx, name, moment)
			return nil, ctx.Err()
		})
	}
	return l
}
