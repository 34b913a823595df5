package adapter

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"hmz.local/core/internal/agent/adapter/program"
	"hmz.local/core/internal/config/settings"
	"hmz.local/core/internal/config/version"
	"hmz.local/core/internal/machine/fence/layout"
	"hmz.local/sdk/plugin"
	"hmz.local/sdk/plugin/host/client"
)

// A Listing is an adapter as it was found.
type Listing struct {
	Name     string // the adapter's, or that of a preset or an added CLI which it serves
	Path     string
	Manifest plugin.Manifest
	SHA256   string // "" unless the project pins it
	Err      error  // why the adapter is broken, or a [*program.MisfitError]
	CLI      CLI
	Preset   bool // Manifest is that of one of the adapter's presets

	held *os.File // the adapter's file, which the garbage collector closes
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

// Home returns the folder where the CLI keeps its state, or "" if it has none.
func (l Listing) Home(workdir string) string { return layout.Home(l.Manifest.Home, workdir) }

// Places says where the CLI's sign-in and settings are.
func (l Listing) Places() layout.Places {
	m := l.Manifest
	return layout.Places{
		Name: l.Name, Home: m.Home, Credentials: m.Credentials, Config: m.Config, Rewrites: m.Rewrites,
		Restores: m.Restores, SharedConfig: m.SharedConfig, Command: m.Program,
	}
}

// addressEndings mark the variables of a manifest that hold an address.
var addressEndings = []string{"_URL", "_BASE", "_HOST", "_ENDPOINT", "_ORIGIN", "_ISSUER"}

// Needs returns what the CLI needs of a fence when it runs with vars. Only the
// variables that its manifest names can open a host.
func (l Listing) Needs(vars []string) *layout.CLI {
	values := settings.Environ(vars)
	getenv := func(name string) string { return values[name] }

	m := l.Manifest
	cli := &layout.CLI{Places: l.Places(), Program: l.CLI.Path, State: m.State, Reads: m.Reads, Hosts: slices.Clone(m.Hosts)}
	cli.NeedsHost = !m.Modelless
	if m.Keychain && runtime.GOOS == "darwin" {
		cli.State = append(slices.Clip(cli.State), "user/Library/Keychains") // refreshing a token writes there
	}
	if added := l.CLI.Added; added != nil {
		cli.State = slices.Concat(cli.State, added.State)
		cli.Hosts = append(cli.Hosts, added.Hosts...)
	}
	endpoints := slices.DeleteFunc(slices.Clone(m.Hushed), func(name string) bool {
		return !slices.ContainsFunc(addressEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	})
	for _, cloud := range m.Clouds {
		endpoints = slices.DeleteFunc(endpoints, func(name string) bool { return name == cloud.Endpoint })
		if cloud.On(getenv) {
			endpoints = append(endpoints, cloud.Endpoint)
			cli.Reads = slices.Concat(cli.Reads, cloud.Reads)
			cli.Hosts = append(cli.Hosts, cloud.RegionalHosts(getenv)...)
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
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	return plugin.HostIn(address)
}

// Keys asks the adapter what its CLI would do with the user's keys. Its manifest must say that it answers.
func (l Listing) Keys(ctx context.Context, survey plugin.Survey) (plugin.KeyUse, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	use, err := client.Keys(ctx, l.program(), survey)
	if err != nil {
		return use, fmt.Errorf("adapter %s cannot say which keys its CLI uses: %w; update it, or go direct with %[1]s@%[3]s", l.Name, err, "local")
	}
	return use, nil
}

// presets returns a listing for each CLI that the adapter has a preset for. Their CLIs are not yet sought.
func (l Listing) presets() (presets []Listing) {
	if l.Err != nil {
		return nil
	}
	for _, preset := range l.Manifest.Presets {
		manifest, _ := l.Manifest.Preset(preset.Name)
		presets = append(presets, Listing{Name: preset.Name, Path: l.Path, Manifest: manifest, SHA256: l.SHA256, Preset: true})
	}
	return presets
}

// Pin returns old, updated to the adapter and the CLI as they are now. It keeps other platforms'
// checksums if the adapter's version is the same, and the CLI's range if the CLI is still in it.
func (l Listing) Pin(old settings.Pin) (settings.Pin, error) {
	pin, err := program.Renew(old, l.Path, l.Manifest.Version)
	if old.Version == "" || !old.CLI.Holds(l.CLI.Version) {
		pin.CLI, _ = version.ParseRange(l.CLI.Version) // a CLI that names no version is left free
	}
	return pin, err
}

// hold keeps the adapter's file open for as long as the listing is in use, so
// that a run can still start that build after an update has replaced the file.
func (l *Listing) hold() {
	if l.Path != "" {
		l.held, _ = os.Open(l.Path) // if this fails, program uses Path
	}
}

// program returns the path to start: Path, or on Linux the file that was there when it was found.
func (l Listing) program() string {
	if l.held == nil {
		return l.Path
	}
	original := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), l.held.Fd())
	was, err := os.Stat(original)
	if now, missing := os.Stat(l.Path); err != nil || missing == nil && os.SameFile(was, now) {
		return l.Path
	}
	return original
}

// TextCommand returns the arguments of an added CLI that takes a prompt and prints an
// answer, or nil for any other CLI. Such a CLI remembers nothing from turn to turn.
func (l Listing) TextCommand() *plugin.TextCommand {
	if l.CLI.Added == nil {
		return nil
	}
	return l.CLI.Added.Text
}
