package adapter

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/fence/layout"
)

// addressEndings mark the variables of a manifest that hold an address.
var addressEndings = []string{"_URL", "_BASE", "_HOST", "_ENDPOINT", "_ORIGIN", "_ISSUER"}

// Places returns the CLI's sign-in and settings.
func (l Listing) Places() layout.Places {
	return layout.Places{Name: l.Name, Home: l.Manifest.Home, Credentials: l.Manifest.Credentials, Config: l.Manifest.Config}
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
	cli.NeedsHost = m.Dialect == "" && !m.Modelless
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
		address = "//" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || strings.Contains(parsed.Host, "*") {
		return ""
	}
	return parsed.Host
}

// Installed returns the places of every adapter's CLI. A manifest that is not
// cached gets only a moment, and an adapter that misses it is left alone for a minute.
// silent names the adapters that gave none.
func (f Finder) Installed(ctx context.Context) (places []layout.Places, silent []string) {
	const moment = 500 * time.Millisecond
	f.Afresh = false
	listings := f.survey(ctx, 0, func(ctx context.Context, l *Listing) {
		if l.Err == nil || l.Path == "" {
			return
		}
		_, _ = cached("was asked", l.Path, time.Minute, func() ([]byte, error) {
			*l = f.describe(ctx, l.Name, moment)
			return nil, ctx.Err()
		})
	})
	for _, l := range withPresets(listings) {
		if l.Err == nil {
			places = append(places, l.Places())
		} else if l.Path != "" {
			silent = append(silent, l.Name)
		}
	}
	return places, silent
}
